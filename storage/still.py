"""A still capture: raw frames, and the light field that they decode to."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import cv2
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
from lfrig.storage.developing import develop
from lfrig.storage.frames import Frame
from lfrig.storage.inspection import inspect, inspect_alone
from lfrig.storage.shots import Shot
from lfrig.storage.summary import fill_slot, in_brief

MAX_AVERAGE = 256
LAMP_DRIFT = 0.01
WORST_NOISE_POWER = 1e-4  # the median of a squared block difference, past the decoders' noisiest
MOVED_PX = 0.25
MOVED_SHARE = 0.002
_UNLIT = 0.005


@dataclass(frozen=True)
class Capture:
    context: Context
    frames: list[Frame]  # coded, each pattern as many times as it is averaged
    black: Array  # (n, y, x); empty for a printed mask
    repeat: Array | None = None  # the first pattern once more, at the end
    pinholes: int = 0  # the grid's side, where each frame is one region's own view

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Those that `light_field()` will carry. Nothing is decoded for them."""
        shots = self._shots()
        if self.pinholes or not self.context.has_decoder:
            found: Sequence[Finding] = inspect_alone(shots)
        else:
            card = self.context.decoder().card
            found = inspect(_as_taken_for(card, shots), card).findings
        return (*self.context.findings, *found, *self._changes)

    @property
    def warnings(self) -> tuple[str, ...]:
        return sentences(self.findings)

    def coded_frames(self) -> Array:
        """Float32 (pattern, y, x): averaged, less black, and scaled. A colour camera's are mosaics."""
        return np.stack([shot.light for shot in self._shots()])

    def light_field(self, model: ModelChoice | None = None) -> LightField:
        """Decoded by `model`, a name or a path; by default by the best installed decoder for the patterns."""
        if self.pinholes:
            field = self._pinhole_views()
        else:
            decoder = self.context.decoder(model)
            field = develop(_as_taken_for(decoder.card, self._shots()), decoder)
        field.findings += self._changes
        return self.context.finish(field)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the raw frames to an HDF5 file at `path`. Only `overwrite` lets it replace one."""
        path = as_path("path", path)
        with writing(path, as_flag("overwrite", overwrite)) as draft:
            require_space(path, (len(self.frames) + len(self.black) + 8) * self.frames[0].pixels.nbytes)
            self.write(draft)
        return path

    def write(self, draft: Path) -> None:
        """`save`, for a caller that has claimed the name."""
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

    def _pinhole_views(self) -> LightField:
        shots, bayer = self._shots(), self.context.conditions.camera.bayer
        views = np.stack([demosaic(shot.light, bayer) if bayer else shot.light for shot in shots])
        field = ArrayField(views.reshape(self.pinholes, self.pinholes, *views.shape[1:]))
        field.provenance["decoder"] = "none (sequential pinholes)"
        field.findings = tuple(inspect_alone(shots))
        return field

    @cached_property
    def _changes(self) -> tuple[Finding, ...]:
        if self.repeat is None:
            return ()
        correct = self.context.corrector(self.black)
        return tuple(_compare_with_repeat(correct(self.frames[0].pixels), correct(self.repeat)))


def _as_taken_for(card: Card, shots: list[Shot]) -> list[Shot]:
    """Three patterns that are a dynamic decoder's A, B, A get its two numbers."""
    if len(shots) == card.recipe.frames:
        return shots
    return [replace(shot, pattern=pattern) for shot, pattern in zip(shots, card.recipe.sequence, strict=True)]


def _compare_with_repeat(first: Array, again: Array) -> Iterator[Finding]:
    """Two frames of one pattern, in blocks that hold every colour and average the noise away."""
    first, again = (cv2.blur(frame, (4, 4))[::2, ::2] for frame in (first, again))
    if first.max() < _UNLIT or first.mean() <= 0:
        return
    ratio, doubt = (
        float(again.mean() / first.mean()),
        2 * np.std(again - first) / first.size**0.5 / first.mean(),
    )
    if abs(ratio - 1) > max(LAMP_DRIFT, 4 * doubt):
        cause = f"The light changed by {ratio - 1:+.1%} during the capture."
        yield Finding("drift", "doubtful", cause, "Steady the lamp and capture again.")
    if _moved_share(first * ratio, again) > MOVED_SHARE:
        cause = "The scene moved during the capture, and that reads as depth."
        yield Finding("motion", "spoiled", cause, "Hold it still, or record instead.")


def _moved_share(first: Array, again: Array) -> float:
    """Slight movement gives a change that follows edges; large movement, one far above the noise."""
    change = again - first
    # Noise depends on brightness, so it is measured for each band of it.
    bands = (np.sqrt(np.abs(first) / np.abs(first).max()) * 7.99).astype(np.intp)
    medians = [np.median(change[bands == band] ** 2) if np.any(bands == band) else 0 for band in range(8)]
    noise = np.clip(medians, 1e-7, WORST_NOISE_POWER)[bands]
    slopes = [cv2.Sobel(first + again, cv2.CV_32F, *order, scale=1 / 32) for order in ((1, 0), (0, 1))]
    pulls = np.hypot(*(cv2.blur(change * slope, (12, 12)) for slope in slopes))
    shift_px = pulls / cv2.blur(slopes[0] ** 2 + slopes[1] ** 2 + 2 * noise + 1e-6, (12, 12))
    return float(np.mean((shift_px > MOVED_PX) | (change**2 > 60 * noise)))
