"""Overlapping tiles of a large picture, so that the memory for working on it does not grow with it."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import over_rows
from lfrig.core.recycling import drop_spare_memory, recycled_empty

MOST_UNTILED_PX = 1_600_000  # as 1440×1080. Margins would make such frames slower
TILE_PX = 1_150_000  # with its margins. Refining it takes about half a gigabyte

Size = tuple[int, int]  # height and width


@dataclass(frozen=True)
class Tile:
    ys: range  # the rows that are worked on
    xs: range
    kept_ys: range  # those among them whose results count
    kept_xs: range

    def cut(self, whole: Array, sample_px: int = 1, y_axis: int = -2) -> Array:
        """Its part of a picture that has a sample for each square of `sample_px`, as a contiguous array."""
        window = _window(whole, self.ys, self.xs, sample_px, y_axis)
        if window.flags.c_contiguous:
            return window
        part = recycled_empty(window.shape, window.dtype)
        _copy(window, part, y_axis)
        return part

    def paste(self, part: Array, whole: Array, y_axis: int = -2) -> None:
        """Copy what counts of a result for this tile into the whole picture's."""
        sample_px = len(self.ys) // part.shape[y_axis]
        ys, xs = moved(self.kept_ys, -self.ys.start), moved(self.kept_xs, -self.xs.start)
        source = _window(part, ys, xs, sample_px, y_axis)
        _copy(source, _window(whole, self.kept_ys, self.kept_xs, sample_px, y_axis), y_axis)


class Tiling:
    """Tiles that together cover a picture. They have one size, so each reuses the last one's memory.

    Args:
        size: Of the picture. Both sides are multiples of `grid_px`.
        grid_px: Tiles start and end on multiples of this.
        margin_px: At least so much of a tile is left unused where it has a neighbour.
        most_px: The largest area of a tile, with its margins.
    """

    def __init__(self, size: Size, grid_px: int, margin_px: int, most_px: int) -> None:
        self.size = size
        overlap = _rounded_up(2 * margin_px, grid_px)
        rows, columns = _counts(size, overlap, grid_px, most_px)
        down, across = _spans(size[0], rows, overlap, grid_px), _spans(size[1], columns, overlap, grid_px)
        self._tiles = [
            Tile(ys, xs, kept_ys, kept_xs) for (ys, kept_ys), (xs, kept_xs) in itertools.product(down, across)
        ]

    @property
    def only_tile(self) -> Tile | None:
        """That of a picture which needs no more."""
        return self._tiles[0] if len(self._tiles) == 1 else None

    def __iter__(self) -> Iterator[Tile]:
        drop_spare_memory()  # it has other sizes than these tiles need
        yield from self._tiles
        drop_spare_memory()

    def joined(self, work: Callable[[Tile], Array]) -> Array:
        """The whole (..., y, x) picture, of which `work` gives each tile's part."""
        if self.only_tile:
            return work(self.only_tile)
        whole = None
        for tile in self:
            part = work(tile)
            if whole is None:
                sample_px = len(tile.ys) // part.shape[-2]
                whole = np.empty((*part.shape[:-2], *(side // sample_px for side in self.size)), part.dtype)
            tile.paste(part, whole)
        assert whole is not None
        return whole


def largest_tile_px(size: Size) -> int:
    area = size[0] * size[1]
    return area if area <= MOST_UNTILED_PX else TILE_PX


def moved(span: range, by: int) -> range:
    return range(span.start + by, span.stop + by)


def _counts(size: Size, overlap: int, grid_px: int, most_px: int) -> tuple[int, int]:
    """How many tiles down and across, for the least work in all."""
    height, width = size
    if height * width <= most_px:
        return 1, 1
    choices = []  # the pixels that are worked on, and the two counts
    for down in range(1, height // grid_px + 1):
        tile_height = _length(height, down, overlap, grid_px)
        widest = most_px // tile_height // grid_px * grid_px
        if widest >= width:
            choices.append((down * tile_height * width, down, 1))
            break
        if widest > overlap:
            across = math.ceil((width - overlap) / (widest - overlap))
            tile_width = _length(width, across, overlap, grid_px)
            choices.append((down * tile_height * across * tile_width, down, across))
    _, down, across = min(choices)
    return down, across


def _length(extent: int, count: int, overlap: int, grid_px: int) -> int:
    return _rounded_up((extent + (count - 1) * overlap) / count, grid_px)


def _spans(extent: int, count: int, overlap: int, grid_px: int) -> list[tuple[range, range]]:
    """Along one axis: what each tile works on, and what it keeps. A seam is in an overlap's middle."""
    length = _length(extent, count, overlap, grid_px)
    last_start = (extent - length) // grid_px
    starts = [grid_px * (last_start * index // max(count - 1, 1)) for index in range(count)]
    seams = [(start + length + following) // 2 for start, following in itertools.pairwise(starts)]
    return [
        (range(start, start + length), range(*kept))
        for start, kept in zip(starts, itertools.pairwise([0, *seams, extent]), strict=True)
    ]


def _rounded_up(length: float, multiple: int) -> int:
    return multiple * math.ceil(length / multiple)


def _window(picture: Array, ys: range, xs: range, sample_px: int, y_axis: int) -> Array:
    """The x axis follows the y axis."""
    index = [slice(None)] * picture.ndim
    index[y_axis] = slice(ys.start // sample_px, ys.stop // sample_px)
    index[y_axis + 1] = slice(xs.start // sample_px, xs.stop // sample_px)
    return picture[tuple(index)]


def _copy(source: Array, target: Array, y_axis: int) -> None:
    source, target = np.moveaxis(source, y_axis, 0), np.moveaxis(target, y_axis, 0)
    over_rows(lambda a, b: np.copyto(target[a:b], source[a:b]), len(source), source[0].size)
