"""Reading captures and recordings, lazily."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lfrig.core.arguments import as_flag, as_path, as_whole
from lfrig.core.arrays import Array
from lfrig.core.errors import DamagedError, LfrigError, NoLightFieldError
from lfrig.core.findings import Finding, Severity, as_plain, at_frame, merged
from lfrig.lightfield.field import LightField
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.frames import Frame, Verdict
from lfrig.storage.inspection import inspect
from lfrig.storage.raw_file import RawFile
from lfrig.storage.shots import Shot
from lfrig.storage.still import MAX_AVERAGE, Capture
from lfrig.storage.verdicts import WindowCheck

SURVEYED_WINDOWS = 32
# For each verdict that leaves a frame without a light field: the finding's kind, the cause and the remedy.
_OBSTACLES = {
    Verdict.GAP: ("gap", "a lost frame", "Check the camera's cable, or record a smaller ROI."),
    Verdict.WRONG_PATTERN: (
        "pattern",
        "a frame that does not show its pattern",
        "Check the panel and the camera, and repeat the settle step of the calibration.",
    ),
}


class Recording:
    """An open file of raw frames. Frames are read when they are asked for.

    Args:
        path: A capture or a recording.

    Attributes:
        kind: "recording", or for a still "capture" or "pinholes".
        index: A row for each frame, with its `time_s`, `pattern`, `slot` and `camera_id`.
        black: (n, y, x) counts through the shut aperture.
        complete: Whether it was closed properly, and is whole.
        reason: Why it ended.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.raw = raw = RawFile(as_path("path", path))
        self.path, self.kind, self.context, self.index = raw.path, raw.kind, raw.context, raw.index
        self.black, self.complete, self.reason = raw.black, raw.complete, raw.reason
        self._shot = lru_cache(4)(lambda index: self.context.shot(self.frame(index)))
        self._needed_correcting = False

    def __len__(self) -> int:
        return len(self.index)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file. Leaving a `with` block does so too."""
        self.raw.close()

    def frame(self, index: int) -> Frame:
        """Read one raw frame.

        Args:
            index: Its number, from 0. A negative one counts from the end.
        """
        if not -len(self) <= as_whole("index", index) < len(self):
            raise NoLightFieldError(f"{self.path.name} has frames 0 to {len(self) - 1}, not {index}.")
        row = self.index[index]
        return Frame(
            self.raw.pixels(index % len(self)),
            int(row["pattern"]),
            int(row["slot"]),
            float(row["time_s"]),
            int(row["camera_id"]),
            Verdict(row["verdict"]),
        )

    @cached_property
    def verdicts(self) -> Array:
        """On each frame with the two before it. Where the file says "wrong pattern", they are judged anew."""
        stored = np.array(self.index["verdict"])
        if self.kind != "recording":
            return stored
        stored[:2] = Verdict.GAP
        stored[self._beside_damage] = Verdict.GAP
        return WindowCheck(self.context).judge_again(stored, self.frame)

    @cached_property
    def decodable(self) -> Array:
        """The frames that have a light field. A still has one, numbered 0."""
        if self.kind != "recording":
            return np.arange(1)
        return np.flatnonzero(np.isin(self.verdicts, (Verdict.GOOD, Verdict.UNEVEN))) - 1

    def frames_for(self, model: ModelChoice | None = None) -> Array:
        """Those of `decodable` that a decoder takes. Some take only A, B, A, and not B, A, B.

        Args:
            model: The decoder, by name or path. By default the file's own; without one, there are none.
        """
        if model is None and not self.context.has_decoder:
            return self.decodable[:0]
        file = self.context.model if model is None else self.context.decoder(model).model
        if self.kind != "recording" or file is None or file.card.recipe.timing != "v-shape":
            return self.decodable
        return self.decodable[np.isin(self.index["pattern"][self.decodable - 1], file.card.recipe.phases)]

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What is wrong with the file as a whole. Each light field has its own findings besides."""
        if self.kind != "recording":
            return self.raw.findings
        found, windows = list(self.raw.findings), int(np.sum(self.verdicts[2:] != Verdict.LEFT_OUT))
        severity: Severity = "spoiled" if 2 * len(self.decodable) < windows else "doubtful"
        for verdict, (kind, obstacle, remedy) in _OBSTACLES.items():
            frames = np.flatnonzero(((self.verdicts == verdict) & ~self._beside_damage)[2:]) + 1
            if len(frames):
                cause = f"{len(frames)} of {windows} light fields cannot be decoded, beside {obstacle}."
                found.append(Finding(kind, severity, cause, remedy, tuple(frames.tolist())))
        return tuple(found)

    def survey(self, windows: int = SURVEYED_WINDOWS) -> tuple[Finding, ...]:
        """`findings`, together with those of some of the light fields. Nothing is decoded.

        Args:
            windows: How many light fields to inspect, spread evenly over the file.
        """
        found = [*self.findings, *self.context.findings]
        if self.kind != "recording":
            try:
                return merged([*found, *self.capture().findings])
            except DamagedError as error:
                return merged([*found, Finding("damage", "spoiled", str(error))])
        places = np.linspace(
            0, len(self.decodable) - 1, min(len(self.decodable), as_whole("windows", windows))
        )
        for index in self.decodable[places.astype(int)].tolist():
            found += self.findings_at(index)
        if uneven := (np.flatnonzero(self.verdicts == Verdict.UNEVEN) - 1).tolist():
            found.append(_uneven(*uneven))
        return merged(found)

    def findings_at(self, index: int) -> tuple[Finding, ...]:
        """What inspection finds at one frame of a recording. Nothing is decoded.

        Args:
            index: A frame number from `decodable`.
        """
        try:
            shots = self._shots(as_whole("index", index))
        except NoLightFieldError as error:
            return (Finding("damage", "spoiled", str(error), frames=(index,)),)
        inspection = inspect(shots, self.context.best_card, self.context.conditions.leak)
        return at_frame(inspection.findings, index)

    def light_field(self, index: int = 0, model: ModelChoice | None = None, live: bool = False) -> LightField:
        """The light field at one frame.

        Args:
            index: One of `decodable`. A still has only one light field, whatever this is.
            model: A decoder for the file's patterns, by name or path. By default the best installed one.
            live: Without `model`, use the fastest decoder in place of the best.
        """
        index, decoder = as_whole("index", index), self.context.decoder(model, as_flag("live", live))
        if self.kind != "recording":
            field = self.capture().light_field(decoder)
            field.findings = (*self.raw.findings, *field.findings)
            return field
        from lfrig.storage import developing  # the decoder's libraries are slow to import

        develop = developing.develop if self._needed_correcting else developing.develop_hopefully
        field = develop(self._shots(index), decoder, self.context.conditions.leak)
        self._needed_correcting |= any(finding.severity == "corrected" for finding in field.findings)
        field.findings = at_frame(field.findings, index)
        if self.verdicts[index + 1] == Verdict.UNEVEN:
            field.findings += (_uneven(index),)
        field.findings += tuple(f for f in self.raw.findings if f.kind == "damage" and not f.frames)
        return self.context.finish(field)

    def light_fields(self, model: ModelChoice | None = None) -> Iterator[tuple[int, LightField]]:
        """Yield (frame number, light field) for each frame that has one.

        Args:
            model: As for `light_field`.
        """
        return self._light_fields(self.context.decoder(model))

    def capture(self) -> Capture:
        """A still's frames, in memory."""
        if self.kind == "recording":
            raise LfrigError(f"{self.path} is a recording, not a still. Decode it frame by frame.")
        patterns = self.raw.pattern_count
        pinholes = math.isqrt(patterns) if self.kind == "pinholes" else 0
        if len(self) > patterns * MAX_AVERAGE:
            raise LfrigError(f"{self.path} has more frames than a still can. It is probably damaged.")
        frames = [self.frame(index) for index in range(len(self))]
        if len({frame.pattern for frame in frames}) < patterns:
            raise DamagedError(
                f"{self.path} was cut short: it lacks the frames of a pattern. Copy it again from its source."
            )
        return Capture(self.context, frames, self.black, self.raw.repeat, pinholes)

    def info(self) -> dict[str, Any]:
        """Facts on the file, as plain values, with the findings of a `survey`."""
        times, found = self.index["time_s"], self.survey()
        duration = float(times[-1] - times[0]) if len(self) else 0.0
        return {
            "kind": self.kind,
            "format_version": self.raw.format_version,
            "frames": len(self),
            "lost_frames": self.raw.lost,
            "light_fields": len(self.frames_for()),
            "wrong_pattern_windows": int(np.sum(self.verdicts == Verdict.WRONG_PATTERN)),
            "uneven_windows": int(np.sum(self.verdicts == Verdict.UNEVEN)),
            "complete": self.complete,
            "ending": self.reason,
            "duration_s": round(duration, 3),
            "frames_per_s": round((len(self) - 1) / duration, 2) if duration else 0.0,
            "patterns": self.context.patterns_name,
            "calibration": self.context.calibration.label,
            **self.context.conditions.model_dump(mode="json", exclude={"inherited"}),
            "geometry": self.context.geometry and self.context.geometry.model_dump(mode="json"),
            **as_plain(found),
        }

    @property
    def _beside_damage(self) -> Array:
        """Bool for each frame: it or one of the two before it has a damaged row in the index."""
        damaged = np.pad(self.raw.damaged, (2, 0))
        return np.asarray(damaged[2:] | damaged[1:-1] | damaged[:-2])

    def _light_fields(self, model: ModelChoice) -> Iterator[tuple[int, LightField]]:
        for index in self.frames_for(model).tolist():
            with suppress(NoLightFieldError):
                yield index, self.light_field(index, model)

    def _shots(self, index: int) -> list[Shot]:
        if not 0 < index < len(self) - 1:
            raise NoLightFieldError(
                f"Frame {index} has no light field: it needs a frame on each side. "
                f"Choose 1 to {len(self) - 2}."
            )
        if self.verdicts[index + 1] == Verdict.LEFT_OUT:
            raise NoLightFieldError(
                f"Frame {index} has no light field: trimming left it out. Choose another."
            )
        try:
            window = [self._shot(index + step) for step in (-1, 0, 1)]
        except DamagedError as error:
            raise NoLightFieldError(str(error)) from None
        if obstacle := _OBSTACLES.get(Verdict(self.verdicts[index + 1])):
            raise NoLightFieldError(
                f"Frame {index} has no light field: it lies beside {obstacle[1]}. Choose another."
            )
        return window


def _uneven(*frames: int) -> Finding:
    cause = "These frames are unevenly spaced in time, so moving things may ghost."
    return Finding("uneven", "doubtful", cause, frames=frames)


def open_recording(path: str | os.PathLike[str]) -> Recording:
    """Open a file of raw frames, best in a `with` block. Frames are read when they are asked for.

    Args:
        path: The .h5 file of a recording or a still capture.
    """
    return Recording(path)
