"""Semi-global matching: carry each pixel's evidence along its column, and the result along its row.

A cost volume is float32 (y, label, x), in nats. Its labels are rising disparities.
"""

from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.parallel import kernel
from lfrig.core.recycling import recycled_empty


class Smoothness(NamedTuple):
    """What a change of label between neighbours costs."""

    step: float  # to the next label
    jump: float  # to any other, within a plain area
    edge_jump: float  # the same, across a strong edge of the picture
    edge: float  # the difference of colour at which a jump costs half way between those
    carried: float  # the weight of a column's evidence in the pass along rows


def aggregate(costs: Floats, guide: Floats, smoothness: Smoothness) -> Floats:
    """Each label's total cost. `guide` is the (colour, y, x) picture whose edges let disparity jump."""
    columns = _transposed(_along_columns(costs, guide, smoothness, smoothness.carried))
    turned = np.stack([cv2.transpose(plane) for plane in guide])
    rows = _transposed(_along_columns(columns, turned, smoothness, smoothness.carried))
    return _along_columns(rows, guide, smoothness, 1.0)


def _along_columns(costs: Floats, guide: Floats, smoothness: Smoothness, weight: float) -> Floats:
    change = np.square(np.diff(guide, axis=1)).sum(axis=0) * np.float32(smoothness.edge**-2)
    jumps = (smoothness.edge_jump + (smoothness.jump - smoothness.edge_jump) / (1 + change)).astype(
        np.float32
    )
    out = recycled_empty(costs.shape, np.float32)
    _both_ways(costs, jumps, np.float32(smoothness.step), np.float32(weight), out)
    return out


def _transposed(volume: Floats) -> Floats:
    out = recycled_empty(volume.shape[::-1], np.float32)
    for label in range(volume.shape[1]):
        cv2.transpose(volume[:, label], out[:, label])
    return out


@kernel
def _both_ways(costs: Floats, jumps: Floats, step: np.float32, weight: np.float32, out: Floats) -> None:
    """`out = costs + weight × (the messages from above and from below)`."""
    height, labels, width = costs.shape
    paths = np.full((2, labels + 2, width), 1e9, np.float32)  # with a spare label at either end
    lowest, ceiling = np.empty((2, width), np.float32), np.empty(width, np.float32)
    for upward in range(2):
        paths[0, 1:-1], lowest[0] = 0, 0
        for count in range(height):
            y = height - 1 - count if upward else count
            before, after = paths[count & 1], paths[1 - (count & 1)]
            floor, least = lowest[count & 1], lowest[1 - (count & 1)]
            least[:], ceiling[:] = 1e9, 0
            if count:
                jump = jumps[y if upward else y - 1]
                for x in range(width):
                    ceiling[x] = floor[x] + jump[x]
            for label in range(labels):
                below, same, above = before[label], before[label + 1], before[label + 2]
                cost, path, total = costs[y, label], after[label + 1], out[y, label]
                if not upward:
                    for x in range(width):
                        total[x] = cost[x]
                for x in range(width):
                    message = min(min(same[x], ceiling[x]), min(below[x], above[x]) + step) - floor[x]
                    total[x] += weight * message
                    path[x] = message + cost[x]
                for x in range(width):
                    least[x] = min(least[x], path[x])
