import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from first_start import LIVE_MODELS, film, kernels_by_job, while_compiling
from helpers import layered_views

import lfrig
from lfrig.app.first_start import KERNEL_LIST
from lfrig.app.rigs import RigChoice
from lfrig.core import compile_helpers, kernel_cache
from lfrig.core.array_cache import kept_array
from lfrig.core.kernel_list import missing
from lfrig.core.signatures import describe_type, rebuild_type
from lfrig.drivers.clock import VirtualClock
from lfrig.lightfield.portion import Portion
from lfrig.models import stand_in
from lfrig.storage.live import LiveDeveloper

OUTDATED = "Run `python tests/first_start.py`."
SLOW_TO_IMPORT = {"numba", "onnxruntime", "scipy", "torch", "av", "matplotlib", "trimesh", "PySide6"}
IMPORTS_OF_COMMANDS = """
import json, sys
from lfrig.app.cli import main
imported = []
for sys.argv[1:] in json.loads(sys.argv[1]):
    try:
        main()
    except SystemExit as ended:
        assert not ended.code, ended.code
    imported.append(list(sys.modules))
print(json.dumps(imported))
"""
TOY_KERNELS = """
from lfrig.core.parallel import kernel

@kernel
def doubled(x):
    return 2 * x

@kernel
def total(pair):
    return pair[0][0] + pair[1]
"""


def test_light_commands_import_no_slow_library(rig, tmp_path):
    still = rig.capture().save(tmp_path / "still.h5")
    commands = json.dumps([["--help"], ["models"], ["info", str(tmp_path)], ["info", str(still)]])
    done = subprocess.run(
        [sys.executable, "-c", IMPORTS_OF_COMMANDS, commands], check=True, capture_output=True
    )
    after_help, *_, after_all = json.loads(done.stdout.splitlines()[-1])
    assert "numpy" not in after_help
    assert not SLOW_TO_IMPORT.intersection(after_all)


def test_the_window_is_made_without_the_libraries_that_its_first_picture_does_not_need():
    code = "import sys, lfrig.app.window.main, lfrig.capture.simulation; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"pyqtgraph", "qtawesome", "onnxruntime", "PIL", "tifffile", "scipy"} & set(imported.split())


def test_a_kept_array_is_made_again_only_for_another_version_or_after_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "cache_folder", lambda function: tmp_path)

    def kept(version, value):
        array = kept_array("ramp", version, lambda: np.arange(3) + value)
        for thread in threading.enumerate():
            if thread.name == "array-cache":
                thread.join()
        return int(array[0])

    assert [kept("a", 1), kept("a", 2), kept("b", 3), kept("b", 4)] == [1, 1, 3, 3]
    (path,) = tmp_path.glob("ramp.*")
    path.write_bytes(path.read_bytes()[:-1])
    assert [kept("b", 5), kept("b", 6)] == [5, 5]


def test_the_kernel_list_holds_what_each_job_calls(tmp_path):
    listed = json.loads(KERNEL_LIST.read_bytes())
    for job, entries in kernels_by_job(tmp_path).items():
        assert sorted(entries, key=str) == sorted(listed[job], key=str), OUTDATED
        for _, arguments in entries:
            assert [describe_type(rebuild_type(each)) for each in arguments] == arguments
        assert not list(missing(entries))  # the rebuilt types name the files that the real calls wrote


@pytest.mark.parametrize("name", LIVE_MODELS)
def test_a_stand_in_gives_the_definitions_views(name):
    torch = pytest.importorskip("torch")
    from lfrig.models.definition.loading import load_definition

    decoder = lfrig.load_decoder(name)
    with while_compiling():
        standing = stand_in.StandIn.if_needed((45, 59), "RGGB", decoder, None)
    assert standing, OUTDATED
    frames = np.random.default_rng(0).uniform(0.2, 0.4, (len(decoder.patterns), 45, 59)).astype(np.float32)
    phase = decoder.recipe.phases[-1]
    with torch.no_grad():
        inputs = torch.from_numpy(frames), torch.tensor(phase), torch.tensor(0.02)
        expected = load_definition(decoder.model)(*inputs, "RGGB").numpy()
    assert np.allclose(standing.decode(decoder, list(frames), phase, 0.02).views(), expected, atol=1e-3), (
        OUTDATED
    )


@pytest.mark.parametrize("bayer", ["GBRG", None])
def test_a_stand_in_previews_until_the_kernels_are_there(bayer, tmp_path, monkeypatch):
    views = layered_views(98, 130)
    with lfrig.Rig.simulated(views, bayer=bayer, clock=VirtualClock()) as rig:
        context, frames = film(rig, tmp_path / "video.h5")
    developer = LiveDeveloper(context, lfrig.load_decoder("dynamic-live"))
    monkeypatch.setattr(stand_in, "MOST_PX", 5000)
    monkeypatch.setattr(stand_in, "MOST_PX_AT_FIRST", 5000)
    with while_compiling():
        early = developer.develop(frames)
        paused = early.again(None).field
    later = developer.develop(frames).field
    assert early.portion == Portion.whole((98, 130), 2)
    assert "stand-in" in early.field.provenance["decoder"]
    assert np.array_equal(paused.views(), later.views())
    expected = later.views().reshape(5, 5, 49, 2, 65, 2, -1).mean(axis=(3, 5))
    assert np.abs(early.field.views().reshape(expected.shape) - expected).mean() < 0.05


def test_helpers_compile_what_is_missing_and_then_end(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(compile_helpers, "_helpers", None)
    monkeypatch.setattr(compile_helpers, "MOST_HELPERS", 2)
    (tmp_path / "toy_kernels.py").write_text(TOY_KERNELS)
    entries = [
        ["toy_kernels:doubled", ["int64"]],
        ["toy_kernels:removed_since", []],
        ["toy_kernels:total", [["float32 1 C writable aligned", "float64"]]],
    ]
    (tmp_path / "list.json").write_text(json.dumps({"toys": entries}))
    starts = []
    compile_helpers.allow(tmp_path / "list.json", ["toys"], on_start=lambda: starts.append(True))
    import toy_kernels

    assert toy_kernels.doubled(4) == 8
    assert starts == [True]
    assert {process.wait() for process in compile_helpers._helpers._processes} == {0}
    assert not compile_helpers.is_compiling("toys")
    assert toy_kernels.total((np.ones(1, np.float32), 2.0)) == 3
    assert toy_kernels.total.compiled().stats.cache_hits

    compile_helpers.allow(tmp_path / "list.json", ["toys"], on_start=lambda: starts.append(True))
    assert not compile_helpers.is_compiling("toys")
    assert starts == [True]  # a later start needs none


def test_a_bench_that_was_built_early_is_used_once_and_reports_its_error_then(tmp_path):
    np.save(tmp_path / "scene.npy", layered_views(32, 48))
    choice = RigChoice(scene=tmp_path / "scene.npy")
    choice.start_building()
    early = choice.site()
    assert early.bench.scene.shape == (32, 48)
    assert choice.site() is not early

    mistyped = RigChoice(scene=tmp_path / "missing.npy")
    mistyped.start_building()
    with pytest.raises(lfrig.LfrigError, match=r"missing\.npy"):
        mistyped.site()
    for thread in threading.enumerate():
        if thread.name.startswith("lfrig-bench"):
            thread.join()
