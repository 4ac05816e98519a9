from dataclasses import replace

import numpy as np
import pytest
from calibration_truth import errors_of, perfect_twin, video_errors
from helpers import matched_psnr, texture

import lfrig
from lfrig.calibration.placement import Grid
from lfrig.calibration.probe import CalibrationError, whole_periods
from lfrig.calibration.store import (
    calibrations_folder,
    latest_calibration,
    read_calibration,
    save_calibration,
)
from lfrig.calibration.writer import PatternWriter
from lfrig.capture.comparison import compare_with_pinholes
from lfrig.capture.simulation import BenchSite
from lfrig.capture.site import Site
from lfrig.core.errors import CancelledError
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Faults, PhaseResponse, Scene
from lfrig.drivers.simulated.faults import PANEL


@pytest.fixture(scope="module")
def calibrated_once(scene):
    with lfrig.Rig.simulated(scene, misaligned=5) as rig:
        return rig.calibrate()


@pytest.fixture
def calibrated(scene, calibrated_once):
    with lfrig.Rig.simulated(scene, misaligned=5) as rig:
        rig.apply(calibrated_once, set_exposure=True)
        yield rig


@pytest.mark.parametrize("seed", range(5))
def test_a_random_bench_is_measured_and_then_decodes_like_a_perfect_one(scene, seed):
    exposures = []
    with lfrig.Rig.simulated(scene, misaligned=seed) as rig:
        assert "not calibrated" in rig.calibration_problems[0]
        errors = errors_of(rig.calibrate(progress=lambda *_: exposures.append(1)), rig.bench)
        assert rig.calibration_problems == [] and len(exposures) <= 700
        assert errors["centre_px"] < 2 and errors["orientation"] == 0
        assert errors["grey"] < 0.01 and errors["gains"] < 0.015 and 0 <= errors["settle_refreshes"] <= 1
        assert rig.calibration.flicker_hz == rig.bench.faults.flicker_hz
        assert errors["contrast_lost"] < 0.01 and errors["rolling_ms"] < 1
        if not rig.bench.faults.phase:
            assert rig.calibration.leakage == pytest.approx(rig.bench.faults.leakage, rel=0.03)
        in_video = video_errors(rig)
        assert in_video["mixed"] < 0.01 and in_video["rate_off"] < 0.05
        assert set(zip(*rig.bench.sensor.hot_pixels, strict=True)) == set(
            map(tuple, rig.calibration.dark.hot_pixels)
        )
        with perfect_twin(rig, scene) as twin:
            ours, perfect = (
                matched_psnr(each.capture("static-live").light_field().views(), scene.views())
                for each in (rig, twin)
            )
    assert ours > perfect - 0.5


@pytest.mark.parametrize("orientation", range(8))
def test_every_orientation_is_found_on_a_flat_or_a_leaning_target(scene, orientation):
    with lfrig.Rig.simulated(scene, faults=Faults(orientation=orientation)) as rig:

        def operator(prompt):
            if prompt.topic == "depth":
                rig.bench.place(
                    Scene.depth_target((96, 128), 5, *[(1.5, 1.5), (-1, -1), (2, 0.3)][orientation % 3])
                )
            return rig.bench.answer(prompt) if prompt.places else 0

        assert rig.calibrate(operator, ["dark", "orientation"]).orientation == orientation


def test_an_inverted_panel_vignetting_and_a_tinted_lamp(scene):
    with lfrig.Rig.simulated(
        scene, faults=Faults(inverted=True, vignetting=0.3, lamp_colour=(1, 0.8, 0.4))
    ) as rig:
        found = rig.calibrate()
        assert found.inverted and found.grey_curve[0] == pytest.approx(1) and found.flicker_hz == 0
        assert found.white_balance == pytest.approx((0.8, 1, 2), rel=0.02)
        assert 0.9 < found.usable_share < 1 and found.shading and not found.by_area
        assert found.full_noise == pytest.approx(0.007, rel=0.1)
        assert (
            np.ptp(
                rig.capture("static-live")
                .light_field()
                .picture(np.full((1, 1, 3), [0.5, 0.4, 0.2], np.float32))
            )
            <= 2
        )


@pytest.mark.parametrize("packed", [False, True])
def test_a_phase_panel_passes_each_pattern_in_every_colour(scene, packed):
    faults = Faults(phase=PhaseResponse(200, 85, (8, 0, -8), packed), swap_blocks=not packed)
    with lfrig.Rig.simulated(scene, faults=faults) as rig:
        rig.bench.lamp = 0.9
        found = rig.calibrate(steps=["dark", "polarity", "pupil", "grey"])
        assert rig.calibrate(steps=["polarity"]).grey_curve == found.grey_curve
        optics, writer = rig.bench.optics, PatternWriter(PANEL, found)
    wedge = np.linspace(0, 1, 25).reshape(5, 5)
    shut, opened, shown = (
        optics.weights(writer.image(each)).sum(axis=0) for each in (0 * wedge, wedge**0, wedge)
    )
    assert found.by_area and found.levels == pytest.approx((200, 85), abs=32 if packed else 8)
    assert np.abs((shown - shut) / (opened - shut) - wedge.reshape(25, 1)).max() < 0.01
    assert found.panel_tint == pytest.approx((opened - shut)[12] / (opened - shut)[12, 1], abs=0.015)


def test_patterns_that_cancel_are_named(scene):
    with lfrig.Rig.simulated(scene, faults=Faults(balanced=True)) as rig:
        with pytest.raises(CalibrationError, match="cancel within an exposure"):
            rig.calibrate(steps=["dark", "polarity"])
        rig.bench.faults = Faults(flicker=0.9, flicker_hz=100)  # a lamp that flashes is something else
        assert rig.calibrate(steps=["dark", "polarity"]).levels == (0, 255)


def test_shading_is_evened_out_in_stills_pinholes_and_video_at_any_roi(tmp_path):
    with lfrig.Rig.simulated(
        flat(0.6), faults=Faults(vignetting=0.3, orientation=5), clock=VirtualClock()
    ) as rig:
        rig.bench.lamp = 0.9
        rig.apply(rig.calibrate(steps=["dark", "regions"]).updated(orientation=5))
        rig.configure(roi=(40, 0, 88, 64))
        rig.record(tmp_path / "a.h5", frames=3, model="dynamic-live")
        with lfrig.open_recording(tmp_path / "a.h5") as recording:
            moving = recording.light_field(1, "dynamic-live")
        for field in (
            rig.capture("static-live").light_field(),
            rig.capture_pinholes(4).light_field(),
            moving,
        ):
            blocks = field.views().reshape(25, 8, 8, 11, 8, 3).mean(axis=(2, 4, 5))
            assert np.abs(blocks / blocks.mean() - 1).max() < 0.04


def flat(level):
    return Scene.flat((96, 128), 5, level)


MISTAKES = {
    "cap left off": ("cap", lambda bench: bench.place(flat(0.5)), "lens cap on"),
    "cap left on": ("white", lambda bench: bench.place(None), "lens cap off"),
    "far too bright": ("white", lambda bench: setattr(bench, "lamp", 5000), "saturates"),
    "dead panel": (
        "white",
        lambda bench: setattr(bench, "faults", replace(bench.faults, leakage=1)),
        "panel does not change",
    ),
    "blank target": ("depth", lambda bench: bench.place(flat(0.6)), "too little texture"),
    "target in focus": ("depth", lambda bench: bench.place(flat(texture(96, 128))), "in focus"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_are_named_and_the_calibration_survives(calibrated, mistake):
    topic, blunder, message = MISTAKES[mistake]
    before, settings = calibrated.calibration, calibrated.settings

    def operator(prompt):
        if prompt.topic == topic:
            blunder(calibrated.bench)

    with pytest.raises(CalibrationError, match=message):
        calibrated.calibrate(operator, ["orientation"] if topic == "depth" else None)
    assert calibrated.calibration is before and calibrated.settings == settings


@pytest.mark.parametrize("step", ["settle", "pupil", "grey", "regions"])
@pytest.mark.parametrize("factor", [0.95, 1.05])
def test_light_that_changes_mid_run_is_named(calibrated, step, factor):
    def progress(what, done, total):
        calibrated.bench.lamp *= factor if done == 9 else 1

    with pytest.raises(CalibrationError, match="light changed"):
        calibrated.calibrate(steps=[step], progress=progress)


def test_cancelling_changes_nothing(calibrated):
    def cancel(what, done, total):
        if done == 5:
            raise CancelledError("Cancelled.")

    before = calibrated.calibration
    with pytest.raises(CancelledError):
        calibrated.calibrate(progress=cancel)
    assert calibrated.calibration is before


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"gain_db": 6}, "gain of 0.0 dB, not 6.0"),
        ({"bits": 8}, "16-bit, not RGGB 8-bit"),
    ],
)
def test_a_dark_frame_from_other_settings_is_never_used(calibrated, change, reason):
    calibrated.configure(**change)
    assert reason in calibrated.calibration_problems[0]
    capture = calibrated.capture("static-live")
    assert (
        capture.context.calibration.dark is None
        and capture.context.calibration.grid
        and "stale" in capture.warnings[0]
    )
    calibrated.calibrate(steps=["dark"])
    assert calibrated.calibration_problems == []


def test_a_dark_frame_serves_every_roi_that_it_covers(calibrated):
    whole, (y, x) = calibrated.calibration.dark, calibrated.calibration.hot_pixels[0]
    left, top = max(0, x // 2 * 2 - 4), max(0, y // 2 * 2 - 4)
    _, _, width, height = calibrated.configure(roi=(left, top, 8, 6)).roi
    left, top = calibrated.camera.roi[:2]
    part = calibrated.capture("static-live").context.calibration.dark
    assert calibrated.calibration_problems == [] and [y - top, x - left] in part.hot_pixels.tolist()
    assert np.array_equal(part.at(40), whole.at(40)[top : top + height, left : left + width])
    calibrated.configure(roi=(32, 32, 64, 48))
    calibrated.calibrate(steps=["leakage"])
    calibrated.configure(roi=None)
    assert calibrated.calibration.dark is whole
    calibrated.configure(roi=(32, 32, 64, 48))
    calibrated.calibrate(steps=["dark"])
    calibrated.configure(roi=(30, 32, 64, 48))
    assert "ROI" in calibrated.calibration_problems[0] and calibrated.calibration.dark is None


def test_another_camera_or_panel_voids_it(calibrated):
    camera, stored = calibrated.camera, calibrated.calibration
    assert stored.valid_for(camera.model_copy(update={"serial": "9"}), PANEL)[0] == lfrig.Calibration()
    valid, (reason,) = stored.valid_for(camera, PANEL.model_copy(update={"identity": "other"}))
    assert valid.dark and valid.grid is None and "other" in reason
    moved = stored.updated(grid=Grid(centre_px=(600, 500), side_px=500))
    assert "it lacks region gains." in moved.problems(stored.camera, stored.panel)[0]


def test_a_poor_dark_frame_stays_poor_with_another_panel(calibrated_once):
    clipped = calibrated_once.updated(dark_clipped=0.3)
    problems = clipped.problems(clipped.camera, PANEL.model_copy(update={"identity": "other"}))
    assert "stale" in problems[0] and "dark step is poor" in problems[1]


def test_a_copy_under_another_name_never_hides_a_new_calibration(calibrated_once, tmp_path):
    save_calibration(calibrated_once.updated(settle_ms=40), tmp_path).rename(tmp_path / "calibration-old.h5")
    assert latest_calibration(tmp_path).settle_ms == 40
    save_calibration(calibrated_once.updated(settle_ms=50), tmp_path)
    assert latest_calibration(tmp_path).settle_ms == 50


def test_the_dark_frame_serves_any_exposure(calibrated):
    calibrated.bench.place(None)
    calibrated.configure(exposure_ms=70)
    capture = calibrated.capture("static-live", average=8)
    residue = capture.black.mean(axis=0) - capture.context.dark_level
    assert calibrated.calibration_problems == [] and np.abs(residue).max() < 0.01 * 65520 < np.ptp(
        capture.black[0]
    )


def test_calibrations_are_embedded_and_never_overwritten(calibrated, scene, tmp_path):
    embedded = read_calibration(calibrated.capture("static-live").save(tmp_path / "a.h5"))
    assert embedded.model_dump() == calibrated.calibration.model_dump()
    assert np.array_equal(embedded.dark.offset, calibrated.calibration.dark.offset)
    with lfrig.Rig(Site(BenchSite(scene).connect, lfrig.Calibration())) as real:
        for settle_ms in (40, 50):
            real.apply(embedded.updated(settle_ms=settle_ms))
    assert [read_calibration(path).settle_ms for path in sorted(calibrations_folder().iterdir())] == [40, 50]
    assert latest_calibration(calibrations_folder()).settle_ms == 50


def test_the_quick_check_notices_a_bump_and_the_iris(calibrated):
    bench, faults = calibrated.bench, calibrated.bench.faults
    start = bench.clock.now()
    assert calibrated.quick_check().verdict == "good"
    assert bench.clock.now() - start < 5  # on the bench's own clock
    bench.faults = replace(
        faults, pupil_centre_px=(faults.pupil_centre_px[0] + 15, faults.pupil_centre_px[1])
    )
    assert calibrated.quick_check().remedy == "The relay or the panel was bumped. Calibrate again."
    bench.faults = replace(faults, pupil_diameter_px=faults.pupil_diameter_px * 0.96)
    assert calibrated.quick_check().remedy == "The iris was touched. Calibrate again."


def test_the_quick_check_fails_a_grid_outside_the_pupil(calibrated):
    grid = calibrated.calibration.grid
    smaller = Grid(centre_px=grid.centre_px, side_px=grid.side_px - 40)
    moved = Grid(centre_px=(grid.centre_px[0] + 40, grid.centre_px[1]), side_px=grid.side_px)
    for place, fits in ((smaller, True), (moved, False)):
        calibrated.apply(calibrated.calibration.updated(grid=place))
        assert ("outside the pupil" not in calibrated.quick_check().remedy) == fits
        assert ("outside the pupil" not in " ".join(calibrated.calibration_problems)) == fits


def test_a_poor_step_stays_a_problem_until_it_is_repeated_well(calibrated):
    faults, outcomes = calibrated.bench.faults, []
    calibrated.bench.faults = replace(faults, leakage=0.2)
    calibrated.calibrate(steps=["leakage"], report=lambda step, outcome: outcomes.append(outcome))
    (problem,) = calibrated.calibration_problems
    assert outcomes[0].verdict == "poor" and problem.endswith(outcomes[0].remedy) and "polariser" in problem
    assert calibrated.calibration.is_whole(calibrated.camera, calibrated.panel)
    assert problem in calibrated.capture("static-live").warnings
    calibrated.bench.faults = faults
    calibrated.calibrate(steps=["leakage"])
    assert calibrated.calibration_problems == []


@pytest.mark.parametrize(
    ("step", "poor"),
    [
        ("dark", {"dark_clipped": 0.3}),
        ("settle", {"settle_ms": 200}),
        ("grey", {"grey_curve": (0.0,) * 128 + (1.0,) * 128}),
        ("regions", {"region_gains": ((1, 1), (1, 0.4))}),
        ("regions", {"usable_share": 0.3}),
        ("noise", {"full_noise": 0.05}),
        ("white", {"white_balance": (1, 1, 6)}),
        ("exposure", {"exposure_fill": 0.1}),
    ],
)
def test_every_poor_value_is_a_problem(calibrated_once, step, poor):
    camera = calibrated_once.camera.model_copy(update={"exposure_ms": calibrated_once.exposure_ms})
    (problem,) = calibrated_once.updated(**poor).problems(camera, PANEL)
    assert f"{step} step is poor" in problem


def test_pinholes_keep_their_brightness_if_the_camera_cuts_the_exposure_short(rig, scene, monkeypatch):
    configure = rig.bench.camera.configure

    def at_most_80_ms(settings):
        return configure(settings.model_copy(update={"exposure_ms": min(settings.exposure_ms, 80)}))

    monkeypatch.setattr(rig.bench.camera, "configure", at_most_80_ms)
    views = rig.capture_pinholes().light_field().views()
    assert views.mean() == pytest.approx(scene.views().mean(), rel=0.06)


def test_pinholes_agree_with_a_calibrated_rig_and_not_with_a_shifted_one(calibrated):
    assert compare_with_pinholes(calibrated).verdict == "good"
    calibrated.bench.faults = replace(
        calibrated.bench.faults, pupil_centre_px=(300, 250), pupil_diameter_px=500
    )
    assert compare_with_pinholes(calibrated).verdict == "poor"


@pytest.mark.parametrize(
    ("ideal", "hz", "expected"),
    [(60, 100, 50), (45, 100, 40), (45, 120, 100 / 3), (45, 0, 100 / 3), (12, 120, 25 / 3), (4, 100, 4)],
)
def test_exposures_span_whole_periods(ideal, hz, expected):
    assert whole_periods(ideal, lfrig.Calibration(flicker_hz=hz), PANEL) == pytest.approx(expected)
