"""Check a light field's angular axes against its parallax. A reversed one would spoil everything silently."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import AmbiguousError
from lfrig.core.findings import Finding
from lfrig.lightfield.depth.occlusion import depth_order

_SIDE_PX = 320
_SHIFTS_PX = np.concatenate([np.arange(-12, -3), np.arange(-3, 3, 0.5), np.arange(3, 13)])
_CLEARLY = 0.85
_SLIGHT_WINDOW_PX = 15
_NO_PARALLAX = 1e-4  # the views' squared difference, as a share of their detail


class Axes(NamedTuple):
    swapped: bool
    one_reversed: bool


_RIGHT = Axes(False, False)
_READINGS = [Axes(swapped, one_reversed) for swapped in (False, True) for one_reversed in (False, True)]


def with_right_axes(path: Path, views: Array, flip: str | None) -> tuple[Array, list[Finding]]:
    """The views, put right where their parallax tells how, and what was found. `flip` is the user's."""
    axes, findings = compare_axes(views), []
    if axes is None:
        cause = f"The parallax in {path.name} does not show whether its rows and columns of views are right."
        remedy = "Check that near things move left as the column rises, and up as the row rises."
        return views, [] if flip else [Finding("axes", "doubtful", cause, remedy)]
    if axes.one_reversed and not flip:
        raise AmbiguousError(
            f"In {path}, either the rows or the columns of views are reversed. "
            "Say which with --flip rows or --flip columns (flip= in Python): "
            "near things must move left as the column rises, and up as the row rises.",
            "flip",
            "One axis of views is reversed. Which? If depth then looks inside out, it was the other.",
            {"Rows": "rows", "Columns": "columns"},
        )
    if axes.swapped:
        cause = f"The rows and columns of views in {path.name} were swapped, and have been put right."
        views, findings = views.swapaxes(0, 1), [Finding("axes", "corrected", cause)]
    order = "right" if flip else depth_order(views)
    if order == "inside out":
        cause = f"Far things hid near ones in {path.name}, so both its axes of views have been reversed."
        remedy = "--flip none keeps them as they are."
        return views[::-1, ::-1], [*findings, Finding("axes", "corrected", cause, remedy)]
    if order == "unknown":
        cause = f"Nothing in {path.name} clearly hides anything else, so near and far could not be checked."
        findings.append(
            Finding("depth-order", "doubtful", cause, "If depth is inside out, give --flip both.")
        )
    return views, findings


def compare_axes(views: Array) -> Axes | None:
    """How the axes lie, or None if the views differ but their parallax does not tell.

    Under the right reading, one depth per pixel explains the views on all four sides of the centre.
    """
    middle = len(views) // 2
    reach = min(2, len(views) - 1 - middle)
    # (row step, column step), mirrored inwards on a 2×2 grid.
    steps = [(0, -reach), (0, reach), (-reach, 0), (reach, 0)] if reach else [(0, -1), (-1, 0)]
    centre = _small_grey(views[middle, middle])
    around = {(row, column): _small_grey(views[middle + row, middle + column]) for row, column in steps}
    change = max(np.square(view - centre).mean() for view in around.values())
    if min(centre.shape) < 16 or change <= _NO_PARALLAX * np.square(centre).mean():
        return _RIGHT
    return _clearest(_costs_by_shifting(centre, around)) or _clearest(_costs_by_slopes(centre, around))


def _clearest(costs: dict[Axes, float]) -> Axes | None:
    """Another reading must clearly beat the right one. That must clearly beat them all."""
    best = min(costs, key=lambda axes: costs[axes])
    if costs[best] < _CLEARLY * costs[_RIGHT]:
        return best
    rivals = [cost for axes, cost in costs.items() if axes != _RIGHT]
    return _RIGHT if costs[_RIGHT] < _CLEARLY * min(rivals) else None


def _costs_by_slopes(centre: Array, around: dict[tuple[int, int], Array]) -> dict[Axes, float]:
    """For parallax of a fraction of a pixel, a view differs from the centre by disparity times slope."""
    down, right = (cv2.Sobel(centre, cv2.CV_32F, *order) for order in ((0, 1), (1, 0)))
    # Opposite views are subtracted, which cancels differences in sharpness.
    across_rows, across_columns = (
        np.sum([np.sign(step[axis]) * (view - centre) for step, view in around.items()], axis=0)
        for axis in (0, 1)
    )

    def local(values: Array) -> Array:
        return cv2.blur(values, (_SLIGHT_WINDOW_PX, _SLIGHT_WINDOW_PX))

    slopes, changes = local(down**2 + right**2), local(across_rows**2 + across_columns**2)

    def cost(axes: Axes) -> float:
        by_row, by_column = (right, down) if axes.swapped else (down, right)
        agreement = local(
            across_columns * by_column + across_rows * (-by_row if axes.one_reversed else by_row)
        )
        return float(np.mean(changes - agreement**2 / (slopes + 1e-6 * slopes.mean() + 1e-30)))

    return {axes: cost(axes) for axes in _READINGS}


def _costs_by_shifting(centre: Array, around: dict[tuple[int, int], Array]) -> dict[Axes, float]:
    errors = {}
    for (row, column), view in around.items():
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

    def cost(axes: Axes) -> float:
        total = sum(
            errors[row, column, int(bool(column) != axes.swapped)][:: -1 if row and axes.one_reversed else 1]
            for row, column in around
        )
        return float(np.min(total, axis=0).mean())

    return {axes: cost(axes) for axes in _READINGS}


def _small_grey(view: Array) -> Array:
    grey = view.mean(axis=2, dtype=np.float32) if view.ndim == 3 else view.astype(np.float32)
    # Shrink only a little, or small disparities would vanish; crop the rest.
    shrink = min(3, max(1, max(grey.shape) // _SIDE_PX), min(grey.shape))
    grey = cv2.resize(grey, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    top, left = (max(0, extent // 2 - _SIDE_PX) for extent in grey.shape)
    grey = grey[top : top + 2 * _SIDE_PX, left : left + 2 * _SIDE_PX]
    return cv2.GaussianBlur(grey, (0, 0), 1.0) - cv2.GaussianBlur(grey, (0, 0), 6)
