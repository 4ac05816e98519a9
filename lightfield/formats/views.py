"""All the views of a light field, to files. Only a few of them, or a strip of each, are ever in memory."""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeVar

import cv2
import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array, Bytes
from lfrig.core.errors import LfrigError
from lfrig.lightfield.colour import to_pictures
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.png import strips_of, write_pngs

Viewpoint = tuple[float, float]  # (row, column)
Item = TypeVar("Item")
MATLAB_MAX_BYTES = 2**31
# A decoded light field draws several views in much less time than each by itself.
_PNG_VIEWS_TOGETHER = 32
_VALUES_TOGETHER = 24_000_000
# MATLAB's numbers for the types of an element, and for the class of an array.
_MAT_INT8, _MAT_INT32, _MAT_UINT32, _MAT_SINGLE, _MAT_MATRIX = 1, 5, 6, 7, 14
_MAT_SINGLE_CLASS = 7
_MAT_HEADER = b"MATLAB 5.0 MAT-file, written by lfrig".ljust(116) + bytes(8) + b"\x00\x01IM"


def each_view(field: LightField, dtype: DTypeLike) -> Iterator[Array]:
    """Contiguous (y, x[, rgb]) views, row by row."""
    for group in _groups(_viewpoints(field), _views_together(field)):
        for view in field.sample(group, dtype=dtype):
            # The colours come as planes, which OpenCV interleaves several times faster than NumPy.
            yield cv2.merge(list(np.moveaxis(view, -1, 0))) if view.ndim == 3 else np.ascontiguousarray(view)


def each_picture(field: LightField, viewpoints: Sequence[Viewpoint], brightness: float) -> Iterator[Bytes]:
    """8-bit sRGB from each viewpoint."""
    for group in _groups(viewpoints, _views_together(field)):
        yield from _pictures(field, group, range(field.height), brightness)


def write_png_views(
    field: LightField, folder: Path, name: Callable[[int, int], str], brightness: float
) -> None:
    """`name` gives the file name for a row and a column."""
    shape = field.shape[2:]
    for group in _groups(_viewpoints(field), _PNG_VIEWS_TOGETHER):
        strips = [partial(_pictures, field, group, ys, brightness) for ys in strips_of(shape)]
        write_pngs([folder / name(*viewpoint) for viewpoint in group], shape, strips)


def write_mosaic(field: LightField, path: Path, brightness: float) -> None:
    """All views side by side, as one PNG."""

    def strip(row: int, ys: range) -> Bytes:
        pictures = _pictures(field, [(row, column) for column in range(field.grid)], ys, brightness)
        return np.concatenate(pictures, axis=1)[None]

    shape = (field.grid * field.height, field.grid * field.width, *field.shape[4:])
    strips = [partial(strip, row, ys) for row in range(field.grid) for ys in strips_of(field.shape[2:])]
    write_pngs([path], shape, strips)


def write_tiff_views(field: LightField, folder: Path) -> None:
    import tifffile  # slow to import

    for (row, column), view in zip(_viewpoints(field), each_view(field, np.uint16), strict=True):
        tifffile.imwrite(folder / f"view_{row:02d}_{column:02d}.tif", view, photometric=_photometric(field))


def write_ome_tiff(field: LightField, path: Path) -> None:
    """OME's axes have fixed letters, so a note says what T and Z stand for."""
    import tifffile  # slow to import

    described = {
        "axes": "TZYXS" if len(field.shape) == 5 else "TZYX",
        "Name": "light field",
        "Description": f"T is the row of views and Z the column. The values are {field.encoding}.",
        "MapAnnotation": {"T": "view row", "Z": "view column", "encoding": field.encoding},
    }
    tifffile.imwrite(
        path,
        each_view(field, np.uint16),
        shape=field.shape,
        dtype=np.uint16,
        photometric=_photometric(field),
        ome=True,
        bigtiff=2 * math.prod(field.shape) > 2**32 - 2**25,  # tifffile cannot tell the size of an iterator
        metadata=described,
    )


def write_npy(field: LightField, path: Path) -> None:
    with path.open("wb") as file:
        write_npy_header(file, field.shape)
        write_npy_values(file, field)


def write_npy_header(file: BinaryIO, shape: tuple[int, ...]) -> None:
    """For float32. NumPy pads it, so that its length is the same for any length of the first axis."""
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})


def write_npy_values(file: BinaryIO, field: LightField) -> None:
    for view in each_view(field, np.float32):
        file.write(view.data)


def write_matlab(field: LightField, path: Path) -> None:
    """A v5 file with the array `LF`. SciPy's writer would need all the views in memory, and twice over."""
    size = 4 * math.prod(field.shape)
    if size >= MATLAB_MAX_BYTES:
        raise LfrigError(
            "This light field passes the 2 GB that a MATLAB v5 file holds. Export it as .npy or TIFF."
        )
    opening = (
        _mat_element(_MAT_UINT32, struct.pack("<II", _MAT_SINGLE_CLASS, 0))
        + _mat_element(_MAT_INT32, np.array(field.shape, "<i4").tobytes())
        + _mat_element(_MAT_INT8, b"LF")
        + struct.pack("<II", _MAT_SINGLE, size)
    )
    padding = bytes(-size % 8)
    with path.open("wb") as file:
        file.write(
            _MAT_HEADER + struct.pack("<II", _MAT_MATRIX, len(opening) + size + len(padding)) + opening
        )
        _write_in_matlab_order(file, field)
        file.write(padding)


def _write_in_matlab_order(file: BinaryIO, field: LightField) -> None:
    """The first axis changes fastest there, so a strip of columns is one block for each colour."""
    start, column_bytes = file.tell(), 4 * field.grid**2 * field.height
    viewpoints = [(row, column) for column, row in _viewpoints(field)]
    columns = max(1, _VALUES_TOGETHER * field.width // math.prod(field.shape))
    for left in range(0, field.width, columns):
        strip = field.sample(viewpoints, xs=range(left, min(left + columns, field.width)))
        for colour, planes in enumerate(np.moveaxis(strip, -1, 0) if strip.ndim == 4 else [strip]):
            by_column = np.stack([cv2.transpose(plane) for plane in planes])
            file.seek(start + (colour * field.width + left) * column_bytes)
            file.write(cv2.transpose(by_column.reshape(len(viewpoints), -1)).data)


def _mat_element(kind: int, data: bytes) -> bytes:
    return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)


def _viewpoints(field: LightField) -> list[tuple[int, int]]:
    return [(row, column) for row in range(field.grid) for column in range(field.grid)]


def _views_together(field: LightField) -> int:
    return max(1, _VALUES_TOGETHER // math.prod(field.shape[2:]))


def _groups(viewpoints: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [viewpoints[first : first + size] for first in range(0, len(viewpoints), size)]


def _pictures(field: LightField, viewpoints: Sequence[Viewpoint], ys: range, brightness: float) -> Bytes:
    return to_pictures(field.sample(viewpoints, ys), field.encoding, field.white_balance, brightness)


def _photometric(field: LightField) -> str:
    return "rgb" if len(field.shape) == 5 else "minisblack"
