"""Views from disk into memory, with their values as the files hold them."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.cores import CORES
from lfrig.core.errors import LfrigError
from lfrig.core.parallel import over_rows
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.colour import Encoding
from lfrig.lightfield.formats import arrays, images
from lfrig.lightfield.formats.folders import find_views
from lfrig.lightfield.formats.sidecar import Sidecar
from lfrig.lightfield.formats.tiling import split_mosaic, split_picture
from lfrig.lightfield.grid import central_span


@dataclass(frozen=True)
class StoredViews:
    """Views as their files hold them, and what those say of themselves."""

    views: Array
    png: bool = False
    white: float | None = None
    encoding: Encoding | None = None


def load_views(
    path: Path,
    sidecar: Sidecar | None,
    grid: int | None,
    central: int | None,
    place: int | None = None,
    progress: Progress = no_progress,
) -> StoredViews:
    """Read one light field's views.

    Args:
        path: The file or folder.
        sidecar: Its own, if lfrig exported it.
        grid: The views per side of a mosaic or an ESLF.
        central: Keeps only this many views a side.
        place: Which light field along an array's axis of time, from 0.
        progress: Called after each view of a folder. It may raise, to interrupt.
    """
    suffix = path.suffix.lower()
    if path.is_dir():
        paths = _middle(path, find_views(path, sidecar), central)
        return _read_views(path, np.vectorize(images.open_picture, [object])(paths), progress)
    if suffix in images.SUFFIXES:
        return _read_picture(path, sidecar, grid, central)
    if suffix == ".npy":
        array = arrays.map_numpy(path) if place is None else arrays.map_numpy(path)[place]
    elif suffix == ".mat":
        array = arrays.read_matlab(path)
    else:
        raise LfrigError(
            f"{path} is not a light field that lfrig imports. "
            "Give a folder of views, an .npy or .mat file, or one picture of all the views."
        )
    # Tiny grey views would look like colours, so lfrig's own arrays are taken as they are.
    own = sidecar is not None and array.ndim in (4, 5) and array.shape[:2] == (sidecar.grid,) * 2
    views = _middle(path, array if own else arrays.as_grid(path, array), central)
    images.require_size(path, views.shape, views.itemsize)
    return StoredViews(_view_by_view(views))


def _read_picture(path: Path, sidecar: Sidecar | None, grid: int | None, central: int | None) -> StoredViews:
    pictures = images.open_pictures(path)
    if len(pictures) > 1:
        side = math.isqrt(len(pictures))
        if side**2 != len(pictures):
            raise LfrigError(
                f"{path} holds {len(pictures)} pictures, which do not fill a square grid of views. "
                "If they are coded frames, give them to `lfrig decode`."
            )
        return _read_views(path, _middle(path, np.array(pictures, object).reshape(side, side), central))
    (picture,) = pictures
    if sidecar and sidecar.grid and not any(extent % sidecar.grid for extent in picture.size):
        views = split_mosaic(picture.read(), sidecar.grid, sidecar.grid)
    else:
        views = split_picture(path, picture.read(), grid)
    views = _view_by_view(_middle(path, views, central))
    return StoredViews(views, path.suffix.lower() == ".png", picture.white, picture.encoding)


def _view_by_view(views: Array) -> Array:
    """A copy in which each view is one block. MATLAB's arrays and lenslets interleave all the views."""
    blocks = np.empty(views.shape, views.dtype)

    def copy(first: int, last: int) -> None:
        for y in range(first, last):  # one line of all the views stays in the cache
            blocks[:, :, y] = views[:, :, y]

    over_rows(copy, views.shape[2], math.prod(views.shape[:2]) * views.shape[3])
    return blocks


def _middle(path: Path, views: Array, central: int | None) -> Array:
    rows, columns = views.shape[:2]
    side = central or min(rows, columns)
    if not max(2, side) <= min(rows, columns):
        raise LfrigError(f"{path} has {rows}×{columns} views, and {max(2, side)}×{max(2, side)} are needed.")
    return views[central_span(rows, side), central_span(columns, side)]


def _read_views(path: Path, pictures: Array, progress: Progress = no_progress) -> StoredViews:
    """`pictures` is a (row, column) array of `Picture`."""
    first: images.Picture = pictures[0, 0]

    def unequal(other: images.Picture, own: object, firsts: object) -> LfrigError:
        return LfrigError(
            f"The views in {path} are unequal: {other.path.name} has {own} and {first.path.name} has "
            f"{firsts}. Save them all alike."
        )

    for picture in pictures.flat:
        if picture.size != first.size:
            raise unequal(picture, *(f"{p.size[1]}×{p.size[0]} px" for p in (picture, first)))
        if picture.white != first.white:
            raise unequal(picture, *(f"white at {p.white or 'full scale'}" for p in (picture, first)))
    images.require_size(path, pictures.shape + first.size, first.pixel_bytes)
    sample = first.read()
    views = np.empty(pictures.shape + sample.shape, sample.dtype)

    def read(index: tuple[int, ...]) -> None:
        view = pictures[index].read() if any(index) else sample
        if (view.shape, view.dtype) != (sample.shape, sample.dtype):
            kinds = (f"{'colours' if v.ndim == 3 else 'greys'} of {v.dtype}" for v in (view, sample))
            raise unequal(pictures[index], *kinds)
        views[index] = view

    with ThreadPoolExecutor(CORES) as pool:
        try:
            for done, _ in enumerate(pool.map(read, np.ndindex(pictures.shape)), 1):
                progress("Opening", done, pictures.size)
        finally:
            pool.shutdown(cancel_futures=True)
    return StoredViews(views, first.path.suffix.lower() == ".png", first.white, first.encoding)
