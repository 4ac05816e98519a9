"""A preview decodes only a portion of the frames. It must look as that part of the whole decode does."""

import queue
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers import encode, layered_views, mosaic, psnr
from hypothesis import given
from hypothesis import strategies as st

import lfrig
from lfrig.calibration.correction import Corrector
from lfrig.capture.preview import Decoding, Preview
from lfrig.lightfield.portion import Portion
from lfrig.models.card import ModelFile
from lfrig.models.catalog import shipped_model
from lfrig.models.evaluation import shift
from lfrig.models.excerpts import Excerpt
from lfrig.models.kernels import shrinking
from lfrig.storage.developing import decode
from lfrig.storage.inspection import Inspection
from lfrig.storage.shots import Shot

HEIGHT, WIDTH = 150, 301
NEAR, FAR = 3.0, -2.0
CORNERS = [(0, 0), (0, 4), (4, 1)]
# By step. Shrunk views of this fine texture are moved by parts of a pixel, which blurs them.
ALIKE_DB = {1: 42, 2: 28, 4: 24, 8: 24}


@cache
def colour_frames(name, phase):
    decoder = lfrig.load_decoder(name)
    views = layered_views(HEIGHT, WIDTH, near=NEAR, far=FAR)
    frames = encode(views, decoder.patterns, 0.003).astype(np.float32)
    if decoder.recipe.timing == "v-shape":
        frames = np.stack([shift(frames[(i + phase) % 2], 3 * (i - 1), -2 * (i - 1)) for i in range(3)])
    return frames


def frames_of(name, bayer, phase=0):
    frames = colour_frames(name, phase)
    return mosaic(frames, bayer) if bayer else frames.mean(axis=3)


def decode_portion(decoder, frames, portion, bayer, phase=0):
    excerpt = Excerpt.for_portion(portion, frames[0].shape, bayer, decoder)
    cuts = [excerpt.cut(lambda rows, columns, frame=frame: frame[rows, columns]) for frame in frames]
    return excerpt.decode(decoder, cuts, phase, 0.02), excerpt.shown


def square_means(pictures, portion):
    """Of (picture, y, x[, rgb]), in the portion's whole squares."""
    step = portion.step
    height, width = len(portion.ys) // step, len(portion.xs) // step
    window = pictures[:, portion.ys.start :, portion.xs.start :][:, : height * step, : width * step]
    return window.reshape(len(pictures), height, step, width, step, *pictures.shape[3:]).mean(axis=(2, 4))


def likeness(field, whole, portion):
    expected = square_means(whole.sample(CORNERS), portion).clip(0, 1)
    return psnr(field.sample(CORNERS)[:, : expected.shape[1], : expected.shape[2]], expected)


@pytest.mark.parametrize(
    ("name", "bayer", "phase"),
    [
        ("dynamic-live", "RGGB", 0),
        ("dynamic-live", "GBRG", 1),
        ("dynamic-live", None, 1),
        ("static", "BGGR", 0),
    ],
)
def test_a_portion_shows_what_the_whole_does(name, bayer, phase):
    decoder, frames = lfrig.load_decoder(name), frames_of(name, bayer, phase)
    whole = decoder.decode(frames, phase, bayer, leak=0.02)
    window = range(51, 110), range(171, 210)
    wholes = [Portion.whole((HEIGHT, WIDTH), step) for step in (2, 4, 8)]
    for portion in [Portion(*window), Portion(*window, 2), *wholes]:
        field, shown = decode_portion(decoder, frames, portion, bayer, phase)
        assert shown.step == portion.step
        assert set(portion.ys) <= set(shown.ys) and set(portion.xs) <= set(shown.xs)
        size = (-(-len(shown.ys) // shown.step), -(-len(shown.xs) // shown.step))
        assert field.shape == (5, 5, *size, *whole.shape[4:])
        assert likeness(field, whole, shown) > ALIKE_DB[shown.step], portion
        a_pixel_off = replace(shown, xs=shown.xs[shown.step :])
        assert likeness(field, whole, a_pixel_off) < likeness(field, whole, shown) - 3, portion
        if portion.step < 4:
            assert field.disparity_at(*shown.place_of(190, 80)) * shown.step == pytest.approx(NEAR, abs=0.4)


def test_a_window_needs_nothing_of_a_lamp_outside_it():
    decoder, frames = lfrig.load_decoder("static-live"), frames_of("static-live", "RGGB")
    frames[:, 20:26, 20:26] = 1.5
    field, shown = decode_portion(decoder, frames, Portion(range(60, 120), range(200, 280)), "RGGB")
    assert likeness(field, decoder.decode(frames, 0, "RGGB", leak=0.02), shown) > 35


def test_a_model_without_a_pyramid_decodes_the_shrunk_frames():
    shipped = shipped_model("static-live")
    decoder = lfrig.Decoder(
        ModelFile(shipped.card.model_copy(update={"passes": {"colour": 0}}), shipped.graph)
    )
    frames = frames_of("static-live", "GRBG")
    field, shown = decode_portion(decoder, frames, Portion.whole((HEIGHT, WIDTH), 2), "GRBG")
    whole = lfrig.load_decoder("static-live").decode(frames, 0, "GRBG", leak=0.02)
    assert likeness(field, whole, shown) > ALIKE_DB[2]


@given(
    st.integers(32, 75),
    st.integers(32, 75),
    st.sampled_from([2, 4, 8]),
    st.sampled_from(["RGGB", "BGGR", None]),
)
def test_shrinking_is_the_mean_of_the_demosaiced_squares(height, width, step, bayer):
    torch = pytest.importorskip("torch")
    from lfrig.models.definition.sensor import ColourFilters

    frame, portion = frames_of("static-live", bayer)[0, :height, :width], Portion.whole((height, width), step)
    shrunk = shrinking.shrink(lambda rows, columns: frame[rows, columns], portion, bayer, bool(bayer))
    skip = int(bayer == "BGGR")
    filled = frame
    if bayer:
        whole_cells = np.pad(frame, [(skip, 4 + (skip + extent) % 2) for extent in frame.shape], "reflect")
        colours = ColourFilters(torch.zeros(1)).fill(torch.from_numpy(whole_cells)[None, None, None])
        filled = colours[0, 0].permute(1, 2, 0).numpy()[skip : skip + height, skip : skip + width]
    expected = square_means(filled[None], portion)[0]
    assert np.allclose(shrunk[: height // step, : width // step], expected, atol=1e-5)
    assert shrunk.shape[:2] == (-(-height // step), -(-width // step))
    assert abs(shrunk[-1] - shrunk[-2]).max() < 0.2 and abs(shrunk[:, -1] - shrunk[:, -2]).max() < 0.2


def test_stale_and_tiny_portions_are_made_to_fit():
    def shown(portion, shape=(100, 400)):
        excerpt = Excerpt.for_portion(portion, shape, "RGGB", lfrig.load_decoder("static-live"))
        return excerpt and excerpt.shown

    assert shown(Portion(range(-9, 500), range(360, 900), 2)) == Portion(range(100), range(360, 400), 2)
    assert shown(Portion(range(200, 300), range(50), 2)) is None
    assert shown(Portion.whole((100, 400))) is None
    assert shown(Portion.whole((100, 400), 8)).step == 4
    assert shown(Portion.whole((9, 9), 2), (9, 9)) is None


@pytest.mark.parametrize("step", [1, 2])
def test_an_excerpt_is_corrected_as_the_whole_frames_are(step):
    rng, decoder = np.random.default_rng(0), lfrig.load_decoder("static-live")
    black, flat = rng.uniform(50, 250, (HEIGHT, WIDTH)), rng.uniform(1, 1.3, (2, HEIGHT, WIDTH))
    counts = np.uint16(frames_of("static-live", "RGGB").clip(0) * 4000 / flat + black)
    counts[:, 80, 200] = 4095
    corrector = Corrector(
        np.float32(black), 4000, 1, "RGGB", np.array([[80, 200]]), 4095, np.float32(flat).__getitem__
    )
    shots = [Shot((frame,), pattern, corrector) for pattern, frame in enumerate(counts)]
    portion = Portion(range(70, 110), range(180, 230), step)
    excerpt = Excerpt.for_portion(portion, (HEIGHT, WIDTH), "RGGB", decoder)
    field = decode(shots, Inspection((0, 1), (1, 0.5), (), None), decoder, 0.02, excerpt)
    assert not any("light" in vars(shot) for shot in shots)
    expected, _ = decode_portion(decoder, [shots[0].light, shots[1].light * np.float32(0.5)], portion, "RGGB")
    assert np.allclose(field.views(), expected.views(), atol=1e-4)


def test_the_preview_publishes_its_portion_and_the_whole_on_request(recording_path):
    published = queue.Queue()
    preview = Preview(published.put)
    with lfrig.open_recording(recording_path) as recording:
        frames, whole = tuple(map(recording.frame, (1, 2, 3))), recording.light_field(2, "dynamic-live")
        try:
            preview.set_portion(Portion.whole((96, 128), 2))
            preview.offer(Decoding(recording.context, "dynamic-live"), frames)
            decoded = published.get(timeout=300)
        finally:
            preview.close()
    assert decoded.portion == Portion.whole((96, 128), 2) and decoded.took_s > 0
    assert likeness(decoded.field, whole, decoded.portion) > ALIKE_DB[2]
    assert (decoded.field.provenance, decoded.field.findings) == (whole.provenance, whole.findings)
    assert decoded.field.covered_px == whole.covered_px
    again = decoded.again(None)
    assert again.portion is None and np.array_equal(again.field.views(), whole.views())
