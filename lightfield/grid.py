"""Where views lie on their grid."""

import numpy as np

from lfrig.core.arrays import Array

MIRRORED = 4  # the first of the orientations that mirror


def view_offsets(grid: int) -> Array:
    """(grid², 2) float32: each view's (row, column) distance from the centre, in row-major order."""
    steps = np.arange(grid, dtype=np.float32) - np.float32((grid - 1) / 2)
    return np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1).reshape(-1, 2)


def reorient(square: Array, orientation: int, inverse: bool = False) -> Array:
    """Turn and mirror a square from the panel's axes to the views', as relay optics do.

    Args:
        square: Its first two axes are rows and columns.
        orientation: 0 to 3 are that many quarter turns. 4 to 7 transpose it first, and then turn it so.
        inverse: Go from the views' axes to the panel's.
    """
    is_mirrored = orientation >= MIRRORED
    if inverse:
        square = np.rot90(square, -orientation)
        return square.swapaxes(0, 1) if is_mirrored else square
    return np.rot90(square.swapaxes(0, 1) if is_mirrored else square, orientation)


def half_turned(orientation: int) -> int:
    """The orientation that is turned by a further 180°."""
    turns = (orientation + 2) % 4
    return MIRRORED + turns if orientation >= MIRRORED else turns


def central_span(views: int, wanted: int) -> slice:
    """The `wanted` rows, or columns, in the middle of a grid of `views` a side."""
    first = (views - wanted) // 2
    return slice(first, first + wanted)
