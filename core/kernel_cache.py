"""Keeps compiled kernels on disk, for as long as nothing that was compiled into them changes.

Each signature has a file of its own, named by all that decides its content. With no index to keep in step,
several processes can compile at once, and any of them may be ended at any moment.
"""

import logging
import os
import pickle
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps

from lfrig.core.fingerprint import fingerprint
from lfrig.core.signatures import Signature, describe_type

log = logging.getLogger(__name__)


class KernelCache(NullCache):
    """Where reading or writing fails, the kernel is compiled afresh.

    Args:
        function: The kernel's Python.
        options: Numba's options for it.
    """

    def __init__(self, function: Callable[..., object], options: dict[str, Any]) -> None:
        self._function, self._options = function, options
        module = function.__module__.rpartition(".")[2]
        role = "inner" if options["no_cpython_wrapper"] else "outer"
        self._name = f"{module}.{function.__name__}.{role}.{sys.implementation.cache_tag}"

    def path(self, signature: Signature) -> Path | None:
        """Where the code for these argument types belongs. None if no folder can be written."""
        if self._store is None:
            return None
        processor = cpu_target.target_context.codegen().magic_tuple()
        variant = fingerprint([describe_type(each) for each in signature], processor, numba.__version__)
        return Path(self._store.locator.get_cache_path(), f"{self._name}-{self._source}-{variant}.nbc")

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = self.path(sig)
        if path is None or not path.exists():
            return None
        # Numba's own cache would first import all that it can compile, and SciPy, which takes 0.3 s.
        rtsys.initialize(target_context)
        try:
            return self._store.rebuild(target_context, pickle.loads(path.read_bytes()))
        except Exception as error:  # anything that unpickling a cut file can raise
            log.info("Compiling %s again: %s", self._name, error)
            return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self.path(sig)
        if path is None or not self._store.check_cachable(cres):
            return
        try:
            draft = path.with_suffix(f".{os.getpid()}.part")
            draft.write_bytes(dumps(self._store.reduce(cres)))
            draft.replace(path)
            for other in path.parent.glob(f"{self._name}-*"):
                if self._source not in other.name:
                    other.unlink()
        except OSError as error:
            log.info("%s is not kept: %s", self._name, error)

    @cached_property
    def _source(self) -> str:
        return fingerprint(self._function, self._options)

    @cached_property
    def _store(self) -> Any:
        return _store_of(self._function)


def cache_folder(function: Callable[..., object]) -> Path | None:
    """Where this function's code would be kept. None if no folder can be written."""
    store = _store_of(function)
    return None if store is None else Path(store.locator.get_cache_path())


def _store_of(function: Callable[..., object]) -> Any:
    """Numba's choice of folder: NUMBA_CACHE_DIR, the installation, or else the user's cache."""
    try:
        return CompileResultCacheImpl(function)
    except RuntimeError:
        return None
