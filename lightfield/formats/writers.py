"""One light field to each format."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from lfrig.core.arguments import as_number
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.parallel import CORES
from lfrig.lightfield.depth_picture import disparity_span
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats import figure, hci, pictures, spatial
from lfrig.lightfield.formats.images import write_image

REFOCUS_PICTURES = 25
MATLAB_MAX_BYTES = 2**31


@dataclass(frozen=True)
class PictureStyle:
    """How 8-bit pictures are made."""

    brightness: float = 1.0
    crosshair: tuple[int, int] | None = None  # (x, y) of a figure's EPIs; the centre by default
    aperture: float | None = None
    show_crosshair: bool = True
    focus_span_px: tuple[float, float] | None = None  # the ends of a refocus stack; the scene's by default


@dataclass(frozen=True)
class Format:
    description: str
    suffix: str  # empty for a folder
    write: Callable[[LightField, Path, PictureStyle], None]
    bytes_per_value: float  # of the views array, to check the disk beforehand
    keeps_values: bool = False  # otherwise 8-bit sRGB
    other_suffixes: tuple[str, ...] = ()

    @property
    def suffixes(self) -> tuple[str, ...]:
        return (self.suffix, *self.other_suffixes)


def _each_view(
    field: LightField, folder: Path, name: Callable[[int, int], str], pixels: Callable[[int, int], Array]
) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        list(
            pool.map(
                lambda at: write_image(folder / name(*at), pixels(*at)), np.ndindex(field.grid, field.grid)
            )
        )


def _png_views(
    field: LightField,
    folder: Path,
    style: PictureStyle,
    name: Callable[[int, int], str] = "view_{:02d}_{:02d}.png".format,
) -> None:
    _each_view(
        field, folder, name, lambda row, column: field.picture(field.view(row, column), style.brightness)
    )


def _tiff_views(field: LightField, folder: Path, style: PictureStyle) -> None:
    _each_view(
        field,
        folder,
        "view_{:02d}_{:02d}.tif".format,
        lambda row, column: field.sample([(row, column)], dtype=np.uint16)[0],
    )


def _hci(field: LightField, folder: Path, style: PictureStyle) -> None:
    _png_views(field, folder, style, lambda row, column: f"input_Cam{row * field.grid + column:03d}.png")
    hci.write_parameters(field, folder)


def _ome_tiff(field: LightField, path: Path, style: PictureStyle) -> None:
    """OME's axes have fixed letters, so a note says what T and Z stand for."""
    colour = len(field.shape) == 5
    described = {
        "axes": "TZYXS" if colour else "TZYX",
        "Name": "light field",
        "Description": f"T is the row of views and Z the column. The values are {field.encoding}.",
        "MapAnnotation": {"T": "view row", "Z": "view column", "encoding": field.encoding},
    }
    tifffile.imwrite(
        path,
        (np.ascontiguousarray(field.sample([at], dtype=np.uint16)[0]) for at in np.ndindex(field.shape[:2])),
        shape=field.shape,
        dtype=np.uint16,
        photometric="rgb" if colour else "minisblack",
        ome=True,
        metadata=described,
    )


def _npy(field: LightField, path: Path, style: PictureStyle) -> None:
    with path.open("wb") as file:
        np.save(file, np.ascontiguousarray(field.views()))


def _matlab(field: LightField, path: Path, style: PictureStyle) -> None:
    import scipy.io

    if np.prod(field.shape) * 4 >= MATLAB_MAX_BYTES:
        raise LfrigError(
            "This light field passes the 2 GB that a MATLAB v5 file holds. Export it as .npy or TIFF."
        )
    scipy.io.savemat(path, {"LF": field.views()}, appendmat=False)


def _refocus_stack(field: LightField, folder: Path, style: PictureStyle) -> None:
    span = style.focus_span_px or disparity_span(field.disparity(), field.confidence())
    if np.shape(span) != (2,):
        raise LfrigError("A refocus stack's range is two disparities, such as (-3, 3).")
    first, last = (as_number("focus_span_px", end) for end in span)
    for index, disparity in enumerate(np.linspace(first, last, REFOCUS_PICTURES)):
        picture = field.picture(field.refocus(disparity, style.aperture), style.brightness)
        write_image(folder / f"focus_{index:02d}_{disparity:+.2f}.png", picture)


def _figure(field: LightField, path: Path, style: PictureStyle) -> None:
    x, y = style.crosshair or (field.width // 2, field.height // 2)
    figure.write_figure(field, path, x, y, style.brightness, style.show_crosshair)


def _lit(
    write: Callable[[LightField, Path, float], None],
) -> Callable[[LightField, Path, PictureStyle], None]:
    return lambda field, path, style: write(field, path, style.brightness)


FORMATS = {
    "png": Format("Views, 8-bit PNG", "", _png_views, 0.8),
    "tiff": Format("Views, 16-bit TIFF", "", _tiff_views, 2, True),
    "hci": Format("HCI benchmark folder", "", _hci, 0.8),
    "npy": Format("NumPy array", ".npy", _npy, 4, True),
    "mat": Format("MATLAB array", ".mat", _matlab, 4, True),
    "mosaic": Format(
        "Mosaic of all views",
        ".png",
        lambda field, path, style: write_image(path, pictures.mosaic(field, style.brightness)),
        0.8,
    ),
    "refocus": Format("Refocus stack", "", _refocus_stack, 0.8),
    "disparity": Format(
        "Disparity, PFM", ".pfm", lambda field, path, style: write_image(path, field.disparity()), 0.16, True
    ),
    "figure": Format("Figure: view with EPIs", ".png", _figure, 0.05, other_suffixes=(".pdf", ".svg")),
    "depth": Format(
        "Depth in mm and confidence, TIFF",
        ".tif",
        lambda field, path, style: spatial.write_depth(field, path),
        0.32,
        True,
        (".tiff",),
    ),
    "ply": Format("Point cloud, PLY", ".ply", _lit(spatial.write_point_cloud), 0.64),
    "stereo": Format("Stereo pair", ".png", _lit(spatial.write_stereo_pair), 0.08),
    "quilt": Format("Looking Glass quilt", "", _lit(spatial.write_quilt), 0.5),
    "ome": Format("Views, one OME-TIFF", ".ome.tif", _ome_tiff, 2, True, (".ome.tiff",)),
}
