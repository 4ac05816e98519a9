"""Teaches Numba the type of a vector, and its operators. Only compiling imports this."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model

from lfrig.models.kernels.vector_code import BYTE, FLOAT, INT, SHORT, Code, Memory, Value, vector_of

Writer = Callable[..., Value]  # takes a `Code` and the arguments, and gives a vector, several, or None

_ELEMENTS = {str(element): element for element in (BYTE, SHORT, INT, FLOAT)}
# The builder's methods for floats and for whole numbers.
_OPERATORS = {
    operator.add: ("fadd", "add"),
    operator.iadd: ("fadd", "add"),
    operator.sub: ("fsub", "sub"),
    operator.mul: ("fmul", "mul"),
    operator.truediv: ("fdiv", ""),
    operator.and_: ("", "and_"),
    operator.xor: ("", "xor"),
    operator.rshift: ("", "ashr"),
}
_FUNCTIONS = {np.abs: "llvm.fabs.v16f32", np.sqrt: "llvm.sqrt.v16f32"}


class VectorType(types.Type):
    def __init__(self, element: str) -> None:
        self.element = element
        super().__init__(f"Vector[{element}]")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, vector_of(_ELEMENTS[kind.element]))  # type: ignore[no-untyped-call]


@functools.cache
def function_type(write: Writer) -> Any:
    """Numba's type for a function whose instructions `write` adds in place of each call."""
    lower_builtin(write, types.VarArg(types.Any))(_lowering(write))
    cpu_target.target_context.refresh()
    return types.Function(_template(write, write, lambda _: True))


def _lowering(write: Writer) -> Callable[..., Value]:
    def lower(context: Any, builder: ir.IRBuilder, call: Any, arguments: list[Value]) -> Value:
        if "alwaysinline" not in builder.function.attributes:
            # Unrolling or inlining loops of vectors gains no speed, and doubles LLVM's time.
            builder.function.attributes.add("optsize")
            builder.function.attributes.add("noinline")
        result = _written(write, context, builder, call.args, arguments)
        if isinstance(result, list):
            return context.make_tuple(builder, call.return_type, result)
        return context.get_dummy_value() if result is None else result

    return lower


def _template(function: object, write: Writer, applies: Callable[[Any], bool]) -> type[AbstractTemplate]:
    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, named: Any) -> Any:
            kinds = tuple(map(types.unliteral, arguments))
            return signature(_result_type(write, kinds), *kinds) if applies(kinds) and not named else None

    return Template


@functools.cache
def _result_type(write: Writer, kinds: tuple[Any, ...]) -> Any:
    """Found by writing the instructions into a function that is thrown away."""
    context = cpu_target.target_context
    trial = ir.Function(
        ir.Module(), ir.FunctionType(ir.VoidType(), map(context.get_value_type, kinds)), "trial"
    )
    result = _written(write, context, ir.IRBuilder(trial.append_basic_block()), kinds, trial.args)
    if isinstance(result, list):
        return types.Tuple([VectorType(str(vector.type.element)) for vector in result])
    return types.none if result is None else VectorType(str(result.type.element))


def _written(write: Writer, context: Any, builder: ir.IRBuilder, kinds: Any, arguments: Any) -> Value:
    """Arrays reach `write` as `Memory`, whole numbers in 64 bits, and other numbers as float32."""

    def plain(kind: Any, value: Value) -> Any:
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            shape, strides = (cgutils.unpack_tuple(builder, part) for part in (array.shape, array.strides))
            return Memory(
                builder.bitcast(array.data, BYTE.as_pointer()), shape, strides, np.dtype(str(kind.dtype))
            )
        if isinstance(kind, types.Number):
            wanted = types.float32 if isinstance(kind, types.Float) else types.int64
            return context.cast(builder, value, kind, wanted)
        return None if kind == types.none else value

    features = context.codegen().magic_tuple()[2].split(",")
    return write(Code(builder, "+avx2" in features and "+avx" in features), *map(plain, kinds, arguments))


def _arithmetic(on_floats: str, on_whole: str, code: Code, left: Value, right: Value) -> Value:
    kind = left.type if isinstance(left.type, ir.VectorType) else right.type
    instruction = getattr(code.builder, on_floats if kind.element == FLOAT else on_whole)
    return instruction(code.like(left, kind), code.like(right, kind))


def _applied(name: str, code: Code, vector: Value) -> Value:
    return code.call(name, vector.type, vector)


def _extend(function: object, write: Writer, *forms: tuple[type, ...]) -> None:
    """Let one of Python's or NumPy's functions take vectors."""
    template = _template(function, write, lambda kinds: any(isinstance(kind, VectorType) for kind in kinds))
    # Not as a decorator, which asks for the function's module. NumPy 1's functions have none.
    infer_global(function, types.Function(template))
    for form in forms:
        lower_builtin(function, *form)(_lowering(write))


for _function, _methods in _OPERATORS.items():
    _forms = (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)
    _extend(_function, functools.partial(_arithmetic, *_methods), *_forms)
for _ufunc, _name in _FUNCTIONS.items():
    _extend(_ufunc, functools.partial(_applied, _name), (VectorType,))
cpu_target.typing_context.refresh()  # a compilation is under way already
