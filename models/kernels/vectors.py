"""Sixteen numbers at a time, for kernels whose loops LLVM would not vectorise well by itself.

A vector holds float32, int32, int16 or uint8. It has `+ - * / & ^ >>`, `np.abs` and `np.sqrt`, with another
of its type or with a number. Indices are those of its first lane, and negative ones do not wrap.
"""

import functools
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np
from llvmlite import ir

from lfrig.core.parallel import Function, lean_kernel
from lfrig.models.kernels.vector_code import BYTE, FLOAT, INDEX, INT, SHORT, Code, Memory, Value, vector_of
from lfrig.models.kernels.vector_code import LANES as LANES

Vector = Any
# Numba compiles a kernel afresh for each constant that it is given, unless that goes through this.
variable = cast(Callable[[int], int], np.int64)

WHOLE = 1 << 15  # as one of the fractions of `fraction_of`
STEP_PX = 2 * LANES  # rows of scratch are a multiple of this long


def span_px(width: int, most_px: int = 384) -> int:
    """The length of the pieces in which to work through a row: short for the cache, with little left over."""
    steps, most = -(-width // STEP_PX), most_px // STEP_PX
    if steps > most:
        steps = min(range(most, most // 3 - 1, -1), key=lambda count: -steps % count)
    return steps * STEP_PX


class operation:
    """Makes of a function that writes instructions one that kernels call, without the first argument."""

    def __init__(self, write: Callable[..., Value]) -> None:
        functools.update_wrapper(self, write)
        self._write = write

    def __call__(self, *arguments: object) -> Any:
        raise TypeError("Only kernels can work on vectors.")

    @property
    def targetoptions(self) -> dict[str, int]:
        """`core.fingerprint` reads this, as it does a kernel's. It would not see into the classes used."""
        return {name: _checksum(name) for name in ("vector_code.py", "vector_type.py")}

    @property
    def _numba_type_(self) -> Any:
        from lfrig.models.kernels.vector_type import function_type

        return function_type(self._write)


@functools.cache
def _checksum(name: str) -> int:
    return zlib.crc32(Path(__file__).with_name(name).read_bytes())


def inlined(function: Function) -> Function:
    """A kernel that takes or gives vectors, which then stay in registers."""
    compiled = lean_kernel(function)
    compiled.targetoptions["forceinline"] = True  # type: ignore[attr-defined]
    return compiled


@operation
def load(code: Code, array: Memory, *index: Value) -> Value:
    """All lanes must lie in the array."""
    return code.read(code.address(array, index), vector_of(array.element))


@operation
def load_edged(code: Code, array: Memory, *index: Value) -> Value:
    """Lanes beyond the ends of the row repeat those ends."""
    return _load_anywhere(code, array, index, mirrored=False)


@operation
def load_mirrored(code: Code, array: Memory, *index: Value) -> Value:
    """Lanes beyond the ends of the row are reflected about those ends."""
    return _load_anywhere(code, array, index, mirrored=True)


@operation
def store(code: Code, vector: Value, array: Memory, *index: Value) -> None:
    """Rounded and limited to the array's type. All lanes must lie in the array."""
    code.write(code.address(array, index), code.fit(vector, array.dtype))


@operation
def store_clipped(code: Code, vector: Value, array: Memory, *index: Value) -> None:
    """As `store`, but lanes beyond the ends of the row are dropped."""

    def lane_by_lane(inner: Code, row: Value, x: Value, length: Value, values: Value) -> None:
        for lane in range(LANES):
            place = inner.builder.add(x, INDEX(lane))
            with inner.builder.if_then(inner.builder.icmp_unsigned("<", place, length)):
                pointer = inner.builder.gep(inner.builder.bitcast(row, array.element.as_pointer()), [place])
                inner.write(pointer, inner.builder.extract_element(values, INT(lane)))

    fitted = code.fit(vector, array.dtype)
    with code.builder.if_else(_is_inside(code, array, index[-1]), likely=True) as (inside, outside):
        with inside:
            code.write(code.address(array, index), fitted)
        with outside:
            name = f"lfrig.store_clipped.{array.element}"
            code.call_rarely(name, ir.VoidType(), lane_by_lane, *_row_and_place(code, array, index), fitted)


@operation
def prefetch(code: Code, array: Memory, *index: Value) -> None:
    """Start fetching the memory of an element that will be needed soon. It may lie outside the array."""
    for_reading, in_every_cache, as_data = INT(0), INT(3), INT(1)
    code.call(
        "llvm.prefetch.p0", ir.VoidType(), code.address(array, index), for_reading, in_every_cache, as_data
    )


@operation
def filled(code: Code, number: Value) -> Value:
    """Floats."""
    return code.like(number, vector_of(FLOAT))


@operation
def counting(code: Code, start: Value) -> Value:
    """`start`, `start + 1` and so on, as int32."""
    return code.builder.add(code.like(start, vector_of(INT)), ir.Constant(vector_of(INT), list(range(LANES))))


@operation
def widened(code: Code, vector: Value) -> Value:
    """As int32."""
    return code.widen(vector)


@operation
def shorts(code: Code, vector: Value) -> Value:
    """As int16: rounded, and limited to its range."""
    if vector.type.element == BYTE:
        return code.builder.zext(vector, vector_of(SHORT))
    return code.fit(vector, np.dtype(np.int16))


@operation
def floats(code: Code, vector: Value) -> Value:
    return code.builder.sitofp(code.widen(vector), vector_of(FLOAT))


@operation
def clamped(code: Code, vector: Value, low: Value, high: Value) -> Value:
    return code.clamp(vector, code.like(low, vector.type), code.like(high, vector.type))


@operation
def where(code: Code, flags: Value, chosen: Value, otherwise: Value) -> Value:
    """As NumPy's, with whole numbers for flags."""
    is_set = code.builder.icmp_signed("!=", flags, code.like(0, flags.type))
    return code.builder.select(is_set, chosen, otherwise)


@operation
def fraction_of(code: Code, vector: Value, fractions: Value) -> Value:
    """`vector × fractions / 2¹⁵`, rounded. All three are int16."""
    return code.fraction_of(vector, code.like(fractions, vector.type))


@operation
def doubled(code: Code, vector: Value) -> Value:
    """Each of the first eight lanes twice."""
    return code.shuffle(vector, vector, (lane // 2 for lane in range(LANES)))


@operation
def zipped(code: Code, even: Value, odd: Value) -> list[Value]:
    """Two vectors that hold the lanes of these by turns."""
    lanes = [lane + other for lane in range(LANES) for other in (0, LANES)]
    return [code.shuffle(even, odd, lanes[:LANES]), code.shuffle(even, odd, lanes[LANES:])]


@operation
def unzipped(code: Code, first: Value, second: Value) -> list[Value]:
    """The even lanes of both, and their odd lanes."""
    return [code.shuffle(first, second, range(start, 2 * LANES, 2)) for start in (0, 1)]


def _load_anywhere(code: Code, array: Memory, index: tuple[Value, ...], mirrored: bool) -> Value:
    kind, builder = vector_of(array.element), code.builder

    def lane_by_lane(inner: Code, row: Value, x: Value, length: Value) -> Value:
        build, vector = inner.builder, ir.Constant(kind, None)
        last, elements = build.sub(length, INDEX(1)), build.bitcast(row, array.element.as_pointer())
        for lane in range(LANES):
            wanted = build.add(x, INDEX(lane))
            place = inner.clamp(wanted, INDEX(0), last)
            if mirrored:
                place = inner.clamp(build.sub(build.add(place, place), wanted), INDEX(0), last)
            vector = build.insert_element(vector, build.load(build.gep(elements, [place])), INT(lane))
        return vector

    ways = []
    with builder.if_else(_is_inside(code, array, index[-1]), likely=True) as (inside, outside):
        with inside:
            ways.append((code.read(code.address(array, index), kind), builder.block))
        with outside:
            name = f"lfrig.load_{'mirrored' if mirrored else 'edged'}.{array.element}"
            vector = code.call_rarely(name, kind, lane_by_lane, *_row_and_place(code, array, index))
            ways.append((vector, builder.block))
    result = builder.phi(kind)
    for vector, block in ways:
        result.add_incoming(vector, block)
    return result


def _is_inside(code: Code, array: Memory, x: Value) -> Value:
    length = array.shape[-1]
    starts = code.clamp(code.builder.sub(length, INDEX(LANES - 1)), INDEX(0), length)
    return code.builder.icmp_unsigned("<", x, starts)  # a negative x counts as huge


def _row_and_place(code: Code, array: Memory, index: tuple[Value, ...]) -> tuple[Value, Value, Value]:
    return code.address(array, (*index[:-1], INDEX(0))), index[-1], array.shape[-1]
