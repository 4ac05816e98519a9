"""Between rows of pixels and what networks read and write: bytes, as (cell y, cell x, channel).

A plane takes four channels, so channels 2k and 2k + 1 are pixels side by side. Along a row of cells they make
*line* k, which is one row of pixels: line 2p is the upper one of plane p, and line 2p + 1 the lower.
"""

import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.core.parallel import lean_kernel
from lfrig.models.graphs import step_and_zero
from lfrig.models.kernels.rows import spread_row
from lfrig.models.kernels.vector_code import INDEX, SHORT, Code, Memory, Value, vector_of
from lfrig.models.kernels.vectors import LANES, STEP_PX, Vector, inlined, load, operation, store
from lfrig.models.layout import FEATURE_LIMIT, FLOW_SQUASH_PX

STEP, ZERO = step_and_zero((-FEATURE_LIMIT, FEATURE_LIMIT))  # of a network's inputs
_LINES_AT_ONCE = 8


@inlined
def store_input(values: Vector, lines: Bytes, line: int, x: int) -> None:
    store(values * (1 / STEP) + ZERO, lines, line, x)


@inlined
def squashed(flows: Vector) -> Vector:
    return flows / (1 + np.abs(flows) * (1 / FLOW_SQUASH_PX))


@lean_kernel
def levelling_row(contrast: Floats, y: int, left: int, gains: Floats) -> None:
    """One over the contrast, for each pixel of a row."""
    spread_row(contrast, y, left, gains)
    for x in range(0, len(gains), LANES):
        store(1 / load(gains, x), gains, x)


@lean_kernel
def store_planes(rows: Floats, gains: Floats, gain: float, lines: Bytes, plane: int, y: int) -> None:
    """Row `y` of the input planes from `plane` on: `rows × gains × gain`."""
    for index in range(len(rows)):
        for x in range(0, len(gains), LANES):
            store_input(load(rows, index, x) * load(gains, x) * gain, lines, 2 * (plane + index) + (y & 1), x)


@lean_kernel
def read_lines(cells: Bytes, cell_y: int, left: int, start: int, stop: int, lines: Bytes) -> None:
    """At least lines `start` to `stop`, from the even column `left` on."""
    for line in range(start, stop, _LINES_AT_ONCE):
        first = min(line, cells.shape[2] // 2 - _LINES_AT_ONCE)
        for x in range(0, lines.shape[1], STEP_PX):
            _read_block(cells, cell_y, (left + x) >> 1, first, lines, x)


@lean_kernel
def write_lines(lines: Bytes, cells: Bytes, cell_y: int, left: int) -> None:
    """All lines, from the even column `left` on and as far as they fit."""
    count = cells.shape[2] // 2
    for x in range(0, min(lines.shape[1], 2 * cells.shape[1] - left), STEP_PX):
        for line in range(0, count, _LINES_AT_ONCE):
            _write_block(cells, cell_y, (left + x) >> 1, min(line, count - _LINES_AT_ONCE), lines, x)


@operation
def _read_block(
    code: Code, cells: Memory, y: Value, cell: Value, line: Value, lines: Memory, x: Value
) -> None:
    vectors = code.transpose(code.read_runs(_in_cells(code, cells, y, cell, line)))
    for pointer, vector in zip(_in_lines(code, lines, line, x), vectors, strict=True):
        code.write(pointer, vector)


@operation
def _write_block(
    code: Code, cells: Memory, y: Value, cell: Value, line: Value, lines: Memory, x: Value
) -> None:
    runs = code.transpose(
        [code.read(pointer, vector_of(SHORT)) for pointer in _in_lines(code, lines, line, x)]
    )
    pointers = _in_cells(code, cells, y, cell, line)
    # Backwards, so that the row's last cell ends up with its own values.
    for index in reversed(range(LANES)):
        half, vector = divmod(index, 8)
        code.write(pointers[index], code.shuffle(runs[vector], runs[vector], range(8 * half, 8 * half + 8)))


def _in_cells(code: Code, cells: Memory, y: Value, first: Value, line: Value) -> list[Value]:
    """Where sixteen cells hold a line. The row's last cell stands in for those beyond it."""
    builder = code.builder
    last, channel = builder.sub(cells.shape[1], INDEX(1)), builder.add(line, line)
    places = [builder.add(first, INDEX(index)) for index in range(LANES)]
    inside = [builder.select(builder.icmp_signed("<", place, last), place, last) for place in places]
    return [code.address(cells, (y, place, channel)) for place in inside]


def _in_lines(code: Code, lines: Memory, first: Value, x: Value) -> list[Value]:
    return [
        code.address(lines, (code.builder.add(first, INDEX(index)), x)) for index in range(_LINES_AT_ONCE)
    ]
