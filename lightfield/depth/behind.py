"""What lies behind outlines.

Matching makes near things too fat, since a pixel that is partly covered moves with what covers it. But some
views look past the outline. How far the pixel's colour is from theirs tells how much of it is covered.
"""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import lean_kernel
from lfrig.lightfield.depth.areas import highest, lowest
from lfrig.lightfield.depth.arms import WHITE, Arms
from lfrig.lightfield.depth.tiles import Tile

_SIDE_PX = 7  # of the square in which an outline's two sides are looked for
_LEAST_JUMP_PX = 0.4
_HIDING_SHARE = 0.4  # of the jump: what stands this far before the background hides it


def colour_behind(arms: Arms, tile: Tile, disparity: Array) -> Floats:
    """(3, y, x), as `Arms.guide`: near an outline the colour of its far side, and elsewhere the pixel's own.

    Args:
        arms: The views.
        tile: The pixels to look behind.
        disparity: Of those pixels.
    """
    sums, weights = np.zeros((3, *disparity.shape), np.float32), np.zeros(disparity.shape, np.float32)
    far, near, smooth = lowest(disparity, _SIDE_PX), highest(disparity, _SIDE_PX), cv2.blur(disparity, (3, 3))
    corner, places = (tile[0].start, tile[1].start), np.flatnonzero(near - far > _LEAST_JUMP_PX)
    ys, xs = np.divmod(places.astype(np.int32), np.int32(disparity.shape[1]))
    for offset in arms.offsets[1::2]:
        _add_view(arms.planes[offset], offset, corner, ys, xs, far, near, smooth, sums, weights)
    sums += np.float32(0.01) * arms.planes[0, 0][:, tile[0], tile[1]]
    sums /= (weights + np.float32(0.01)) * np.float32(WHITE)
    return sums


@lean_kernel
def _add_view(
    view: Array,
    offset: tuple[int, int],
    corner: tuple[int, int],
    ys: Array,
    xs: Array,
    far: Array,
    near: Array,
    disparity: Array,
    sums: Floats,
    weights: Floats,
) -> None:
    """At those pixels, add the view's colour at the far disparity, unless a near thing hides it there."""
    (height, width), down, across = far.shape, np.float32(offset[0]), np.float32(offset[1])
    half, one = np.float32(0.5), np.float32(1)
    last_row, last_column = np.float32(view.shape[1] - 1), np.float32(view.shape[2] - 1)
    for index in range(len(ys)):
        y, x = np.uint32(ys[index]), np.uint32(xs[index])
        back, jump = far[y, x], near[y, x] - far[y, x]
        hider_y = np.uint32(min(max(int(np.float32(y) + down * jump + half), 0), height - 1))
        hider_x = np.uint32(min(max(int(np.float32(x) + across * jump + half), 0), width - 1))
        weight = one - (disparity[hider_y, hider_x] - back) / (np.float32(_HIDING_SHARE) * jump)
        row, column = np.float32(corner[0] + y) - down * back, np.float32(corner[1] + x) - across * back
        if weight <= 0 or not (0 <= row < last_row and 0 <= column < last_column):
            continue
        weight = min(weight, one)
        top, left = np.uint32(row), np.uint32(column)
        lower, right = row - np.float32(top), column - np.float32(left)
        for plane in range(3):
            a, b = np.float32(view[plane, top, left]), np.float32(view[plane, top, left + 1])
            c, d = np.float32(view[plane, top + 1, left]), np.float32(view[plane, top + 1, left + 1])
            above, below = a + right * (b - a), c + right * (d - c)
            sums[plane, y, x] += weight * (above + lower * (below - above))
        weights[y, x] += weight
