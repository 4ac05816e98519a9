from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from calibration_truth import video, video_errors
from helpers import matched_psnr

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Faults, Scene
from lfrig.drivers.simulated.scene import Sprite
from lfrig.lightfield.instrument import CameraSettings

QUIET = {"read_noise": 0.0003, "shot_noise": 0.0}


def simulated(scene, bayer="RGGB", **faults):
    return lfrig.Rig.simulated(scene, faults=Faults(**faults), bayer=bayer, clock=VirtualClock())


def complaints(capture):
    """Besides that a bench with faults is not calibrated."""
    return capture.warnings[1:]


def recorded(rig, path, frames=5):
    rig.record(path, frames=frames, model="dynamic-live")
    return lfrig.open_recording(path)


@pytest.mark.parametrize("model", ["static", "static-live"])
@pytest.mark.parametrize("bayer", ["RGGB", None])
def test_a_grey_wedge_decodes_linearly(model, bayer):
    steps = np.linspace(0.05, 1, 8)
    with simulated(Scene.flat((64, 384), 5, np.repeat(steps, 48)[:, None]), bayer, leakage=0) as rig:
        rig.bench.lamp = 0.95 / lfrig.load_decoder(model).patterns.mean(axis=(1, 2)).max()
        capture = rig.capture(model)
        views = capture.light_field(model).views()
    assert max(frame.pixels[:, -40:].mean() for frame in capture.frames) / 65520 == pytest.approx(
        0.95, abs=0.01
    )
    decoded = np.array([views[:, :, 8:-8, start + 12 : start + 36].mean() for start in range(0, 384, 48)])
    assert decoded == pytest.approx(0.95 * steps, rel=0.01)
    assert complaints(capture) == ()


def test_still_and_video_correction_agree(scene, tmp_path):
    with simulated(scene, leakage=0.05, offset=0.03, **QUIET) as rig:
        rig.bench.lamp = 1.2
        still = rig.capture("dynamic-live").light_field("dynamic-live").views()
        with recorded(rig, tmp_path / "a.h5") as recording:
            for index in (1, 2):
                moving = recording.light_field(index, "dynamic-live").views()
                assert moving.mean() == pytest.approx(still.mean(), rel=0.01)
                assert np.sqrt(np.mean((moving - still) ** 2)) < 0.01


def test_a_moving_object_leaves_no_ghost(tmp_path):
    white = np.pad(np.ones((4, 30, 30), np.float32), ((0, 0), (3, 3), (3, 3)))
    scene = replace(
        Scene.flat((64, 192), 5, 0.2), sprites=(Sprite(white, 0.0, lambda time: (10 + 24 * time, 14)),)
    )
    with simulated(scene, leakage=0.05, offset=0.03, **QUIET) as rig:
        rig.bench.lamp = 1.1
        with recorded(rig, tmp_path / "a.h5", 32) as recording:
            view = recording.light_field(30).view(2, 2)[20:44].mean(axis=(0, 2))
    vacated, wall, square = view[16:40].mean(), view[140:180].mean(), view[80:96].mean()
    assert square > 4 * wall
    assert abs(vacated - wall) < 0.005 * (square - wall)


def test_averaging_lowers_noise_and_keeps_scale():
    with simulated(Scene.flat((64, 64), 5, 0.5), None) as rig:
        one, many = (rig.capture("static-live", average).coded_frames()[0] for average in (1, 16))
    assert many.mean() == pytest.approx(one.mean(), rel=0.002)
    assert many.std() == pytest.approx(one.std() / 4, rel=0.1)


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize(
    ("exposure_ms", "delay", "refreshes"),
    [(40, 2, 5), (10, 1, 2), (50, 2, 5), (100, 5, 11), (25, 3, 5), (40, 0, 3)],
)
def test_each_frame_takes_the_fewest_refreshes_and_sees_one_pattern(measured, exposure_ms, delay, refreshes):
    with simulated(Scene.flat((48, 48), 5, 0.5), delay_refreshes=delay) as rig:
        if measured:
            calibration = rig.calibrate(steps=["dark", "polarity", "flicker", "settle"])
            assert 0.8 * min(delay, 1) <= calibration.hold_ms * 0.06 <= delay
        trigger, clock = rig.bench.camera.trigger, rig.bench.clock
        rig.bench.camera.trigger = lambda: clock.sleep_until(clock.now() + 0.001) or trigger()  # a slow link
        running, times = video(rig, CameraSettings(exposure_ms=exposure_ms)), []
        pure = [rig.bench.transmitted(frame.time_s, exposure_ms) for frame in running.lead_in[1:3]]
        for frame in islice(running.frames, 10):
            assert np.allclose(rig.bench.transmitted(frame.time_s, exposure_ms), pure[frame.pattern])
            times.append(frame.time_s)
    assert np.diff(times) * 60 == pytest.approx(refreshes)


TIMING_STEPS = ["dark", "polarity", "flicker", "settle"]


@pytest.mark.parametrize(
    "faults",
    [
        {"rolling_ms": 33, "delay_refreshes": 1},
        {"rolling_ms": 25, "delay_refreshes": 1, "scan_out_ms": 16, "flicker": 0.1, "flicker_hz": 120},
        {"rolling_ms": 60, "delay_refreshes": 0, "swap_blocks": False, "readout_ms": 20, "timestamps": False},
        {"rolling_ms": 20, "delay_refreshes": 1, "global_reset": True},
    ],
)
def test_no_row_sees_the_other_pattern(faults):
    with simulated(Scene.flat((48, 48), 5, 0.5), **faults) as rig:
        rig.bench.lamp = 0.6
        rig.apply(lfrig.Calibration())
        found = rig.calibrate(steps=TIMING_STEPS)
        assert found.timing.rolling_ms == pytest.approx(faults["rolling_ms"], abs=1.5)
        assert found.flicker_hz == faults.get("flicker_hz", 0)
        assert ("global reset" in found.outcomes["settle"].remedy) == ("global_reset" in faults)
        errors = video_errors(rig)
        assert errors["mixed"] < 0.01 and errors["rate_off"] < 0.02
        rig.apply(found.updated(settle_ms=0))
        assert video_errors(rig)["mixed"] > 0.05  # which shows that the measure can tell


def test_rows_that_were_never_timed_are_waited_for():
    with simulated(Scene.flat((48, 48), 5, 0.5), rolling_ms=33, delay_refreshes=1, readout_ms=5) as rig:
        rig.apply(lfrig.Calibration(settle_ms=21, hold_ms=14.2))  # as the first release measured this rig
        assert video_errors(rig) == pytest.approx({"mixed": 0, "rate_off": 0}, abs=0.01)
        rig.configure(roi=(0, 16, 48, 16))
        assert rig.calibrate(steps=TIMING_STEPS).timing.rolling_ms == pytest.approx(11, abs=1.5)
        rig.configure(roi=None)
        assert video_errors(rig) == pytest.approx({"mixed": 0, "rate_off": 0}, abs=0.01)


def test_a_slow_link_is_named_and_its_rate_is_the_promised_one():
    with simulated(Scene.flat((48, 48), 5, 0.5), readout_ms=900) as rig:
        assert "900 ms" in rig.status.slow_link and "smaller ROI" in rig.status.slow_link
        assert video_errors(rig)["rate_off"] < 0.02
        rig.configure(bits=8, roi=(0, 0, 8, 8))
        assert rig.status.slow_link == "" and rig.status.frames_per_s == pytest.approx(12)


def test_a_seed_repeats_exactly_and_pinholes_give_the_scene(scene):
    def take():
        with lfrig.Rig.simulated(scene, seed=3) as rig:
            return rig.capture_pinholes(average=2).light_field().views()

    first = take()
    assert np.array_equal(first, take())
    assert first.mean() == pytest.approx(scene.views().mean(), rel=0.08)
    assert matched_psnr(first, scene.views()) > 28
