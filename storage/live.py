"""Developing video as it arrives."""

import math
from collections.abc import Sequence
from dataclasses import replace

from lfrig.lightfield.field import LightField
from lfrig.models.decoder import Decoder
from lfrig.storage.conditions import Context
from lfrig.storage.developing import decode
from lfrig.storage.frames import Frame
from lfrig.storage.inspection import Inspection, inspect
from lfrig.storage.shots import Shot

INSPECTION_S = 1.0


class LiveDeveloper:
    """Inspects a window a second, whose findings the next ones carry; or each, while they need correcting."""

    def __init__(self, context: Context, decoder: Decoder) -> None:
        self.context, self.decoder = context, decoder
        self._shots: dict[int, Shot] = {}  # of the last window, by slot
        self._standing: Inspection | None = None
        self._inspected_s = -math.inf

    def develop(self, window: Sequence[Frame]) -> LightField:
        """The light field at the middle of `window`, three raw frames in a row."""
        self._shots = {
            frame.slot: self._shots.get(frame.slot) or self.context.shot(frame) for frame in window
        }
        shots, leak = list(self._shots.values()), self.context.conditions.leak
        if self._standing and abs(window[1].time_s - self._inspected_s) < INSPECTION_S:
            inspection = replace(self._standing, patterns=tuple(frame.pattern for frame in window))
        else:
            inspection, self._inspected_s = inspect(shots, self.decoder.card, leak), window[1].time_s
            corrected = any(finding.severity == "corrected" for finding in inspection.findings)
            self._standing = None if corrected else inspection
        return self.context.finish(decode(shots, inspection, self.decoder, leak))
