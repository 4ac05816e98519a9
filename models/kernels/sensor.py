"""Between full colour and a sensor's one number per pixel. Mosaics are RGGB, and at least 4 px a side.

A pixel's *site* is its place in the cell of colour filters, as 2 × row + column: 0 is red and 3 is blue.
Where a frame has been moved, `odd` says how each block's sites differ, as in `shots.SensorSamples`.
"""

import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.core.parallel import lean_kernel
from lfrig.models.kernels.rows import read_rows
from lfrig.models.kernels.vectors import (
    LANES,
    Vector,
    counting,
    doubled,
    inlined,
    load,
    load_edged,
    load_mirrored,
    prefetch,
    store,
    store_clipped,
    where,
    widened,
)
from lfrig.models.layout import BLOCK_PX, ROOT_TOE

UNMOVED: Bytes = np.empty((0, 0), np.uint8)  # as `odd`
assert BLOCK_PX == 4, "`_sites` doubles a block's value twice"


@inlined
def to_root(light: Vector) -> Vector:
    """Nearly the square root, as `definition.pictures.to_root` defines it."""
    return light / (np.sqrt(np.abs(light) + ROOT_TOE**2) + ROOT_TOE)


@lean_kernel
def sample_row(rgb: Floats, odd: Bytes, mono: bool, y: int, left: int, out: Floats) -> None:
    """What a row of pixels counts of (rgb, x) light. `left` is a multiple of BLOCK_PX."""
    for x in range(0, len(out), LANES):
        red, green, blue = load(rgb, 0, x), load(rgb, 1, x), load(rgb, 2, x)
        if mono:
            store((red + green + blue) * (1 / 3), out, x)
        else:
            sites = _sites(odd, y, left + x)
            store(where((sites + 1) & 2, green, where(sites, blue, red)), out, x)


@lean_kernel
def colour_rows(frame: Floats, odd: Bytes, mono: bool, y: int, left: int, out: Floats) -> None:
    """A row of a (colour, y, x) frame in full colour, as (rgb, x). `left` is a multiple of BLOCK_PX."""
    if len(frame) == 3:
        read_rows(frame, y, left, out)
    elif mono:
        for colour in range(3):
            read_rows(frame, y, left, out[colour:])
    else:
        _demosaic_row(frame[0], odd, y, left, out)


@inlined
def _sites(odd: Bytes, y: int, x: int) -> Vector:
    sites = (counting(0) & 1) + 2 * (y & 1)
    if len(odd):
        return sites ^ widened(doubled(doubled(load_edged(odd, y // BLOCK_PX, x // BLOCK_PX))))
    return sites


@lean_kernel
def _demosaic_row(mosaic: Floats, odd: Bytes, y: int, left: int, out: Floats) -> None:
    """Malvar, He and Cutler 2004."""
    last = len(mosaic) - 1
    top, above, below, bottom = abs(y - 2), abs(y - 1), last - abs(last - y - 1), last - abs(last - y - 2)
    for start in range(0, out.shape[1], LANES):
        x = left + start
        prefetch(mosaic, y + 4, x)
        own = load_mirrored(mosaic, y, x)
        beside = load_mirrored(mosaic, y, x - 1) + load_mirrored(mosaic, y, x + 1)
        upright = load_mirrored(mosaic, above, x) + load_mirrored(mosaic, below, x)
        far_beside = load_mirrored(mosaic, y, x - 2) + load_mirrored(mosaic, y, x + 2)
        far_upright = load_mirrored(mosaic, top, x) + load_mirrored(mosaic, bottom, x)
        corners = load_mirrored(mosaic, above, x - 1) + load_mirrored(mosaic, above, x + 1)
        corners += load_mirrored(mosaic, below, x - 1) + load_mirrored(mosaic, below, x + 1)

        common, curvature = (5 * own - corners) * 0.125, (4 * own - far_beside - far_upright) * 0.125
        along = common + beside * 0.5 + (far_upright * 0.5 - far_beside) * 0.125
        across = common + upright * 0.5 + (far_beside * 0.5 - far_upright) * 0.125
        sites = _sites(odd, y, x)
        is_green, in_blue_row = (sites + 1) & 2, sites & 2
        rows_own = where(is_green, along, own)  # red in a red row, and blue in a blue row
        other = where(is_green, across, corners * 0.25 + curvature * 1.5)
        store_clipped(where(in_blue_row, other, rows_own), out, 0, start)
        store_clipped(where(is_green, own, (beside + upright) * 0.25 + curvature), out, 1, start)
        store_clipped(where(in_blue_row, rows_own, other), out, 2, start)
