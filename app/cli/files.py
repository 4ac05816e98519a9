"""Commands that work on files."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lfrig.app.cli import common
from lfrig.app.cli.common import conclude, frame_range, progress_bar
from lfrig.core.errors import LfrigError

if TYPE_CHECKING:
    from lfrig.lightfield.formats.writers import PictureStyle
    from lfrig.lightfield.geometry import Geometry
    from lfrig.storage.sources import Source

Input = Annotated[Path, typer.Argument(help="A capture, a recording, or a light field that lfrig imports.")]
Brightness = Annotated[
    float, typer.Option(min=0.001, max=1000, help="Multiplies the light in 8-bit pictures.")
]
# Text, since a slash at the end says that a folder is meant.
OutName = Annotated[str, typer.Option(metavar="PATH", help="The file or folder to write.")]
Lens = Annotated[
    str | None,
    typer.Option(
        metavar="FOCAL_MM,F_NUMBER,PIXEL_UM,FOCUS_MM",
        help="The lens's figures, such as 25,1.4,6.45,500, for distances in millimetres.",
    ),
]
Focus = Annotated[
    tuple[float, float] | None,
    typer.Option(metavar="FIRST LAST", help="A refocus stack's disparities. By default the scene's own."),
]
At = Annotated[tuple[int, int] | None, typer.Option(metavar="X Y", help="Where a figure's EPIs cross.")]
Crosshair = Annotated[bool, typer.Option(help="Mark that place in a figure.")]


def _style(
    brightness: float, focus: tuple[float, float] | None, at: tuple[int, int] | None, crosshair: bool
) -> "PictureStyle":
    from lfrig.lightfield.formats.writers import PictureStyle

    return PictureStyle(brightness, at, show_crosshair=crosshair, focus_span_px=focus)


def parse_lens(lens: str, grid: int = 5) -> "Geometry":
    from lfrig.lightfield.geometry import Geometry

    try:
        focal_mm, f_number, pixel_um, focus_mm = map(float, lens.split(","))
    except ValueError:
        raise LfrigError(
            "--lens takes the focal length in mm, the f-number, the pixel pitch in µm and the distance in "
            f"focus in mm, such as 25,1.4,6.45,500; not {lens}."
        ) from None
    return Geometry.from_lens(focal_mm, f_number, pixel_um, focus_mm, grid)


def _with_lens(source: "Source", lens: str) -> "Source":
    if source.recording is not None:
        grid = source.recording.context.patterns.shape[-1]
    else:
        grid = source.light_field(source.frames[0]).grid
    return source.with_geometry(parse_lens(lens, grid))


def _write(
    source: "Source",
    out: str,
    form: str | None,
    frames: str,
    style: "PictureStyle",
    lens: str | None,
    overwrite: bool,
) -> None:
    from lfrig.storage.export import write_export

    with closing(source), progress_bar() as progress:
        source = _with_lens(source, lens) if lens else source
        findings = write_export(source, out, form, frame_range(frames), style, overwrite, progress)
    conclude(f"Wrote {Path(out)}", findings)


def decode(
    inputs: Annotated[
        list[Path], typer.Argument(help="A capture, a recording, or coded frames as picture files.")
    ],
    out: OutName,
    model: common.Model = None,
    black: Annotated[Path | None, typer.Option(help="A picture taken through the black aperture.")] = None,
    bayer: Annotated[
        str | None, typer.Option(help="Raw pictures' layout: RGGB, GRBG, GBRG, BGGR or none.")
    ] = None,
    bits: Annotated[int | None, typer.Option(help="How many of the pictures' low bits are used.")] = None,
    gamma: common.Gamma = None,
    frames: common.Frames = ":",
    form: common.Format = None,
    brightness: Brightness = 1.0,
    lens: Lens = None,
    focus: Focus = None,
    at: At = None,
    crosshair: Crosshair = True,
    overwrite: common.Overwrite = False,
) -> None:
    """Decode coded frames into views."""
    from lfrig.models.catalog import load_decoder
    from lfrig.storage.foreign import open_coded_pictures
    from lfrig.storage.sources import is_lfrig_file, open_source

    style = _style(brightness, focus, at, crosshair)
    if not any(map(is_lfrig_file, inputs)):
        source = open_coded_pictures(inputs, load_decoder(model or "static"), black, bayer, bits, gamma)
    elif len(inputs) > 1 or black or bayer or bits or gamma:
        raise LfrigError(
            "A capture or recording carries its own black frame and format. "
            "Decode one at a time, without those options."
        )
    else:
        source = open_source(inputs[0], model)
    _write(source, out, form, frames, style, lens, overwrite)


def export(
    path: Input,
    out: OutName,
    form: common.Format = None,
    model: common.Model = None,
    frames: common.Frames = ":",
    brightness: Brightness = 1.0,
    lens: Lens = None,
    focus: Focus = None,
    at: At = None,
    crosshair: Crosshair = True,
    flip: common.Flip = None,
    grid: common.Grid = None,
    gamma: common.Gamma = None,
    white: common.White = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write views, depth, figures, movies or trimmed recordings."""
    from lfrig.storage.sources import open_source

    style = _style(brightness, focus, at, crosshair)
    source = open_source(path, model, flip=flip, grid=grid, gamma=gamma, white=white)
    _write(source, out, form, frames, style, lens, overwrite)


def view(
    path: Input,
    model: common.Model = None,
    flip: common.Flip = None,
    grid: common.Grid = None,
    gamma: common.Gamma = None,
    white: common.White = None,
) -> None:
    """Open a file in the window."""
    from lfrig.app.window import run
    from lfrig.storage.sources import open_source

    run(None, open_source(path, model, flip=flip, grid=grid, gamma=gamma, white=white))
