"""Writes LLVM instructions on vectors. LLVM turns them into those of the processor at hand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

Value = Any  # of LLVM: a number or a vector

LANES = 16
BYTE, SHORT, INT, INDEX, FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()


def vector_of(element: ir.Type, lanes: int = LANES) -> ir.VectorType:
    return ir.VectorType(element, lanes)


def _element(dtype: np.dtype[Any]) -> ir.Type:
    return FLOAT if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)


class Memory(NamedTuple):
    """An array whose last axis is contiguous."""

    start: Value  # a pointer to bytes
    shape: Sequence[Value]
    strides: Sequence[Value]  # in bytes
    dtype: np.dtype[Any]

    @property
    def element(self) -> ir.Type:
        return _element(self.dtype)


class Code:
    """The function that is being written. Bytes count as unsigned, and other whole numbers as signed.

    Args:
        builder: Adds instructions to it.
        has_avx2: Whether the processor that it is for has those instructions.
    """

    def __init__(self, builder: ir.IRBuilder, has_avx2: bool) -> None:
        self.builder, self._has_avx2 = builder, has_avx2

    def address(self, array: Memory, index: Sequence[Value]) -> Value:
        """Of an element, as a pointer to bytes."""
        strides = [*array.strides[:-1], INDEX(array.dtype.itemsize)]
        pointer = array.start
        for place, stride in zip(index, strides, strict=True):
            pointer = self.builder.gep(pointer, [self.builder.mul(place, stride)])
        return pointer

    def read(self, pointer: Value, kind: ir.Type) -> Value:
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def write(self, pointer: Value, value: Value) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def call(self, name: str, result: ir.Type, *arguments: Value) -> Value:
        """One of LLVM's own functions."""
        module, kind = self.builder.module, ir.FunctionType(result, [value.type for value in arguments])
        return self.builder.call(module.globals.get(name) or ir.Function(module, kind, name), arguments)

    def call_rarely(self, name: str, result: ir.Type, body: Callable[..., Value], *arguments: Value) -> Value:
        """Keep `body(code, *arguments)` out of the caller's loop, in a function that all callers share."""
        module = self.builder.module
        if name not in module.globals:
            function = ir.Function(module, ir.FunctionType(result, [value.type for value in arguments]), name)
            function.linkage = "linkonce_odr"
            function.attributes.add("noinline")
            function.attributes.add("cold")
            inner = Code(ir.IRBuilder(function.append_basic_block()), self._has_avx2)
            value = body(inner, *function.args)
            if value is None:
                inner.builder.ret_void()
            else:
                inner.builder.ret(value)
        return self.builder.call(module.globals[name], arguments)

    def shuffle(self, first: Value, second: Value, lanes: Iterable[int]) -> Value:
        """The lanes of both vectors are numbered through."""
        chosen = list(lanes)
        return self.builder.shuffle_vector(first, second, ir.Constant(vector_of(INT, len(chosen)), chosen))

    def like(self, value: Value, kind: ir.VectorType) -> Value:
        """A vector as it is, or a number in every lane."""
        if isinstance(value, int | float):
            return ir.Constant(kind, [value] * kind.count)
        if isinstance(value.type, ir.VectorType):
            return value
        if value.type != kind.element:
            convert = self.builder.sitofp if kind.element == FLOAT else self.builder.trunc
            value = convert(value, kind.element)
        single = self.builder.insert_element(ir.Constant(kind, None), value, INT(0))
        return self.shuffle(single, single, [0] * kind.count)

    def clamp(self, value: Value, low: Value, high: Value) -> Value:
        """Between bounds of the value's own type."""
        element = value.type.element if isinstance(value.type, ir.VectorType) else value.type
        compare = self.builder.fcmp_ordered if element == FLOAT else self.builder.icmp_signed
        value = self.builder.select(compare(">", value, low), value, low)
        return self.builder.select(compare("<", value, high), value, high)

    def widen(self, vector: Value) -> Value:
        extend = self.builder.zext if vector.type.element == BYTE else self.builder.sext
        return extend(vector, vector_of(INT))

    def fit(self, vector: Value, dtype: np.dtype[Any]) -> Value:
        """As that type: rounded, and limited to its range."""
        if vector.type.element == _element(dtype):
            return vector
        if vector.type.element == FLOAT:
            vector = self.builder.fptosi(self.call("llvm.rint.v16f32", vector.type, vector), vector_of(INT))
        limits = np.iinfo(dtype)
        low, high = (self.like(limit, vector.type) for limit in (limits.min, limits.max))
        return self.builder.trunc(self.clamp(vector, low, high), vector_of(_element(dtype)))

    def fraction_of(self, shorts: Value, fractions: Value) -> Value:
        """`shorts × fractions / 2¹⁵`, rounded."""
        if self._has_avx2:  # LLVM does not find this instruction by itself
            return self.call("llvm.x86.avx2.pmul.hr.sw", shorts.type, shorts, fractions)
        product = self.builder.mul(self.widen(shorts), self.widen(fractions))
        rounded = self.builder.add(product, self.like(1 << 14, product.type))
        return self.builder.trunc(self.builder.ashr(rounded, self.like(15, product.type)), shorts.type)

    def pair_products(self, first: Value, second: Value) -> Value:
        """Products, with each two neighbours added up in a lane twice as wide, which must hold that.

        Both vectors have 32 bytes: shorts, or bytes of which the second's are signed.
        """
        builder, are_bytes, lanes = self.builder, first.type.element == BYTE, first.type.count
        wide = SHORT if are_bytes else INT
        if self._has_avx2:
            name = "llvm.x86.avx2.pmadd.ub.sw" if are_bytes else "llvm.x86.avx2.pmadd.wd"
            return self.call(name, vector_of(wide, lanes // 2), first, second)
        extend, kind = builder.zext if are_bytes else builder.sext, vector_of(wide, lanes)
        products = builder.mul(extend(first, kind), builder.sext(second, kind))
        return builder.add(*(self.shuffle(products, products, range(start, lanes, 2)) for start in (0, 1)))

    def pinned(self, vector: Value) -> Value:
        """32 bytes, worked out at this point. LLVM would reorder long sums, and run out of registers."""
        if not self._has_avx2:
            return vector
        kind = ir.FunctionType(vector.type, [vector.type])
        return self.builder.asm(kind, "", "=x,0", [vector], side_effect=True)

    def read_runs(self, pointers: Sequence[Value]) -> list[Value]:
        """Eight shorts from each of sixteen places. Vector i holds those of places i and i + 8."""
        runs = [self.read(pointer, vector_of(SHORT, 8)) for pointer in pointers]
        return [self.shuffle(runs[index], runs[index + 8], range(LANES)) for index in range(8)]

    def transpose(self, runs: Sequence[Value]) -> list[Value]:
        """From `read_runs` to vectors of which the k-th holds short k of every place, or back again."""
        lower = [half + lane + other for half in (0, 8) for lane in range(4) for other in (0, LANES)]
        upper = [lane + 4 for lane in lower]
        for _ in range(3):
            runs = [self.shuffle(runs[i], runs[i + 4], lanes) for i in range(4) for lanes in (lower, upper)]
        return list(runs)
