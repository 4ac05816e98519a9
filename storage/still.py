"""A still capture: raw frames, and the light field that they decode to."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from lfrig.core.arguments import as_flag, as_path
from lfrig.core.arrays import Array
from lfrig.core.files import require_space, writing
from lfrig.core.findings import Finding, sentences
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.mosaic import demosaic
from lfrig.models.card import Card
from lfrig.storage.conditions import Context, ModelChoice
from lfrig.storage.container import FrameWriter
from lfrig.storage.frames import Frame
from lfrig.storage.inspection import inspect, inspect_alone
from lfrig.storage.shots import Shot
from lfrig.storage.steadiness import compare_with_repeat
from lfrig.storage.summary import fill_slot, in_brief

MAX_AVERAGE = 256


@dataclass(frozen=True)
class Capture:
    """The raw frames of one still, in memory. `Rig.capture` returns one.

    Attributes:
        context: The camera's settings, the calibration and the patterns.
        frames: The coded frames. Each pattern has as many as were averaged.
        black: (n, y, x) counts through the shut aperture. Empty for a printed mask.
        repeat: The counts of the first pattern, taken once more at the end.
        pinholes: For a capture of pinholes, the number of regions a side. Otherwise 0.
    """

    context: Context
    frames: list[Frame]
    black: Array
    repeat: Array | None = None
    pinholes: int = 0

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Those that `light_field()` will carry. Nothing is decoded for them."""
        shots = self._shots()
        if self.pinholes or not self.context.has_decoder:
            found: Sequence[Finding] = inspect_alone(shots)
        else:
            card = self.context.best_card
            found = inspect(_as_taken_for(card, shots), card).findings
        return (*self.context.findings, *found, *self._changes(shots[0]))

    @property
    def warnings(self) -> tuple[str, ...]:
        """The sentences of `findings`."""
        return sentences(self.findings)

    def coded_frames(self) -> Array:
        """Float32 (pattern, y, x): averaged, less black, and scaled. A colour camera's are mosaics."""
        return np.stack([shot.light for shot in self._shots()])

    def light_field(self, model: ModelChoice | None = None) -> LightField:
        """Decode the frames.

        Args:
            model: A decoder for these patterns, by name or path. By default the best installed one.
        """
        shots = self._shots()
        # Inspection uses one core, so another compares the repeat meanwhile.
        with ThreadPoolExecutor(1, "lfrig-repeat") as pool:
            changes = pool.submit(self._changes, shots[0])
            field = self._pinhole_views(shots) if self.pinholes else self._decoded(shots, model)
        field.findings += changes.result()
        return self.context.finish(field)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the raw frames to an HDF5 file, and return its path.

        Args:
            path: The file.
            overwrite: Whether an existing file may be replaced.
        """
        path = as_path("path", path)
        with writing(path, as_flag("overwrite", overwrite)) as draft:
            require_space(path, (len(self.frames) + len(self.black) + 8) * self.frames[0].pixels.nbytes)
            self.write(draft)
        return path

    def write(self, draft: Path) -> None:
        """As `save`, for a caller that has claimed the name.

        Args:
            draft: The draft of the output that the caller has claimed.
        """
        kind = "pinholes" if self.pinholes else "capture"
        writer = FrameWriter(draft, kind, self.context, self.black, self.repeat)
        try:
            for slot, frame in enumerate(self.frames):
                writer.append(replace(frame, slot=slot))
        finally:
            writer.close("finished", complete=True)
        summary = self.context.conditions.summary(draft, kind, len(self.frames))
        name = "" if self.pinholes else self.context.patterns_name
        fill_slot(draft, lambda: replace(summary, patterns=name, findings=in_brief(self.findings)))

    def _shots(self) -> list[Shot]:
        context = self.context
        if self.pinholes:
            singles = np.eye(self.pinholes**2).reshape(-1, self.pinholes, self.pinholes)
            context = replace(context, model=None, own_patterns=singles)
        corrector = context.corrector(self.black)
        return [
            Shot(tuple(frame.pixels for frame in self.frames if frame.pattern == pattern), pattern, corrector)
            for pattern in sorted({frame.pattern for frame in self.frames})
        ]

    def _decoded(self, shots: list[Shot], model: ModelChoice | None) -> LightField:
        from lfrig.storage.developing import develop_hopefully  # the decoder's libraries are slow to import

        decoder = self.context.decoder(model)
        return develop_hopefully(_as_taken_for(decoder.card, shots), decoder)

    def _pinhole_views(self, shots: list[Shot]) -> LightField:
        bayer = self.context.conditions.camera.bayer
        views = np.empty((len(shots), *shots[0].light.shape, *([3] if bayer else [])), np.float32)
        for view, shot in zip(views, shots, strict=True):
            view[:] = demosaic(shot.light, bayer) if bayer else shot.light
        field = ArrayField(views.reshape(self.pinholes, self.pinholes, *views.shape[1:]))
        field.provenance["decoder"] = "none (sequential pinholes)"
        field.findings = tuple(inspect_alone(shots))
        return field

    def _changes(self, first: Shot) -> tuple[Finding, ...]:
        if self.repeat is None:
            return ()
        return tuple(compare_with_repeat(first.corrector(first.exposures[0]), first.corrector(self.repeat)))


def _as_taken_for(card: Card, shots: list[Shot]) -> list[Shot]:
    """Three patterns that are a dynamic decoder's A, B, A get its two numbers."""
    if len(shots) == card.recipe.frames:
        return shots
    return [replace(shot, pattern=pattern) for shot, pattern in zip(shots, card.recipe.sequence, strict=True)]
