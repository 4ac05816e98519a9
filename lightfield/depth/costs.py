"""How badly the arms of views match the central one, at each pixel and each trial disparity.

The trial disparities are called labels, and rise. Costs are whole numbers, since that halves the time.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import lean_kernel
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.depth.arms import WHITE, Arms, Offset
from lfrig.lightfield.depth.tiles import VECTOR_PX, Tile

Costs = NDArray[np.int16]  # (y, label, x), PER_NAT to a nat

PER_NAT = 128
PHASES = 4  # views are shifted in these parts of a pixel
_SHARE_OF_ALL = 0.05  # in a cost; the rest is the best half's
_NOISE_PASSED = 0.76  # by interpolation, as a share of the variance
_MOST_CAP = 0.4  # of white, so that sums of differences cannot overflow


class _Shifts(NamedTuple):
    """Each view is interpolated once for each fraction of a pixel. A label picks a copy and a place in it."""

    copies: Array  # for each: (view, top, left, extra rows, extra columns). The last is the central view
    taps: Floats  # for each copy: down and across
    places: Array  # for each label and view: (copy, row, column)


def match_costs(arms: Arms, labels: Array, tile: Tile, cap: float, unit: float) -> Costs:
    """The costs of one tile.

    Args:
        arms: The views.
        labels: Whole numbers, PHASES to a pixel of shift between views that are `arms.stride` apart.
        tile: The pixels to match.
        cap: The most that one view's difference counts, as a share of white.
        unit: The mean difference that costs one nat.
    """
    ys, xs = tile
    height, width = ys.stop - ys.start, xs.stop - xs.start
    shifts = _plan_shifts(tuple(labels.tolist()), tuple(arms.offsets), arms.stride)
    views = tuple(arms.planes[offset] for offset in [*arms.offsets, (0, 0)])
    margin = int(shifts.places[..., 1:].max())
    # Only the rows in use are kept of each copy, so that they stay in the processor's cache.
    longest = _whole_vectors(width + margin)
    rings = recycled_empty((len(shifts.copies), margin + 1, 3, longest), np.int16)
    line, sums = np.empty(longest + 3, np.float32), np.empty((len(arms.offsets) // 2, width), np.int16)
    shares = np.array([2 * (1 - _SHARE_OF_ALL), _SHARE_OF_ALL])
    weights = (shares * PER_NAT / (len(arms.offsets) * unit * WHITE)).astype(np.float32)
    costs, most = (
        recycled_empty((height, len(labels), width), np.int16),
        np.int16(min(cap, _MOST_CAP) * WHITE),
    )
    _fill_costs(views, shifts, (ys.start, xs.start), most, weights, rings, line, sums, costs)
    return costs


@functools.lru_cache(4)
def _plan_shifts(labels: tuple[int, ...], offsets: tuple[Offset, ...], stride: int) -> _Shifts:
    copies: list[tuple[int, ...]] = []
    taps = []
    places = np.empty((len(labels), len(offsets), 3), np.int64)
    for view, offset in enumerate(offsets):
        whole, fractions = np.divmod(np.outer(labels, offset) // -stride, PHASES)
        phases, numbers = np.unique(fractions @ (PHASES, 1), return_inverse=True)
        corner = whole.min(axis=0)
        places[:, view, 0], places[:, view, 1:] = numbers + len(copies), whole - corner
        copies += [(view, *corner, *np.ptp(whole, axis=0))] * len(phases)
        taps += [(_taps(phase // PHASES), _taps(phase % PHASES)) for phase in phases.tolist()]
    copies.append((len(offsets), 0, 0, 0, 0))
    taps.append((_taps(0), _taps(0)))
    return _Shifts(np.array(copies, np.int64), np.array(taps), places)


@functools.cache
def _taps(phase: int) -> Floats:
    """For the samples from one before to two after. All pass the same noise, so that none is favoured."""
    far = np.abs(np.arange(-1, 3) - phase / PHASES)
    sharp = np.where(far < 1, (1.15 * far - 2.15) * far**2 + 1, -0.85 * (far - 1) * (far - 2) ** 2)
    soft = (np.maximum(2 - far, 0) ** 3 - 4 * np.maximum(1 - far, 0) ** 3) / 6
    blends = sharp + np.linspace(0, 1, 1001)[:, None] * (soft - sharp)
    return np.asarray(blends[np.abs(np.square(blends).sum(axis=1) - _NOISE_PASSED).argmin()], np.float32)


@lean_kernel
def _fill_costs(
    views: tuple[Array, ...],
    shifts: _Shifts,
    corner: tuple[int, int],
    cap: np.int16,
    weights: Floats,
    rings: Array,
    line: Floats,
    sums: Costs,
    costs: Costs,
) -> None:
    height, labels, width = costs.shape
    copies, taps, places = shifts
    for y in range(1 - rings.shape[1], height):
        for copy in range(len(copies)):
            view, top, left, below, beside = copies[copy]
            if y + below >= 0:
                row, out = corner[0] + top + y + below, rings[copy, _slot(y + below, below)]
                length = _whole_vectors(width + beside) + 3
                is_inner = view % 2 == 0 and view < len(views) - 1
                planes = views[view][: 1 if is_inner else 3]
                _shift_row(planes, row, corner[1] + left, taps[copy], line[:length], out)
        if y < 0:
            continue
        for label in range(labels):
            for arm in range(len(sums)):
                first, second = places[label, 2 * arm], places[label, 2 * arm + 1]
                inner = rings[first[0], _slot(y + first[1], copies[first[0], 3])]
                outer = rings[second[0], _slot(y + second[1], copies[second[0], 3])]
                _mismatch(rings[-1, 0], inner, first[2], outer, second[2], cap, sums[arm])
            _combine(sums, weights, costs[y, label])


@lean_kernel
def _whole_vectors(length: int) -> int:
    return -(-length // VECTOR_PX) * VECTOR_PX


@lean_kernel
def _slot(row: int, extra_rows: int) -> np.uint32:
    """Where a copy's row is kept in its ring. Unsigned division is the quickest."""
    return np.uint32(row) % np.uint32(extra_rows + 1)


@lean_kernel
def _shift_row(planes: Array, y: int, left: int, taps: Floats, line: Floats, out: Array) -> None:
    """A row of the planes from `left` on, interpolated by those taps. Beyond them, their edges repeat."""
    height, width = planes.shape[1:]
    start = min(max(1 - left, 0), len(line) - 1)
    first = min(max(left - 1, 0), width - 1)
    stop = start + max(1, min(len(line) - start, width - first))
    (v0, v1, v2, v3), (h0, h1, h2, h3), inside = taps[0], taps[1], line[start:stop]
    for plane in range(len(planes)):
        a = planes[plane, min(max(y - 1, 0), height - 1), first:]
        b = planes[plane, min(max(y, 0), height - 1), first:]
        c = planes[plane, min(max(y + 1, 0), height - 1), first:]
        d = planes[plane, min(max(y + 2, 0), height - 1), first:]
        for x in range(len(inside)):
            upper = v0 * np.float32(a[x]) + v1 * np.float32(b[x])
            inside[x] = upper + v2 * np.float32(c[x]) + v3 * np.float32(d[x])
        line[:start], line[stop:] = inside[0], inside[-1]
        row = out[plane]
        for x in range(len(line) - 3):
            row[x] = np.int32(h0 * line[x] + h1 * line[x + 1] + h2 * line[x + 2] + h3 * line[x + 3])


@lean_kernel
def _mismatch(
    centre: Array, inner: Array, inner_left: int, outer: Array, outer_left: int, cap: np.int16, out: Costs
) -> None:
    """Of a (3, x) row of the central view, and the rows of an arm's two views.

    Of the inner view only the brightness counts, which saves a third of the time.
    """
    a, b, c = centre[0], centre[1], centre[2]
    p = inner[0, inner_left:]
    u, v, w = outer[0, outer_left:], outer[1, outer_left:], outer[2, outer_left:]
    for x in range(len(out)):
        first = np.uint16(_apart(a[x], p[x]))
        second = np.uint16(_apart(a[x], u[x]) + _apart(b[x], v[x]) + _apart(c[x], w[x]))
        out[x] = min(first, np.uint16(cap)) + min(second, np.uint16(cap))


@lean_kernel
def _apart(first: np.int16, second: np.int16) -> np.int16:
    return np.int16(abs(np.int16(first - second)))


@lean_kernel
def _combine(arms: Costs, weights: Floats, out: Costs) -> None:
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
        out[x] = np.int32(for_half * np.float32(half) + for_all * np.float32(every) + np.float32(0.5))
