"""Spread row ranges over the cores.

Numba's own thread pool may abort when two threads enter it at once, so kernels release the GIL instead.
"""

import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import cv2
import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from lfrig.core.arrays import Array
from lfrig.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])
Owner = TypeVar("Owner")

# Those that this process may use: a container's quota and the affinity mask count.
CORES = cv2.getNumberOfCPUs()
_NAME = "lfrig-rows"
_WORTH_SHARING_PX = 50_000
_pool = ThreadPoolExecutor(CORES, _NAME)
_thread_owners: weakref.WeakSet[object] = weakref.WeakSet()


def owning_threads(owner: Owner) -> Owner:
    """Mark a library's object that waits for its threads when freed. A forked child then never frees it."""
    _thread_owners.add(owner)
    return owner


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever."""
    global _pool
    _pool = ThreadPoolExecutor(CORES, _NAME)
    for owner in _thread_owners:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # a list would be emptied at exit
    global_compiler_lock.release()


if sys.platform != "win32":
    # The lock is held across the fork, so that the child never inherits half a compilation.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=_start_afresh,
    )


def kernel(function: Function, counted: bool = True) -> Function:
    """Compile to machine code, once per installation."""
    options: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": counted}
    compiled: Any = numba.njit(nogil=True, **options)(function)
    compiled._cache = KernelCache(function, options)
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """For code that allocates nothing. Counting references to slices would cost a fifth of rendering."""
    return kernel(function, counted=False)


def over_rows(work: Callable[[int, int], object], rows: int, row_px: int) -> None:
    """Call `work(first, last)` on ranges that together cover `rows`."""
    # Work that is already in the pool must not wait for the pool.
    if rows * row_px < _WORTH_SHARING_PX or threading.current_thread().name.startswith(_NAME):
        work(0, rows)
        return
    # More pieces than cores, so that one busy core does not hold up the rest.
    pieces = min(rows, 4 * CORES)
    edges = [rows * piece // pieces for piece in range(pieces + 1)]
    list(_pool.map(work, edges, edges[1:]))


@lean_kernel
def add_scaled(row: Array, weight: float | np.float32, total: Array) -> None:
    """`total += weight * row` for kernels, without the temporary array."""
    for x in range(len(total)):
        total[x] += weight * row[x]
