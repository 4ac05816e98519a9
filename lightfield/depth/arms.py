"""How badly eight arms of views around the centre match it, at each disparity."""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.depth.areas import in_opponent_colours

Offset = tuple[int, int]  # (row, column) from the central view
ViewAt = Callable[[Offset], Array]  # float32 (y, x[, rgb]), in which equal steps look about equal
Window = tuple[slice, slice]

PHASES = 4  # views are shifted in these parts of a pixel
WHITE = 4096  # in the 16-bit planes
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))  # in order, all round
_SHARE_OF_ALL = 0.05  # in a cost; the rest is the best half's
_NOISE_PASSED = 0.76  # by interpolation, as a share of the variance
_LEAST_GAIN = 0.01  # a smaller difference in brightness may be parallax, on a wall whose light falls off


class Arms(NamedTuple):
    planes: dict[Offset, Array]  # int16 (3, y, x), in opponent colours
    offsets: list[Offset]  # two for each direction
    stride: int  # the views from the centre to the first of an arm

    def guide(self, window: Window) -> Floats:
        return np.asarray(self.planes[0, 0][:, window[0], window[1]] / np.float32(WHITE))

    def shrunk(self, height: int, width: int) -> "Arms":
        small = {
            offset: np.stack(
                [cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) for plane in view]
            )
            for offset, view in self.planes.items()
        }
        return self._replace(planes=small)

    def costs(self, labels: Array, window: Window, cap: float, unit: float) -> Floats:
        """(y, label, x).

        Args:
            labels: Whole numbers, PHASES to a pixel of shift between views that are `stride` apart.
            window: The pixels to match.
            cap: The most that one view's difference counts, as a share of white.
            unit: The mean difference that costs one nat.
        """
        ys, xs = window
        height, width = ys.stop - ys.start, xs.stop - xs.start
        # Each view is interpolated once for each fraction of a pixel. A label then picks a copy and a corner.
        copies: list[tuple[Any, ...]] = []  # (offset, top, left, extra rows, extra columns, phase)
        places = np.empty((len(labels), len(self.offsets), 3), np.int64)
        for view, offset in enumerate(self.offsets):
            whole, fractions = np.divmod(np.outer(labels, offset) // -self.stride, PHASES)
            phases, numbers = np.unique(fractions @ (PHASES, 1), return_inverse=True)
            places[:, view, 0], places[:, view, 1:] = numbers + len(copies), whole - whole.min(axis=0)
            copies += [(offset, *whole.min(axis=0), *np.ptp(whole, axis=0), phase) for phase in phases]
        copies.append(((0, 0), 0, 0, 0, 0, 0))
        margin = int(places[..., 1:].max())
        shifted = recycled_empty((len(copies), 3, height + margin, width + margin), np.int16)
        for out, (offset, top, left, below, beside, phase) in zip(shifted, copies, strict=True):
            down, across = (_taps(int(part)) for part in divmod(phase, PHASES))
            _shift(
                self.planes[offset],
                ys.start + top,
                xs.start + left,
                down,
                across,
                height + below,
                width + beside,
                out,
            )
        weights = np.array([2 * (1 - _SHARE_OF_ALL), _SHARE_OF_ALL]) / (len(self.offsets) * unit * WHITE)
        costs = recycled_empty((height, len(labels), width), np.float32)
        sums = np.empty((len(_DIRECTIONS), width), np.int16)
        _compare(shifted, places, np.int16(min(cap, 0.4) * WHITE), weights.astype(np.float32), sums, costs)
        return costs


class Views:
    """Fetches each view that an arm needs once, and makes it as bright as the centre."""

    def __init__(self, view_at: ViewAt, grid: int) -> None:
        self._view_at, self._steps = view_at, range(-(grid // 2), grid - grid // 2)
        centre = view_at((0, 0))
        self._sampled = (slice(None, None, max(1, min(centre.shape[:2]) // 48)),) * 2
        self._levels = np.abs(centre[self._sampled])
        self._white = max(float(np.percentile(self._levels, 95)), float(self._levels.max()) / 2, 1e-20)
        self._planes = {(0, 0): self._converted(centre)}
        self.widest_stride = max(1, min(2, self._steps[-1] // 2))

    def arms(self, stride: int) -> Arms:
        """An arm that the grid lacks is stood in for by the opposite one, or else by any."""
        arms = []
        for row, column in _DIRECTIONS:
            arm = [(row * step, column * step) for step in (stride, 2 * stride)]
            arms.append([offset for offset in arm if all(step in self._steps for step in offset)])
        whole = [next(filter(None, [arms[index], arms[index - 4], *arms])) for index in range(len(arms))]
        missing = sorted({*itertools.chain(*whole)} - {*self._planes})

        def fetch(first: int, last: int) -> None:
            for offset in missing[first:last]:
                self._planes[offset] = self._converted(self._view_at(offset))

        if missing:
            over_rows(fetch, len(missing), self._planes[0, 0][0].size)
        return Arms(self._planes, [offset for arm in whole for offset in (arm[0], arm[-1])], stride)

    def _converted(self, view: Array) -> Array:
        tiny = np.float32(self._white / 100)
        gains = np.median((self._levels + tiny) / (np.abs(view[self._sampled]) + tiny), axis=(0, 1))
        mixing = in_opponent_colours(3 if view.ndim == 3 else 1) * (WHITE / self._white)
        if np.abs(gains - 1).max() > _LEAST_GAIN:
            mixing = mixing * gains
        out = np.empty((3, *view.shape[:2]), np.int16)
        _mix(np.ascontiguousarray(view).reshape(len(view), -1), mixing.astype(np.float32), out)
        return out


@functools.cache
def _taps(phase: int) -> Floats:
    """For the samples from one before to two after. All pass the same noise, so that none is favoured."""
    far = np.abs(np.arange(-1, 3) - phase / PHASES)
    sharp = np.where(far < 1, (1.15 * far - 2.15) * far**2 + 1, -0.85 * (far - 1) * (far - 2) ** 2)
    soft = (np.maximum(2 - far, 0) ** 3 - 4 * np.maximum(1 - far, 0) ** 3) / 6
    blends = sharp + np.linspace(0, 1, 1001)[:, None] * (soft - sharp)
    return np.asarray(blends[np.abs(np.square(blends).sum(axis=1) - _NOISE_PASSED).argmin()], np.float32)


@lean_kernel
def _mix(rows: Floats, mixing: Floats, out: Array) -> None:
    limit = np.float32(2 * WHITE)  # so that sums of differences cannot overflow
    for y in range(len(rows)):
        source = rows[y]
        for plane in range(3):
            row, shares = out[plane, y], mixing[plane]
            if len(shares) == 1:
                for x in range(len(row)):
                    row[x] = np.int32(min(max(shares[0] * source[x], -limit), limit))
            else:
                red, green, blue = shares[0], shares[1], shares[2]
                for x in range(len(row)):
                    value = red * source[3 * x] + green * source[3 * x + 1] + blue * source[3 * x + 2]
                    row[x] = np.int32(min(max(value, -limit), limit))


@kernel
def _shift(
    planes: Array, top: int, left: int, down: Floats, across: Floats, rows: int, columns: int, out: Array
) -> None:
    """A window of the planes, interpolated by those taps. Beyond them, their edges repeat."""
    height, width = planes.shape[1:]
    line = np.empty(columns + 3, np.float32)
    start = min(max(1 - left, 0), len(line) - 1)
    first = min(max(left - 1, 0), width - 1)
    stop = start + max(1, min(len(line) - start, width - first))
    (v0, v1, v2, v3), (h0, h1, h2, h3), inside = down, across, line[start:stop]
    for plane in range(3):
        for y in range(rows):
            a = planes[plane, min(max(top + y - 1, 0), height - 1), first:]
            b = planes[plane, min(max(top + y, 0), height - 1), first:]
            c = planes[plane, min(max(top + y + 1, 0), height - 1), first:]
            d = planes[plane, min(max(top + y + 2, 0), height - 1), first:]
            for x in range(len(inside)):
                inside[x] = (
                    v0 * np.float32(a[x])
                    + v1 * np.float32(b[x])
                    + v2 * np.float32(c[x])
                    + v3 * np.float32(d[x])
                )
            line[:start], line[stop:] = inside[0], inside[-1]
            row = out[plane, y, :columns]
            for x in range(len(row)):
                row[x] = np.int32(h0 * line[x] + h1 * line[x + 1] + h2 * line[x + 2] + h3 * line[x + 3])


@lean_kernel
def _compare(
    shifted: Array, places: Array, cap: np.int16, weights: Floats, arms: Array, costs: Floats
) -> None:
    """The last of `shifted` is the central view."""
    for y in range(len(costs)):
        for label in range(len(places)):
            for arm in range(len(arms)):
                first, second = places[label, 2 * arm], places[label, 2 * arm + 1]
                one, other = shifted[first[0]], shifted[second[0]]
                _mismatch(shifted[-1], one, other, first, second, y, cap, arms[arm])
            _combine(arms, weights, costs[y, label])


@lean_kernel
def _mismatch(
    centre: Array, one: Array, other: Array, first: Array, second: Array, y: int, cap: np.int16, out: Array
) -> None:
    """Of a row and the two views of an arm, whose places are `first` and `second`."""
    a, b, c = centre[0, y], centre[1, y], centre[2, y]
    row, left = y + first[1], first[2]
    p, q, r = one[0, row, left:], one[1, row, left:], one[2, row, left:]
    row, left = y + second[1], second[2]
    u, v, w = other[0, row, left:], other[1, row, left:], other[2, row, left:]
    for x in range(len(out)):
        inner = np.uint16(_apart(a[x], p[x]) + _apart(b[x], q[x]) + _apart(c[x], r[x]))
        outer = np.uint16(_apart(a[x], u[x]) + _apart(b[x], v[x]) + _apart(c[x], w[x]))
        out[x] = min(inner, np.uint16(cap)) + min(outer, np.uint16(cap))


@lean_kernel
def _apart(first: np.int16, second: np.int16) -> np.int16:
    return np.int16(abs(np.int16(first - second)))


@lean_kernel
def _combine(arms: Array, weights: Floats, out: Floats) -> None:
    """An edge hides its background from one side, so the best four arms in a row count most."""
    a, b, c, d, e, f, g, h = arms[0], arms[1], arms[2], arms[3], arms[4], arms[5], arms[6], arms[7]
    for_half, for_all = weights
    for x in range(len(out)):
        first = np.int16(a[x] + b[x] + c[x] + d[x])
        second = np.int16(first - a[x] + e[x])
        third = np.int16(second - b[x] + f[x])
        fourth = np.int16(third - c[x] + g[x])
        every = np.int16(fourth - d[x] + h[x] + first)
        most = max(max(first, second), max(third, fourth))
        half = min(min(min(first, second), min(third, fourth)), np.int16(every - most))
        out[x] = for_half * np.float32(half) + for_all * np.float32(every)
