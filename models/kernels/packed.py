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
    WHOLE,
    Vector,
    clamped,
    counting,
    inlined,
    load,
    operation,
    prefetch,
    shorts,
    store,
    store_clipped,
    zipped,
)

Packed = NDArray[np.uint64]
Shorts = NDArray[np.int16]
Origins = tuple[Vector, Vector, Vector]  # pixels, and the least and most shift that stay in the picture

ONE = 8192  # as an int16
LARGEST = 1.999  # so that the difference between two pixels fits an int16 too
_SHIFT_BITS = 8
SHIFT_STEPS = 1 << _SHIFT_BITS  # in a pixel. So an int16 shift reaches 128 px
# The order of each sixteen of `Places.pixels`, in which a register gives them fastest.
_STORED_LANES = [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15]


class Places(NamedTuple):
    """Where each pixel of a row looks."""

    pixels: NDArray[np.int32]  # the number of the pixel above and to the left, counted through all rows
    down: Shorts  # the fraction of a pixel from that one
    across: Shorts
    columns: Shorts  # the `Origins` of the row's own pixels, from `start_span`


def empty_packed(shape: tuple[int, ...]) -> Packed:
    """A spare pixel follows the last, since each is fetched with its neighbour."""
    return recycled_empty((math.prod(shape) + 1,), np.uint64)[:-1].reshape(shape)


@kernel
def empty_places(span: int) -> Places:
    rows = np.empty((5, span), np.int16)
    return Places(np.empty(span, np.int32), rows[0], rows[1], rows[2:])


@lean_kernel
def pack_row(rgb: Floats, low: float, high: float, picture: Packed, y: int, left: int) -> None:
    """Limited to the range from `low` to `high`, and stored as far as it fits."""
    row = picture[y].view(np.int16)
    for x in range(0, rgb.shape[1], LANES):
        red = shorts(clamped(load(rgb, 0, x), low, high) * ONE)
        green = shorts(clamped(load(rgb, 1, x), low, high) * ONE)
        blue = shorts(clamped(load(rgb, 2, x), low, high) * ONE)
        (red_blue, more_red_blue), (greens, more_greens) = zipped(red, blue), zipped(green, green)
        (first, second), (third, fourth) = zipped(red_blue, greens), zipped(more_red_blue, more_greens)
        start = 4 * (left + x)
        prefetch(picture, y + 1, left + x)
        prefetch(picture, y + 1, left + x + LANES // 2)
        store_clipped(first, row, start)
        store_clipped(second, row, start + LANES)
        store_clipped(third, row, start + 2 * LANES)
        store_clipped(fourth, row, start + 3 * LANES)


@inlined
def origins(pixels: Vector, extent: int) -> Origins:
    """For shifts from those int16 pixels along an axis."""
    inside, reach = clamped(pixels, 0, extent - 1), WHOLE // SHIFT_STEPS
    before, after = clamped(inside, 0, reach), clamped(extent - 1 - inside, 0, reach)
    return inside, before * -SHIFT_STEPS, after * SHIFT_STEPS - 1


@lean_kernel
def start_span(places: Places, left: int, width: int) -> None:
    """Say at which column the row of places starts, in pictures of that width."""
    for x in range(0, len(places.pixels), LANES):
        pixels, least, most = origins(shorts(counting(left + x)), width)
        store(pixels, places.columns, 0, x)
        store(least, places.columns, 1, x)
        store(most, places.columns, 2, x)


@inlined
def shifted(starts: Origins, shifts: Vector) -> tuple[Vector, Vector]:
    """Where int16 shifts lead, kept inside the picture: the pixel before each, and the fraction past that."""
    pixels, least, most = starts
    inside = clamped(shifts, least, most)
    return pixels + (inside >> _SHIFT_BITS), (inside & (SHIFT_STEPS - 1)) * (WHOLE // SHIFT_STEPS)


@inlined
def columns_at(places: Places, x: int) -> Origins:
    return load(places.columns, 0, x), load(places.columns, 1, x), load(places.columns, 2, x)


@operation
def store_pixels(code: Code, rows: Value, columns: Value, width: Value, pixels: Memory, x: Value) -> None:
    """Sixteen of `Places.pixels`, from int16."""
    steps = code.shuffle(code.like(width, rows.type), code.like(1, rows.type), [0, LANES] * (LANES // 2))
    for first in (0, LANES // 2):
        lanes = [lane + other for lane in _STORED_LANES[first : first + LANES // 2] for other in (0, LANES)]
        pointer = code.address(pixels, [code.builder.add(x, INDEX(first))])
        code.write(pointer, code.pair_products(code.shuffle(rows, columns, lanes), steps))


@operation
def look_up(code: Code, picture: Memory, pixels: Memory, x: Value, down: Value, across: Value) -> list[Value]:
    """Red, green and blue as int16, bilinearly, for `pixels[x : x + 16]`. None stands for no fraction."""
    builder = code.builder

    def between(start: Value, end: Value, fraction: Value) -> Value:
        return builder.add(start, code.fraction_of(builder.sub(end, start), fraction))

    def fetch(row: int) -> list[Value]:
        return code.read_runs([code.address(picture, (INDEX(row), number)) for number in numbers])

    slots = [
        code.address(pixels, [builder.add(x, INDEX(_STORED_LANES.index(lane)))]) for lane in range(LANES)
    ]
    numbers = [builder.zext(code.read(slot, INT), INDEX) for slot in slots]
    runs = fetch(0)
    if down is not None:
        shares = [code.shuffle(down, down, [lane] * 8 + [lane + 8] * 8) for lane in range(8)]
        runs = list(map(between, runs, fetch(1), shares))
    channels = code.transpose(runs)
    left, right = channels[:3], channels[4:7]
    return left if across is None else list(map(between, left, right, [across] * 3))
