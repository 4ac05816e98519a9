"""Filters whose taps lie a disparity apart, as `definition.pictures.lattice_filter` defines them.

Planes are packed three to a picture, whatever they stand for, so that one lookup serves all three.
"""

from functools import partial

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.packed import (
    LARGEST,
    ONE,
    SUBPIXELS,
    Packed,
    Places,
    empty_packed,
    empty_places,
    look_up,
    pack_row,
    split_position,
)
from lfrig.models.kernels.rows import fill_rows, mix_rows, read_rows, write_rows
from lfrig.models.kernels.vectors import LANES, clamped, counting, floats, load, span_px, store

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
    rows = empty_packed((pictures_for(side * channels), height, width))
    out = recycled_empty((channels, height, width), np.float32)
    span, steps = span_px(width), ((side - 1) / 2 - np.arange(side)) * between_views
    work = partial(_along_rows, frames, channels, flow, steps, matrix, min(span, _MOST_SPAN_PX), rows)
    over_rows(work, height, 8 * width)
    over_rows(partial(_down_columns, rows, flow, steps, span, out), height, 8 * width)
    return out


@kernel
def _along_rows(
    frames: Packed,
    channels: int,
    flow: Floats,
    steps: Array,
    matrix: Floats,
    span: int,
    out: Packed,
    first: int,
    last: int,
) -> None:
    """`matrix` is the taps as (row, column × frame). `out` gets the channels of each row of taps in turn."""
    side, planes = len(matrix), matrix.shape[1] // len(matrix) * channels
    # Both have room for the unused planes of a last picture.
    found, sums = np.empty((side * planes + 2, span), np.float32), np.empty((3 * len(out), span), np.float32)
    found_by_tap = found[: side * planes].reshape(-1, channels * span)
    sums_by_row = sums[: side * channels].reshape(-1, channels * span)
    flows, places = np.empty((1, span), np.float32), empty_places(span)
    fill_rows(sums, 0.0)
    for y in range(first, last):
        for left in range(0, out.shape[2], span):
            read_rows(flow, y, left, flows)
            for column in range(side):
                _look_along(frames, flows[0], steps[column], y, left, places, found[column * planes :])
            mix_rows(matrix, found_by_tap, sums_by_row)
            for index in range(len(out)):
                pack_row(sums[3 * index :], -LARGEST, LARGEST, out[index], y, left)


@lean_kernel
def _look_along(
    frames: Packed, flows: Floats, step: float, y: int, left: int, places: Places, out: Floats
) -> None:
    width = frames.shape[2]
    for x in range(0, len(flows), LANES):
        positions = (floats(counting(left + x)) + step * load(flows, x)) * SUBPIXELS
        column, across = split_position(positions, width)
        store(column + y * width, places.pixels, x)
        store(across, places.across, x)
    for index in range(len(frames)):
        picture = frames[index]
        for x in range(0, len(flows), LANES):
            first, second, third = look_up(picture, places.pixels, x, None, load(places.across, x))
            store(floats(first), out, 3 * index, x)
            store(floats(second), out, 3 * index + 1, x)
            store(floats(third), out, 3 * index + 2, x)


@kernel
def _down_columns(
    rows: Packed, flow: Floats, steps: Array, span: int, out: Floats, first: int, last: int
) -> None:
    flows, sums, places = (
        np.empty((1, span), np.float32),
        np.empty((len(out), span), np.float32),
        empty_places(span),
    )
    for y in range(first, last):
        for left in range(0, out.shape[2], span):
            read_rows(flow, y, left, flows)
            fill_rows(sums, 0.0)
            for row in range(len(steps)):
                picture, plane = divmod(row * len(out), 3)
                _add_down(rows[picture], plane, flows[0], steps[row], y, left, places, sums)
            write_rows(sums, out, y, left)


@lean_kernel
def _add_down(
    picture: Packed, plane: int, flows: Floats, step: float, y: int, left: int, places: Places, sums: Floats
) -> None:
    """Add the picture's planes from `plane` on, as they are `step` times the flow further down."""
    height, width = picture.shape
    for x in range(0, len(flows), LANES):
        row, down = split_position((y + step * load(flows, x)) * SUBPIXELS, height)
        store(row * width + clamped(counting(left + x), 0, width - 1), places.pixels, x)
        store(down, places.down, x)
    for x in range(0, len(flows), LANES):
        found = look_up(picture, places.pixels, x, load(places.down, x), None)
        for channel in range(len(sums)):
            store(load(sums, channel, x) + floats(found[plane + channel]) * (1 / ONE), sums, channel, x)
