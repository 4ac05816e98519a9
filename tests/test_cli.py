import json
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import fake_pyspin
import numpy as np
import pytest
from helpers import RIGHT_DB, encode, layered_views, lfrig_process, parallax, psnr, save_views

import lfrig
from lfrig.app.cli import main
from lfrig.calibration.store import save_calibration
from lfrig.capture.profile import Profile
from lfrig.drivers.simulated import Bench, Scene
from lfrig.lightfield.colour import to_srgb

VIEWS = np.rint(to_srgb(layered_views(96, 128, 7)) * 255).astype(np.uint8)


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    save_views(tmp_path / "scene", VIEWS)

    def call(command, fails=False):
        monkeypatch.setattr(sys, "argv", ["lfrig", *command.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert bool(ended.value.code) == fails, ended.value.code
        return f"{printed.out}{ended.value.code}" if fails else printed.out

    return call


def test_capture_then_decode_gives_the_scene(run):
    run("capture x.h5 --scene scene --average 2")
    run("decode x.h5 --out views/")
    views = lfrig.read_light_field("views").views()
    assert parallax(views) == (1, 1) and psnr(views, VIEWS[1:6, 1:6] / 255) > RIGHT_DB
    assert (
        json.loads(run("info x.h5 --json")).items()
        >= {"frames": 4, "simulated": True, "complete": True}.items()
    )
    assert json.loads(run("info views --json"))["shape"] == [5, 5, 96, 128, 3]


def test_record_then_decode_part(run):
    assert "6 written, 0 lost" in run("record x.h5 --frames 6 --simulate --scene scene --exposure-ms 30")
    run("decode x.h5 --out x.npy --frames 1:3 --model dynamic-live")
    assert np.load("x.npy").shape == (2, 5, 5, 96, 128, 3)
    assert "lost frames" in run("info x.h5")


def test_the_last_line_and_the_sidecar_carry_the_findings(run):
    run("capture x.h5 --scene scene --exposure-ms 120 --model static-live")
    assert "saturation" in run("decode x.h5 --out views --model static-live").splitlines()[-1]
    assert "saturated" in run("info views") and "saturated" in Path("views/lfrig.json").read_text("utf-8")


def test_advice_names_only_options_that_the_command_has(run):
    np.save("counts.npy", VIEWS.astype(np.float32))
    np.save("reversed.npy", VIEWS[::-1])
    assert "--white" in run("export counts.npy --out a", fails=True)
    advice = run("capture x.h5 --scene counts.npy", fails=True)
    assert "--white" not in advice and "scale is unclear" in advice and "`lfrig export`" in advice
    assert "--flip" in run("capture x.h5 --scene reversed.npy", fails=True)
    assert "--flip" not in run("calibrate --scene reversed.npy", fails=True)


def test_other_coded_frames_or_options_never_join_an_export(run):
    patterns = lfrig.load_decoder("dynamic-live").patterns
    for take, near in (("one", 1), ("two", 0.5)):
        Path(take).mkdir()
        frames = encode(layered_views(32, 48, near=near), patterns) / patterns.mean(axis=(1, 2)).max()
        for number in range(4):
            cv2.imwrite(f"{take}/{number}.png", np.rint(frames[number % 2] * 65535).astype(np.uint16))
    cv2.imwrite("black.png", np.full((32, 48, 3), 300, np.uint16))
    for _ in ("first", "again"):
        run("decode one --model dynamic-live --out views")
    for inputs in ("two", "one --black black.png", "one --brightness 2"):
        assert "another source" in run(f"decode {inputs} --model dynamic-live --out views", fails=True)


def test_evaluate_scores_each_scene(run):
    quiet, noisy = (
        json.loads(run(f"evaluate scene --model static-live --json --noise {noise}"))
        for noise in (0.005, 0.03)
    )
    assert (
        quiet["scenes"][0]["scene"] == "scene"
        and quiet["psnr"] > noisy["psnr"] > 20
        and 1 > quiet["ssim"] > noisy["ssim"]
    )
    assert json.loads(run("evaluate scene --model static-live --json --motion 2"))["psnr"] < quiet["psnr"] - 3
    assert json.loads(run("evaluate scene --model static-live --json --sensor"))["psnr"] > RIGHT_DB


def test_calibrate_prints_json(run):
    result = json.loads(run("calibrate --misaligned 2 --scene scene --json"))
    assert len(result["steps"]) == 12 and result["settle_ms"] < 120


def test_training_on_own_scenes_and_to_a_calibration(run, tmp_path):
    pytest.importorskip("torch")
    gains = np.ones((5, 5))
    gains[0, 1] = 0.35
    path = save_calibration(
        lfrig.Calibration(created="2020-01-01T00:00", region_gains=gains.tolist(), orientation=4), tmp_path
    )
    briefly = "--steps 2 --patch-px 16 --patches 8 --batch 2"
    run(f"train scene --out mine.onnx --from static-live --calibration {path.name} {briefly}")
    mine = lfrig.load_decoder("mine.onnx")
    assert np.array_equal(mine.patterns, lfrig.load_decoder("static").patterns) and mine.recipe.scenes == (
        "scene",
    )
    assert np.reshape(mine.recipe.transmittance, (5, 5))[1].tolist() == pytest.approx([0.5, 1, 1, 1, 1])
    run("capture x.h5 --scene scene --model mine.onnx")
    with lfrig.open_recording("x.h5") as file:
        assert file.light_field().provenance["decoder"].startswith("mine")


def test_models_and_patterns(run):
    assert "dynamic-8x8" in run("models")
    run("patterns rotated --out p")
    assert np.array_equal(np.load("p/patterns.npy"), lfrig.load_decoder("rotated").patterns)


def test_doctor_fails_only_for_what_the_rig_needs(run, install_pyspin):
    report = run("doctor")
    assert "Spinnaker SDK" in report and "MB/s" in report and lfrig.load_decoder("static").provider in report
    Profile(camera="spinnaker", serial="5", aperture="hand").save()
    install_pyspin(Bench(Scene.flat((32, 32), 5, 0.5)))
    assert f"{fake_pyspin.SERIAL}. Check the cable of 5" in run("doctor", fails=True)
    assert "No FLIR camera has the serial 5" in run("capture x.h5", fails=True)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("info nothing.h5", "no file"),
        ("decode nothing.png other.png --out a", "nothing.png"),
        ("capture a.h5 --model best", "no decoder best"),
        ("capture a.h5 --scene scene --average 0", "averaged"),
        ("capture a.h5 --scene scene --exposure-ms -1", "exposure_ms"),
        ("capture scene --simulate", "already exists"),
        ("record a.h5 --seconds 0 --scene scene", "above zero"),
        ("record a.h5 --seconds 1 --scene scene --model single", "two patterns"),
        ("export scene --out a --frames x", "A:B"),
        ("export scene --out a.h5 --format times --overwrite", "does not export"),
        ("export scene --out a.jpg", "does not export"),
        ("export scene --out a.tif", "--format depth"),
        ("export scene --out a.pdf --at 5000 3", "cannot cross at x 5000"),
        ("export scene --out a --format x", "no format"),
        ("evaluate scene --model static-8x8", "7×7"),
        ("train --out a.onnx --network refined", "--from"),
        ("train --out a.onnx --frames 7", "frames"),
        ("models import scene --out a.onnx", "shot.npz"),
        ("capture scene/view_00_00.png/a.h5 --scene scene", "cannot be used"),
        ("calibrate --scene scene --step x", "no step"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(run, command, cause):
    if command.startswith("train"):
        pytest.importorskip("torch")
    message = run(command, fails=True)
    assert cause in message and "\n" not in message and "unexpected" not in message


def test_help_imports_nothing_heavy_and_errors_have_no_traceback():
    code = "import sys, lfrig.app.cli; print({'numpy', 'PySide6', 'torch', 'pydantic'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"
    )
    failed = lfrig_process("--simulate", "info", "nothing.h5")
    assert failed.returncode == 1 and failed.stderr.count("\n") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize(("limit", "complete"), [(["--seconds", "100"], False), ([], True)])
def test_ctrl_c_closes_a_recording(tmp_path, limit, complete):
    path = tmp_path / "a.h5"
    command = [
        sys.executable,
        "-m",
        "lfrig",
        "record",
        path,
        "--scene",
        save_views(tmp_path / "s", VIEWS),
        "--model",
        "dynamic-live",
        *limit,
    ]
    # A shell that starts tests in the background has them ignore Ctrl-C, and children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        while process.poll() is None and not path.exists():
            time.sleep(0.05)
        with_some_frames = path.stat().st_size + 300_000
        while process.poll() is None and path.stat().st_size < with_some_frames:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    with lfrig.open_recording(path) as recording:
        assert len(recording) > 2 and recording.complete == complete == (process.returncode == 0)
