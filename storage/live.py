"""Developing video as it arrives."""

import math
from collections.abc import Sequence

from lfrig.core.findings import Finding
from lfrig.lightfield.field import LightField
from lfrig.models.decoder import Decoder
from lfrig.storage.conditions import Context
from lfrig.storage.developing import decode, inspect
from lfrig.storage.frames import Frame

INSPECTION_S = 1.0


class LiveDeveloper:
    """Each light field carries the findings of the latest inspection, which is at most a second old."""

    def __init__(self, context: Context, decoder: Decoder) -> None:
        self.context, self.decoder = context, decoder
        self._findings: tuple[Finding, ...] = ()
        self._inspected_s = -math.inf

    def develop(self, window: Sequence[Frame]) -> LightField:
        """The light field at the middle of `window`, three raw frames in a row."""
        shots = self.context.correct_window(window)
        if abs(window[1].time_s - self._inspected_s) >= INSPECTION_S:
            self._findings, self._inspected_s = inspect(shots, self.decoder.card), window[1].time_s
        field = decode(shots, self.decoder)
        field.findings += self._findings
        return self.context.finish(field)
