"""Refocusing, by shifting a (view, colour, y, x) stack."""

import math
from collections.abc import Iterable

import numpy as np

from lfrig.core.arguments import as_number
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.lightfield.colour import LEVELS
from lfrig.lightfield.grid import view_offsets

MAX_DISPARITY_PX = 64
_STRIP_LINES = 48
_DIMMEST_FIXED, _BRIGHTEST_FIXED = 0.1, 2.0


def stack_type(central_view: Array) -> type[np.generic]:
    """Fixed point halves the memory and the time, and is exact enough for decoded views near 0..1."""
    return np.int16 if _DIMMEST_FIXED <= np.abs(central_view).max() <= _BRIGHTEST_FIXED else np.float32


def checked(disparity: float, aperture: float | None) -> tuple[float, float | None]:
    """The arguments of `LightField.refocus`, or an error."""
    disparity = as_number("disparity", disparity)
    if abs(disparity) > MAX_DISPARITY_PX:
        raise LfrigError(f"Refocusing needs a disparity within ±{MAX_DISPARITY_PX} px per view.")
    return disparity, None if aperture is None else as_number("aperture", aperture)


def reach_px(grid: int, disparities: Iterable[float]) -> int:
    """How far above and below itself a line of a photograph takes light from."""
    return math.ceil(max(map(abs, disparities)) * (grid - 1) / 2) + 1


def strips(height: int, reach_px: int) -> list[range]:
    """The ranges of lines in which to refocus, so that the lines which neighbours share cost little."""
    lines = max(_STRIP_LINES, 2 * reach_px)
    return [range(top, min(top + lines, height)) for top in range(0, height, lines)]


def refocus(stack: Array, disparity: float, aperture: float | None, lines: range) -> Array:
    """These `lines` of the float32 (colour, y, x) photograph. The rest is as for `LightField.refocus`."""
    grid = math.isqrt(len(stack))
    offsets = view_offsets(grid)
    radii = np.hypot(*offsets.T).reshape(grid, grid)
    # A soft rim, so that the blur grows smoothly with the aperture.
    weights = (
        np.ones_like(radii) if aperture is None else np.clip(max(aperture, radii.min()) + 1 - radii, 0, 1)
    )
    weights = (weights / weights.sum() / LEVELS[stack.dtype][0]).astype(np.float32)
    out: Array = np.zeros(stack.shape[1:], np.float32)
    shifts = offsets[:grid, 1] * np.float32(-disparity)

    def add_lines(first: int, last: int) -> None:
        _shift_and_add(stack, shifts, weights, out, lines.start + first, lines.start + last)

    over_rows(add_lines, len(lines), out.shape[2])
    return out[:, lines.start : lines.stop]


@lean_kernel
def _add_shifted_row(row: Array, shift: float, weight: float, out: Array) -> None:
    """`out[x] += weight × row(x + shift)`, interpolated, with the ends repeated."""
    width, whole = len(row), math.floor(shift)
    near, far = np.float32(weight * (whole + 1 - shift)), np.float32(weight * (shift - whole))
    start = min(max(0, -whole), width)
    stop = max(start, min(width, width - 1 - whole))
    inside, source = out[start:stop], row[start + whole :]
    for x in range(len(inside)):
        inside[x] += near * source[x] + far * source[x + 1]
    for x in range(start):
        out[x] += weight * row[0]
    for x in range(stop, width):
        out[x] += weight * row[-1]


@kernel
def _shift_and_add(stack: Array, shifts: Array, weights: Array, out: Array, first: int, last: int) -> None:
    """A row of views shares its vertical shift, so each of their lines is read once and summed first."""
    grid, height = len(shifts), out.shape[1]
    line = np.empty(out.shape[2], np.float32)
    for colour in range(len(out)):
        for row in range(grid):
            whole = math.floor(shifts[row])
            down = np.float32(shifts[row] - whole)
            for y in range(first, last + 1):
                line[:] = 0
                for column in range(grid):
                    if weights[row, column]:
                        source = stack[row * grid + column, colour, min(max(y + whole, 0), height - 1)]
                        _add_shifted_row(source, shifts[column], weights[row, column], line)
                if y > first:
                    add_scaled(line, down, out[colour, y - 1])
                if y < last:
                    add_scaled(line, np.float32(1) - down, out[colour, y])
