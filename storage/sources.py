"""Whatever can be viewed or exported: lfrig files, coded pictures and other light fields."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.findings import Finding, sentences
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats import read_light_field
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
        return (
            self
            if self.recording is None
            else Source.of_recording(Recording(self.recording.path), self.model)
        )

    def info(self) -> dict[str, Any]:
        if self.recording is not None:
            return self.recording.info()
        field = self.light_field(self.frames[0])
        return {
            "kind": "light field",
            "shape": list(field.shape),
            "encoding": field.encoding,
            **field.provenance,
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
        )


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
        return Source.of_field(read_light_field(path, **import_options), path.name)
    recording = Recording(path)
    try:
        return Source.of_recording(recording, model)
    except BaseException:
        recording.close()
        raise
