"""Array vocabulary shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def view_offsets(grid: int) -> Array:
    """(grid², 2) float32: each view's (row, column) distance from the centre, in row-major order."""
    steps = np.arange(grid, dtype=np.float32) - np.float32((grid - 1) / 2)
    return np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1).reshape(-1, 2)
