"""Import a light field from whichever form it is in."""

import math
import os
from pathlib import Path

import numpy as np

from lfrig.core.arguments import as_number, as_path, as_whole, require_type
from lfrig.core.arrays import Array
from lfrig.core.errors import AmbiguousError, LfrigError, NoLightFieldError
from lfrig.core.findings import Finding, at_frame
from lfrig.core.output import is_half_replaced
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.formats import arrays, hci, images
from lfrig.lightfield.formats.axes import with_right_axes
from lfrig.lightfield.formats.loading import StoredViews, load_views
from lfrig.lightfield.formats.sidecar import Sidecar, read_series_sidecar, read_sidecar

FLIPS = {"none": (), "rows": (0,), "columns": (1,), "both": (0, 1)}
ASSUMED_FRAMES_PER_S = 12
_WHOLE_FORMATS = ("png", "tiff", "hci", "npy", "mat", "mosaic", "ome")  # the exports that keep every view


def read_light_field(
    path: str | os.PathLike[str],
    *,
    flip: str | None = None,
    grid: int | None = None,
    gamma: str | None = None,
    white: float | None = None,
    central: int | None = None,
    frame: int | None = None,
) -> LightField:
    """Read a folder of views, an HCI scene, .npy, .mat, a mosaic, an ESLF, or a TIFF stack of views.

    Args:
        path: The file or folder.
        flip: Reverses the views' "rows", "columns", "both" or "none".
        grid: The views per side of a mosaic or an ESLF.
        gamma: "linear" or "srgb", in place of what the file says or its type suggests.
        white: The value that stands for 1, likewise.
        central: Keeps only this many views a side.
        frame: Which light field of an exported recording. By default the first.
    """
    imported = Import(as_path("path", path), flip=flip, grid=grid, gamma=gamma, white=white, central=central)
    first = next(iter(imported.times_s), None)
    field = imported.light_field(first if frame is None else as_whole("frame", frame))
    if frame is None and len(imported.times_s) > 1:
        cause = f"{imported.path.name} holds {len(imported.times_s)} light fields, and this is the first."
        field.findings += (Finding("frame", "doubtful", cause, "In Python, frame= chooses another."),)
    return field


class Import:
    """One light field on disk, or those of an exported recording. The options are `read_light_field`'s.

    Attributes:
        times_s: The time of each frame of a recording. Empty for a single light field.
    """

    def __init__(
        self,
        path: Path,
        *,
        flip: str | None = None,
        grid: int | None = None,
        gamma: str | None = None,
        white: float | None = None,
        central: int | None = None,
    ) -> None:
        _check_options(flip, gamma, white, grid=grid, central=central)
        self.path, self._flip, self._grid, self._gamma = path, flip, grid, gamma
        self._white, self._central = white, central
        if is_half_replaced(path):
            raise LfrigError(f"{path} is half replaced by an export that did not end. Repeat that export.")
        if not path.exists():
            raise LfrigError(f"There is no file or folder {path}. Check the name.")
        self.sidecar, self._frame = read_sidecar(path), None
        self.times_s = _stored_frames(path, self.sidecar)
        if self.sidecar is None and (series := read_series_sidecar(path)):
            self.sidecar, self._frame = series
        if self.sidecar and self.sidecar.format not in _WHOLE_FORMATS:
            raise LfrigError(
                f"{path} is lfrig's {self.sidecar.format} export, which is not a whole light field. "
                "Open what it was made from."
            )

    def light_field(self, frame: int | None = None, progress: Progress = no_progress) -> LightField:
        path, sidecar = self.path, self.sidecar
        if frame is None:
            stored, frame = (
                load_views(path, sidecar, self._grid, self._central, progress=progress),
                self._frame,
            )
        elif frame not in self.times_s:
            raise NoLightFieldError(f"{path} has no light field for frame {frame}.")
        elif sidecar and path.is_dir():
            stored = load_views(path / sidecar.entry(frame), sidecar, self._grid, self._central)
        else:
            stored = load_views(path, sidecar, self._grid, self._central, list(self.times_s).index(frame))
        field = self._interpret(stored)
        if path.is_dir() and not sidecar:
            field.geometry = hci.read_geometry(path, field)
        if sidecar:
            field.provenance, field.white_balance = dict(sidecar.provenance), sidecar.white_balance
            field.geometry = sidecar.geometry
            for found in sidecar.findings:
                if frame is None or not found.frames:
                    field.findings += (found,)
                elif frame in found.frames:
                    field.findings += at_frame([found], frame)
        return field

    def _interpret(self, stored: StoredViews) -> LightField:
        """Options count first, then the sidecar, then the files' headers, then their type."""
        path, views, white, findings = self.path, stored.views, self._white, []
        encoding = self._gamma or (self.sidecar.encoding if self.sidecar else stored.encoding)
        if encoding is None:
            encoding = "srgb" if views.dtype == np.uint8 or stored.png else "linear"
            if stored.png and views.dtype == np.uint16:
                cause = f"{path.name} does not say whether it is linear. It is taken as sRGB."
                findings.append(
                    Finding("encoding", "doubtful", cause, "If it is linear, give --gamma linear.")
                )
        if white is None and stored.white is not None and views.max() <= stored.white:
            white = stored.white
        views = _scaled(path, views, white, own=self.sidecar is not None)
        if (side := self._central) and not all(view.any() for row in views for view in row) and views.any():
            raise LfrigError(
                f"Some of the central {side}×{side} views of {path} are black. Use a smaller grid."
            )
        if self.sidecar is None:  # lfrig's own exports have the right axes
            views, found = with_right_axes(path, views, self._flip)
            findings += found
        views = np.flip(views, FLIPS[self._flip or "none"])
        field = ArrayField(views, "linear" if encoding == "linear" else "srgb")
        field.findings = tuple(findings)
        return field


def _stored_frames(path: Path, sidecar: Sidecar | None) -> dict[int, float]:
    frames, times_s = (sidecar.frames, sidecar.times_s) if sidecar else ([], [])
    if path.suffix.lower() == ".npy" and path.is_file():
        shape = arrays.map_numpy(path).shape
        if not (arrays.has_time_axis(shape) or (frames and len(shape) > 4 and shape[0] == len(frames))):
            return {}
        if shape[0] != len(frames):
            frames = list(range(shape[0]))
    elif not path.is_dir():
        return {}
    if len(times_s) != len(frames):
        times_s = [frame / ASSUMED_FRAMES_PER_S for frame in frames]
    times = dict(zip(frames, times_s, strict=True))
    if sidecar and frames and path.is_dir():
        times = {frame: time for frame, time in times.items() if (path / sidecar.entry(frame)).exists()}
        if not times:
            raise LfrigError(f"{path} holds none of the light fields that it lists. Repeat its export.")
    return times


def expand_scenes(paths: list[Path]) -> list[Path]:
    """A folder without pictures stands for the light fields inside it. Notes beside them are passed over."""
    scenes = []
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() and len(images.list_images(path)) < 4 else []
        scenes += [
            item
            for item in inside
            if not item.name.startswith(".") and (item.is_dir() or item.suffix.lower() in (".npy", ".mat"))
        ] or [path]
    return [scene for scene in scenes if scene.suffix not in (".md", ".txt")] or scenes


def _check_options(flip: str | None, gamma: str | None, white: float | None, **sides: int | None) -> None:
    for name, text in (("flip", flip), ("gamma", gamma)):
        require_type(name, text, str | None, "text")
    if flip not in (None, *FLIPS):
        raise LfrigError(f"--flip takes {', '.join(FLIPS)}, not {flip}.")
    if gamma not in (None, "linear", "srgb"):
        raise LfrigError(f"--gamma takes linear or srgb, not {gamma}.")
    if white is not None and as_number("white", white) <= 0:
        raise LfrigError(f"--white takes a number above zero, not {white}.")
    for name, side in sides.items():
        if side is not None and as_whole(name, side) < 2:
            raise LfrigError(f"`{name}` must be at least 2 views a side, not {side}.")


def _scaled(path: Path, views: Array, white: float | None, own: bool) -> Array:
    """Values in the whole range of uint8 or uint16, or floats near 0..1. lfrig's `own` are so already."""
    views = views.astype(views.dtype.newbyteorder("="), copy=False)
    if views.dtype == np.uint8 and white is None:
        return views
    peak = float(views.max())
    if not math.isfinite(peak + float(views.min())):
        raise LfrigError(f"{path} holds NaN or infinite values. Replace them.")
    if white is not None:
        return np.divide(views, white, dtype=np.float32)
    if views.dtype == np.uint16 and (own or not 0 < peak < 4096):
        return views
    if views.dtype.kind == "f" and (own or peak <= 4):
        return views
    raise AmbiguousError(
        f"The values in {path} reach {peak:g}, so their scale is unclear. "
        "Give the value of white with --white (white= in Python), such as 255 or 4095.",
        "white",
        "Which value stands for white?",
        {str(white): white for white in (255, 1023, 4095, 65535)},
    )
