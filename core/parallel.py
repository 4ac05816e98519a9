"""Spread row ranges over the cores.

Numba's own thread pool may abort when two threads enter it at once, so kernels release the GIL instead.
"""

import ctypes
import itertools
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar, cast

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.cores import CORES
from lfrig.core.lazy_kernel import Kernel

Function = TypeVar("Function", bound=Callable[..., object])
Owner = TypeVar("Owner")

_WORTH_SHARING_PX = 50_000
_SMALLEST_PIECE_PX = 12_500
_this_thread = threading.local()
_thread_owners: weakref.WeakSet[object] = weakref.WeakSet()


def pool_on_all_cores(name: str) -> ThreadPoolExecutor:
    """A thread for each core. On these `over_rows` shares nothing out, since all cores are busy already."""
    return ThreadPoolExecutor(CORES, name, initializer=setattr, initargs=(_this_thread, "is_in_pool", True))


_pool = pool_on_all_cores("lfrig-rows")


def owning_threads(owner: Owner) -> Owner:
    """Mark a library's object that waits for its threads when freed. A forked child then never frees it."""
    _thread_owners.add(owner)
    return owner


def _start_afresh() -> None:
    """A forked child has none of its parent's threads, and would wait for them for ever."""
    global _pool
    _pool = pool_on_all_cores("lfrig-rows")
    for owner in _thread_owners:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # a list would be emptied at exit


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)


def kernel(function: Function) -> Function:
    """A decorator that compiles a function to machine code at its first call, once per installation."""
    return cast(Function, Kernel(function, allocates=True))


def lean_kernel(function: Function) -> Function:
    """`kernel` for code that allocates nothing. Counting references would cost a fifth of rendering."""
    return cast(Function, Kernel(function, allocates=False))


def over_rows(work: Callable[[int, int], object], rows: int, row_px: int) -> None:
    """Call `work(first, last)` on ranges that together cover all rows, and wait for them.

    Args:
        work: Does the rows from `first` up to, but not including, `last`. Several calls run at once.
        rows: How many there are.
        row_px: About how many pixels a row stands for. Small jobs are not shared.
    """
    is_in_pool = getattr(_this_thread, "is_in_pool", False)  # which is busy already
    if rows * row_px < _WORTH_SHARING_PX or is_in_pool:
        work(0, rows)
        return
    # More pieces than cores, so that one busy core does not hold up the rest. But only one thread at a time
    # can start a piece, so with many small ones more cores would be slower.
    pieces = min(rows, max(8, 2 * CORES), rows * row_px // _SMALLEST_PIECE_PX)
    edges = [rows * piece // pieces for piece in range(pieces + 1)]
    waiting = deque(itertools.pairwise(edges))

    def work_through() -> None:
        try:
            while piece := _taken(waiting):
                work(*piece)
        finally:
            waiting.clear()  # after an error, the other threads stop too

    # This thread works too, and each takes its next piece itself: waking a thread costs as much as a piece.
    helping = [_pool.submit(work_through) for _ in range(min(CORES, pieces) - 1)]
    try:
        work_through()
    finally:
        started = [future for future in helping if not future.cancel()]
        wait(started)
    for future in started:
        future.result()


def _taken(waiting: deque[tuple[int, int]]) -> tuple[int, int] | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@lean_kernel
def add_scaled(row: Array, weight: float | np.float32, total: Array) -> None:
    """`total += weight * row` for kernels, without the temporary array."""
    for x in range(len(total)):
        total[x] += weight * row[x]
