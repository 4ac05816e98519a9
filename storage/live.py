"""Developing video as it arrives."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lfrig.lightfield.field import LightField
from lfrig.lightfield.portion import Portion
from lfrig.models.decoder import Decoder
from lfrig.models.excerpts import Excerpt
from lfrig.models.stand_in import StandIn
from lfrig.storage.conditions import Context
from lfrig.storage.developing import decode
from lfrig.storage.frames import Frame
from lfrig.storage.inspection import Inspection, inspect
from lfrig.storage.shots import Shot

INSPECTION_S = 1.0


@dataclass(frozen=True, eq=False)
class Developed:
    """The light field at the middle of three frames of video."""

    field: LightField
    portion: Portion | None  # of the frames, that `field` covers. None is all, at full resolution
    took_s: float  # to correct and decode, without the inspection
    provider: str  # what decoded it
    again: "Callable[[Portion | None], Developed]"  # for another portion of the same frames, on any thread


class LiveDeveloper:
    """Inspects frames once a second, or every time while they need correcting. Findings stand in between."""

    def __init__(self, context: Context, decoder: Decoder) -> None:
        self.context, self.decoder = context, decoder
        self._shots: dict[int, Shot] = {}  # of the last three frames, by slot
        self._standing: Inspection | None = None
        self._inspected_s = -math.inf

    def develop(self, frames: Sequence[Frame], portion: Portion | None = None) -> Developed:
        """Decode three raw frames in a row.

        Args:
            frames: The light field is that of the middle one.
            portion: What is needed of them. The result may cover a little more, or have a smaller step.
                By default, or if it lies outside the frames, all is decoded at full resolution.
        """
        self._shots = {
            frame.slot: self._shots.get(frame.slot) or self.context.shot(frame) for frame in frames
        }
        shots = list(self._shots.values())
        stand_in = StandIn.if_needed(frames[0].pixels.shape, shots[0].corrector.bayer, self.decoder, portion)
        return self._decoded(shots, self._inspection(shots, frames[1].time_s), portion, stand_in)

    def _inspection(self, shots: list[Shot], time_s: float) -> Inspection:
        if self._standing and abs(time_s - self._inspected_s) < INSPECTION_S:
            return replace(self._standing, patterns=tuple(shot.pattern for shot in shots))
        inspection = inspect(shots, self.decoder.card, self.context.conditions.leak)
        corrected = any(finding.severity == "corrected" for finding in inspection.findings)
        self._standing, self._inspected_s = None if corrected else inspection, time_s
        return inspection

    def _decoded(
        self,
        shots: list[Shot],
        inspection: Inspection,
        portion: Portion | None,
        stand_in: StandIn | None = None,
    ) -> Developed:
        start_s, shape, bayer = time.perf_counter(), shots[0].exposures[0].shape, shots[0].corrector.bayer
        excerpt = stand_in or (Excerpt.for_portion(portion, shape, bayer, self.decoder) if portion else None)
        field = decode(shots, inspection, self.decoder, self.context.conditions.leak, excerpt)
        return Developed(
            self.context.finish(field),
            excerpt.shown if excerpt else None,
            time.perf_counter() - start_s,
            "Compiling (a stand-in decodes meanwhile)" if stand_in else self.decoder.provider,
            partial(self._decoded, shots, inspection),
        )
