"""What `lfrig record` and `lfrig capture` say about what they took."""

import numpy as np
import pytest
from helpers import RIGHT_DB, encode, matched_psnr, mosaic
from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app
from lfrig.drivers.clock import BenchClock
from lfrig.drivers.simulated import Bench


@pytest.fixture
def run(scene, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(BenchClock, "keep_real_time", lambda clock, real: None)
    np.save("scene.npy", scene.views())
    return lambda command: CliRunner().invoke(app, [*command.split(), "--scene", "scene.npy"])


def test_a_good_take_is_counted(run):
    result = run("record take.h5 --frames 8")
    assert result.exit_code == 0 and result.output.endswith("6 of 6 light fields can be decoded\n")


def test_a_take_that_mostly_cannot_be_decoded_fails(run, monkeypatch):
    photograph, taken = Bench.photograph, []

    def frozen(*arguments):
        taken.append(photograph(*arguments))
        return taken[:10][-1].copy()

    monkeypatch.setattr(Bench, "photograph", frozen)
    result = run("record take.h5 --frames 40")
    with lfrig.open_recording("take.h5") as recording:
        usable = len(recording.decodable)
    last_line = result.output.splitlines()[-1]
    assert result.exit_code == 1 and usable < 6
    assert f"{usable} of 38 light fields" in last_line and "spoiled" in last_line


def test_patterns_of_your_own_are_captured_and_decoded_later(run, rig, scene):
    patterns = lfrig.load_decoder("static-live").patterns
    np.savetxt("mine.csv", patterns.reshape(-1, 5), delimiter=",")
    assert run("capture mine.h5 --patterns mine.csv").exit_code == 0
    with lfrig.open_recording("mine.h5") as file:
        assert matched_psnr(file.light_field(model="static-live").views(), scene.views()) > RIGHT_DB
    assert "only one" in str(run("capture b.h5 --patterns mine.csv --model static").exception)

    wedges = np.random.default_rng(0).random((6, 5, 5))
    frames = rig.capture(patterns=wedges).coded_frames()
    truth = mosaic(encode(scene.views(), wedges), "RGGB")
    assert frames.shape == (6, 96, 128) and matched_psnr(frames, truth) > 45
    for wrong in (wedges * 255, wedges[:, :4], "wedges", np.ones((1, 200, 200))):
        with pytest.raises(lfrig.LfrigError, match="patterns"):
            rig.capture(patterns=wrong)


@pytest.mark.parametrize("command", ["record take.h5 --frames 4", "capture take.h5"])
def test_saturation_reaches_the_last_line(run, command):
    assert "saturation" in run(f"{command} --exposure-ms 200").output.splitlines()[-1]


@pytest.mark.parametrize("command", ["record", "capture"])
@pytest.mark.parametrize(
    "name", ["scene.npy", "scene.npy/take.h5", "x" * 300], ids=["taken", "no folder", "long"]
)
def test_a_bad_name_is_refused_before_any_exposure(run, monkeypatch, command, name):
    monkeypatch.setattr(Bench, "photograph", None)
    assert isinstance(run(f"{command} {name}").exception, lfrig.LfrigError)
