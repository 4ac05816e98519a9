"""Between full colour and a sensor's one number per pixel. Mosaics are RGGB, and at least 4 px a side."""

from typing import TypeVar

import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.layout import BLOCK_PX, ROOT_TOE

Light = TypeVar("Light", Floats, np.float32)
Rows = tuple[Floats, Floats, Floats, Floats, Floats]


@kernel
def to_root(light: Light) -> Light:
    return light / (np.sqrt(np.abs(light) + np.float32(ROOT_TOE**2)) + np.float32(ROOT_TOE))  # type: ignore[return-value,no-any-return]


@kernel
def _mirrored(index: int, extent: int) -> int:
    return extent - 1 - abs(extent - 1 - abs(index))


@lean_kernel
def _missing_colours(
    rows: Rows, far_left: int, left: int, x: int, right: int, far_right: int, is_green: bool
) -> tuple[np.float32, np.float32, np.float32]:
    """Malvar, He and Cutler 2004: the row's own red or blue, green, and the other of red and blue."""
    top, above, row, below, bottom = rows
    own, beside, upright = row[x], row[left] + row[right], above[x] + below[x]
    far_beside, far_upright = row[far_left] + row[far_right], top[x] + bottom[x]
    corners = above[left] + above[right] + below[left] + below[right]
    half, eighth = np.float32(0.5), np.float32(0.125)
    if is_green:
        common = (np.float32(5) * own - corners) * eighth
        return (
            common + beside * half + (far_upright * half - far_beside) * eighth,
            own,
            common + upright * half + (far_beside * half - far_upright) * eighth,
        )
    curvature = (np.float32(4) * own - far_beside - far_upright) * eighth
    return (
        own,
        (beside + upright) * np.float32(0.25) + curvature,
        corners * np.float32(0.25) + curvature * np.float32(1.5),
    )


@lean_kernel
def _edge_colours(rows: Rows, x: int, is_green: bool) -> tuple[np.float32, np.float32, np.float32]:
    width = len(rows[0])
    far_left, left = _mirrored(x - 2, width), _mirrored(x - 1, width)
    right, far_right = _mirrored(x + 1, width), _mirrored(x + 2, width)
    return _missing_colours(rows, far_left, left, x, right, far_right, is_green)


@lean_kernel
def _rows_around(mosaic: Floats, y: int) -> Rows:
    height = len(mosaic)
    return (
        mosaic[_mirrored(y - 2, height)],
        mosaic[_mirrored(y - 1, height)],
        mosaic[y],
        mosaic[_mirrored(y + 1, height)],
        mosaic[_mirrored(y + 2, height)],
    )


@lean_kernel
def fill_row(mosaic: Floats, y: int, mono: bool, out: Floats) -> None:
    """Row `y` in full colour, as (rgb, x)."""
    width = mosaic.shape[1]
    row, odd_row = mosaic[y], y & 1
    own, green, other = out[2 * odd_row], out[1], out[2 - 2 * odd_row]
    if mono:
        for x in range(width):
            own[x] = green[x] = other[x] = row[x]
        return
    rows = _rows_around(mosaic, y)
    for x in range(width - 4):
        own[x + 2], green[x + 2], other[x + 2] = _missing_colours(
            rows, x, x + 1, x + 2, x + 3, x + 4, (x & 1) != odd_row
        )
    for x in (0, 1, width - 2, width - 1):
        own[x], green[x], other[x] = _edge_colours(rows, x, (x & 1) != odd_row)


@lean_kernel
def moved_sites(odd: Bytes, y: int, sites: Bytes) -> None:
    """Each pixel's place in its cell, as 2 × row + column, from the (block y, block x) odd shifts."""
    blocks = odd[y // BLOCK_PX]
    for x in range(len(sites)):
        sites[x] = blocks[x // BLOCK_PX] ^ (2 * (y & 1) + (x & 1))


@lean_kernel
def sample_sites(red: Floats, green: Floats, blue: Floats, sites: Bytes, mono: bool, out: Floats) -> None:
    """What a row of pixels at those `moved_sites` counts."""
    for x in range(len(out)):
        r, g, b = red[x], green[x], blue[x]
        own = r if sites[x] == 0 else b if sites[x] == 3 else g
        out[x] = (r + g + b) * np.float32(1 / 3) if mono else own


@lean_kernel
def fill_sites(mosaic: Floats, y: int, sites: Bytes, out: Floats) -> None:
    """As `fill_row`, for a colour sensor's pixels at `moved_sites`."""
    width = mosaic.shape[1]
    rows, (red, green, blue) = _rows_around(mosaic, y), (out[0], out[1], out[2])
    for x in range(width - 4):
        site = sites[x + 2]
        own, green[x + 2], other = _missing_colours(rows, x, x + 1, x + 2, x + 3, x + 4, 0 < site < 3)
        red[x + 2], blue[x + 2] = (own if site < 2 else other), (other if site < 2 else own)
    for x in (0, 1, width - 2, width - 1):
        own, green[x], other = _edge_colours(rows, x, 0 < sites[x] < 3)
        red[x], blue[x] = (own, other) if sites[x] < 2 else (other, own)


def fill_window(mosaic: Floats, mono: bool) -> Floats:
    """(y, x, rgb)."""
    out = recycled_empty((*mosaic.shape, 3), np.float32)
    over_rows(lambda a, b: _fill_pixels(mosaic, mono, out.reshape(len(out), -1), a, b), *mosaic.shape)
    return out


@kernel
def _fill_pixels(mosaic: Floats, mono: bool, out: Floats, first: int, last: int) -> None:
    filled = np.empty((3, mosaic.shape[1]), np.float32)
    for y in range(first, last):
        fill_row(mosaic, y, mono, filled)
        red, green, blue, row = filled[0], filled[1], filled[2], out[y]
        for x in range(len(red)):
            row[3 * x], row[3 * x + 1], row[3 * x + 2] = red[x], green[x], blue[x]


@kernel
def site_weights(y: int, x: int, mono: bool) -> tuple[np.float32, np.float32, np.float32]:
    """How much of red, green and blue that pixel counts."""
    if mono:
        return np.float32(1 / 3), np.float32(1 / 3), np.float32(1 / 3)
    colour = (y & 1) + (x & 1)
    return np.float32(colour == 0), np.float32(colour == 1), np.float32(colour == 2)


@lean_kernel
def sample_rows(frames: Floats, mono: bool, out: Floats, first: int, last: int) -> None:
    """(frame, rgb, y, x) to (frame, 1, y, x)."""
    for index in range(len(frames)):
        for y in range(first, last):
            red, green, blue, row = (
                frames[index, 0, y],
                frames[index, 1, y],
                frames[index, 2, y],
                out[index, 0, y],
            )
            for start in range(2):
                r, g, b = site_weights(y, start, mono)
                for x in range(start, len(row), 2):
                    row[x] = r * red[x] + g * green[x] + b * blue[x]
