"""One light field to each format."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.parallel import CORES
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats import pictures
from lfrig.lightfield.formats.images import write_image

REFOCUS_STACK_PX = np.arange(-3, 3.1, 0.25)
MATLAB_MAX_BYTES = 2**31


@dataclass(frozen=True)
class PictureStyle:
    """How 8-bit pictures are made."""

    brightness: float = 1.0
    crosshair: tuple[int, int] | None = None  # (x, y) of a figure's EPIs; the centre by default
    aperture: float | None = None


@dataclass(frozen=True)
class Format:
    description: str
    suffix: str  # empty for a folder
    write: Callable[[LightField, Path, PictureStyle], None]
    bytes_per_value: float  # of the views array, to check the disk beforehand
    keeps_values: bool = False  # otherwise 8-bit sRGB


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
    (folder / "parameters.cfg").write_text(
        f"[intrinsics]\nimage_resolution_x_px = {field.width}\nimage_resolution_y_px = {field.height}\n\n"
        f"[extrinsics]\nnum_cams_x = {field.grid}\nnum_cams_y = {field.grid}\n",
        encoding="utf-8",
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
    for index, disparity in enumerate(REFOCUS_STACK_PX):
        picture = field.picture(field.refocus(disparity, style.aperture), style.brightness)
        write_image(folder / f"focus_{index:02d}_{disparity:+.2f}.png", picture)


def _figure(field: LightField, path: Path, style: PictureStyle) -> None:
    x, y = style.crosshair or (field.width // 2, field.height // 2)
    write_image(path, pictures.view_with_epis(field, x, y, style.brightness))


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
    "figure": Format("View with EPIs", ".png", _figure, 0.05),
}
