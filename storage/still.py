"""A still capture: raw frames, and the light field that they decode to."""

import os
from dataclasses import dataclass, replace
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
from lfrig.storage.developing import Shots, correct, decode, inspect
from lfrig.storage.frames import Frame

MAX_AVERAGE = 256
LAMP_DRIFT = 0.01
WORST_NOISE_POWER = 1e-4  # the median of a squared block difference, past the decoders' noisiest
MOVED_PX = 0.25
MOVED_SHARE = 0.002


@dataclass(frozen=True)
class Capture:
    context: Context
    frames: list[Frame]  # coded, each pattern as many times as it is averaged
    black: Array  # (n, y, x); empty for a printed mask
    repeat: Array | None = None  # the first pattern once more, at the end
    pinholes: int = 0  # the grid's side, where each frame is one region's own view

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.context.findings, *self._inspect(self._shots(), self.context.decoder().card))

    @property
    def warnings(self) -> tuple[str, ...]:
        return sentences(self.findings)

    def coded_frames(self) -> Array:
        """Float32 (pattern, y, x): averaged, less black, and scaled. A colour camera's are mosaics."""
        return np.stack(self._shots().frames)

    def light_field(self, model: ModelChoice | None = None) -> LightField:
        shots, decoder = self._shots(), self.context.decoder(model)
        if self.pinholes:
            views = np.stack([demosaic(view, shots.bayer) if shots.bayer else view for view in shots.frames])
            field: LightField = ArrayField(views.reshape(self.pinholes, self.pinholes, *views.shape[1:]))
            field.provenance["decoder"] = "none (sequential pinholes)"
        else:
            field = decode(shots, decoder)
        field.findings += self._inspect(shots, decoder.card)
        return self.context.finish(field)

    def _shots(self) -> Shots:
        patterns = sorted({frame.pattern for frame in self.frames})
        groups = [[f.pixels for f in self.frames if f.pattern == pattern] for pattern in patterns]
        counts = [np.mean(group, axis=0, dtype=np.float32) for group in groups]
        return correct(counts, patterns, self.context.corrector(self.black))

    def _inspect(self, shots: Shots, card: Card) -> tuple[Finding, ...]:
        found = [] if self.pinholes else list(inspect(shots, card))
        if self.repeat is not None:
            corrector = self.context.corrector(self.black)
            changes = _changes(corrector(self.frames[0].pixels), corrector(self.repeat))
            found += [Finding("change", "spoiled", text) for text in changes]
        return tuple(found)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> Path:
        """Write the raw frames to an HDF5 file at `path`. Only `overwrite` lets it replace one."""
        path = as_path("path", path)
        with writing(path, as_flag("overwrite", overwrite)) as draft:
            require_space(path, (len(self.frames) + len(self.black) + 8) * self.frames[0].pixels.nbytes)
            writer = FrameWriter(
                draft, "pinholes" if self.pinholes else "capture", self.context, self.black, self.repeat
            )
            try:
                for slot, frame in enumerate(self.frames):
                    writer.append(replace(frame, slot=slot))
            finally:
                writer.close("finished", complete=True)
        return path

    def inspected(self) -> "Capture":
        return self


def _changes(first: Array, again: Array) -> list[str]:
    """Compare two frames of one pattern, in blocks large enough to average the noise away."""
    first, again = (
        cv2.blur(frame.reshape(*frame.shape[:2], -1)[..., frame.ndim - 2], (4, 4))[::2, ::2]
        for frame in (first, again)
    )
    if first.max() < 0.01:
        return ["The frames are black. Take the lens cap off, add light, or lengthen the exposure."]
    ratio = float(again.mean() / first.mean())
    found = []
    if abs(ratio - 1) > LAMP_DRIFT:
        found.append(
            f"The light changed by {ratio - 1:+.1%} during the capture. Steady the lamp and capture again."
        )
    if _moved_share(first * ratio, again) > MOVED_SHARE:
        found.append(
            "The scene moved during the capture, and that reads as depth. Hold it still, or record instead."
        )
    return found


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
