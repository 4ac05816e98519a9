"""Work on a picture in overlapping tiles, which bound the memory and share the cores."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import over_rows

Tile = tuple[slice, slice]  # its rows and its columns

_TILE_PX, _OVERLAP_PX = 360, 20
VECTOR_PX = 16  # loops are quickest over whole multiples of this


class _TileSpan(NamedTuple):
    read: slice
    kept: slice  # of what was read


def in_tiles(work: Callable[[Tile], Sequence[Array]], count: int, height: int, width: int) -> Floats:
    """Float32 (count, height, width), put together from the `count` planes that `work` gives for a tile."""
    planes = np.empty((count, height, width), np.float32)
    tiles = list(itertools.product(_spans(height), _spans(width)))
    waiting = iter(tiles)

    def fill(_first: int, _last: int) -> None:
        # Each core takes the next tile. Shares of several would leave one core idle at the end.
        for down, across in waiting:
            for plane, part in zip(planes, work((down.read, across.read)), strict=True):
                plane[down.read, across.read][down.kept, across.kept] = part[down.kept, across.kept]

    over_rows(fill, len(tiles), height * width // len(tiles))
    return planes


def _spans(extent: int) -> list[_TileSpan]:
    """All are equally long, so that one tile can reuse another's memory."""
    count = math.ceil(extent / _TILE_PX)
    needed = (extent + _OVERLAP_PX * (count - 1)) / count
    length = min(extent, VECTOR_PX * math.ceil(needed / VECTOR_PX))
    starts = np.linspace(0, extent - length, count).astype(int).tolist()
    seams = [
        0,
        *((start + length + following) // 2 for start, following in itertools.pairwise(starts)),
        extent,
    ]
    return [
        _TileSpan(slice(start, start + length), slice(first - start, last - start))
        for start, (first, last) in zip(starts, itertools.pairwise(seams), strict=True)
    ]
