"""Spread row ranges over the cores.

Numba's own thread pool may abort when two threads enter it at once, so kernels release the GIL instead.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np

from lfrig.core.arrays import Array

Function = TypeVar("Function", bound=Callable[..., object])

_CORES = os.cpu_count() or 1
_NAME = "lfrig-rows"
_POOL = ThreadPoolExecutor(_CORES, _NAME)
_WORTH_SHARING_PX = 50_000


def kernel(function: Function, counted: bool = True) -> Function:
    """Compile to machine code, once per installation."""
    options: dict[str, Any] = {"fastmath": True, "error_model": "numpy", "_nrt": counted}
    return cast(Function, numba.njit(nogil=True, cache=True, **options)(function))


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
    pieces = min(rows, 4 * _CORES)
    edges = [rows * piece // pieces for piece in range(pieces + 1)]
    list(_POOL.map(work, edges, edges[1:]))


@lean_kernel
def add_scaled(row: Array, weight: float | np.float32, total: Array) -> None:
    """`total += weight * row` for kernels, without the temporary array."""
    for x in range(len(total)):
        total[x] += weight * row[x]
