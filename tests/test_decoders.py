import hashlib
import json

import numpy as np
import onnx
import pytest
from helpers import RIGHT_DB, encode, layered_views, mosaic, parallax, psnr
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import lfrig
from lfrig.core import recycling
from lfrig.lightfield.field import ArrayField
from lfrig.lightfield.grid import view_offsets
from lfrig.models.catalog import WEIGHTS, shipped_model, shipped_names
from lfrig.models.evaluation import evaluate, shift, ssim
from lfrig.models.kernels.network import onnx_tiles, session

SHAPES = {
    "static": (2, 5),
    "static-live": (2, 5),
    "dynamic": (3, 5),
    "dynamic-live": (3, 5),
    "rotated": (2, 5),
    "single": (1, 5),
    "static-4": (4, 5),
    "static-8x8": (2, 8),
    "dynamic-8x8": (3, 8),
}
PATTERN_DIGESTS = {
    "dynamic-8x8": "0fe1e3025e85",
    "dynamic-live": "a0d0b792d659",
    "dynamic": "a0d0b792d659",
    "rotated": "81a0d27a245c",
    "single": "a61b27bbb8ba",
    "static-4": "5bcbdf049681",
    "static-8x8": "0fe1e3025e85",
    "static-live": "a0d0b792d659",
    "static": "a0d0b792d659",
}


def test_the_family_is_whole_small_and_from_procedural_scenes():
    assert shipped_names() == sorted(SHAPES)
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) < 30e6
    for name in SHAPES:
        onnx.checker.check_model(WEIGHTS / f"{name}.onnx")
        assert shipped_model(name).card.name == name and not any(
            recipe.scenes for recipe in shipped_model(name).card.recipes
        )


@pytest.mark.parametrize("name", SHAPES)
def test_each_decoder_recovers_the_scene(name):
    decoder, (count, grid) = lfrig.load_decoder(name), SHAPES[name]
    assert (
        decoder.patterns.shape == (count, grid, grid)
        and 0 <= decoder.patterns.min() < decoder.patterns.max() <= 1
    )
    truth = layered_views(96, 128, grid)
    views = decoder.decode(encode(truth, decoder.patterns, 0.002)).views()
    assert views.dtype == np.float32 and views.shape == truth.shape
    if count == 1:  # one frame cannot tell near from far, so it is held only to the frame itself
        assert psnr(views, truth) > psnr(encode(truth, decoder.patterns)[0] / decoder.patterns.mean(), truth)
    else:
        assert psnr(views, truth) > (RIGHT_DB if grid == 5 else 22)
        assert parallax(views) == pytest.approx((1, 1), abs=0.15)
        assert (
            max(psnr(views, wrong) for wrong in (truth[::-1], truth[:, ::-1], truth.swapaxes(0, 1)))
            < RIGHT_DB - 5
        )


@pytest.mark.parametrize(("name", "digest"), PATTERN_DIGESTS.items())
def test_released_patterns_never_change(name, digest):
    assert hashlib.sha256(shipped_model(name).card.distinct_patterns.tobytes()).hexdigest()[:12] == digest


def test_patterns_are_shared_turned_and_unequally_bright():
    patterns = {name: lfrig.load_decoder(name).patterns for name in SHAPES}
    assert np.array_equal(patterns["static"], patterns["static-live"]) and np.array_equal(
        patterns["dynamic"], patterns["dynamic-live"]
    )
    assert np.array_equal(patterns["dynamic"][0], patterns["dynamic"][2])
    assert np.array_equal(patterns["rotated"][1], np.rot90(patterns["rotated"][0]))
    for name in ("static", "dynamic", "static-8x8", "dynamic-8x8"):
        means = patterns[name].mean(axis=(1, 2))
        assert means.min() <= 0.95 * means.max()


@pytest.mark.parametrize("name", ["dynamic", "dynamic-live"])
def test_both_phases_undo_motion_and_do_not_flicker(name, scene):
    decoder, truth = lfrig.load_decoder(name), scene.views()
    a, b = encode(truth, decoder.patterns[:2]).astype(np.float32)
    still = [decoder.decode([a, b, a]).views(), decoder.decode([b, a, b], phase=1).views()]
    assert psnr(*still) > 42 and still[0].mean() == pytest.approx(still[1].mean(), rel=0.002)
    for phase, (outer, middle) in enumerate([(a, b), (b, a)]):
        moved = decoder.decode([shift(outer, -2, 1), middle, shift(outer, 2, -1)], phase).views()
        assert (
            psnr(moved[:, :, 8:-8, 8:-8], truth[:, :, 8:-8, 8:-8])
            > psnr(still[phase][:, :, 8:-8, 8:-8], truth[:, :, 8:-8, 8:-8]) - 0.5
        )


@given(st.integers(1, 70), st.integers(1, 70), st.booleans(), st.sampled_from(["static", "dynamic-live"]))
def test_any_size_decodes_a_flat_scene_to_its_borders(height, width, colour, name):
    decoder = lfrig.load_decoder(name)
    truth = np.full((5, 5, height, width, *[3] * colour), 0.6, np.float32)
    field = decoder.decode(encode(truth, decoder.patterns))
    assert field.views().shape == truth.shape and np.abs(field.views() - 0.6).max() < 0.03
    assert field.disparity().shape == (height, width) and field.refocus(1).shape == truth.shape[2:]


@pytest.mark.parametrize("name", ["static", "static-live"])
@pytest.mark.parametrize("bayer", [None, "GBRG"])
def test_onnx_runtimes_tiles_leave_no_seam(name, bayer, monkeypatch):
    monkeypatch.setattr(session, "prefers_own_kernels", lambda: False)
    decoder = lfrig.Decoder(shipped_model(name), "int8")
    frames = encode(layered_views(300, 170), decoder.patterns, 0.005)
    frames = mosaic(frames, bayer) if bayer else frames
    whole = decoder.decode(frames, bayer=bayer).views()
    monkeypatch.setattr(onnx_tiles, "TILE_SIDE", 60)
    assert np.array_equal(decoder.decode(frames, bayer=bayer).views(), whole)


@pytest.mark.parametrize("name", ["static", "dynamic-live"])
@pytest.mark.parametrize("bayer", [None, "RGGB"])
def test_eight_bits_cost_little(name, bayer, scene):
    decoder, wide = lfrig.load_decoder(name), lfrig.Decoder(shipped_model(name), "float32")
    frames = encode(scene.views(), decoder.patterns, 0.005)
    frames = mosaic(frames, bayer) if bayer else frames
    assert (decoder.provider, wide.provider) == ("CPU int8", "CPU float32")
    assert psnr(wide.decode(frames, bayer=bayer).views(), scene.views()) == pytest.approx(
        psnr(decoder.decode(frames, bayer=bayer).views(), scene.views()), abs=0.3
    )


def test_views_that_are_still_held_are_never_overwritten(scene, monkeypatch):
    monkeypatch.setattr(recycling, "WORTH_KEEPING_BYTES", range(1, 1 << 30))
    decoder = lfrig.load_decoder("static-live")
    frames = encode(scene.views(), decoder.patterns, 0.005)
    held = decoder.decode(frames).views()[2, 3, ::2].T
    expected, address = held.copy(), decoder.decode(frames / 2).views().ctypes.data
    assert decoder.decode(frames / 3).views().ctypes.data == address
    assert np.array_equal(held, expected)


@pytest.mark.parametrize(("grid", "disparity"), [(5, 0.37), (5, -2.6), (8, 1.3), (5, 60)])
def test_refocusing_is_the_mean_of_the_shifted_views(grid, disparity):
    views = np.random.default_rng(0).random((grid, grid, 240, 230), np.float32)
    shifted = [
        ndimage.shift(view, offset * disparity, order=1, mode="nearest")
        for view, offset in zip(views.reshape(-1, 240, 230), view_offsets(grid), strict=True)
    ]
    assert np.allclose(ArrayField(views).refocus(disparity), np.mean(shifted, axis=0), atol=2e-4)


def test_a_dim_scene_decodes_as_well_as_a_bright_one(scene):
    decoder, truth = lfrig.load_decoder("static-live"), scene.views()
    bright, dim = (
        psnr(decoder.decode(encode(truth, decoder.patterns, 0.005) * gain).views() / gain, truth)
        for gain in (1, 0.05)
    )
    assert dim > bright - 0.5


def test_every_way_of_looking_gives_the_same_values(scene):
    decoder = lfrig.load_decoder("static-live")
    for field in (decoder.decode(encode(scene.views(), decoder.patterns)), scene):
        views = field.views()
        assert np.abs(field.views(np.uint8) - views.clip(0, 1) * 255).max() < 0.51
        assert np.allclose(field.view(1, 3), views[1, 3], atol=1e-5)
        assert np.allclose(field.epi(y=31), views[2, :, 31], atol=1e-5) and np.allclose(
            field.epi(x=77), views[:, 2, :, 77], atol=1e-4
        )
        assert np.allclose(field.refocus(0), views.mean(axis=(0, 1)), atol=3e-4)
        assert psnr(field.refocus(1)[32:64, 40:88], views[2, 2, 32:64, 40:88]) > 38
        assert np.allclose(field.refocus(3, aperture=0), views[2, 2], atol=3e-4)
        assert (
            np.median(field.disparity()[32:64, 40:88])
            == pytest.approx(1, abs=0.1)
            == field.disparity_at(64, 48)
        )
        assert np.median(field.disparity()[:16]) == pytest.approx(-1, abs=0.1)
        assert psnr(field.view(2, 2.5)[32:64, 40:88], shift(views[2, 2].copy(), -0.5, 0)[32:64, 40:88]) > 36


@pytest.mark.parametrize(
    ("frames", "phase", "message"),
    [
        (np.zeros((3, 8, 8)), 0, "decodes 2 frames"),
        (np.zeros((2, 8, 8, 4)), 0, "decodes 2 frames"),
        (np.zeros((2, 0, 8)), 0, "decodes 2 frames"),
        (np.zeros((2, 8, 8), np.uint16), 0, "must be floats"),
        (np.zeros((2, 8, 8)), 1, "no phase 1"),
        (np.broadcast_to(0.0, (2, 10_000, 10_000)), 0, "megapixels"),
        (np.pad(np.full((1, 1, 1), np.nan), ((1, 0), (3, 4), (3, 4))), 0, "NaN"),
    ],
)
def test_bad_frames_are_named(frames, phase, message):
    with pytest.raises(lfrig.LfrigError, match=message):
        lfrig.load_decoder("static-live").decode(frames, phase)


@pytest.mark.parametrize("frame", range(3))
def test_nan_in_any_frame_of_a_window_is_named(frame):
    frames = np.full((3, 40, 40, 3), 0.3)
    frames[frame, 17, 19] = np.nan
    with pytest.raises(lfrig.LfrigError, match="NaN"):
        lfrig.load_decoder("dynamic-live").decode(frames)


def test_files_that_are_not_models_are_refused_by_name_and_cause(tmp_path):
    model, path = onnx.load(WEIGHTS / "static-live.onnx"), tmp_path / "mine.onnx"
    card = json.loads(model.metadata_props[0].value)

    def with_card(**changes):
        onnx.helper.set_model_props(model, {"lfrig": json.dumps(card | changes)} if changes else {})
        return model.SerializeToString()

    cases = {
        "not a whole ONNX": b"hello there",
        "no aperture patterns": with_card(),
        "newer lfrig": with_card(format_version=99),
        "do not match": with_card(patterns=[[1]]),
    }
    for cause, data in cases.items():
        path.write_bytes(data)
        with pytest.raises(lfrig.LfrigError, match=f"mine.onnx.*{cause}"):
            lfrig.load_decoder(path)
    with pytest.raises(lfrig.LfrigError, match="static-live"):
        lfrig.load_decoder("statik")


def test_scores_match_independent_ones(scene):
    from skimage.metrics import structural_similarity

    decoder, truth = lfrig.load_decoder("static-live"), scene.views()
    views = decoder.decode(encode(truth, decoder.patterns, 0.01)).views().clip(0, 1)
    assert evaluate(decoder, truth, 0.01).psnr == pytest.approx(psnr(views, truth), abs=0.15)
    reference = structural_similarity(
        views[0, 0],
        truth[0, 0],
        channel_axis=2,
        data_range=1,
        gaussian_weights=True,
        use_sample_covariance=False,
    )
    assert ssim(views[:1, :1], truth[:1, :1]) == pytest.approx(reference, abs=0.01)
