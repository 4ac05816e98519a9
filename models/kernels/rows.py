"""Small steps on rows of scratch, which are a multiple of `vectors.STEP_PX` long.

Spans are too short for the processor to foresee what comes next, so each step prefetches the next row.
"""

from lfrig.core.arrays import Floats
from lfrig.core.parallel import lean_kernel
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    doubled,
    filled,
    load,
    load_edged,
    prefetch,
    store,
    store_clipped,
    zipped,
)


@lean_kernel
def fill_rows(rows: Floats, value: float) -> None:
    for index in range(len(rows)):
        for x in range(0, rows.shape[1], LANES):
            store(filled(value), rows, index, x)


@lean_kernel
def read_rows(pictures: Floats, y: int, left: int, out: Floats) -> None:
    """A row from each of (picture, y, x). Its last pixel is repeated as needed."""
    for index in range(len(pictures)):
        for x in range(0, out.shape[1], LANES):
            prefetch(pictures, index, y + 1, left + x)
            store_clipped(load_edged(pictures, index, y, left + x), out, index, x)


@lean_kernel
def write_rows(rows: Floats, pictures: Floats, y: int, left: int) -> None:
    """A row into each of (picture, y, x), as far as it fits."""
    for index in range(len(pictures)):
        for x in range(0, rows.shape[1], LANES):
            prefetch(pictures, index, y + 1, left + x)
            store_clipped(load(rows, index, x), pictures, index, y, left + x)


@lean_kernel
def spread_row(cells: Floats, y: int, left: int, out: Floats) -> None:
    """Give each pixel the value of its cell of 2×2. `left` is even."""
    for x in range(0, len(out), LANES):
        store(doubled(load_edged(cells, y >> 1, (left + x) >> 1)), out, x)


@lean_kernel
def enlarged_row(picture: Floats, y: int, left: int, gains: Floats, between: Floats, out: Floats) -> None:
    """`gains` times a row of the picture at twice its size. `left` is even, and `between` is a spare row."""
    near, far = y >> 1, min(max((y >> 1) + 2 * (y & 1) - 1, 0), len(picture) - 1)
    for x in range(0, len(out) // 2 + 2, LANES):
        column = (left >> 1) - 1 + x
        prefetch(picture, near + 2, column)
        store(0.75 * load_edged(picture, near, column) + 0.25 * load_edged(picture, far, column), between, x)
    for x in range(0, len(out), STEP_PX):
        before, centre, after = (
            load(between, x >> 1),
            load(between, (x >> 1) + 1),
            load(between, (x >> 1) + 2),
        )
        first, second = zipped(0.75 * centre + 0.25 * before, 0.75 * centre + 0.25 * after)
        store(first * load(gains, x), out, x)
        store(second * load(gains, x + LANES), out, x + LANES)


@lean_kernel
def mix_rows(matrix: Floats, rows: Floats, out: Floats) -> None:
    """`out = matrix @ rows`, three rows at a time so that each load serves three sums."""
    last = len(matrix) - 1
    for a in range(0, len(matrix), 3):
        b, c = min(a + 1, last), min(a + 2, last)
        for x in range(0, out.shape[1], LANES):
            first = second = third = filled(0)
            for index in range(matrix.shape[1]):
                values = load(rows, index, x)
                first += values * matrix[a, index]
                second += values * matrix[b, index]
                third += values * matrix[c, index]
            store(first, out, a, x)
            store(second, out, b, x)
            store(third, out, c, x)
