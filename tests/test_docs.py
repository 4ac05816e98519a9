import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import lfrig

ROOT = Path(__file__).parent.parent


def test_the_scripting_examples_run(tmp_path, monkeypatch, scene, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lfrig.Rig, "simulated", partial(lfrig.Rig.simulated, scene))
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "scripting.md").read_text(encoding="utf-8"), re.S
    ):
        exec(example, {})
    sweep = [lfrig.open_recording(f"sweep/{ms:03d}.h5").light_field().views().mean() for ms in (10, 20)]
    assert sweep[1] / sweep[0] == pytest.approx(2, rel=0.01) and "saturated" in capsys.readouterr().out
    assert np.load("lapse/0002.npy").shape == scene.shape


def test_links_between_pages_lead_somewhere():
    links = [
        (page, target)
        for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
        for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert links and [target for page, target in links if not (page.parent / target).exists()] == []
