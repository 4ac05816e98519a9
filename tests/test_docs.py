"""The manual against the product: its examples run, and its links, commands and options exist."""

import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import typer
from commands import lfrig_command

import lfrig
from lfrig.app.cli import app
from lfrig.calibration.steps import choose_steps
from lfrig.drivers.simulated import Scene
from lfrig.storage.export import DESCRIPTIONS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LFRIG = typer.main.get_command(app)


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.S)


def quoted_code(page):
    """Each line of a shell block, and each span in backticks."""
    parts = text_of(page).split("```")
    shell = [block for block in parts[1::2] if not block.startswith("python")]
    spans = [span for prose in parts[::2] for span in re.findall(r"`([^`]+)`", prose)]
    return [*"\n".join(shell).splitlines(), *(" ".join(span.split()) for span in spans)]


def options_of(command):
    return {"--help"} | {name for each in command.params for name in [*each.opts, *each.secondary_opts]}


def options_under(command):
    return options_of(command).union(*map(options_under, getattr(command, "commands", {}).values()))


def mistakes_in(code):
    """The commands and options that a piece of quoted code names, and that lfrig does not have."""
    words, named = code.split(), set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", code))
    if code.startswith("--"):
        return named - options_under(LFRIG)
    if words[:1] != ["lfrig"]:
        return set()
    command = LFRIG
    for word in words[1:]:
        if not (hasattr(command, "commands") and word.isalpha() and word.islower()):
            break
        if word not in command.commands:
            return {word}
        command = command.commands[word]
    return named - options_of(command)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_scripting_examples_run(tmp_path, monkeypatch, scene, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lfrig.Rig, "simulated", partial(lfrig.Rig.simulated, scene))
    for example in blocks(ROOT / "docs" / "scripting.md", "python"):
        exec(example, {})
    sweep = [lfrig.open_recording(f"sweep/{ms:03d}.h5").light_field().views().mean() for ms in (10, 20)]
    assert sweep[1] / sweep[0] == pytest.approx(2, rel=0.01) and "saturated" in capsys.readouterr().out
    assert np.load("lapse/0002.npy").shape == scene.shape


def test_the_first_day_ends_with_the_true_distances(tmp_path, monkeypatch, scene):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Scene, "procedural", lambda **options: Scene.from_field(scene))  # smaller, so quicker
    page = ROOT / "docs" / "first-day.md"
    printed = ""
    for line in "".join(blocks(page, "sh")).splitlines():
        result = lfrig_command(*shlex.split(line)[1:])
        assert result.exit_code == 0 and "warning" not in result.output, result.output
        printed += result.output
    assert "leakage (good): black passes 4.6%" in printed and "First light" in printed
    assert len(list(Path("views").glob("view_*.png"))) == 25
    assert Path("figure.png").exists() and Path("cloud.ply").exists()

    results = {}
    exec(blocks(page, "python")[0], results)
    # The scene is a rectangle at +1 px per view before a wall at −1. A thin lens puts those at:
    assert np.nanmedian(results["depth_mm"][32:64, 44:84]) == pytest.approx(477, abs=4)
    assert np.nanmedian(results["depth_mm"][:16]) == pytest.approx(526, abs=4)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_options_exist(page):
    assert {code: mistakes_in(code) for code in quoted_code(page) if mistakes_in(code)} == {}


def test_a_wrong_command_or_option_would_be_noticed():
    assert mistakes_in("lfrig models inport a.onnx") == {"inport"}
    assert mistakes_in("lfrig capture a.h5 --seconds 2 --note x") == {"--seconds"}
    assert mistakes_in("--no-such X") == {"--no-such"}


def test_every_command_step_and_format_is_in_the_manual():
    commands = {code.split()[1] for code in quoted_code(ROOT / "docs" / "files.md") if code[:6] == "lfrig "}
    assert set(LFRIG.commands) <= commands
    assert set(DESCRIPTIONS) <= set(quoted_code(ROOT / "docs" / "files.md"))
    steps = {step.name for step in choose_steps(np.ones((2, 5, 5)), None)}
    assert steps <= set(quoted_code(ROOT / "docs" / "calibration.md"))


def test_links_lead_to_pages_and_headings_that_exist():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", text_of(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []
