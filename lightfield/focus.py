"""Refocusing and depth, by shifting a (view, colour, y, x) stack."""

import math

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.lightfield.colour import LEVELS
from lfrig.lightfield.grid import view_offsets

MAX_DISPARITY_PX = 64
SEARCHED = np.arange(-4.5, 4.6, 0.25, dtype=np.float32)
_WINDOW_PX = 7
_DIMMEST_FIXED, _BRIGHTEST_FIXED = 0.1, 2.0
_MEAN_GREY = 10_000  # against this, the preference for focus only settles ties


def stack_type(central_view: Array) -> type[np.generic]:
    """Fixed point halves the memory and the time, and is exact enough for decoded views near 0..1."""
    return np.int16 if _DIMMEST_FIXED <= np.abs(central_view).max() <= _BRIGHTEST_FIXED else np.float32


def refocus(stack: Array, disparity: float, aperture: float | None) -> Array:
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
    over_rows(lambda a, b: _shift_and_add(stack, shifts, weights, out, a, b), out.shape[1], out.shape[2])
    return out


def estimate_disparity(stack: Array) -> Array:
    """Sweep depths, comparing the central view with each arm of views around it.

    Only the better of two opposite arms counts, since an edge hides its background from one side.
    """
    grid = math.isqrt(len(stack))
    middle, offsets = grid // 2, view_offsets(grid)
    offsets -= offsets[middle * grid + middle].copy()
    arms = [
        np.flatnonzero((offsets[:, axis] * sign > 0) & (offsets[:, 1 - axis] == 0))
        for axis in (0, 1)
        for sign in (-1, 1)
    ]
    arms = [arm if len(arm) else arms[index ^ 1] for index, arm in enumerate(arms)]
    # Smoothing keeps interpolation from favouring half-pixel shifts, which average noise away.
    grey = {
        view: cv2.GaussianBlur(stack[view].sum(axis=0, dtype=np.float32), (0, 0), 0.8)
        for view in {middle * grid + middle, *np.concatenate(arms)}
    }
    gain = _MEAN_GREY / max(float(np.abs(grey[middle * grid + middle]).mean()), 1e-30)
    for view in grey.values():
        view *= np.float32(gain)
    centre, out = grey[middle * grid + middle], np.empty(stack.shape[2:], np.float32)
    arm_views = [np.stack([grey[view] for view in arm]) for arm in arms]

    def sweep(first: int, last: int) -> None:
        for start in range(first, last, 64):
            stop = min(start + 64, last)
            top, bottom = max(0, start - _WINDOW_PX), min(len(centre), stop + _WINDOW_PX)
            costs = np.empty((len(SEARCHED), stop - start, centre.shape[1]), np.float32)
            for cost, disparity in zip(costs, SEARCHED, strict=True):
                up, down, left, right = (
                    cv2.blur(
                        _mismatch(centre, views, offsets[arm] * -disparity, top, bottom),
                        (_WINDOW_PX, _WINDOW_PX),
                    )[start - top : stop - top]
                    for arm, views in zip(arms, arm_views, strict=True)
                )
                # Where nothing tells depths apart, focus wins.
                cost[:] = np.minimum(up, down) + np.minimum(left, right) + abs(disparity)
            _lowest(costs, out[start:stop])

    over_rows(sweep, *centre.shape)
    return out


def smoothness(disparity: Array) -> Array:
    """1 where neighbours agree, and 0 where they scatter."""
    scatter = cv2.blur(np.abs(disparity - cv2.medianBlur(disparity, 5)), (_WINDOW_PX, _WINDOW_PX))
    return np.asarray(np.exp(-np.square(scatter / 0.15)).clip(0, 1))


def texture(grey: Array) -> Array:
    """1 where there is detail to match, and 0 where it is plain."""
    detail = cv2.blur(np.square(grey - cv2.blur(grey, (5, 5))), (_WINDOW_PX, _WINDOW_PX)).clip(0)
    return np.asarray(detail / (detail + np.float32(1e-5 * np.square(grey).mean() + 1e-30)))


@lean_kernel
def add_shifted(plane: Array, y: float, shift: float, weight: float, out: Array) -> None:
    """out[x] += weight × plane(y, x + shift), bilinear, with the edges repeated."""
    row = math.floor(y)
    _add_shifted_row(plane[min(max(row, 0), len(plane) - 1)], shift, weight * (row + 1 - y), out)
    _add_shifted_row(plane[min(max(row + 1, 0), len(plane) - 1)], shift, weight * (y - row), out)


@lean_kernel
def _add_shifted_row(row: Array, shift: float, weight: float, out: Array) -> None:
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


@kernel
def _mismatch(centre: Array, views: Array, shifts: Array, top: int, bottom: int) -> Array:
    out = np.zeros((bottom - top, centre.shape[1]), np.float32)
    difference = np.empty(centre.shape[1], np.float32)
    for y in range(top, bottom):
        row, total = centre[y], out[y - top]
        for view in range(len(views)):
            for x in range(len(row)):
                difference[x] = row[x]
            add_shifted(views[view], y + shifts[view, 0], shifts[view, 1], -1.0, difference)
            for x in range(len(row)):
                total[x] += difference[x] * difference[x]
    return out


@kernel
def _lowest(costs: Array, out: Array) -> None:
    """The disparity of least cost, refined by a parabola."""
    for y in range(len(out)):
        for x in range(out.shape[1]):
            curve = costs[:, y, x]
            best = min(max(int(np.argmin(curve)), 1), len(curve) - 2)
            bend = curve[best - 1] - 2 * curve[best] + curve[best + 1]
            offset = min(max((curve[best - 1] - curve[best + 1]) / (2 * bend), -1), 1) if bend > 0 else 0
            out[y, x] = SEARCHED[best] + offset * (SEARCHED[1] - SEARCHED[0])
