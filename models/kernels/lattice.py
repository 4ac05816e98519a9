"""Filters whose taps lie a disparity apart, as `definition.pictures.lattice_filter` defines them."""

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty


def lattice_filter(frames: Floats, spacing: Floats, taps: Floats) -> Floats:
    """(channel, y, x) from (frame, channel, y, x), a (y, x) spacing and (frame, row, column) taps."""
    _, channels, height, width = frames.shape
    rows = recycled_empty((taps.shape[1], height, width), np.float32)
    out = recycled_empty((channels, height, width), np.float32)
    for channel in range(channels):
        over_rows(
            lambda a, b, c=channel: _along_rows(frames, c, spacing, taps, rows, a, b), height, 8 * width
        )
        over_rows(lambda a, b, c=channel: _down_columns(rows, spacing, out[c], a, b), height, 8 * width)
    return out


@lean_kernel
def _split(place: np.float32, extent: int) -> tuple[np.int32, np.float32]:
    """The pixel before a place, and how far the place is past it."""
    inside = min(max(place, np.float32(0)), np.float32(extent - 1))
    whole = min(np.int32(inside), np.int32(extent - 2))
    return np.int32(whole), inside - np.float32(whole)


@lean_kernel
def _interpolate(values: Floats, stride: int, places: Array, fractions: Floats, out: Floats) -> None:
    following = values[stride:]
    for x in range(len(out)):
        before = values[places[x]]
        out[x] = before + (following[places[x]] - before) * fractions[x]


@kernel
def _along_rows(
    frames: Floats, channel: int, spacing: Floats, taps: Floats, rows: Floats, first: int, last: int
) -> None:
    """`rows` gets one picture for each row of taps."""
    side, _, width = rows.shape
    places, fractions = np.empty(width, np.uint32), np.empty(width, np.float32)
    found = np.empty(width, np.float32)
    for y in range(first, last):
        rows[:, y] = 0
        apart = spacing[y]
        for column in range(side):
            step = np.float32((side - 1) / 2 - column)
            for x in range(width):
                places[x], fractions[x] = _split(np.float32(np.int32(x)) + step * apart[x], width)
            for frame in range(len(frames)):
                _interpolate(frames[frame, channel, y], 1, places, fractions, found)
                for row in range(side):
                    add_scaled(found, taps[frame, row, column], rows[row, y])


@kernel
def _down_columns(rows: Floats, spacing: Floats, out: Floats, first: int, last: int) -> None:
    side, height, width = rows.shape
    places, fractions = np.empty(width, np.uint32), np.empty(width, np.float32)
    found = np.empty(width, np.float32)
    for y in range(first, last):
        out[y] = 0
        apart = spacing[y]
        for row in range(side):
            step = np.float32((side - 1) / 2 - row)
            for x in range(width):
                whole, fractions[x] = _split(np.float32(y) + step * apart[x], height)
                places[x] = whole * np.int32(width) + np.int32(x)
            _interpolate(rows[row].reshape(-1), width, places, fractions, found)
            add_scaled(found, np.float32(1), out[y])
