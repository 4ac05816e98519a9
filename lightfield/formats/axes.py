"""Check a light field's angular axes against its parallax. A reversed one would spoil everything silently."""

from typing import Literal

import cv2
import numpy as np

from lfrig.core.arrays import Array

Finding = Literal["agree", "disagree", "swapped", "swapped and disagree"]
_SIDE_PX = 320
_SHIFTS_PX = np.concatenate([np.arange(-12, -3), np.arange(-3, 3, 0.5), np.arange(3, 13)])
_CLEARLY = 0.85


def compare_axes(views: Array) -> Finding:
    """Under the right reading, one depth per pixel explains the views on all four sides of the centre."""
    middle = len(views) // 2
    reach = min(2, len(views) - 1 - middle)
    # (row step, column step), mirrored inwards on a 2×2 grid.
    steps = [(0, -reach), (0, reach), (-reach, 0), (reach, 0)] if reach else [(0, -1), (-1, 0)]
    centre = _small_grey(views[middle, middle])
    if min(centre.shape) < 16:
        return "agree"
    errors = {}
    for row, column in steps:
        view = _small_grey(views[middle + row, middle + column])
        for axis in (0, 1):
            moved = [
                cv2.warpAffine(
                    view,
                    np.array([[1, 0, shift * axis], [0, 1, shift * (1 - axis)]]),
                    view.shape[::-1],
                    borderMode=cv2.BORDER_REPLICATE,
                )
                for shift in _SHIFTS_PX
            ]
            stack = np.stack([cv2.blur(cv2.absdiff(picture, centre), (7, 7)) for picture in moved])
            errors[row, column, axis] = stack if row + column > 0 else stack[::-1]

    def cost(swapped: bool, sign: int) -> float:
        total = sum(
            errors[row, column, int(bool(column) != swapped)][:: sign if row else 1] for row, column in steps
        )
        return float(np.min(total, axis=0).mean())

    costs: dict[Finding, float] = {
        "agree": cost(False, 1),
        "disagree": cost(False, -1),
        "swapped": cost(True, 1),
        "swapped and disagree": cost(True, -1),
    }
    best = min(costs, key=lambda finding: costs[finding])
    return best if costs[best] < _CLEARLY * costs["agree"] else "agree"


def _small_grey(view: Array) -> Array:
    grey = view.mean(axis=2, dtype=np.float32) if view.ndim == 3 else view.astype(np.float32)
    # Shrink only a little, or small disparities would vanish; crop the rest.
    shrink = min(3, max(1, max(grey.shape) // _SIDE_PX), min(grey.shape))
    grey = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    top, left = (max(0, extent // 2 - _SIDE_PX) for extent in grey.shape)
    grey = grey[top : top + 2 * _SIDE_PX, left : left + 2 * _SIDE_PX]
    return cv2.GaussianBlur(grey, (0, 0), 1.0) - cv2.GaussianBlur(grey, (0, 0), 6)
