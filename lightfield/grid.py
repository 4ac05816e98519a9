"""Where views lie on their grid."""

import numpy as np

from lfrig.core.arrays import Array


def view_offsets(grid: int) -> Array:
    """(grid², 2) float32: each view's (row, column) distance from the centre, in row-major order."""
    steps = np.arange(grid, dtype=np.float32) - np.float32((grid - 1) / 2)
    return np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1).reshape(-1, 2)


def reorient(square: Array, orientation: int, inverse: bool = False) -> Array:
    """Panel axes to view axes, as a relay maps them: 0 to 3 quarter turns, from 4 after a transpose."""
    if inverse:
        square = np.rot90(square, -orientation)
        return square.swapaxes(0, 1) if orientation >= 4 else square
    return np.rot90(square.swapaxes(0, 1) if orientation >= 4 else square, orientation)


def central_span(views: int, wanted: int) -> slice:
    return slice((views - wanted) // 2, (views - wanted) // 2 + wanted)
