"""What a real rig gives a decoder: mosaics, deep scenes, fast things, lamps and saturation."""

import json

import numpy as np
import pytest
from helpers import encode, layered_views, lfrig_process, mosaic, psnr, region_views, texture

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Scene
from lfrig.lightfield.colour import to_linear, to_srgb
from lfrig.models.card import ModelFile
from lfrig.models.catalog import shipped_model, shipped_names
from lfrig.models.evaluation import shift

MAIN = ["static", "static-live", "dynamic", "dynamic-live"]


def raw_decode(name, views, bayer="RGGB", noise=0.002):
    decoder = lfrig.load_decoder(name)
    frames = encode(views, decoder.patterns, noise).clip(None, decoder.patterns.mean(axis=(1, 2)).max())
    return decoder.decode(mosaic(frames, bayer), bayer=bayer).views()


@pytest.mark.parametrize("name", shipped_names())
def test_every_layout_decodes_alike_and_better_than_no_parallax(name):
    truth = layered_views(66, 82, lfrig.load_decoder(name).recipe.grid)
    scores = [psnr(raw_decode(name, truth, bayer), truth) for bayer in ("RGGB", "GRBG", "GBRG", "BGGR")]
    assert np.ptp(scores) < 0.7
    assert min(scores) > psnr(truth.mean(axis=(0, 1)), truth) + (-1 if name == "single" else 5)


@pytest.mark.parametrize("name", MAIN)
@pytest.mark.parametrize("disparity", [-12, 7])
def test_deep_planes_get_their_parallax(name, disparity):
    gain_db = 6 if name.endswith("live") and disparity == -12 else 8  # without a refiner, at the very limit
    truth = region_views(texture(176, 176, grain=4), disparity)
    decoder, inner = lfrig.load_decoder(name), np.s_[:, :, 32:-32, 32:-32]
    without_parallax = psnr(truth.mean(axis=(0, 1), keepdims=True)[inner], truth[inner])
    for views in (raw_decode(name, truth), decoder.decode(encode(truth, decoder.patterns, 0.002)).views()):
        assert psnr(views[inner], truth[inner]) > without_parallax + gain_db


@pytest.mark.parametrize("name", ["dynamic", "dynamic-live"])
def test_motion_of_eight_pixels_is_undone(name):
    decoder, truth = lfrig.load_decoder(name), layered_views(160, 160)
    frames, inner = encode(truth, decoder.patterns, 0.002).astype(np.float32), np.s_[:, :, 24:-24, 24:-24]
    scores = []
    for dx, dy in ((0, 0), (8, -5)):
        moved = np.stack([shift(frame, dx * time, dy * time) for time, frame in enumerate(frames, -1)])
        scores.append(psnr(decoder.decode(mosaic(moved, "RGGB"), bayer="RGGB").views()[inner], truth[inner]))
    assert scores[1] > scores[0] - 1


@pytest.mark.parametrize("name", MAIN)
@pytest.mark.parametrize("row", [22, 25])
def test_a_small_lamp_on_black_keeps_its_brightness(name, row):
    light = np.full((5, 5, 64, 96, 3), 0.01, np.float32)
    light[:, :, row : row + 6] = 0.8
    decoder = lfrig.load_decoder(name)
    for views in (raw_decode(name, light, noise=0), decoder.decode(encode(light, decoder.patterns)).views()):
        assert views[2, 2, row + 2 : row + 4, 20:70].mean() == pytest.approx(0.8, abs=0.05)
        assert views[:, :, 45:].mean() == pytest.approx(0.01, abs=0.004)


@pytest.mark.parametrize("name", MAIN)
def test_a_clipped_highlight_leaves_its_surroundings(name):
    plain = layered_views(96, 96) * 0.5
    lit = plain.copy()
    lit[:, :, 8:14, 44:52] = 8
    around = np.ones((96, 96), bool)
    around[2:20, 38:58] = False
    before, after = (
        psnr(raw_decode(name, views)[:, :, around], plain[:, :, around]) for views in (plain, lit)
    )
    assert after > before - 0.5


def test_the_camera_score_is_that_of_raw_counts_in_srgb(tmp_path):
    truth = np.uint8(layered_views(64, 80) * 255)
    np.save(tmp_path / "scene.npy", truth)
    result = lfrig_process("evaluate", tmp_path / "scene.npy", "--model", "static-live", "--sensor", "--json")
    decoder, rng = lfrig.load_decoder("static-live"), np.random.default_rng(5)
    electrons = 10_000 / decoder.patterns.mean(axis=(1, 2)).max()
    frames = (
        rng.poisson(mosaic(encode(to_linear(truth / 255), decoder.patterns), "RGGB") * electrons) / electrons
    )
    expected = psnr(to_srgb(decoder.decode(frames, bayer="RGGB").views()), truth / 255)
    assert json.loads(result.stdout)["psnr"] == pytest.approx(expected, abs=0.15)


def test_the_benchs_own_scene_can_be_deep_with_regions_that_have_area():
    picture = texture(96, 160, grain=1)
    views = Scene.slope(picture, 5, 9, 9)
    for view in (12, 3):
        seen, expected = views.backdrop(view) / 65535, region_views(picture, 9)[divmod(view, 5)]
        assert psnr(seen[24:-24, 24:-24], expected[24:-24, 24:-24]) > 38
    with lfrig.Rig.simulated("deep", clock=VirtualClock()) as rig:
        assert rig.bench.scene.disparity_at(0, 0) == -10 and rig.bench.scene.sprites[-1].disparity == 10


def test_only_a_shipped_model_is_superseded(rig, tmp_path):
    shipped = shipped_model("static-live")
    ModelFile(shipped.card.model_copy(update={"name": "tuned", "shipped": False}), shipped.graph).write(
        tmp_path / "tuned.onnx"
    )
    for model, expected in ((tmp_path / "tuned.onnx", "tuned"), ("static-live", "static")):
        with lfrig.open_recording(rig.capture(model).save(tmp_path / f"{expected}.h5")) as stored:
            assert stored.light_field(0).provenance["decoder"].split()[0] == expected
