"""How far good frames may differ, going by their patterns alone. A user's may differ from lfrig's."""

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import view_offsets

_SHIPPED_DARKEST = 0.78  # of the brightest, among the patterns that the thresholds were set for
_ALIKE = 0.15  # the share of one pattern's light that passes elsewhere in the other


def darkest_share(patterns: Array) -> float:
    """One for patterns of much the same brightness, and less as far as the darkest is darker."""
    means = patterns.mean(axis=(1, 2))
    return min(1.0, float(means.min() / means.max()) / _SHIPPED_DARKEST)


def viewpoint_span(patterns: Array) -> float:
    """In views: how far things move from the first frame to any other, for each pixel of disparity."""
    grid = patterns.shape[-1]
    centres = _weights(patterns) @ view_offsets(grid)
    return max((grid - 1) / 4, float(np.abs(centres - centres[0]).max()))


def give_one_picture(first: Array, second: Array) -> bool:
    """Whether frames through two patterns differ in little but brightness."""
    return bool(np.abs(np.diff(_weights(np.array([first, second])), axis=0)).sum() / 2 < _ALIKE)


def _weights(patterns: Array) -> Array:
    """(pattern, view), summing to one."""
    return np.asarray(patterns.reshape(len(patterns), -1) / patterns.sum(axis=(1, 2))[:, None])
