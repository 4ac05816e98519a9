"""Reuse the memory of large arrays from one decode to the next. Fresh pages would cost a fifth of it."""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array

# The allocator reuses smaller blocks by itself, and larger ones are too much to hold on to.
WORTH_KEEPING_BYTES = range(2 << 20, 256 << 20)
MOST_KEPT_BYTES = 640 << 20  # all that `static` and `dynamic` need for a frame or a tile, with its views
# Finalisers add to it at any moment, on any thread, so only its atomic operations are used.
_spare: deque[Array] = deque()


def recycled_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `numpy.empty`. The memory is offered again only once no view of the array is left."""
    size = int(math.prod(shape)) * np.dtype(dtype).itemsize  # `in` would walk the range for NumPy's integers
    if size not in WORTH_KEEPING_BYTES:
        return np.empty(shape, dtype)
    block = _take(size)
    # Through a buffer, so that views refer to the lease and not to the block behind it.
    lease = np.frombuffer(block.data, dtype)
    weakref.finalize(lease, _keep, block)
    return lease.reshape(shape)


def drop_spare_memory() -> None:
    _spare.clear()


def _take(size: int) -> Array:
    found, others = None, []
    with suppress(IndexError):
        while found is None:
            block = _spare.pop()
            if len(block) == size:
                found = block
            else:
                others.append(block)
    _spare.extend(reversed(others))
    return np.empty(size, np.uint8) if found is None else found


def _keep(block: Array) -> None:
    _spare.append(block)
    with suppress(IndexError):
        while sum(map(len, _spare.copy())) > MOST_KEPT_BYTES:
            _spare.popleft()
