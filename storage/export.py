"""Exporting a source: which form a name asks for, and which frames."""

import mimetypes
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lfrig.core.arguments import as_flag, as_path, require_callable, require_type
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, sentences
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.movies import MOVIE_SUFFIXES
from lfrig.lightfield.formats.writers import FORMATS, PictureStyle
from lfrig.lightfield.geometry import Geometry
from lfrig.storage import export_forms
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.export_job import ExportJob
from lfrig.storage.export_series import write_series
from lfrig.storage.frame_times import write_frame_times
from lfrig.storage.library import HDF5_SUFFIXES
from lfrig.storage.recording import Recording
from lfrig.storage.sources import Source, check_frames
from lfrig.storage.trimming import write_raw

DESCRIPTIONS = {name: form.description for name, form in FORMATS.items()} | {
    "movie": "Movie over time",
    "orbit": "Movie over viewpoint",
    "times": "Frame times, CSV",
    "raw": "Raw frames, trimmed",
}
PLAIN = PictureStyle()
_BY_SUFFIX = {
    ".npy": "npy",
    ".mat": "mat",
    ".pfm": "disparity",
    ".png": "mosaic",
    ".pdf": "figure",
    ".svg": "figure",
    ".ply": "ply",
    ".ome.tif": "ome",
    ".ome.tiff": "ome",
    ".csv": "times",
    ".mp4": "movie",
    ".gif": "movie",
    **dict.fromkeys(HDF5_SUFFIXES, "raw"),
}
_FILE_SUFFIXES = {*mimetypes.types_map, *_BY_SUFFIX, ".npz", ".mkv", ".webp", ".exr", ".7z", ".3gp", ".3mf"}
_LIKE_A_SUFFIX = re.compile(r"\.(ome\.tiff?|[a-z][a-z0-9]{0,7})$")


@dataclass(frozen=True)
class ExportForm:
    """One choice of export.

    Attributes:
        name: The `form` of `export`.
        description: For a menu.
        suffix: Of the file. Empty for a folder.
        whole_video: Whether one file holds many frames.
    """

    name: str
    description: str
    suffix: str
    whole_video: bool


def forms_for(source: Source) -> list[ExportForm]:
    """What a source can be exported as, with an entry for each suffix."""
    suffixes: dict[str, tuple[str, ...]] = {}
    if source.frames:
        suffixes |= {name: form.suffixes for name, form in FORMATS.items()}
        suffixes |= {"movie": MOVIE_SUFFIXES if source.is_video else (), "orbit": MOVIE_SUFFIXES}
    if source.recording is not None:
        suffixes |= {"times": (".csv",) if source.is_video else (), "raw": HDF5_SUFFIXES[:1]}
    return [
        ExportForm(name, DESCRIPTIONS[name], suffix, name not in FORMATS or name == "npy")
        for name in suffixes
        for suffix in suffixes[name]
    ]


def export(
    source: Source | Recording | LightField,
    out: str | os.PathLike[str],
    form: str | None = None,
    *,
    frames: slice = slice(None),
    model: ModelChoice | None = None,
    geometry: Geometry | None = None,
    style: PictureStyle = PLAIN,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> tuple[str, ...]:
    """Write light fields to a file or folder. Repeating an interrupted export carries it on.

    Args:
        source: A light field, or an open capture or recording.
        out: The file or folder.
        form: One of `DESCRIPTIONS`. By default the suffix of `out` decides.
        frames: Which frames of a recording. The slice may have a step.
        model: The decoder of a capture or a recording, in place of its default. A raw file then holds it.
        geometry: In place of the source's own, if it has one.
        style: How 8-bit pictures are made.
        overwrite: Whether an earlier export may be replaced.
        progress: Called before each light field. It may raise, to interrupt.

    Returns:
        The warnings of the source and of all the light fields, as the sidecar has them.
    """
    require_type("source", source, Source | Recording | LightField, "a light field or an open recording")
    require_type("form", form, str | None, "the name of a format")
    require_type("style", style, PictureStyle, "a PictureStyle")
    require_callable("progress", progress)
    if isinstance(source, Recording):
        source = Source.of_recording(source, model)
    elif model is not None:
        raise LfrigError("`model` is for an open capture or recording. This source has its views already.")
    elif isinstance(source, LightField):
        source = Source.of_field(source)
    if geometry is not None:
        source = source.with_geometry(geometry)
    overwrite = as_flag("overwrite", overwrite)
    return sentences(write_export(source, out, form, frames, style, overwrite, progress))


def write_export(
    source: Source,
    out: str | os.PathLike[str],
    form: str | None,
    frames: slice,
    style: PictureStyle,
    overwrite: bool,
    progress: Progress,
) -> tuple[Finding, ...]:
    """`export`, for callers that want the findings themselves."""
    path = as_path("out", out)
    check_frames(frames)
    meant_as_folder = os.fspath(out).endswith(("/", os.sep)) or os.path.isdir(path)  # noqa: PTH112
    suffix = _suffix_of(path)
    if meant_as_folder and suffix not in _BY_SUFFIX:
        suffix = ""
    form = _choose_format(suffix, form, source)
    if form == "times":
        _require_suffix(suffix, form, (".csv", ".txt", ""))
        write_frame_times(source, path, frames, overwrite)
        return source.findings
    if form == "raw":
        _require_suffix(suffix, form, HDF5_SUFFIXES)
        return write_raw(source, path, frames, overwrite, progress)
    with ExportJob(source, source.choose_frames(frames), path, form, style, overwrite, progress) as job:
        _choose_writer(job, suffix, meant_as_folder)(job)
    return job.findings


def _choose_writer(job: ExportJob, suffix: str, meant_as_folder: bool) -> Callable[[ExportJob], None]:
    form = job.form
    if form in ("movie", "orbit"):
        _require_suffix(suffix, form, MOVIE_SUFFIXES)
        return export_forms.write_movie
    if form == "npy" and job.is_video:
        _require_suffix(suffix, form, (".npy",))
        return export_forms.write_array
    if FORMATS[form].suffix and (not job.is_video or suffix in FORMATS[form].suffixes):
        _require_suffix(suffix, form, FORMATS[form].suffixes)
        if len(job.frames) > 1:
            raise LfrigError(
                f"A {suffix} file holds one frame. "
                f"Choose one with --frames, or give a folder and --format {form}."
            )
        return export_forms.write_one
    if suffix in _FILE_SUFFIXES and not meant_as_folder:
        raise LfrigError(
            f"This {form} export is a folder, and lfrig does not export it as a {suffix} file. "
            f"Leave {suffix} out of the name."
        )
    return write_series if job.is_video else export_forms.write_one


def _suffix_of(path: Path) -> str:
    """In lower case. Empty if the name ends in what is no kind of file, as "1.5ms" and "2024.01.02" do."""
    if ending := _LIKE_A_SUFFIX.search(path.name.lower()):
        return ending[0]
    return path.suffix.lower() if path.suffix.lower() in _FILE_SUFFIXES else ""


def _choose_format(suffix: str, form: str | None, source: Source) -> str:
    if suffix in HDF5_SUFFIXES and form not in (None, "raw"):
        raise LfrigError(
            f"lfrig does not export {form} as {suffix}, which holds raw frames. Choose another name."
        )
    if form is None and suffix in FORMATS["depth"].suffixes:
        raise LfrigError(
            f"lfrig does not export a plain {suffix} file without --format. "
            "For a depth map give --format depth. "
            "For the views, end the name in .ome.tif, or give a folder and --format tiff."
        )
    if form is None and suffix and suffix not in _BY_SUFFIX:
        raise LfrigError(
            f"lfrig does not export {suffix} files. Give one of: {', '.join(_BY_SUFFIX)}; "
            "or a folder, ending in / if its name has a dot."
        )
    form = form or _BY_SUFFIX.get(suffix, "png")
    if form not in DESCRIPTIONS:
        raise LfrigError(f"There is no format {form}. Choose one of: {', '.join(DESCRIPTIONS)}.")
    return "orbit" if form == "movie" and not source.is_video else form


def _require_suffix(suffix: str, form: str, allowed: tuple[str, ...]) -> None:
    if suffix not in allowed:
        raise LfrigError(f"The name of a {form} file must end in {' or '.join(filter(None, allowed))}.")
