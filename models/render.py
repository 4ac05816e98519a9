"""Expand a compact light field into views, a row at a time so that the work stays in cache.

Only the lookups in the central image are scalar; the loops around them are shaped to vectorise.
"""

from dataclasses import dataclass, field

import numpy as np

from lfrig.lightfield.arrays import Array
from lfrig.lightfield.colour import LEVELS
from lfrig.lightfield.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.models.layout import COLOUR_UNIT, FLOWS, REFINED_PLANES, TO_RGB

# The central image is held as three 10-bit colours in one word, so one load fetches two whole pixels.
_DARKEST, _LEVEL = -0.125, 1 / 728
_SHARPENING = TO_RGB * np.float32(COLOUR_UNIT)
Scratch = tuple[Array, Array, Array, Array]


@dataclass(frozen=True)
class Planes:
    """A network's output, (4 × plane, cell y, cell x), meaning `(cells - zero) × steps[plane]`."""

    cells: Array
    steps: Array = field(default_factory=lambda: np.ones(REFINED_PLANES, np.float32))
    zero: float = 0.0


def central_image(mean: Array, planes: Planes, image: Array | None = None) -> Array:
    """The packed image that `render` and `encode` warp."""
    out: Array = np.empty(mean.shape[1:], np.uint64) if image is None else image
    over_rows(
        lambda a, b: _sharpen(mean, planes.cells, planes.steps, planes.zero, out, a, b),
        len(out),
        out.shape[1],
    )
    return out


def pack_signed(rgb: Array, gain: float, image: Array) -> None:
    """Pack `rgb × gain + ½`, from (3, y, x), for `encode`."""
    over_rows(lambda a, b: _pack_signed(rgb, gain, image, a, b), len(image), image.shape[1])


def render(
    image: Array,
    planes: Planes,
    flow_mix: Array,
    residual_mix: Array,
    out: Array,
    top: int,
    left: int,
    gain: float,
) -> None:
    """Fill `out`, (view, colour, y, x), with the window whose corner is given."""
    unit, low, high = LEVELS[out.dtype]
    levels = np.array([unit * gain, 0.5 * (out.dtype.kind != "f"), low, high], np.float32)

    def rows(first: int, last: int) -> None:
        scratch = _scratch(FLOWS + residual_mix.shape[2], out.shape[3] + 1)
        cells, steps, zero = planes.cells, planes.steps, planes.zero
        _render(
            image, cells, steps, zero, flow_mix, residual_mix, levels, out, top, left, scratch, first, last
        )

    over_rows(rows, out.shape[2], out.shape[3] * len(out))


def encode(
    image: Array,
    planes: Planes,
    flow_mix: Array,
    weights: Array,
    summed_residual_mix: Array,
    out: Array,
    nudge_px: float = 0.0,
) -> None:
    """Fill float32 (sum, 3, y, x) with the views added up by each row of `weights`, never storing them."""

    def rows(first: int, last: int) -> None:
        out[:, :, first:last] = 0
        scratch = _scratch(FLOWS + summed_residual_mix.shape[2], image.shape[1])
        cells, steps, zero = planes.cells, planes.steps, planes.zero
        _encode(
            image,
            cells,
            steps,
            zero,
            flow_mix,
            weights,
            summed_residual_mix,
            nudge_px,
            out,
            scratch,
            first,
            last,
        )

    over_rows(rows, len(image), image.shape[1])


@lean_kernel
def _unpack_rows(
    cells: Array, steps: Array, zero: float, first_plane: int, y: int, left: int, rows: Array
) -> None:
    """Row `y` of consecutive planes, from the even column `left` on."""
    for index in range(len(rows)):
        scale = steps[first_plane + index]
        shift = np.float32(-zero * scale)
        channel, row = 4 * (first_plane + index) + 2 * (y & 1), rows[index]
        even, odd = cells[channel, y >> 1, left >> 1 :], cells[channel + 1, y >> 1, left >> 1 :]
        for x in range(min(len(row) // 2, len(even))):
            row[2 * x] = np.float32(even[x]) * scale + shift
            row[2 * x + 1] = np.float32(odd[x]) * scale + shift


@kernel
def _ten_bits(value: float) -> np.int32:
    level = (value - np.float32(_DARKEST)) * np.float32(1 / _LEVEL) + np.float32(0.5)
    return np.int32(min(max(level, np.float32(0)), np.float32(1023)))


@kernel
def _pack(red: Array, green: Array, blue: Array, words: Array, pairs: Array) -> None:
    for x in range(len(pairs)):
        words[x] = _ten_bits(red[x]) | _ten_bits(green[x]) << 10 | _ten_bits(blue[x]) << 20
    words[-1] = words[-2]
    for x in range(len(pairs)):
        pairs[x] = np.uint64(words[x]) | np.uint64(words[x + 1]) << np.uint64(32)


@kernel
def _pack_signed(rgb: Array, gain: float, image: Array, first: int, last: int) -> None:
    words, rows = np.empty(image.shape[1] + 1, np.uint32), np.empty((3, image.shape[1]), np.float32)
    for y in range(first, last):
        for colour in range(3):
            source, row = rgb[colour, y], rows[colour]
            for x in range(len(row)):
                row[x] = source[x] * np.float32(gain) + np.float32(0.5)
        _pack(rows[0], rows[1], rows[2], words, image[y])


@kernel
def _sharpen(
    mean: Array, cells: Array, steps: Array, zero: float, image: Array, first: int, last: int
) -> None:
    width = image.shape[1]
    planes, rgb, words = (
        np.empty((3, width), np.float32),
        np.empty((3, width), np.float32),
        np.empty(width + 1, np.uint32),
    )
    for y in range(first, last):
        _unpack_rows(cells, steps, zero, 0, y, 0, planes)
        for colour in range(3):
            base, row, (a, b, c) = mean[colour, y], rgb[colour], _SHARPENING[colour]
            for x in range(width):
                row[x] = base[x] + a * planes[0, x] + b * planes[1, x] + c * planes[2, x]
        _pack(rgb[0], rgb[1], rgb[2], words, image[y])


@lean_kernel
def _locate(
    rows: Array,
    mix: Array,
    y: int,
    left: int,
    height: int,
    width: int,
    index: Array,
    down: Array,
    across: Array,
) -> None:
    """Where each pixel of a view's row lies in the central image."""
    first, second, third = rows[0], rows[1], rows[2]
    (y0, y1, y2), (x0, x1, x2) = mix[0], mix[1]
    zero, lowest, rightmost, stride = (
        np.float32(0),
        np.float32(height - 1.002),
        np.float32(width - 1),
        np.int32(width),
    )
    for x in range(len(index)):
        row = min(max(np.float32(y) + y0 * first[x] + y1 * second[x] + y2 * third[x], zero), lowest)
        column = min(
            max(np.float32(np.int32(x + left)) + x0 * first[x] + x1 * second[x] + x2 * third[x], zero),
            rightmost,
        )
        whole_row, whole_column = np.int32(row), np.int32(column)
        index[x] = whole_row * stride + whole_column
        down[x], across[x] = row - np.float32(whole_row), column - np.float32(whole_column)


@lean_kernel
def _gather(pairs: Array, below: Array, index: Array, upper: Array, lower: Array) -> None:
    for x in range(len(index)):
        at = index[x]
        upper[x], lower[x] = pairs[at], below[at]


@lean_kernel
def _interpolate(
    upper: Array, lower: Array, down: Array, across: Array, red: Array, green: Array, blue: Array
) -> None:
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
    return (upper + (lower - upper) * down) * np.float32(_LEVEL * 1023 / mask) + np.float32(_DARKEST)


@lean_kernel
def _add_residuals(rows: Array, weights: Array, red: Array, green: Array, blue: Array) -> None:
    """Five planes and three colours at a time, to spare loads and stores."""
    for first in range(0, weights.shape[1], 5):
        r0, r1, r2, r3, r4 = weights[0, first : first + 5]
        g0, g1, g2, g3, g4 = weights[1, first : first + 5]
        b0, b1, b2, b3, b4 = weights[2, first : first + 5]
        planes, n = rows[FLOWS + first : FLOWS + first + 5].reshape(-1), np.uint64(rows.shape[1])
        for x in range(np.uint64(len(red))):
            p, q, r, s, t = (
                planes[x],
                planes[x + n],
                planes[x + n + n],
                planes[x + n + n + n],
                planes[x + n + n + n + n],
            )
            red[x] += r0 * p + r1 * q + r2 * r + r3 * s + r4 * t
            green[x] += g0 * p + g1 * q + g2 * r + g3 * s + g4 * t
            blue[x] += b0 * p + b1 * q + b2 * r + b3 * s + b4 * t


def _scratch(planes: int, pixels: int) -> Scratch:
    """Rows for the planes, the colours and fractions, the lookups' places, and what they fetch.

    Each starts on a cache line and holds whole unrolled vectors, so no loop ends in scalar steps.
    """
    width = (pixels + 63) & ~63
    spare = np.zeros((planes + 10) * width + 16, np.float32)
    skip = -(spare.ctypes.data // 4) % 16
    rows = spare[skip : skip + (planes + 10) * width].reshape(-1, width)
    return rows[:planes], rows[planes:-5], rows[-5].view(np.uint32), rows[-4:].reshape(2, -1).view(np.uint64)


@lean_kernel
def _warp_row(image: Array, flow_mix: Array, y: int, left: int, scratch: Scratch) -> None:
    """Leave one row of one view in the first three rows of the scratch colours."""
    rows, colours, index, corners = scratch
    height, width = image.shape
    pairs, words = image.reshape(-1), corners.view(np.int32)
    _locate(rows, flow_mix, y, left, height, width, index, colours[3], colours[4])
    _gather(pairs, pairs[width:], index, corners[0], corners[1])
    _interpolate(words[0], words[1], colours[3], colours[4], colours[0], colours[1], colours[2])


@lean_kernel
def _store(row: Array, levels: Array, out: Array) -> None:
    scale, bias, low, high = levels
    for x in range(len(out)):
        out[x] = min(max(row[x] * scale + bias, low), high)


@lean_kernel
def _render(
    image: Array,
    cells: Array,
    steps: Array,
    zero: float,
    flow_mix: Array,
    residual_mix: Array,
    levels: Array,
    out: Array,
    top: int,
    left: int,
    scratch: Scratch,
    first: int,
    last: int,
) -> None:
    skip = left & 1
    for y in range(first, last):
        _unpack_rows(cells, steps, zero, 3, top + y, left - skip, scratch[0])
        for view in range(len(out)):
            _warp_row(image, flow_mix[view], top + y, left - skip, scratch)
            _add_residuals(scratch[0], residual_mix[view], scratch[1][0], scratch[1][1], scratch[1][2])
            for colour in range(out.shape[1]):
                _store(scratch[1][colour, skip:], levels, out[view, colour, y])


@lean_kernel
def _encode(
    image: Array,
    cells: Array,
    steps: Array,
    zero: float,
    flow_mix: Array,
    weights: Array,
    residual_mix: Array,
    nudge_px: float,
    out: Array,
    scratch: Scratch,
    first: int,
    last: int,
) -> None:
    for y in range(first, last):
        _unpack_rows(cells, steps, zero, 3, y, 0, scratch[0])
        disparity = scratch[0][0]
        for x in range(len(disparity)):
            disparity[x] += np.float32(nudge_px)
        for index in range(len(weights)):
            _add_residuals(
                scratch[0], residual_mix[index], out[index, 0, y], out[index, 1, y], out[index, 2, y]
            )
        for view in range(len(flow_mix)):
            if len(weights) == 1 and weights[0, view] == 0:
                continue
            _warp_row(image, flow_mix[view], y, 0, scratch)
            for index in range(len(weights)):
                for colour in range(3 if weights[index, view] else 0):
                    add_scaled(scratch[1][colour], weights[index, view], out[index, colour, y])
