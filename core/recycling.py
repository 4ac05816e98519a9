"""Reuse the memory of the last large result, since fresh pages cost a fifth of rendering into them."""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array

# The allocator reuses smaller blocks by itself, and larger ones are too much to hold on to.
WORTH_KEEPING_BYTES = range(32 << 20, 256 << 20)
_spare: deque[Array] = deque(maxlen=1)


def recycled_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """As `numpy.empty`. The memory is offered again only once no view of the array is left."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size not in WORTH_KEEPING_BYTES:
        return np.empty(shape, dtype)
    block = None
    with suppress(IndexError):
        block = _spare.pop()
    if block is None or len(block) != size:
        block = np.empty(size, np.uint8)
    # Through a buffer, so that views refer to the lease and not to the block behind it.
    lease = np.frombuffer(block.data, dtype)
    weakref.finalize(lease, _spare.append, block)
    return lease.reshape(shape)
