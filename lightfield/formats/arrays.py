"""Light fields in NumPy and MATLAB files."""

import math
from pathlib import Path

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.formats.images import decoding, drop_alpha, require_size
from lfrig.lightfield.formats.tiling import MAX_GRID


def map_numpy(path: Path) -> Array:
    """Nothing is read until it is used."""
    with decoding(path, "a NumPy array of numbers"):
        stored: Array = np.load(path, mmap_mode="r")
        return stored.view()


def read_matlab(path: Path) -> Array:
    import scipy.io

    def choose(shapes: dict[str, tuple[int, ...]]) -> str:
        names = [name for name, shape in shapes.items() if len(shape) in (4, 5)]
        if "LF" not in names and len(names) != 1:
            raise LfrigError(
                f"{path} has {len(names)} arrays that could be a light field. "
                "Save it as LF(row, column, y, x, colour)."
            )
        name = "LF" if "LF" in names else names[0]
        require_size(path, shapes[name], 4)
        return name

    with decoding(path, "a MATLAB file"):
        if h5py.is_hdf5(path):
            with h5py.File(path, "r") as file:
                name = choose({name: getattr(item, "shape", ()) for name, item in file.items()})
                return np.asarray(file[name][()].T)
        name = choose({name: shape for name, shape, _ in scipy.io.whosmat(path)})
        return np.asarray(scipy.io.loadmat(path, variable_names=[name])[name])


def has_time_axis(shape: tuple[int, ...]) -> bool:
    """(frame, row, column, y, x[, rgb]), going by the shape alone."""
    return (len(shape) == 6 or (len(shape) == 5 and shape[4] > 4)) and shape[1] == shape[2] <= MAX_GRID


def as_grid(path: Path, stored: Array) -> Array:
    """(row, column, y, x[, rgb]), also from a plain list of views."""
    shape, side = stored.shape, math.isqrt(len(stored)) if stored.ndim else 0
    if (stored.ndim == 3 or (stored.ndim == 4 and shape[3] <= 4)) and side**2 == len(stored):
        stored = stored.reshape(side, side, *shape[1:])
    views = drop_alpha(stored, 5)
    layout = "Save one light field of numbers as (row, column, y, x[, rgb])."
    if views.ndim < 4 or views.shape[4:] not in ((), (3,)) or not views.size or views.dtype.kind not in "uif":
        raise LfrigError(f"{path} holds {stored.dtype} of shape {shape}. {layout}")
    if max(views.shape[:2]) > MAX_GRID:
        raise LfrigError(
            f"{path} of shape {shape} has {views.shape[0]}×{views.shape[1]} views, past the limit of "
            f"{MAX_GRID} a side. {layout}"
        )
    return views
