"""Semi-global matching: carry each pixel's evidence along its column, and the result along its row."""

from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.parallel import lean_kernel
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.depth.costs import PER_NAT, Costs

_NEVER = 200 * PER_NAT  # above any path's cost, with room to add a step


class Smoothness(NamedTuple):
    """What a change of label between neighbours costs, in nats."""

    step: float  # to the next label
    jump: float  # to any other, within a plain area
    edge_jump: float  # the same, across a strong edge of the picture
    edge: float  # the difference of colour at which a jump costs half way between those


def aggregate(costs: Costs, guide: Floats, smoothness: Smoothness) -> Costs:
    """Each label's total cost. `guide` is the (colour, y, x) picture whose edges let disparity jump."""
    down = _jumps(guide[:, 1:] - guide[:, :-1], smoothness)
    across = np.ascontiguousarray(_jumps(guide[..., 1:] - guide[..., :-1], smoothness).T)
    # The last pass counts the evidence of the first two again, so they count half.
    totals = _transposed(_along_columns(costs, down, smoothness, halved=True))
    totals = _transposed(_along_columns(totals, across, smoothness, halved=True))
    return _along_columns(totals, down, smoothness, halved=False)


def _jumps(steps: Floats, smoothness: Smoothness) -> Costs:
    """(y, x): the cost of a jump in disparity across each of these steps of colour."""
    change = np.einsum("cyx,cyx->yx", steps, steps) * np.float32(smoothness.edge**-2)
    nats = smoothness.edge_jump + (smoothness.jump - smoothness.edge_jump) / (1 + change)
    return np.asarray(nats * PER_NAT, np.int16)


def _along_columns(costs: Costs, jumps: Costs, smoothness: Smoothness, halved: bool) -> Costs:
    """The costs plus the messages from above and from below."""
    _, labels, width = costs.shape
    totals, step = recycled_empty(costs.shape, np.int16), np.int16(smoothness.step * PER_NAT)
    for upward in (False, True):
        paths = np.full((2, labels + 2, width), _NEVER, np.int16)  # with a spare label at either end
        paths[0, 1:-1] = 0
        _add_messages(costs, jumps, step, halved, upward, paths, np.zeros((3, width), np.int16), totals)
    return totals


def _transposed(volume: Costs) -> Costs:
    out = recycled_empty(volume.shape[::-1], np.int16)
    for label in range(volume.shape[1]):
        cv2.transpose(volume[:, label], out[:, label])
    return out


@lean_kernel
def _add_messages(
    costs: Costs,
    jumps: Costs,
    step: np.int16,
    halved: bool,
    upward: bool,
    paths: Costs,
    rows: Costs,
    totals: Costs,
) -> None:
    """One way along the columns. The way down starts `totals` afresh.

    The halves of `paths`, and the first two `rows`, take turns to hold the last row's values and this one's.
    """
    height, labels, width = costs.shape
    ceiling = rows[2]
    for count in range(height):
        y, turn = height - 1 - count if upward else count, count % 2
        before, after, floor, least = paths[turn], paths[1 - turn], rows[turn], rows[1 - turn]
        least[:] = _NEVER
        if count:
            jump = jumps[y if upward else y - 1]
            for x in range(width):
                ceiling[x] = floor[x] + jump[x]
        for label in range(labels):
            below, same, above = before[label], before[label + 1], before[label + 2]
            cost, path, total = costs[y, label], after[label + 1], totals[y, label]
            if not upward:
                for x in range(width):
                    total[x] = cost[x]
            for x in range(width):
                stepped = np.int16(min(below[x], above[x]) + step)
                message = np.int16(min(min(same[x], ceiling[x]), stepped) - floor[x])
                total[x] += np.int16(message >> 1) if halved else message
                path[x] = message + cost[x]
            for x in range(width):
                least[x] = min(least[x], path[x])
