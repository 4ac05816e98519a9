"""The formats that one light field can be written in."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lfrig.core.arguments import as_number, as_whole, wrong_argument
from lfrig.core.arrays import Bytes
from lfrig.core.errors import LfrigError
from lfrig.lightfield import focus
from lfrig.lightfield.depth_picture import disparity_span
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats import figure, hci, spatial, views
from lfrig.lightfield.formats.png import write_pngs

REFOCUS_PICTURES = 25


@dataclass(frozen=True)
class PictureStyle:
    """How 8-bit pictures are made.

    Attributes:
        brightness: Multiplies the light.
        crosshair: The (x, y) at which a figure's EPIs cross. By default the centre.
        aperture: A refocus stack uses the views within this many steps of the centre. By default all.
        show_crosshair: Whether a figure marks where its EPIs cross.
        focus_span_px: The first and last disparity of a refocus stack. By default those of the scene.
    """

    brightness: float = 1.0
    crosshair: tuple[int, int] | None = None
    aperture: float | None = None
    show_crosshair: bool = True
    focus_span_px: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if as_number("brightness", self.brightness) < 0:
            raise wrong_argument("brightness", "zero or more", self.brightness)


Writer = Callable[[LightField, Path, PictureStyle], None]


@dataclass(frozen=True)
class Format:
    description: str
    suffix: str  # empty for a folder
    write: Writer
    bytes_per_value: float  # of the views array, to check the disk beforehand
    keeps_values: bool = False  # otherwise 8-bit sRGB
    other_suffixes: tuple[str, ...] = ()

    @property
    def suffixes(self) -> tuple[str, ...]:
        return (self.suffix, *self.other_suffixes)


def _png_views(field: LightField, folder: Path, style: PictureStyle) -> None:
    views.write_png_views(field, folder, "view_{:02d}_{:02d}.png".format, style.brightness)


def _hci(field: LightField, folder: Path, style: PictureStyle) -> None:
    def name(row: int, column: int) -> str:
        return f"input_Cam{row * field.grid + column:03d}.png"

    views.write_png_views(field, folder, name, style.brightness)
    hci.write_parameters(field, folder)


def _refocus_stack(field: LightField, folder: Path, style: PictureStyle) -> None:
    span = style.focus_span_px or disparity_span(field.disparity(), field.confidence())
    if np.shape(span) != (2,):
        raise LfrigError("A refocus stack's range is two disparities, such as (-3, 3).")
    first, last = (as_number("focus_span_px", end) for end in span)
    disparities = np.linspace(first, last, REFOCUS_PICTURES).tolist()

    def strip(ys: range) -> Bytes:
        photographs = field.refocus_lines(disparities, ys, style.aperture)
        return np.stack([field.picture(photograph, style.brightness) for photograph in photographs])

    paths = [
        folder / f"focus_{index:02d}_{disparity:+.2f}.png" for index, disparity in enumerate(disparities)
    ]
    strips = focus.strips(field.height, focus.reach_px(field.grid, disparities))
    write_pngs(paths, field.shape[2:], [partial(strip, ys) for ys in strips])


def _figure(field: LightField, path: Path, style: PictureStyle) -> None:
    x, y = style.crosshair or (field.width // 2, field.height // 2)
    if not (0 <= as_whole("x", x) < field.width and 0 <= as_whole("y", y) < field.height):
        raise LfrigError(f"EPIs cannot cross at x {x}, y {y}: a view has {field.width}×{field.height} px.")
    figure.write_figure(field, path, x, y, style.brightness, style.show_crosshair)


def _with_brightness(write: Callable[[LightField, Path, float], None]) -> Writer:
    return lambda field, path, style: write(field, path, style.brightness)


def _without_style(write: Callable[[LightField, Path], None]) -> Writer:
    return lambda field, path, style: write(field, path)


FORMATS = {
    "png": Format("Views, 8-bit PNG", "", _png_views, 0.8),
    "tiff": Format("Views, 16-bit TIFF", "", _without_style(views.write_tiff_views), 2, keeps_values=True),
    "hci": Format("HCI benchmark folder", "", _hci, 0.8),
    "npy": Format("NumPy array", ".npy", _without_style(views.write_npy), 4, keeps_values=True),
    "mat": Format("MATLAB array", ".mat", _without_style(views.write_matlab), 4, keeps_values=True),
    "mosaic": Format("Mosaic of all views", ".png", _with_brightness(views.write_mosaic), 0.8),
    "refocus": Format("Refocus stack", "", _refocus_stack, 0.8),
    "disparity": Format(
        "Disparity, PFM", ".pfm", _without_style(spatial.write_disparity), 0.16, keeps_values=True
    ),
    "figure": Format("Figure: view with EPIs", ".png", _figure, 0.05, other_suffixes=(".pdf", ".svg")),
    "depth": Format(
        "Depth in mm and confidence, TIFF",
        ".tif",
        _without_style(spatial.write_depth),
        0.32,
        keeps_values=True,
        other_suffixes=(".tiff",),
    ),
    "ply": Format("Point cloud, PLY", ".ply", _with_brightness(spatial.write_point_cloud), 0.64),
    "stereo": Format("Stereo pair", ".png", _with_brightness(spatial.write_stereo_pair), 0.08),
    "quilt": Format("Looking Glass quilt", "", _with_brightness(spatial.write_quilt), 0.5),
    "ome": Format(
        "Views, one OME-TIFF",
        ".ome.tif",
        _without_style(views.write_ome_tiff),
        2,
        keeps_values=True,
        other_suffixes=(".ome.tiff",),
    ),
}
