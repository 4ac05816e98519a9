"""A short text that changes whenever a kernel's machine code would.

Numba's own cache watches only a kernel's file, though constants and kernels of other files are built in too.
"""

import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

import numpy as np


def fingerprint(*values: object) -> str:
    """Twelve hexadecimal digits that stand for the values, and for all that functions among them refer to."""
    return hashlib.sha256("\n".join(_described(values, set())).encode()).hexdigest()[:12]


def _described(value: Any, seen: set[object]) -> Iterator[str]:
    """Text that changes when the value does, or for a function anything that it refers to."""
    if hasattr(value, "targetoptions"):  # a kernel, and how it is compiled
        yield repr(sorted(value.targetoptions.items()))
    value = inspect.unwrap(value) if callable(value) else value  # to the Python behind the decorators
    if inspect.isfunction(value):
        if value not in seen and value.__module__.partition(".")[0] not in ("numba", "numpy", "llvmlite"):
            seen.add(value)
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            referred = _referred(value.__code__, value.__globals__)
            yield from _described([value.__code__, value.__defaults__, closure, referred], seen)
    elif isinstance(value, CodeType):
        yield from _described([value.co_code, value.co_names, value.co_consts], seen)
    elif isinstance(value, tuple | list):
        yield f"{len(value)} of {getattr(value, '_fields', '')}"
        for member in value:
            yield from _described(member, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, type):
        yield f"{value} {getattr(value, '_fields', '')}"
    else:
        yield repr(value)


def _referred(code: CodeType, namespace: dict[str, Any]) -> list[object]:
    """The globals that the code names, and what it names inside modules."""
    found = [namespace[name] for name in code.co_names if name in namespace]
    for module in [value for value in found if isinstance(value, ModuleType)]:
        found += [vars(module)[name] for name in code.co_names if name in vars(module)]
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            found += _referred(inner, namespace)
    return [value for value in found if not isinstance(value, ModuleType)]
