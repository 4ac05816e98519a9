"""The vector operations and the steps built on them. `test_definition` covers whole decoders."""

import numpy as np
import pytest
from helpers import encode, layered_views, mosaic, texture

import lfrig
from lfrig.core.parallel import lean_kernel
from lfrig.models.kernels import cells, motion, planes
from lfrig.models.kernels.vector_code import Code
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    fraction_of,
    load,
    load_edged,
    load_mirrored,
    operation,
    span_px,
    store,
    store_clipped,
)
from lfrig.models.layout import FIRST_FLOW, FIRST_RESIDUAL, LIVE_PLANES, REFINED_PLANES, SENSOR_ROUNDS


@operation
def fraction_without_avx2(code, shorts, fractions):
    return Code(code.builder, has_avx2=False).fraction_of(shorts, fractions)


@lean_kernel
def multiply(shorts, fractions, out):
    for x in range(0, len(shorts), LANES):
        store(fraction_of(load(shorts, x), load(fractions, x)), out, 0, x)
        store(fraction_without_avx2(load(shorts, x), load(fractions, x)), out, 1, x)


@lean_kernel
def reach_past_ends(row, x, loaded, stored):
    store(load_edged(row, x), loaded, 0, 0)
    store(load_mirrored(row, x), loaded, 1, 0)
    store_clipped(load_edged(row, x), stored, x)


def test_every_processor_rounds_fractions_alike():
    shorts, fractions = np.random.default_rng(0).integers(-32767, 32768, (2, 4096), np.int16)
    out = np.empty((2, 4096), np.int16)
    multiply(shorts, fractions, out)
    assert (out == np.floor(shorts * (fractions / 32768) + 0.5)).all()


@pytest.mark.parametrize("length", [1, 5, 16, 17, 40])
def test_lanes_beyond_a_row_touch_nothing_outside_it(length):
    row = np.pad(np.linspace(-20.3, 300.3, length, dtype=np.float32), 64, constant_values=np.nan)[64:-64]
    for x in range(-20, length + 20):
        loaded, stored, places = (
            np.empty((2, LANES), np.float32),
            np.full(length + 128, 7, np.uint8),
            np.arange(LANES) + x,
        )
        reach_past_ends(row, x, loaded, stored[64:-64])
        assert np.array_equal(loaded[0], row[places.clip(0, length - 1)])
        near = (-length < places) & (places < 2 * length - 1)
        assert np.array_equal(loaded[1, near], np.pad(row, 64, "reflect")[64 + places[near]])
        assert np.isfinite(loaded).all()
        expected, inside = np.full_like(stored, 7), places[(places >= 0) & (places < length)]
        expected[64 + inside] = np.rint(row[inside]).clip(0, 255)
        assert np.array_equal(stored, expected)


def test_spans_cover_a_row_with_little_left_over():
    for width in range(1, 17_000, 7):
        span = span_px(width)
        assert span % STEP_PX == 0 and -width % span < 4 * STEP_PX


@pytest.mark.parametrize(("width", "channels"), [(3, 16), (16, 20), (37, 84)])
def test_lines_are_the_cells_pixels_side_by_side(width, channels):
    given = np.random.default_rng(0).integers(0, 256, (3, width, channels), np.uint8)
    lines, written = np.zeros((channels // 2, 96), np.uint8), np.zeros_like(given)
    cells.read_lines(given, 1, 0, 0, len(lines), lines)
    assert np.array_equal(
        lines[:, : 2 * width], given[1].reshape(width, -1, 2).swapaxes(0, 1).reshape(len(lines), -1)
    )
    lines[:, 2 * width :] = 99
    cells.write_lines(lines, written, 1, 0)
    assert np.array_equal(written[1], given[1]) and not written[::2].any()


def test_compacted_planes_keep_their_values():
    rng, size = np.random.default_rng(0), (6, 21)
    steps = np.full(REFINED_PLANES, 0.02, np.float32)
    refined = planes.Planes(
        cells=rng.integers(0, 256, (*size, 72), np.uint8),
        contrast=rng.uniform(0.25, 3, size).astype(np.float32),
        steps=steps,
        zero=128.0,
        prior=rng.normal(0, 4, (16, *size)).astype(np.float32),
        retreat=0.85,
        changes=rng.integers(0, 256, (2, *size, 4 * REFINED_PLANES), np.uint8),
        change_steps=steps,
    )
    before, after = (
        planes.as_prior(refined, LIVE_PLANES),
        planes.as_prior(planes.compacted(refined), LIVE_PLANES),
    )
    assert np.abs(after - before).max() < np.abs(before).max() / 100
    assert np.abs(after - before)[FIRST_FLOW:FIRST_RESIDUAL].max() < 0.005  # they are doubled as a prior


def test_eight_bit_views_are_the_rounded_floats():
    decoder = lfrig.load_decoder("static-live")
    frames = mosaic(encode(layered_views(45, 59) * 1.4 - 0.25, decoder.patterns, 0.003), "GRBG")
    field = decoder.decode(frames, bayer="GRBG")
    assert np.abs(field.views(np.uint8) - 255 * field.views().clip(0, 1)).max() < 0.51


def test_strips_give_the_flow_that_whole_pictures_do(monkeypatch):
    scene = texture(120, 140)[..., 0].astype(np.float32)
    before, after = scene[:-2, 3:].copy(), scene[2:, :-3].copy()
    whole = motion.estimate_flow(before, after, SENSOR_ROUNDS)
    monkeypatch.setattr(
        motion, "over_rows", lambda work, rows, _: [work(0, rows // 3), work(rows // 3, rows)]
    )
    assert np.abs(whole).mean() > 1
    assert np.allclose(motion.estimate_flow(before, after, SENSOR_ROUNDS), whole, atol=1e-4)
