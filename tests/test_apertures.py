"""Printed masks, and panels that play a stored sequence."""

import os
import sys
import threading
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import fake_pyspin
import numpy as np
import pytest
from helpers import RIGHT_DB, matched_psnr
from PIL import Image

import lfrig
from lfrig.calibration.writer import PatternWriter
from lfrig.capture.pattern_files import PRINT_DPI, write_patterns
from lfrig.capture.profile import Profile
from lfrig.capture.sequence import SequenceScheduler
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.mounts import Ell14Mount
from lfrig.drivers.protocols import DeviceLostError
from lfrig.drivers.simulated import Bench, Faults, Mishaps, Scene
from lfrig.lightfield.instrument import CameraSettings, PanelInfo


@pytest.fixture
def bench(scene, install_pyspin):
    made = Bench(Scene.from_field(scene), Faults(leakage=0), clock=VirtualClock())
    made.lamp = 1.1
    install_pyspin(made)
    return made


def turn_mask(bench, degrees):
    mask = np.rot90(lfrig.load_decoder("rotated").patterns[0], degrees // 90)
    bench.light_up(PatternWriter(bench.panel.info, lfrig.Calibration()).image(mask), bench.clock.now())


@pytest.fixture
def ell14(bench):
    if sys.platform == "win32":
        pytest.skip("needs a pseudo-terminal")
    import tty

    master, slave = os.openpty()
    tty.setraw(slave)
    mount = type("Mount", (), {"port": os.ttyname(slave), "heard": [], "jammed": False})

    def serve():
        while (request := os.read(master, 64).decode()) != "quit":
            mount.heard.append(request)
            if request.startswith("0in"):
                reply = "0IN0E1140012320231701016800023000"
            elif mount.jammed:
                reply = "0GS02"
            else:
                pulses = int(request[3:], 16) if request.startswith("0ma") else 0
                turn_mask(bench, round(pulses * 360 / 143360))
                reply = f"0GS09\r\n0PO{pulses:08X}"
            os.write(master, f"{reply}\r\n".encode())

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    yield mount
    os.write(slave, b"quit")
    thread.join()
    os.close(master)
    os.close(slave)


def test_a_mask_on_an_ell14(bench, ell14, scene):
    with lfrig.Rig.open(
        Profile(camera="spinnaker", serial=fake_pyspin.SERIAL, aperture="ell14", port=ell14.port)
    ) as rig:
        capture = rig.capture()
        with pytest.raises(lfrig.LfrigError, match="`rotated`"):
            rig.capture("static")
    assert any(request.startswith("0ma00008C00") for request in ell14.heard) and len(capture.black) == 0
    assert matched_psnr(capture.light_field().views(), scene.views()) > RIGHT_DB


def test_a_jammed_ell14_is_named(ell14):
    with closing(Ell14Mount(ell14.port)) as mount, pytest.raises(DeviceLostError, match="ELL14"):
        ell14.jammed = True
        mount.turn_to(90)


def test_a_mask_turned_by_hand_uses_the_dark_frame(bench, scene, tmp_path):
    topics = []

    def operator(prompt):
        topics.append(prompt.topic)
        turn_mask(bench, 90 * ("left" in prompt.text))
        return bench.answer(prompt)

    with lfrig.Rig.open(
        Profile(camera="spinnaker", serial=fake_pyspin.SERIAL, aperture="hand"), operator
    ) as rig:
        rig.calibrate()
        bench.place(bench.scene)
        rig.capture().save(tmp_path / "a.h5")
        assert rig.calibration_problems == []
        with pytest.raises(lfrig.LfrigError, match="too slowly"):
            rig.record(tmp_path / "b.h5", 1)
    assert topics == ["cap", "turn", "turn", "turn"]
    with lfrig.open_recording(tmp_path / "a.h5") as file:
        assert matched_psnr(file.light_field().views(), scene.views()) > RIGHT_DB


def test_a_rotated_pattern_on_the_panel(rig, scene):
    assert matched_psnr(rig.capture("rotated").light_field().views(), scene.views()) > RIGHT_DB


@pytest.fixture(scope="module")
def pattern_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")
    write_patterns(lfrig.load_decoder("dynamic-live").card, lfrig.Calibration(), 12.7, folder)
    return folder


def test_planes_and_mask_pass_the_patterns_light_at_true_scale(pattern_files):
    patterns = lfrig.load_decoder("dynamic-live").patterns
    plane, mask = Image.open(pattern_files / "plane_B.bmp"), Image.open(pattern_files / "mask.png")
    assert plane.mode == "1" and plane.size == (1280, 1024)
    assert np.array(plane)[137:887, 265:1015].reshape(5, 150, 5, 150).mean(axis=(1, 3)) == pytest.approx(
        patterns[1], abs=0.01
    )
    assert mask.info["dpi"][0] == pytest.approx(PRINT_DPI, rel=1e-4)
    start = (mask.width - 600) // 2
    assert np.array(mask)[start:-start, start:-start].reshape(5, 120, 5, 120).mean(
        axis=(1, 3)
    ) == pytest.approx(patterns[0], abs=0.02)
    assert not np.array(mask)[300, mask.width // 2]  # the arrow
    for picture in (np.array(plane), np.array(mask)[start:-start, start:-start]):
        assert np.count_nonzero(np.diff(picture), axis=1).max() <= 10  # one window a region, and no halftone


@pytest.mark.parametrize(("count", "last_name"), [(5, "E"), (49, "pattern_49")])
def test_more_than_four_patterns_are_written(tmp_path, count, last_name):
    card = SimpleNamespace(name="imported", distinct_patterns=np.random.default_rng(0).random((count, 3, 3)))
    small_panel = lfrig.Calibration(panel=PanelInfo(identity="small", width=60, height=60))
    write_patterns(card, small_panel, 1, tmp_path / "out")
    assert len(list((tmp_path / "out").glob("plane_*.bmp"))) == count + 1
    last = np.array(Image.open(tmp_path / "out" / f"plane_{last_name}.bmp"))
    assert last.reshape(3, 20, 3, 20).mean(axis=(1, 3)) == pytest.approx(card.distinct_patterns[-1], abs=0.01)
    assert (tmp_path / "out" / "sequence.txt").exists() == (count <= 48)


def test_more_patterns_than_a_sequence_holds_are_refused_and_not_awaited():
    frames = SequenceScheduler(shutter=None).stills(np.ones((49, 7, 7)), [48], lfrig.Calibration())
    with pytest.raises(lfrig.LfrigError, match="up to 48 patterns, not 49"):
        next(frames)


@pytest.mark.parametrize(
    ("timestamps", "mishaps"),
    [
        (True, Mishaps(lost_trigger=0.02, dropped=0.02, extra=0.02, stale=0.02)),
        (False, Mishaps(dropped=0.03)),
    ],
)
def test_a_stored_sequence_is_followed_through_mishaps_and_a_wrap(
    bench, scene, pattern_files, tmp_path, timestamps, mishaps
):
    bench.faults = replace(bench.faults, timestamps=timestamps, first_frame_id=65_536 - 200)
    planes = {path.name: np.array(Image.open(path), np.uint8) * 255 for path in pattern_files.glob("*.bmp")}
    sequence = [planes[name] for name in (pattern_files / "sequence.txt").read_text().split()]
    bench.panel.play(sequence[12:] + sequence[:12], 0.05)
    profile = Profile(
        camera="spinnaker",
        serial=fake_pyspin.SERIAL,
        aperture="sequence",
        settings=CameraSettings(trigger="Line0"),
    )
    with lfrig.Rig.open(profile) as rig:
        assert matched_psnr(rig.capture("static-live").light_field().views(), scene.views()) > RIGHT_DB
        bench.mishaps = mishaps
        recorder = rig.record(tmp_path / "a.h5", frames=200, model="dynamic-live")
        bench.panel.close()
        with pytest.raises(DeviceLostError, match="No triggers"):
            rig.capture("static-live")
    with lfrig.open_recording(tmp_path / "a.h5") as recording:
        frames = [recording.frame(index) for index in range(200)]
        levels = np.array([frame.pixels.mean() for frame in frames])
        brighter = lfrig.load_decoder("dynamic-live").patterns[:2].mean(axis=(1, 2)).argmax()
        assert [frame.pattern == brighter for frame in frames] == list(levels > levels.mean())
        assert frames[0].camera_id > frames[-1].camera_id
        assert recorder.lost > 2 and len(recording.decodable) > 160
