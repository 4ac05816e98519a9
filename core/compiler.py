"""Numba's side of a kernel: it is loaded from the disk, or compiled by one process while others wait."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from lfrig.core import compile_helpers
from lfrig.core.kernel_cache import KernelCache
from lfrig.core.signatures import Signature

_LONGEST_WAIT_S = 60  # the other process may have been suspended

if sys.platform != "win32":
    # The lock is held across a fork, so that the child never inherits half a compilation.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


class Compiled(CPUDispatcher):
    """What `numba.njit` makes, with lfrig's cache.

    Args:
        function: What is compiled.
        options: Numba's options for it.
        from_python: Whether Python can call it. If not, only other kernels can.
    """

    def __init__(self, function: Callable[..., object], options: dict[str, Any], from_python: bool) -> None:
        wrappers = {"no_cpython_wrapper": not from_python, "no_cfunc_wrapper": True}
        options = options | wrappers | {"nopython": True, "nogil": True}
        super().__init__(function, targetoptions=options)
        self._cache: KernelCache = KernelCache(function, options)

    def is_missing(self, signature: Signature) -> bool:
        """Whether the code for these argument types is not on the disk, though it could be kept there."""
        path = self._cache.path(signature)
        return path is not None and not path.exists()

    def compile(self, sig: Any) -> Any:
        """Numba calls this for argument types that it has no code for."""
        with global_compiler_lock:
            if sig in self.overloads or not self.is_missing(sig):
                return super().compile(sig)
            compile_helpers.notice_missing(self.py_func)
            with self._turn(sig, _LONGEST_WAIT_S):
                return super().compile(sig)

    def compile_unless_taken(self, signature: Signature) -> None:
        """Put the code on the disk, unless it is there or another process is compiling it."""
        with global_compiler_lock, self._turn(signature, 0) as is_ours:
            if is_ours and self.is_missing(signature):
                super().compile(signature)

    @contextmanager
    def _turn(self, signature: Signature, wait_s: float) -> Iterator[bool]:
        """Yields whether this process has the signature to itself."""
        path = self._cache.path(signature)
        with ExitStack() as held:
            is_ours = False
            if path is not None:
                with suppress(OSError):  # running out of time is one
                    held.enter_context(filelock.FileLock(Path(f"{path}.lock"), timeout=wait_s))
                    is_ours = True
            yield is_ours
