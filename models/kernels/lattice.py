"""Filters whose taps lie a disparity apart, as `definition.pictures.lattice_filter` defines them.

Planes are packed three to a picture, whatever they stand for, so that one lookup serves all three.
"""

import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.cores import CORES
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.packed import (
    LARGEST,
    ONE,
    SHIFT_STEPS,
    Packed,
    Places,
    Shorts,
    columns_at,
    empty_packed,
    empty_places,
    look_up,
    origins,
    pack_row,
    shifted,
    start_span,
    store_pixels,
)
from lfrig.models.kernels.rows import fill_rows, mix_rows, read_rows, write_rows
from lfrig.models.kernels.vectors import (
    LANES,
    WHOLE,
    counting,
    filled,
    floats,
    fraction_of,
    load,
    prefetch,
    shorts,
    span_px,
    store,
    variable,
)
from lfrig.models.kernels.warping import shorten_planes

_MOST_SPAN_PX = 128  # all that a row's taps read must stay in cache


def pictures_for(planes: int) -> int:
    """How many packed pictures hold that many planes."""
    return -(-planes // 3)


def lattice_filter(frames: Packed, channels: int, flow: Floats, between_views: float, taps: Floats) -> Floats:
    """All frames through their taps and added up, as (channel, y, x).

    Args:
        frames: (picture, y, x). The planes are the first frame's channels, then the next frame's.
        channels: 1 or 3.
        flow: (1, y, x).
        between_views: The taps' spacing in pixels, per unit of the flow.
        taps: (frame, row, column).
    """
    _, height, width = frames.shape
    side = taps.shape[1]
    matrix = np.ascontiguousarray(taps.transpose(1, 2, 0)).reshape(side, -1) / np.float32(ONE)
    # Each tap's distance, as a fraction of `furthest` times the flow.
    steps = np.rint(((side - 1) / 2 - np.arange(side)) * 2 / side * WHOLE).astype(np.int16)
    furthest = np.array([side / 2 * between_views * SHIFT_STEPS], np.float32)
    out = recycled_empty((channels, height, width), np.float32)
    span = min(span_px(-(-width // CORES)), _MOST_SPAN_PX)

    # The second step looks only up and down, so a span of columns needs nothing of the others' first step.
    def filter_spans(first: int, last: int) -> None:
        rows = empty_packed((pictures_for(side * channels), height, span))
        for left in range(first * span, last * span, span):
            _along_rows(frames, channels, flow, furthest, steps, matrix, left, rows)
            _down_columns(rows, flow, furthest, steps, left, out)

    over_rows(filter_spans, -(-width // span), 8 * span * height)
    return out


@kernel
def _along_rows(
    frames: Packed,
    channels: int,
    flow: Floats,
    furthest: Floats,
    steps: Shorts,
    matrix: Floats,
    left: int,
    out: Packed,
) -> None:
    """`matrix` is the taps as (row, column × frame). `out` gets the channels of each row of taps in turn."""
    side, planes, span = len(matrix), matrix.shape[1] // len(matrix) * channels, out.shape[2]
    # Both have room for the unused planes of a last picture.
    found, sums = np.empty((side * planes + 2, span), np.float32), np.empty((3 * len(out), span), np.float32)
    found_by_tap = found[: side * planes].reshape(-1, channels * span)
    sums_by_row = sums[: side * channels].reshape(-1, channels * span)
    flows, shifts = np.empty((1, span), np.float32), np.empty((1, span), np.int16)
    places = empty_places(span)
    start_span(places, left, frames.shape[2])
    fill_rows(sums, 0.0)
    for y in range(out.shape[1]):
        read_rows(flow, y, left, flows)
        shorten_planes(flows, furthest, shifts)
        for column in range(side):
            _look_along(frames, shifts[0], steps[column], y, left, places, found[column * planes :])
        mix_rows(matrix, found_by_tap, sums_by_row)
        for index in range(len(out)):
            pack_row(sums[3 * index :], -LARGEST, LARGEST, out[index], y, variable(0))


@lean_kernel
def _look_along(
    frames: Packed, flows: Shorts, step: int, y: int, left: int, places: Places, out: Floats
) -> None:
    width = frames.shape[2]
    for x in range(0, len(flows), LANES):
        column, across = shifted(columns_at(places, x), fraction_of(load(flows, x), step))
        store_pixels(shorts(filled(y)), column, width, places.pixels, x)
        store(across, places.across, x)
    for index in range(len(frames)):
        picture = frames[index]
        for x in range(0, len(flows), LANES):
            prefetch(picture, y + 1, left + x + (LANES // 2 if step > 0 else 0))
            first, second, third = look_up(picture, places.pixels, x, None, load(places.across, x))
            store(floats(first), out, 3 * index, x)
            store(floats(second), out, 3 * index + 1, x)
            store(floats(third), out, 3 * index + 2, x)


@kernel
def _down_columns(
    rows: Packed, flow: Floats, furthest: Floats, steps: Shorts, left: int, out: Floats
) -> None:
    _, height, span = rows.shape
    flows, sums = np.empty((1, span), np.float32), np.empty((len(out), span), np.float32)
    shifts, places = np.empty((1, span), np.int16), empty_places(span)
    for y in range(height):
        read_rows(flow, y, left, flows)
        shorten_planes(flows, furthest, shifts)
        fill_rows(sums, 0.0)
        for row in range(len(steps)):
            picture, plane = divmod(row * len(out), 3)
            _add_down(rows[picture], plane, shifts[0], steps[row], y, places, sums)
        write_rows(sums, out, y, left)


@lean_kernel
def _add_down(
    picture: Packed, plane: int, flows: Shorts, step: int, y: int, places: Places, sums: Floats
) -> None:
    """Add the picture's planes from `plane` on, as they are `step` times the flow further down."""
    height, span = picture.shape
    rows = origins(shorts(filled(y)), height)
    for x in range(0, span, LANES):
        row, down = shifted(rows, fraction_of(load(flows, x), step))
        store_pixels(row, shorts(counting(x)), span, places.pixels, x)
        store(down, places.down, x)
    for x in range(0, span, LANES):
        first, second, third = look_up(picture, places.pixels, x, load(places.down, x), None)
        if len(sums) == 3:
            store(load(sums, 1, x) + floats(second) * (1 / ONE), sums, 1, x)
            store(load(sums, 2, x) + floats(third) * (1 / ONE), sums, 2, x)
        found = first if plane == 0 else second if plane == 1 else third
        store(load(sums, 0, x) + floats(found) * (1 / ONE), sums, 0, x)
