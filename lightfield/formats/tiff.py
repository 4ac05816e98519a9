"""The pictures in a TIFF file, whichever way ImageJ, OME or a camera's software has arranged them."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError


@dataclass(frozen=True)
class Plane:
    size: tuple[int, int]  # as stored
    pixel_bytes: int
    read: Callable[[], Array]  # (y, x, colour)
    orientation: int
    white: float | None


@dataclass(frozen=True)
class _SeriesLayout:
    """Where the pixels of a series are. Each page holds the series' last axes."""

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]
    start: int | None  # in the file, where the series is one plain block; ImageJ may then list one page only
    pages: Array  # each page's place in the file, in the shape of the leading axes

    def read(self, at: dict[int, int]) -> Array:
        """What is left when the axes in `at` are fixed."""
        where = tuple(at.get(axis, slice(None)) for axis in range(len(self.shape)))
        if self.start is not None:
            return np.array(np.memmap(self.path, self.dtype, "r", self.start, self.shape)[where])
        places, page_shape = np.asarray(self.pages[where[: self.pages.ndim]]), self.shape[self.pages.ndim :]
        parts = []
        with tifffile.TiffFile(self.path) as file:
            for place in places.flat:
                # Straight to the page: walking the chain of pages for each frame would take ever longer.
                file.filehandle.seek(int(place))
                page = tifffile.TiffPage(file, index=0)
                parts.append(page.asarray().reshape(page_shape)[where[self.pages.ndim :]])
        return np.reshape(parts, places.shape + parts[0].shape)


def tiff_planes(path: Path) -> list[Plane]:
    """In order of time. Thumbnails and the smaller levels of a pyramid are left out."""
    # Each file of an OME set is taken for itself, since each is given by name.
    with tifffile.TiffFile(path, _multifile=False) as file:
        every = [series for series in file.series if not series.keyframe.is_reduced] or file.series
        largest = max(math.prod(_size(series)) for series in every)
        full = [series for series in every if math.prod(_size(series)) == largest]
        planes = [plane for series in full for plane in _planes(path, file, series)]
        if not planes:
            raise ValueError(path)
        if len(full) > 1 and full[0].kind == "generic" and len(planes) == sum(map(len, full)):
            # tifffile has grouped plain pages by how they are stored.
            numbers = [page.index for series in full for page in series if page is not None]
            return [planes[place] for place in np.argsort(numbers)]
        return planes


def _size(series: tifffile.TiffPageSeries) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _planes(path: Path, file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> list[Plane]:
    key, axes, shape = series.keyframe, series.axes, series.shape
    if "Y" not in axes or "X" not in axes:
        raise LfrigError(f"{path} has the axes {axes}, without Y and X. Save it as pictures.")
    picture = [axes.index("Y"), axes.index("X"), *_colour_axis(file, series)]
    others = [axis for axis in range(len(shape)) if axis not in picture]
    pages = _pages(series)
    layout = _SeriesLayout(path, shape, series.dtype.newbyteorder(file.byteorder), series.dataoffset, pages)
    palette = key.colormap if key.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej else None
    white = _white(file, key)
    # ImageJ's lookup tables, inverted or coloured, are only for showing.
    negative = key.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not file.is_imagej

    def read(at: dict[int, int]) -> Array:
        pixels = layout.read(at).transpose(np.argsort(np.argsort(picture)))
        if palette is not None:
            return np.asarray(palette.T[pixels] >> 8, np.uint8)
        if negative and pixels.dtype.kind == "u":
            return np.asarray(int(white or np.iinfo(pixels.dtype).max) - pixels)
        return pixels

    others.sort(key=lambda axis: axes[axis] != "T")
    places = [dict(zip(others, at, strict=True)) for at in np.ndindex(*(shape[axis] for axis in others))]
    if series.dataoffset is None:  # an OME set's other files hold the rest
        places = [at for at in places if pages[tuple(at.get(n, 0) for n in range(pages.ndim))]]
    size = (shape[picture[0]], shape[picture[1]])
    pixel_bytes = math.prod(shape[axis] for axis in picture[2:]) * series.dtype.itemsize
    orientation = int(key.tags.valueof("Orientation", 1))
    return [Plane(size, pixel_bytes, partial(read, at), orientation, white) for at in places]


def _colour_axis(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> list[int]:
    """Samples are colours. So are three channels, which is how ImageJ keeps 16-bit colour."""
    axes, shape = series.axes, series.shape
    if "S" in axes and shape[axes.index("S")] <= 4:
        grey = series.keyframe.photometric == tifffile.PHOTOMETRIC.MINISBLACK
        alpha = any(series.keyframe.extrasamples)
        if not grey or alpha or shape[axes.index("S")] == 3:
            return [axes.index("S")]
    if "C" in axes and shape[axes.index("C")] == 3:
        alone = len(axes) == 3 and (file.imagej_metadata or {}).get("mode") == "grayscale"
        return [] if alone else [axes.index("C")]
    return []


def _pages(series: tifffile.TiffPageSeries) -> Array:
    """Zero where a page is missing."""
    if series.dataoffset is not None:
        return np.zeros(())
    leading = next(
        count for count in range(len(series.shape)) if math.prod(series.shape[count:]) == series.keyframe.size
    )
    return np.reshape([0 if page is None else page.offset for page in series], series.shape[:leading])


def _white(file: tifffile.TiffFile, page: tifffile.TiffPage) -> float | None:
    if page.dtype is None or page.dtype.kind != "u":
        return None
    significant = re.search(r'SignificantBits="(\d+)"', file.ome_metadata or "")
    bits = min(page.bitspersample, int(significant[1]) if significant else 64)
    # Some programs store the picture's own maximum here, which is not the white level.
    largest = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
    if largest in (1023, 4095, 16383):
        bits = min(bits, largest.bit_length())
    stated = int(np.max(page.tags.valueof("WhiteLevel", 2**bits - 1)))
    return stated if 0 < stated < np.iinfo(page.dtype).max else None
