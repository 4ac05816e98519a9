"""Keeps compiled kernels on disk, for as long as nothing that was compiled into them changes.

Numba's own cache watches only a kernel's file, though constants and kernels of other files are built in too.
"""

import hashlib
import inspect
import logging
from collections.abc import Callable, Iterator
from functools import cached_property
from types import CodeType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache, NullCache
from numba.extending import is_jitted


class KernelCache(NullCache):
    """Looks at the disk only once the kernel is called. Where that fails, the kernel is compiled afresh."""

    def __init__(self, function: Callable[..., object], options: object) -> None:
        self._function, self._options = function, options

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return self._on_disk.load_overload(sig, target_context)
        except Exception as error:  # no writable folder, or anything that unpickling a cut file can raise
            logging.getLogger(__name__).info("Compiling %s: %s", self._function.__name__, error)
            return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        try:
            self._on_disk.save_overload(sig, cres)
        except (OSError, RuntimeError) as error:
            logging.getLogger(__name__).info("%s is not kept: %s", self._function.__name__, error)

    @cached_property
    def _on_disk(self) -> FunctionCache:
        parts = [repr(self._options), *_described(self._function, set())]
        return _StampedCache(self._function, hashlib.sha256("\n".join(parts).encode()).hexdigest())


class _StampedCache(FunctionCache):
    def __init__(self, function: Callable[..., object], stamp: str) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        self._cache_file._source_stamp = stamp
        try:
            self._cache_file._load_index()
        except Exception:  # a damaged index would otherwise never be replaced
            self._cache_file.flush()


def _described(value: Any, seen: set[object]) -> Iterator[str]:
    """Text that changes when the value does, or for a function anything that it refers to."""
    if is_jitted(value):
        yield repr(sorted(value.targetoptions.items()))
    value = inspect.unwrap(value) if callable(value) else value  # to the Python behind Numba's decorators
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
