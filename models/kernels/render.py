"""Expand a compact light field into views, a row at a time so that the work stays in cache.

Only the lookups in the central image are scalar; the loops around them are shaped to vectorise.
"""

import math
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.colour import LEVELS
from lfrig.models import layout
from lfrig.models.kernels.planes import SPARE_ROWS, Planes, plane_rows
from lfrig.models.layout import CARRIED_GAIN, DARKEST, FIRST_FLOW, FLOWS, NUDGE_PX

# The central image is held as three 10-bit colours in one word, so one load fetches two whole pixels.
_LEVEL = (layout.BRIGHTEST - DARKEST) / 1023
_SHARPENING = layout.TO_RGB * np.float32(layout.COLOUR_UNIT)
assert FLOWS == 3, "_locate names each flow, so that its loop vectorises"


class Mixes(NamedTuple):
    flow: Floats  # (view, yx, flow)
    residual: Floats  # (view, rgb, residual)
    deblurring: Floats | None = None  # (pattern, row, column) taps

    @property
    def between_views(self) -> np.float32:
        """How far neighbouring views lie apart, per unit of the first flow plane."""
        return np.float32((self.flow[-1, 0, 0] - self.flow[0, 0, 0]) / (math.isqrt(len(self.flow)) - 1))


class Warp(NamedTuple):
    """All that views are made from."""

    image: Array  # packed
    planes: Planes
    flow_mix: Floats
    residual_mix: Floats


class _Scratch(NamedTuple):
    planes: Floats
    spare: Floats
    colours: Floats
    fractions: Floats  # down and across, within the pixel that is looked up
    places: Array
    corners: Array  # the pairs of pixels fetched, above and below


def central_image(mean: Floats, planes: Planes, image: Array | None = None) -> Array:
    """The packed image that views are warped from."""
    out: Array = recycled_empty(mean.shape[1:], np.uint64) if image is None else image
    over_rows(lambda a, b: _sharpen(mean, planes, out, a, b), len(out), out.shape[1])
    return out


def render(warp: Warp, out: Array, corner: tuple[int, int], gain: float, rooted: bool) -> None:
    """Fill `out`, (view, colour, y, x), with the window whose (top, left) is given."""
    unit, low, high = LEVELS[out.dtype]
    levels = np.array([*_curve(rooted) * unit * gain, 0.5 * (out.dtype.kind != "f"), low, high], np.float32)
    views, _, height, width = out.shape
    over_rows(
        lambda a, b: _render(warp, levels, out, corner, _scratch(warp, width + 1), a, b),
        height,
        width * views,
    )


def photograph(
    warp: Warp, weights: Floats, rooted: bool, light: Floats, slopes: Floats, plain: Floats
) -> None:
    """Add up the views by each row of `weights`, never storing them. The outputs are (row, rgb, y, x).

    `slopes` gets how the sums change when the disparity is nudged. `plain`, unless it has no rows, gets the
    light without the residuals.
    """
    height, width = warp.image.shape
    curve = _curve(rooted)
    over_rows(
        lambda a, b: _photograph(warp, weights, curve, light, slopes, plain, _scratch(warp, width), a, b),
        height,
        width * 25,
    )


def carry_back(warp: Warp, error: Floats, weights: Floats, out: Floats) -> None:
    """Move a frame's (rgb, y, x) error from each view to the centre, and add up. Spoils `warp.image`."""
    height, width = warp.image.shape
    backward = Warp(warp.image, warp.planes, -warp.flow_mix, warp.residual_mix[..., :0].copy())
    over_rows(lambda a, b: _pack_signed(error, warp.image, a, b), height, width)
    over_rows(
        lambda a, b: _carry_back(backward, weights, out, _scratch(backward, width), a, b), height, width * 25
    )


def _curve(rooted: bool) -> Floats:
    """Light is `value × (a × |value| + b)`."""
    return np.array([1, 2 * layout.ROOT_TOE] if rooted else [0, 1], np.float32)


@kernel
def _ten_bits(value: float) -> np.int32:
    level = (value - np.float32(DARKEST)) * np.float32(1 / _LEVEL) + np.float32(0.5)
    return np.int32(min(max(level, np.float32(0)), np.float32(1023)))


@kernel
def _pack(red: Array, green: Array, blue: Array, words: Array, pairs: Array) -> None:
    for x in range(len(pairs)):
        words[x] = _ten_bits(red[x]) | _ten_bits(green[x]) << 10 | _ten_bits(blue[x]) << 20
    words[-1] = words[-2]
    for x in range(len(pairs)):
        pairs[x] = np.uint64(words[x]) | np.uint64(words[x + 1]) << np.uint64(32)


@kernel
def _pack_signed(rgb: Array, image: Array, first: int, last: int) -> None:
    words, rows = np.empty(image.shape[1] + 1, np.uint32), np.empty((3, image.shape[1]), np.float32)
    for y in range(first, last):
        for colour in range(3):
            source, row = rgb[colour, y], rows[colour]
            for x in range(len(row)):
                row[x] = source[x] * np.float32(CARRIED_GAIN) + np.float32(0.5)
        _pack(rows[0], rows[1], rows[2], words, image[y])


@kernel
def _sharpen(mean: Array, planes: Planes, image: Array, first: int, last: int) -> None:
    width = image.shape[1]
    detail, rgb = np.empty((3, width), np.float32), np.empty((3, width), np.float32)
    words, spare = np.empty(width + 1, np.uint32), np.empty((SPARE_ROWS, width), np.float32)
    for y in range(first, last):
        plane_rows(planes, 0, y, 0, detail, spare)
        for colour in range(3):
            base, row, (a, b, c) = mean[colour, y], rgb[colour], _SHARPENING[colour]
            for x in range(width):
                row[x] = base[x] + a * detail[0, x] + b * detail[1, x] + c * detail[2, x]
        _pack(rgb[0], rgb[1], rgb[2], words, image[y])


@lean_kernel
def _locate(mix: Array, y: int, left: int, shape: tuple[int, ...], scratch: _Scratch) -> None:
    """Where each pixel of a view's row lies in the central image."""
    first, second, third = scratch.planes[0], scratch.planes[1], scratch.planes[2]
    index, down, across = scratch.places, scratch.fractions[0], scratch.fractions[1]
    (y0, y1, y2), (x0, x1, x2) = mix[0], mix[1]
    zero, lowest, rightmost = np.float32(0), np.float32(shape[0] - 1.002), np.float32(shape[1] - 1)
    stride = np.int32(shape[1])
    for x in range(len(index)):
        row = np.float32(y) + y0 * first[x] + y1 * second[x] + y2 * third[x]
        column = np.float32(np.int32(x + left)) + x0 * first[x] + x1 * second[x] + x2 * third[x]
        row, column = min(max(row, zero), lowest), min(max(column, zero), rightmost)
        whole_row, whole_column = np.int32(row), np.int32(column)
        index[x] = whole_row * stride + whole_column
        down[x], across[x] = row - np.float32(whole_row), column - np.float32(whole_column)


@lean_kernel
def _gather(pairs: Array, below: Array, index: Array, upper: Array, lower: Array) -> None:
    for x in range(len(index)):
        at = index[x]
        upper[x], lower[x] = pairs[at], below[at]


@lean_kernel
def _interpolate(upper: Array, lower: Array, fractions: Array, colours: Array) -> None:
    down, across, red, green, blue = fractions[0], fractions[1], colours[0], colours[1], colours[2]
    for x in range(len(down)):
        corners = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
        red[x] = _blend(corners, 1023, down[x], across[x])
        green[x] = _blend(corners, 1023 << 10, down[x], across[x])
        blue[x] = _blend(corners, 1023 << 20, down[x], across[x])


@kernel
def _blend(corners: tuple[int, int, int, int], mask: int, down: float, across: float) -> np.float32:
    a, b = np.float32(np.int32(corners[0] & mask)), np.float32(np.int32(corners[1] & mask))
    c, d = np.float32(np.int32(corners[2] & mask)), np.float32(np.int32(corners[3] & mask))
    upper, lower = a + (b - a) * across, c + (d - c) * across
    return (upper + (lower - upper) * down) * np.float32(_LEVEL * 1023 / mask) + np.float32(DARKEST)


@lean_kernel
def _add_residuals(rows: Array, weights: Array, red: Array, green: Array, blue: Array) -> None:
    """Five planes and three colours at a time, to spare loads and stores."""
    for first in range(0, weights.shape[1], 5):
        r0, r1, r2, r3, r4 = weights[0, first : first + 5]
        g0, g1, g2, g3, g4 = weights[1, first : first + 5]
        b0, b1, b2, b3, b4 = weights[2, first : first + 5]
        planes, n = rows[FLOWS + first : FLOWS + first + 5].reshape(-1), np.uint64(rows.shape[1])
        for x in range(np.uint64(len(red))):
            p = planes[x]
            q = planes[x + n]
            r = planes[x + n + n]
            s = planes[x + n + n + n]
            t = planes[x + n + n + n + n]
            red[x] += r0 * p + r1 * q + r2 * r + r3 * s + r4 * t
            green[x] += g0 * p + g1 * q + g2 * r + g3 * s + g4 * t
            blue[x] += b0 * p + b1 * q + b2 * r + b3 * s + b4 * t


def _scratch(warp: Warp, pixels: int) -> _Scratch:
    """Each row starts on a cache line and holds whole unrolled vectors, so no loop ends in scalar steps."""
    counts, width = [FLOWS + warp.residual_mix.shape[2], SPARE_ROWS, 3, 2, 1, 4], (pixels + 63) & ~63
    block = np.zeros(sum(counts) * width + 16, np.float32)
    skip = -(block.ctypes.data // 4) % 16
    rows = block[skip : skip + sum(counts) * width].reshape(-1, width)
    planes, spare, colours, fractions, places, corners = np.split(rows, np.cumsum(counts[:-1]))
    return _Scratch(
        planes, spare, colours, fractions, places[0].view(np.uint32), corners.reshape(2, -1).view(np.uint64)
    )


@lean_kernel
def _warp_row(image: Array, flow_mix: Array, y: int, left: int, scratch: _Scratch) -> None:
    """Leave one row of one view in the scratch colours."""
    pairs, corners, words = image.reshape(-1), scratch.corners, scratch.corners.view(np.int32)
    _locate(flow_mix, y, left, image.shape, scratch)
    _gather(pairs, pairs[image.shape[1] :], scratch.places, corners[0], corners[1])
    _interpolate(words[0], words[1], scratch.fractions, scratch.colours)


@lean_kernel
def _store(row: Array, levels: Array, out: Array) -> None:
    square, scale, bias, low, high = levels
    for x in range(len(out)):
        out[x] = min(max(row[x] * (abs(row[x]) * square + scale) + bias, low), high)


@lean_kernel
def _render(
    warp: Warp, levels: Array, out: Array, corner: tuple[int, int], scratch: _Scratch, first: int, last: int
) -> None:
    (top, left), colours = corner, scratch.colours
    skip = left & 1
    for y in range(first, last):
        plane_rows(warp.planes, FIRST_FLOW, top + y, left - skip, scratch.planes, scratch.spare)
        for view in range(len(out)):
            _warp_row(warp.image, warp.flow_mix[view], top + y, left - skip, scratch)
            _add_residuals(scratch.planes, warp.residual_mix[view], colours[0], colours[1], colours[2])
            for colour in range(out.shape[1]):
                _store(colours[colour, skip:], levels, out[view, colour, y])


@lean_kernel
def _add_view(colours: Floats, weights: Floats, sign: int, out: Floats, y: int) -> None:
    for index, colour in np.ndindex(len(weights), 3):
        if weights[index]:
            add_scaled(colours[colour], np.float32(sign * weights[index]), out[index, colour, y])


@lean_kernel
def _photograph(
    warp: Warp,
    weights: Floats,
    curve: Floats,
    light: Floats,
    slopes: Floats,
    plain: Floats,
    scratch: _Scratch,
    first: int,
    last: int,
) -> None:
    colours, values, disparity = scratch.colours, scratch.colours.reshape(-1), scratch.planes[0]
    (square, scale), unmended = curve, scratch.spare.reshape(-1)
    for y in range(first, last):
        light[:, :, y], slopes[:, :, y], plain[:, :, y] = 0, 0, 0
        plane_rows(warp.planes, FIRST_FLOW, y, 0, scratch.planes, scratch.spare)
        for view in range(len(warp.flow_mix)):
            _warp_row(warp.image, warp.flow_mix[view], y, 0, scratch)
            _add_view(colours, weights[:, view], -1, slopes, y)
            if len(plain):
                for x in range(len(values)):
                    unmended[x] = values[x] * (abs(values[x]) * square + scale)
                _add_view(scratch.spare, weights[:, view], 1, plain, y)
            _add_residuals(scratch.planes, warp.residual_mix[view], colours[0], colours[1], colours[2])
            for x in range(len(values)):
                values[x] *= abs(values[x]) * square + scale
            _add_view(colours, weights[:, view], 1, light, y)
        for x in range(len(disparity)):
            disparity[x] += np.float32(NUDGE_PX)
        for view in range(len(warp.flow_mix)):
            _warp_row(warp.image, warp.flow_mix[view], y, 0, scratch)
            _add_view(colours, weights[:, view], 1, slopes, y)


@lean_kernel
def _carry_back(warp: Warp, weights: Floats, out: Floats, scratch: _Scratch, first: int, last: int) -> None:
    for y in range(first, last):
        out[:, y] = -0.5 / CARRIED_GAIN
        plane_rows(warp.planes, FIRST_FLOW, y, 0, scratch.planes, scratch.spare)
        for view in range(len(weights)):
            if weights[view]:
                _warp_row(warp.image, warp.flow_mix[view], y, 0, scratch)
                for colour in range(3):
                    add_scaled(
                        scratch.colours[colour], weights[view] / np.float32(CARRIED_GAIN), out[colour, y]
                    )
