"""Exporting a source. Long exports check the disk first, stream, and carry on after an interruption."""

import io
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import read_json, refuse_existing, replacing, require_space, write_json
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.movies import MOVIE_SUFFIXES, write_movie
from lfrig.lightfield.formats.pictures import orbit_viewpoint
from lfrig.lightfield.formats.sidecar import Sidecar, sidecar_path
from lfrig.lightfield.formats.writers import FORMATS, Look
from lfrig.storage.frame_times import write_frame_times
from lfrig.storage.recording import Recording
from lfrig.storage.sources import HDF5_SUFFIXES, Source

DESCRIPTIONS = {name: form.description for name, form in FORMATS.items()} | {
    "movie": "Movie over time",
    "orbit": "Movie over viewpoint",
    "times": "Frame times, CSV",
}
ORBIT_PICTURES, ORBIT_S = 48, 1.92
PLAIN = Look()
MAX_GIF_PIXELS = 2e9  # a GIF is assembled in memory
_BY_SUFFIX = {
    ".npy": "npy",
    ".mat": "mat",
    ".pfm": "disparity",
    ".png": "mosaic",
    ".csv": "times",
    ".mp4": "movie",
    ".gif": "movie",
}


def export(
    source: "Source | Recording | LightField",
    out: str | os.PathLike[str],
    form: str | None = None,
    *,
    frames: slice = slice(None),
    look: Look = PLAIN,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> tuple[str, ...]:
    """Write `source` as `form`, or as the suffix of `out` implies. Returns the light field's warnings."""
    if not isinstance(source, Source):
        source = Source.of_recording(source) if isinstance(source, Recording) else Source.of_field(source)
    out = Path(out)
    form = _choose_format(out, form, source)
    chosen = list(source.frames)
    if source.times_s is not None:
        wanted = range(len(source.times_s))[frames]
        chosen = [index for index in chosen if index in wanted]
    if form == "times":
        refuse_existing(out, overwrite)
        write_frame_times(source, out)
        return ()
    if not chosen:
        raise LfrigError(
            "None of those frames has a light field: each needs a good frame on both sides. "
            "Choose other --frames."
        )
    first = source.light_field(chosen[0])
    job = _Job(source, first, chosen, out, form, look, overwrite, progress)
    if form not in FORMATS:
        job.movie()
    elif source.times_s is None or (
        len(chosen) == 1 and form != "npy" and out.suffix.lower() == FORMATS[form].suffix != ""
    ):
        job.still()
    elif form == "npy":
        job.array()
    else:
        job.series()
    return source.warnings + first.warnings


def _choose_format(out: Path, form: str | None, source: Source) -> str:
    suffix = out.suffix.lower()
    if suffix in HDF5_SUFFIXES or (
        form is None and suffix in (".tif", ".tiff", ".jpg", ".jpeg", ".avi", ".npz")
    ):
        raise LfrigError(
            f"lfrig does not export {suffix} files. "
            f"Give a folder (with --format tiff for TIFF views) or one of: {', '.join(_BY_SUFFIX)}."
        )
    form = form or _BY_SUFFIX.get(suffix, "png")
    if form not in DESCRIPTIONS:
        raise LfrigError(f"There is no format {form}. Choose one of: {', '.join(DESCRIPTIONS)}.")
    if form in ("movie", "orbit") and suffix not in MOVIE_SUFFIXES:
        raise LfrigError(f"A movie's name must end in {' or '.join(MOVIE_SUFFIXES)}.")
    return "orbit" if form == "movie" and source.times_s is None else form


class _Job:
    def __init__(
        self,
        source: Source,
        first: LightField,
        frames: Sequence[int],
        out: Path,
        form: str,
        look: Look,
        overwrite: bool,
        progress: Progress,
    ) -> None:
        self.source, self.first, self.frames, self.out = source, first, frames, out
        self.form, self.look, self.overwrite, self.progress = form, look, overwrite, progress
        raw = form in FORMATS and FORMATS[form].keeps_values
        self.sidecar = Sidecar(
            format=form,
            source=source.name,
            encoding=first.encoding if raw else "srgb",
            white_balance=(first.white_balance[0], first.white_balance[1], first.white_balance[2])
            if raw
            else NEUTRAL,
            provenance=first.provenance,
            options={name: str(value) for name, value in asdict(look).items()},
            frames=list(frames) if source.times_s is not None else [],
        )

    def _fields(self, frames: Sequence[int]) -> Iterator[tuple[int, LightField]]:
        for done, index in enumerate(frames, len(self.frames) - len(frames)):
            self.progress("Exporting", done, len(self.frames))
            yield index, self.first if index == self.frames[0] else self.source.light_field(index)
        self.progress("Exporting", len(self.frames), len(self.frames))

    def _earlier(self, folder: bool) -> Sidecar | None:
        """The sidecar of this same job, begun before."""
        path = sidecar_path(self.out, folder)
        if self.overwrite or not path.exists():
            return None
        earlier, varying = read_json(path, Sidecar), {"frames", "complete"}
        return (
            earlier
            if earlier.model_dump(exclude=varying) == self.sidecar.model_dump(exclude=varying)
            else None
        )

    def _note(self, folder: bool, complete: bool) -> None:
        write_json(sidecar_path(self.out, folder), self.sidecar.model_copy(update={"complete": complete}))

    def _require_space(self, fields: int) -> None:
        require_space(self.out, fields * math.prod(self.first.shape) * FORMATS[self.form].bytes_per_value)

    def _write(self, field: LightField, path: Path) -> None:
        form = FORMATS[self.form]
        if form.suffix:
            with replacing(path) as draft:
                form.write(field, draft, self.look)
            return
        # Made aside and moved in, so that an interruption leaves no folder that looks whole.
        merging = path.exists()
        draft = path / ".partial" if merging else path.with_name(f".partial-{path.name}")
        draft.mkdir(parents=True, exist_ok=True)
        try:
            form.write(field, draft, self.look)
            if not merging:
                draft.replace(path)
                return
            for stale in (
                file for pattern in ("view_??_??.*", "input_Cam???.png") for file in path.glob(pattern)
            ):
                stale.unlink()
            for file in draft.iterdir():
                file.replace(path / file.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def still(self) -> None:
        suffix = FORMATS[self.form].suffix
        if suffix and self.out.suffix.lower() != suffix:
            raise LfrigError(f"The name of a {self.form} file must end in {suffix}.")
        refuse_existing(self.out, self.overwrite)
        self._require_space(1)
        for _, field in self._fields(self.frames):
            self._write(field, self.out)
        self._note(not suffix, True)

    def series(self) -> None:
        """A folder with an entry for each frame. Parts chosen by --frames may share it."""
        suffix, earlier = FORMATS[self.form].suffix, self._earlier(True)
        if suffix and self.out.suffix.lower() == suffix:
            raise LfrigError(
                f"A {suffix} file holds one frame. "
                f"Choose one with --frames, or give a folder and --format {self.form}."
            )
        refuse_existing(self.out, self.overwrite or earlier is not None)
        paths = {index: self.out / f"frame_{index:06d}{suffix}" for index in self.frames}
        left = [index for index, path in paths.items() if not (earlier and path.exists())]
        self._require_space(len(left))
        self.sidecar.frames = sorted({*self.frames, *(earlier.frames if earlier else ())})
        self._note(True, False)
        for index, field in self._fields(left):
            self._write(field, paths[index])
        self._note(
            True, all((self.out / f"frame_{index:06d}{suffix}").exists() for index in self.sidecar.frames)
        )

    def array(self) -> None:
        refuse_existing(self.out, self.overwrite)
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": "<f4", "fortran_order": False, "shape": (len(self.frames), *self.first.shape)}
        )
        draft = self.out.with_name(f"{self.out.name}.partial")
        earlier = self._earlier(False)
        size = 4 * math.prod(self.first.shape)
        resuming = earlier is not None and earlier.frames == self.frames and draft.exists()
        done = max(0, draft.stat().st_size - header.tell()) // size if resuming else 0
        self._require_space(len(self.frames) - done)
        self._note(False, False)
        with draft.open("r+b" if resuming else "wb") as file:
            file.write(header.getvalue())
            file.seek(header.tell() + done * size)
            for _, field in self._fields(self.frames[done:]):
                for row, column in np.ndindex(field.grid, field.grid):
                    file.write(np.ascontiguousarray(field.view(row, column)).data)
        draft.replace(self.out)
        self._note(False, True)

    def movie(self) -> None:
        refuse_existing(self.out, self.overwrite)
        pixels = (
            self.first.height
            * self.first.width
            * (ORBIT_PICTURES if self.form == "orbit" else len(self.frames))
        )
        gif = self.out.suffix.lower() == ".gif"
        if gif and pixels > MAX_GIF_PIXELS:
            raise LfrigError(
                f"A GIF may hold {MAX_GIF_PIXELS / 1e9:.0f} gigapixels in all. "
                "Export an MP4, or fewer --frames."
            )
        require_space(self.out, pixels * (0.7 if gif else 0.1))
        with replacing(self.out) as draft:
            write_movie(
                draft,
                self._orbit() if self.form == "orbit" else self._over_time(),
                str(self.first.provenance),
            )
        self._note(False, True)

    def _orbit(self) -> Iterator[tuple[float, Array]]:
        for step in range(ORBIT_PICTURES):
            self.progress("Exporting", step + 1, ORBIT_PICTURES)
            view = self.first.view(*orbit_viewpoint(step / ORBIT_PICTURES, self.first.grid - 1))
            yield step * ORBIT_S / ORBIT_PICTURES, self.first.picture(view, self.look.brightness)

    def _over_time(self) -> Iterator[tuple[float, Array]]:
        times = self.source.times_s
        assert times is not None
        for index, field in self._fields(self.frames):
            yield (
                times[index] - times[self.frames[0]],
                field.picture(field.view(field.centre, field.centre), self.look.brightness),
            )
