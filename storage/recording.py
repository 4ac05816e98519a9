"""Reading captures and recordings, lazily."""

import operator
import os
import zlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, Severity, at_frame, merged
from lfrig.lightfield.field import LightField
from lfrig.lightfield.hdf5 import open_stamped, read_array, reading
from lfrig.models.card import ModelFile
from lfrig.models.decoder import MAX_PIXELS
from lfrig.storage.conditions import Conditions, Context, ModelChoice
from lfrig.storage.developing import Shots, decode, inspect
from lfrig.storage.frames import Frame, Verdict
from lfrig.storage.still import MAX_AVERAGE, Capture

MAX_FRAMES = 20_000_000
_UNSYNCED_FRAMES = 400  # more than a second's worth: after a power cut these may not have reached the disk


class NoLightFieldError(LfrigError, IndexError):
    """A frame lacks a good neighbour."""


class Recording:
    """A file of raw frames. `kind` is "recording", or for stills "capture" or "pinholes"."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = file = open_stamped(path, ("capture", "recording", "pinholes"))
        try:
            with reading(path):
                self._load(file)
        except BaseException:
            file.close()
            raise
        self._recent_frame = lru_cache(4)(self.frame)

    def _load(self, file: Any) -> None:
        self.kind, self._frames = str(file.attrs["kind"]), file["frames"]
        count, height, width = self._frames.shape
        if max(count, len(file["index"])) > MAX_FRAMES or height * width > MAX_PIXELS:
            raise LfrigError(
                f"{self.path} claims {count} frames of {width}×{height}, past the limits of {MAX_FRAMES:,} "
                f"frames and {MAX_PIXELS // 10**6} megapixels."
            )
        conditions = Conditions.model_validate_json(file["conditions"][()])
        if conditions.camera.shape != (height, width):
            raise ValueError("its frames are not the size of its camera's")
        model = ModelFile.parse(read_array(file["decoder"]).tobytes(), f"The decoder in {self.path}")
        self.context = Context(conditions, Calibration.read(file["calibration"]), model)
        ending = file["ending"][()]
        self.complete, self.reason = bool(ending["complete"]), ending["reason"].decode(errors="ignore")
        self._lost = int(ending["lost_frames"])
        try:
            self.index: Array = file["index"][:count]
        except OSError:  # killed while a new block of rows was being added
            self.index = file["index"][: len(file["index"]) - 1]
        if not self.complete:
            self._drop_unfinished_frames()

    def _drop_unfinished_frames(self) -> None:
        for _ in range(min(len(self), _UNSYNCED_FRAMES)):
            try:
                self.frame(len(self) - 1)
                return
            except LfrigError:
                self.index = self.index[:-1]

    def __len__(self) -> int:
        return len(self.index)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def frame(self, index: int) -> Frame:
        if not -len(self) <= operator.index(index) < len(self):
            raise NoLightFieldError(f"{self.path.name} has frames 0 to {len(self) - 1}, not {index}.")
        row = self.index[index]
        with reading(self.path):
            pixels = self._frames[index % len(self)]
        if zlib.crc32(pixels) != row["crc32"]:
            raise NoLightFieldError(
                f"Frame {index} of {self.path} fails its checksum. Copy the file again from its source."
            )
        return Frame(
            pixels,
            int(row["pattern"]),
            int(row["slot"]),
            float(row["time_s"]),
            int(row["camera_id"]),
            Verdict(row["verdict"]),
        )

    @cached_property
    def black(self) -> Array:
        """Raw (n, y, x), through the shut aperture."""
        with reading(self.path):
            return read_array(self._file["black"])

    @cached_property
    def decodable(self) -> Array:
        """The frames that have a light field. A still has one, numbered 0."""
        if self.kind != "recording":
            return np.arange(1)
        return np.flatnonzero(np.isin(self.index["verdict"][2:], (Verdict.GOOD, Verdict.UNEVEN))) + 1

    def light_field(self, index: int = 0, model: ModelChoice | None = None, live: bool = False) -> LightField:
        """At frame `index`, by the best decoder for the file's patterns, or with `live` the fastest."""
        decoder = self.context.decoder(model, live)
        if self.kind != "recording":
            return self.capture().light_field(decoder)
        if not 0 < index < len(self) - 1:
            raise NoLightFieldError(
                f"Frame {index} has no light field: it needs a frame on each side. "
                f"Choose 1 to {len(self) - 2}."
            )
        verdict = Verdict(self.index["verdict"][index + 1])
        if not verdict.decodable:
            cause = (
                "a lost frame"
                if verdict == Verdict.GAP
                else "a frame whose brightness does not match its pattern"
            )
            raise NoLightFieldError(
                f"Frame {index} has no light field: it lies beside {cause}. Choose another."
            )
        shots = self._shots(index)
        field = decode(shots, decoder)
        field.findings += at_frame(inspect(shots, decoder.card), index)
        if verdict == Verdict.UNEVEN:
            cause = "These frames are unevenly spaced in time, so moving things may ghost."
            field.findings += (Finding("uneven", "doubtful", cause, frames=(index,)),)
        return self.context.finish(field)

    def _shots(self, index: int) -> Shots:
        return self.context.correct_window([self._recent_frame(index + step) for step in (-1, 0, 1)])

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What is wrong with the file as a whole. Each light field has its own findings besides."""
        found = []
        if not self.complete:
            cause = f"This recording is incomplete: {self.reason.rstrip('.')}."
            found.append(Finding("incomplete", "doubtful", cause, "The frames that it holds are good."))
        missing = sorted(set(range(1, len(self) - 1)) - set(self.decodable.tolist()))
        if self.kind == "recording" and missing:
            severity: Severity = "spoiled" if len(missing) > len(self.decodable) else "doubtful"
            cause = f"{len(missing)} of {len(self) - 2} light fields cannot be decoded."
            found.append(Finding("pattern", severity, cause, frames=tuple(missing)))
        return tuple(found)

    def survey(self) -> tuple[Finding, ...]:
        """`findings`, with those of light fields spread over the whole file. Nothing is decoded."""
        if self.kind != "recording":
            return merged((*self.findings, *self.capture().findings))
        found, card = [*self.findings, *self.context.findings], self.context.decoder().card
        for index in self.decodable[:: len(self.decodable) // 24 + 1].tolist():
            found += at_frame(inspect(self._shots(index), card), index)
        return merged(found)

    def light_fields(self, model: ModelChoice | None = None) -> Iterator[tuple[int, LightField]]:
        """Each frame number that has a light field, with that light field."""
        return ((index, self.light_field(index, model)) for index in self.decodable.tolist())

    def capture(self) -> Capture:
        with reading(self.path):
            repeat = read_array(self._file["repeat"]) if "repeat" in self._file else None
            if len(self) > 81 * MAX_AVERAGE:
                raise ValueError("it has more frames than a still can")
        frames = [self.frame(index) for index in range(len(self))]
        return Capture(
            self.context,
            frames,
            self.black,
            repeat,
            self.context.model.card.recipe.grid if self.kind == "pinholes" else 0,
        )

    def info(self) -> dict[str, Any]:
        conditions, times, verdicts = self.context.conditions, self.index["time_s"], self.index["verdict"]
        duration = float(times[-1] - times[0]) if len(self) else 0.0
        return {
            "kind": self.kind,
            "format_version": int(self._file.attrs["format_version"]),
            "frames": len(self),
            "lost_frames": self._lost,
            "light_fields": len(self.decodable),
            "wrong_pattern_windows": int(np.sum(verdicts == Verdict.WRONG_PATTERN)),
            "uneven_windows": int(np.sum(verdicts == Verdict.UNEVEN)),
            "complete": self.complete,
            "ending": self.reason,
            "duration_s": round(duration, 3),
            "frames_per_s": round((len(self) - 1) / duration, 2) if duration else 0.0,
            "patterns": self.context.model.card.name,
            "calibration": self.context.calibration.label,
        } | conditions.model_dump(mode="json")


def open_recording(path: str | os.PathLike[str]) -> Recording:
    """Open a recording or a still capture. Frames are read when they are asked for."""
    return Recording(Path(path))
