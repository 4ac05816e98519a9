"""Whatever can be viewed or exported: lfrig files, coded pictures and other light fields."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, merged, sentences
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.images import list_images
from lfrig.lightfield.formats.reading import Import
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.recording import Recording

HDF5_SUFFIXES = (".h5", ".hdf5")


@dataclass(frozen=True)
class Source:
    name: str
    light_field: Callable[[int], LightField]  # by frame number
    frames: Sequence[int] = (0,)  # those that have a light field
    times_s: Array | None = None  # of every frame; None for a still
    recording: Recording | None = None
    model: ModelChoice | None = None
    findings: tuple[Finding, ...] = ()  # on the whole; each light field has its own besides
    inputs: tuple[Path, ...] = ()  # the files that it is read from, which no export may replace
    # Of its content and of how that is read. Without one, an interrupted export starts again.
    fingerprint: Callable[[], str] | None = None

    def close(self) -> None:
        if self.recording is not None:
            self.recording.close()

    @property
    def title(self) -> str:
        return self.name if self.recording is None else self.recording.path.name

    @property
    def warnings(self) -> tuple[str, ...]:
        return sentences(self.findings)

    def reopened(self) -> "Source":
        """One that stays usable when this one is closed."""
        if self.recording is None:
            return self
        again = Recording(self.recording.path)
        if again.raw.fingerprint != self.recording.raw.fingerprint:
            again.close()
            raise LfrigError(f"{again.path} has changed since it was opened. Open it again.")
        return Source.of_recording(again, self.model)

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
            "warnings": list(sentences(findings)),
            "findings": [asdict(finding) for finding in findings],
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
            recording.decodable.tolist(),
            times,
            recording,
            decoder,
            recording.findings,
            (recording.path,),
            lambda: recording.raw.fingerprint,
        )

    @classmethod
    def of_import(cls, path: Path, **options: Any) -> "Source":
        """`options` are those of `read_light_field`."""
        imported = Import(path, **options)
        if not imported.times_s:
            return replace(cls.of_field(imported.light_field(), path.name), inputs=(path,))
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

        return cls(path.name, light_field, frames, times, None, None, findings, (path,), fingerprint)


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


def open_source(path: Path, model: ModelChoice | None = None, **import_options: Any) -> Source:
    if not is_lfrig_file(path):
        return Source.of_import(path, **import_options)
    recording = Recording(path)
    try:
        return Source.of_recording(recording, model)
    except BaseException:
        recording.close()
        raise
