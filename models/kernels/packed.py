"""Pictures that are quick to look up between pixels.

A pixel is one uint64 that holds red, green, blue and a spare as int16, so one load fetches two whole pixels.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lfrig.core.arrays import Floats
from lfrig.core.parallel import kernel, lean_kernel
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.vector_code import INDEX, INT, Code, Memory, Value
from lfrig.models.kernels.vectors import (
    LANES,
    Vector,
    clamped,
    inlined,
    load,
    operation,
    prefetch,
    store_clipped,
    truncated,
    zipped,
)

Packed = NDArray[np.uint64]
Shorts = NDArray[np.int16]

ONE = 8192  # as an int16
LARGEST = 1.999  # so that the difference between two pixels fits an int16 too
FRACTION_BITS = 15
SUBPIXELS = 1 << FRACTION_BITS  # positions count these


class Places(NamedTuple):
    """Where each pixel of a row looks."""

    pixels: NDArray[np.int32]  # the number of the pixel above and to the left, counted through all rows
    down: Shorts  # subpixels from that one
    across: Shorts


def empty_packed(shape: tuple[int, ...]) -> Packed:
    """A spare pixel follows the last, since each is fetched with its neighbour."""
    return recycled_empty((math.prod(shape) + 1,), np.uint64)[:-1].reshape(shape)


@kernel
def empty_places(span: int) -> Places:
    return Places(np.empty(span, np.int32), np.empty(span, np.int16), np.empty(span, np.int16))


@lean_kernel
def pack_row(rgb: Floats, low: float, high: float, picture: Packed, y: int, left: int) -> None:
    """Limited to the range from `low` to `high`, and stored as far as it fits."""
    shorts = picture[y].view(np.int16)
    for x in range(0, rgb.shape[1], LANES):
        red = _shorts(clamped(load(rgb, 0, x), low, high) * ONE, shorts)
        green = _shorts(clamped(load(rgb, 1, x), low, high) * ONE, shorts)
        blue = _shorts(clamped(load(rgb, 2, x), low, high) * ONE, shorts)
        (red_blue, more_red_blue), (greens, more_greens) = zipped(red, blue), zipped(green, green)
        (first, second), (third, fourth) = zipped(red_blue, greens), zipped(more_red_blue, more_greens)
        start = 4 * (left + x)
        prefetch(picture, y + 1, left + x)
        prefetch(picture, y + 1, left + x + LANES // 2)
        store_clipped(first, shorts, start)
        store_clipped(second, shorts, start + LANES)
        store_clipped(third, shorts, start + 2 * LANES)
        store_clipped(fourth, shorts, start + 3 * LANES)


@inlined
def split_position(positions: Vector, extent: int) -> tuple[Vector, Vector]:
    """Positions along an axis, kept inside it, as the pixel before each and the subpixels past that."""
    furthest = np.float32((extent - 1) * SUBPIXELS * (1 - 2.0**-23))  # just before the last pixel
    inside = truncated(clamped(positions, 0.5, furthest))  # a bound of zero would take LLVM two steps
    return inside >> FRACTION_BITS, inside & (SUBPIXELS - 1)


@operation
def look_up(code: Code, picture: Memory, pixels: Memory, x: Value, down: Value, across: Value) -> list[Value]:
    """Red, green and blue as int16, bilinearly, for `pixels[x : x + 16]`. None stands for no subpixels."""
    builder = code.builder

    def between(start: Value, end: Value, subpixels: Value) -> Value:
        return builder.add(start, code.fraction_of(builder.sub(end, start), subpixels))

    def fetch(row: int) -> list[Value]:
        return code.read_runs([code.address(picture, (INDEX(row), number)) for number in numbers])

    slots = [code.address(pixels, [builder.add(x, INDEX(lane))]) for lane in range(LANES)]
    numbers = [builder.zext(code.read(slot, INT), INDEX) for slot in slots]
    runs = fetch(0)
    if down is not None:
        shares = [code.shuffle(down, down, [lane] * 8 + [lane + 8] * 8) for lane in range(8)]
        runs = list(map(between, runs, fetch(1), shares))
    channels = code.transpose(runs)
    left, right = channels[:3], channels[4:7]
    return left if across is None else list(map(between, left, right, [across] * 3))


@operation
def _shorts(code: Code, vector: Value, like: Memory) -> Value:
    return code.fit(vector, like)
