"""How frames were taken: everything, besides the frames, that decoding them needs."""

import os
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from pydantic import Field

from lfrig.calibration.correction import Corrector
from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import CameraState, Record
from lfrig.models.card import ModelFile
from lfrig.models.catalog import installed_for, load_decoder, same_patterns
from lfrig.models.decoder import Decoder
from lfrig.storage.frames import Frame
from lfrig.storage.shots import Shot

ModelChoice = str | os.PathLike[str] | Decoder
_WORKED_OUT_AGAIN = (
    "of the pixels are saturated",
    "The frames are black",
    "during the capture",
    "A and B look equally bright",
)


class Conditions(Record):
    """Stored in each file as JSON."""

    created: datetime
    simulated: bool
    camera: CameraState
    offset: float = Field(description="counts without light")
    scale: float = Field(gt=0, description="from counts above black to the decoders' units")
    leak: float = Field(
        default=0.0, description="video only: the share of the mean frame that came through black"
    )
    note: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Context:
    conditions: Conditions
    calibration: Calibration
    model: ModelFile  # whose patterns were shown

    def corrector(self, black: Array | None = None) -> Corrector:
        """Subtracts the mean of `black` frames where there are any, and otherwise the dark."""
        conditions = self.conditions
        span = conditions.camera.saturation - conditions.offset
        level = black.mean(axis=0, dtype=np.float32) if black is not None and len(black) else self.dark_level
        return Corrector(
            level,
            span,
            conditions.scale * span,
            conditions.camera.bayer,
            self.calibration.hot_pixels,
            conditions.camera.saturation,
        )

    @cached_property
    def dark_level(self) -> Array | float:
        dark = self.calibration.dark
        return dark.at(self.conditions.camera.exposure_ms) if dark else self.conditions.offset

    def decoder(self, model: ModelChoice | None = None, live: bool = False) -> Decoder:
        """The one asked for, else the best installed for these patterns, else the embedded one."""
        if model is None:
            return self._fastest if live else self._best
        decoder, card = load_decoder(model), self.model.card
        if not same_patterns(np.array(decoder.card.patterns), np.array(card.patterns)):
            raise LfrigError(
                f"{decoder.name} is for other patterns than these frames were taken through ({card.name}). "
                "Leave out the model to use one that fits."
            )
        return decoder

    @cached_property
    def _best(self) -> Decoder:
        return installed_for(self.model, live=False) or Decoder(self.model)

    @cached_property
    def _fastest(self) -> Decoder:
        return installed_for(self.model, live=True) or Decoder(self.model.first_stage())

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What was wrong with the rig. Verdicts on frames that the first release stored are left out."""
        stored = [
            text for text in self.conditions.warnings if not any(part in text for part in _WORKED_OUT_AGAIN)
        ]
        texts = dict.fromkeys([*stored, *self.calibration.poor_steps(self.conditions.camera)])
        return tuple(Finding("calibration", "doubtful", text) for text in texts)

    def shot(self, frame: Frame) -> Shot:
        """A frame of video, from which the dark is subtracted."""
        return Shot((frame.pixels,), frame.pattern, self.corrector())

    def finish(self, field: LightField) -> LightField:
        """Add to a decoded light field what is known of the rig."""
        field.white_balance = self.calibration.white_balance
        field.provenance |= {
            "calibration": self.calibration.label,
            "rig": "simulated" if self.conditions.simulated else self.conditions.camera.serial,
        }
        field.findings = (*self.findings, *field.findings)
        return field
