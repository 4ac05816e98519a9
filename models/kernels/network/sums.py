"""The inner steps of a convolution: sixteen output channels of four neighbouring pixels at a time.

A *step* multiplies four input channels at one tap. A *run* adds up four steps in 16 bits, in two lanes for
each output channel. The *totals* add up the runs in 32 bits.
"""

from lfrig.models.kernels.vector_code import INDEX, INT, LANES, Code, Memory, Value, vector_of
from lfrig.models.kernels.vectors import operation

PIXELS = 4  # with more, their sums no longer fit into the registers
RUN_STEPS = 4
_FRACTION_BITS = 13
LEVEL = 1 << _FRACTION_BITS  # of the output, in a total
_HALVES, _REGISTER_BYTES = range(2), 32  # a register holds eight channels


@operation
def totals_from(code: Code, biases: Memory, block: Value) -> list[Value]:
    """`biases` is int32, as (block, channel)."""
    return [code.read(code.address(biases, (block, INDEX(0))), vector_of(INT))] * PIXELS


@operation
def with_run(
    code: Code,
    totals: Value,
    inputs: Memory,
    start: Value,
    pixel_bytes: Value,
    places: Memory,
    weights: Memory,
    run: Value,
    gains: Memory,
) -> list[Value]:
    """The totals after one more run.

    Args:
        code: Is given by `operation`.
        totals: So far.
        inputs: Bytes.
        start: Where in them the places count from.
        pixel_bytes: How far one pixel's inputs lie from the next one's.
        places: (run, step): where the first pixel's inputs lie.
        weights: int8, as (run, step × channel × 4).
        run: Its number.
        gains: int16, as (1, 2 × channel). Each lane of the run is multiplied by its own.
    """
    builder = code.builder
    pixels = _pixels(code, inputs, start, pixel_bytes)

    sums: dict[tuple[int, int], Value] = {}
    for step in range(RUN_STEPS):
        place = code.read(code.address(places, (run, INDEX(step))), INDEX)
        halves = [_register(code, weights, run, 2 * step + half) for half in _HALVES]
        for pixel, pointer in enumerate(pixels):
            four = code.like(code.read(builder.gep(pointer, [place]), INT), vector_of(INT, 8))
            for half, levels in enumerate(halves):
                products = code.pair_products(builder.bitcast(four, levels.type), levels)
                so_far = builder.add(sums[pixel, half], products) if step else products
                sums[pixel, half] = code.pinned(so_far)

    def widened(pixel: int, half: int) -> Value:
        return code.pair_products(sums[pixel, half], _register(code, gains, INDEX(0), half))

    runs = [code.shuffle(widened(pixel, 0), widened(pixel, 1), range(LANES)) for pixel in range(PIXELS)]
    return [builder.add(builder.extract_value(totals, pixel), runs[pixel]) for pixel in range(PIXELS)]


@operation
def store_totals(code: Code, totals: Value, out: Memory, start: Value, pixel_bytes: Value) -> None:
    """As levels, for pixels that lie `pixel_bytes` apart."""
    for pixel, pointer in enumerate(_pixels(code, out, start, pixel_bytes)):
        total = code.builder.extract_value(totals, pixel)
        levels = code.builder.ashr(total, code.like(_FRACTION_BITS, total.type))
        code.write(pointer, code.fit(levels, out.dtype))


def _pixels(code: Code, row: Memory, start: Value, pixel_bytes: Value) -> list[Value]:
    offsets = [code.builder.mul(pixel_bytes, INDEX(pixel)) for pixel in range(PIXELS)]
    return [code.address(row, [code.builder.add(start, offset)]) for offset in offsets]


def _register(code: Code, table: Memory, row: Value, number: int) -> Value:
    """That register's worth of a table's row."""
    lanes = _REGISTER_BYTES // table.dtype.itemsize
    return code.read(code.address(table, (row, INDEX(number * lanes))), vector_of(table.element, lanes))
