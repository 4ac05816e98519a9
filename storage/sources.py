"""Whatever can be viewed or exported: lfrig files, coded pictures and other light fields."""

import copy
import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypedDict

import h5py
import numpy as np
from typing_extensions import Unpack

from lfrig.core.arguments import as_path, as_whole, require_type
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, as_plain, merged, sentences
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.field import LightField
from lfrig.lightfield.geometry import Geometry
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.library import HDF5_SUFFIXES
from lfrig.storage.recording import Recording


class ImportOptions(TypedDict, total=False):
    """How to read a light field from elsewhere. `read_light_field` explains them."""

    flip: str | None
    grid: int | None
    gamma: str | None
    white: float | None
    central: int | None


@dataclass(frozen=True)
class Source:
    """One light field, or one for each of many frames. `open_source` makes one from a path.

    Attributes:
        name: What it is called in sidecars.
        light_field: Gives that of a frame number. An export calls it on other threads.
        frames: Those that have a light field.
        times_s: The time of every frame. None for a still.
        recording: The open file, if it is a capture or a recording.
        model: Its decoder, if one was chosen.
        findings: On the whole. Each light field has its own besides.
        inputs: The files that it is read from, which no export may replace.
        fingerprint: Of its content and of how that is read. Without one, an interrupted export starts again.
        geometry: In place of the file's own.
    """

    name: str
    light_field: Callable[[int], LightField]
    frames: Sequence[int] = (0,)
    times_s: Array | None = None
    recording: Recording | None = None
    model: ModelChoice | None = None
    findings: tuple[Finding, ...] = ()
    inputs: tuple[Path, ...] = ()
    fingerprint: Callable[[], str] | None = None
    geometry: Geometry | None = None

    def close(self) -> None:
        if self.recording is not None:
            self.recording.close()

    @property
    def title(self) -> str:
        return self.name if self.recording is None else self.recording.path.name

    @property
    def warnings(self) -> tuple[str, ...]:
        return sentences(self.findings)

    @property
    def is_video(self) -> bool:
        return self.times_s is not None

    def choose_frames(self, frames: slice) -> list[int]:
        """Those of them that have a light field. If there are none, the error says why."""
        if self.recording is not None:
            self.recording.context.decoder(self.model)
        wanted = range(1 if self.times_s is None else len(self.times_s))[frames]
        if chosen := [index for index in self.frames if index in wanted]:
            return chosen
        if not self.is_video:
            raise LfrigError(f"{self.title} holds one light field, and no others. Leave out --frames.")
        if not self.frames:
            cause = " ".join(finding.cause for finding in self.findings)
            raise LfrigError(
                f"{self.title} has no light field: each needs a good frame on both sides. {cause}".strip()
            )
        raise LfrigError(
            "None of those frames has a light field: each needs a good frame on both sides. "
            f"Choose --frames between {self.frames[0]} and {self.frames[-1]}."
        )

    def reopened(self) -> "Source":
        """One that stays usable when this one is closed."""
        return self.with_model(self.model)

    def decoders(self) -> list[str]:
        """The shipped ones that fit its frames."""
        if self.recording is None or self.recording.kind == "pinholes":
            return []
        return self.recording.context.shipped_decoders

    def with_geometry(self, geometry: Geometry) -> "Source":
        """The same source, on the same handle, whose light fields have this geometry."""
        require_type("geometry", geometry, Geometry, "an `lfrig.Geometry`")

        def light_field(index: int) -> LightField:
            field = copy.copy(self.light_field(index))
            field.geometry = geometry if self.recording is None else geometry.for_grid(field.grid)
            return field

        return replace(self, light_field=light_field, geometry=geometry)

    def with_model(self, model: ModelChoice | None) -> "Source":
        """With a handle of its own, and another decoder. None is the one that the file gets by default."""
        if self.recording is None:
            return self
        again = Recording(self.recording.path)
        with ExitStack() as failed:
            failed.enter_context(again)
            if again.raw.fingerprint != self.recording.raw.fingerprint:
                raise LfrigError(f"{again.path} has changed since it was opened. Open it again.")
            source = Source.of_recording(again, model)
            failed.pop_all()
        return source.with_geometry(self.geometry) if self.geometry else source

    def info(self) -> dict[str, Any]:
        if self.recording is not None:
            return self.recording.info()
        field = self.light_field(self.frames[0])
        findings = merged((*self.findings, *field.findings))
        return {
            "kind": "light field" if self.times_s is None else "light fields",
            **({} if self.times_s is None else {"light_fields": len(self.frames)}),
            "shape": list(field.shape),
            "encoding": field.encoding,
            **field.provenance,
            "geometry": field.geometry and field.geometry.model_dump(mode="json"),
            **as_plain(findings),
        }

    @classmethod
    def of_field(cls, field: LightField, name: str = "light field") -> "Source":
        return cls(name, lambda index: field)

    @classmethod
    def of_recording(cls, recording: Recording, model: ModelChoice | None = None) -> "Source":
        decoder = recording.context.decoder(model) if model else None
        times = np.asarray(recording.index["time_s"]) if recording.kind == "recording" else None
        name = f"{recording.path.name} of {recording.context.conditions.created.isoformat()}"
        return cls(
            name,
            lambda index: recording.light_field(index, decoder),
            frames=recording.frames_for(decoder).tolist(),
            times_s=times,
            recording=recording,
            model=decoder,
            findings=recording.findings,
            inputs=(recording.path,),
            fingerprint=lambda: recording.raw.fingerprint,
        )

    @classmethod
    def of_import(
        cls, path: Path, progress: Progress = no_progress, **options: Unpack[ImportOptions]
    ) -> "Source":
        # The libraries for pictures are slow to import, and lfrig's own files need none of them.
        from lfrig.lightfield.formats.images import list_images
        from lfrig.lightfield.formats.reading import Import

        imported = Import(path, **options)
        if not imported.times_s:
            return replace(cls.of_field(imported.light_field(None, progress), path.name), inputs=(path,))
        frames, sidecar = sorted(imported.times_s), imported.sidecar
        light_field = lru_cache(1)(imported.light_field)
        light_field(frames[0])  # so that any question about the file is asked now
        times = np.interp(np.arange(frames[-1] + 1), frames, [imported.times_s[frame] for frame in frames])
        findings = sidecar.findings if sidecar else ()
        if sidecar and path.is_dir() and len(frames) < len(sidecar.frames):
            cause = f"{path.name} holds only {len(frames)} of its {len(sidecar.frames)} light fields."
            findings += (Finding("incomplete", "doubtful", cause, "Repeat its export."),)

        def fingerprint() -> str:
            entries = (
                [path / sidecar.entry(frame) for frame in frames] if sidecar and path.is_dir() else [path]
            )
            files = [
                file for entry in entries for file in (list_images(entry) if entry.is_dir() else [entry])
            ]
            return fingerprint_of(files, frames, sorted(options.items()))

        return cls(
            path.name, light_field, frames, times, findings=findings, inputs=(path,), fingerprint=fingerprint
        )


def left_out(frame: int, error: LfrigError) -> Finding:
    """The finding on a frame that was passed over, since its light field raised `error`."""
    return Finding("left-out", "doubtful", f"Light fields were left out. {error}", frames=(frame,))


def check_frames(frames: slice) -> None:
    require_type("frames", frames, slice, "a slice")
    for bound in (frames.start, frames.stop, frames.step):
        if bound is not None:
            as_whole("frames", bound)
    if frames.step is not None and frames.step < 1:
        raise LfrigError("The step from one frame to the next must be at least 1.")


def fingerprint_of(files: Iterable[Path], *options: object) -> str:
    """For a source that is these files' bytes, in this order, read with these options."""
    digest = hashlib.sha256(repr(options).encode())
    for path in files:
        with path.open("rb") as file:
            digest.update(f"{path.stat().st_size} bytes".encode())
            while block := file.read(1 << 22):
                digest.update(block)
    return digest.hexdigest()


def is_lfrig_file(path: Path) -> bool:
    """Going by the name, so that a damaged one is reported as such; or by the content, whatever the name."""
    return path.suffix.lower() in HDF5_SUFFIXES or (
        path.suffix.lower() != ".mat" and path.is_file() and h5py.is_hdf5(path)
    )


def open_source(
    path: str | os.PathLike[str],
    model: ModelChoice | None = None,
    progress: Progress = no_progress,
    **import_options: Unpack[ImportOptions],
) -> Source:
    """Open a capture, a recording, or a light field from elsewhere.

    Args:
        path: The file or folder.
        model: The decoder of a capture or a recording.
        progress: Called between the views of an import. It may raise, to interrupt.
        import_options: Those of `read_light_field`.
    """
    path = as_path("path", path)
    if not is_lfrig_file(path):
        if model is not None and path.exists():
            raise LfrigError(
                f"{path} is read as a light field, which needs no decoder. "
                "Leave out --model, or give coded pictures to `lfrig decode`."
            )
        return Source.of_import(path, progress, **import_options)
    if given := [name for name, value in import_options.items() if value is not None]:
        raise LfrigError(
            f"--{given[0]} is for light fields from elsewhere, and {path} is lfrig's own. "
            "Leave it out, or export the file first."
        )
    recording = Recording(path)
    try:
        return Source.of_recording(recording, model)
    except BaseException:
        recording.close()
        raise
