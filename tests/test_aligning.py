"""Align mode, the live loop of scripts, and the history of calibrations."""

from contextlib import closing
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from helpers import matched_psnr, texture
from test_engine import LIVE, STILL, Driven

import lfrig
from lfrig.calibration.placement import Grid
from lfrig.calibration.store import calibrations_folder, latest_calibration, read_calibration
from lfrig.capture import BenchSite, Glimpse, NextIn, Opening, Site, State
from lfrig.capture.machine import RecordingRunsError
from lfrig.drivers.protocols import DeviceLostError


@pytest.fixture
def driven(tmp_path):
    with closing(Driven(tmp_path)) as made:
        yield made


def glimpse_through(driven, opening):
    driven.engine.set_aligning(opening).result()
    return driven.until(lambda snapshot: snapshot.glimpse).glimpse


def test_align_mode_shows_each_opening_and_gives_way(driven):
    engine, driven.bench.lamp = driven.engine, 0.9
    engine.set_live(LIVE)
    shut, region, opened = (
        glimpse_through(driven, opening).counts.mean()
        for opening in (Opening("shut"), Opening("region", 1, 3), Opening())
    )
    assert (opened - shut) / (region - shut) == pytest.approx(25, rel=0.05)
    assert engine.snapshot.state is State.ALIGNING and engine.snapshot.video is None
    engine.configure({"roi": (9, 5, 21, 17)}).result()
    assert driven.until(lambda snapshot: snapshot.glimpse).glimpse.counts.shape == (16, 20)
    engine.set_aligning(None)
    assert driven.until(lambda snapshot: snapshot.state is State.LIVE).glimpse is None
    engine.set_aligning(Opening())
    engine.capture(STILL, NextIn(driven.folder)).result()
    assert engine.snapshot.aligning is None
    driven.record()
    assert isinstance(engine.set_aligning(Opening()).exception(), RecordingRunsError)


@pytest.mark.parametrize("lamp", [0.8, 40])
def test_auto_exposure_needs_no_calibration(driven, lamp):
    driven.bench.lamp = lamp
    driven.engine.set_aligning(Opening())
    driven.engine.auto_expose().result()
    assert 0.7 < driven.until(lambda snapshot: snapshot.glimpse).glimpse.fill < 0.99


def test_sharpness_follows_focus_and_not_exposure_noise_or_the_mosaic(driven):
    camera, rng = driven.engine.snapshot.rig.camera, np.random.default_rng(0)

    def sharpness(blur, light=1.0, noise=0.0):
        picture = cv2.GaussianBlur(texture(96, 128)[..., 1], (0, 0), blur) * np.tile(
            [[1, 0.5], [0.5, 0.2]], (48, 64)
        )
        counts = (picture * light + rng.normal(0, noise, picture.shape)).clip(0) * 60_000
        return Glimpse(counts.astype(np.uint16), camera, Opening()).sharpness

    assert sharpness(0.1) > 1.1 * sharpness(1.5) > 1.5 * sharpness(5)
    assert sharpness(1.5, 0.2, 0.002) == pytest.approx(sharpness(1.5), rel=0.05)


def test_a_prompt_has_a_well_exposed_live_picture_beside_it(driven):
    driven.bench.lamp = 20
    command = driven.engine.measure(lfrig.Calibration(), ["polarity"])
    driven.until(lambda snapshot: snapshot.glimpse and 0.2 < snapshot.glimpse.fill < 0.95)
    driven.engine.cancel()
    command.exception()
    assert driven.engine.snapshot.glimpse is None and driven.engine.snapshot.rig.camera.exposure_ms == 40


def test_live_yields_new_light_fields_and_allows_other_calls(rig, scene):
    fields = rig.live()
    first, second = islice(fields, 2)
    assert first is not second and matched_psnr(second.views(), scene.views()) > 27
    with pytest.raises(lfrig.LfrigError, match="Another loop"):
        next(rig.live())
    rig.configure(exposure_ms=20)
    assert next(fields).views().mean() == pytest.approx(first.views().mean() / 2, rel=0.03)
    rig.bench.plugged_in = False
    with pytest.raises(DeviceLostError):
        list(fields)
    rig.bench.plugged_in = True
    for _ in rig.live():
        break
    with pytest.raises(lfrig.LfrigError, match="two patterns"):
        next(rig.live("static-4"))


def test_live_says_why_nothing_comes(rig):
    rig.bench.faults = replace(rig.bench.faults, delay_refreshes=7)  # a whole frame late
    with pytest.raises(lfrig.LfrigError, match="do not match"):
        list(rig.live())


def test_each_calibration_keeps_its_steps_and_an_earlier_one_can_be_chosen(scene, tmp_path):
    bench = BenchSite(scene, 1)

    def reopened():
        return lfrig.Rig(Site(bench.connect, latest_calibration(calibrations_folder())), bench.answer)

    with reopened() as rig:
        told = {}
        first = rig.calibrate(
            steps=["dark", "polarity"], report=lambda step, found: told.update({step.name: found})
        )
        second = rig.calibrate(steps=["flicker"])
        (calibrations_folder() / "calibration-0000-damaged.h5").write_bytes(b"no")
        newer, older = rig.calibration_history()
        assert (newer.created, older.created) == (second.created, first.created)
        assert list(newer.outcomes) == ["dark", "polarity", "flicker"]
        kept, live = newer.outcomes["polarity"], told["polarity"]
        assert (kept.headline("It"), kept.measured, kept.axes) == (
            live.headline("It"),
            live.measured,
            live.axes,
        )
        assert np.allclose(kept.curves["light"], live.curves["light"], rtol=1e-5)
        rig.choose_calibration(older)
    with reopened() as rig:
        assert rig.calibration.created == first.created and rig.calibration.dark
        embedded = read_calibration(rig.capture("static-live").save(tmp_path / "a.h5"))
        assert embedded.outcomes["dark"].summary == told["dark"].summary
        third = rig.calibrate(steps=["flicker"])
    assert latest_calibration(calibrations_folder()).created == third.created


def test_the_geometry_outlasts_a_new_calibration_and_follows_the_grid(rig):
    lens = lfrig.Geometry.from_lens(25, 1.4, 6.45, 500)
    rig.apply(lfrig.Calibration(grid=Grid(centre_px=(640, 512), side_px=750)))
    rig.set_geometry(lens)
    halved = rig.apply(lfrig.Calibration(grid=Grid(centre_px=(640, 512), side_px=375))).geometry
    assert halved.disparity_px(400) == pytest.approx(lens.disparity_px(400) / 2)
    rig.set_geometry(None)
    assert rig.calibration.geometry is None
