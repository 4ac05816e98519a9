"""How frames were taken: everything, besides the frames, that decoding them needs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np
from pydantic import Field

from lfrig.calibration.correction import SATURATED, Corrector, saturated_share
from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import CameraState, Record
from lfrig.models.card import ModelFile
from lfrig.models.catalog import installed_for, load_decoder, same_patterns
from lfrig.models.decoder import Decoder

ModelChoice = str | os.PathLike[str] | Decoder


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
            level, span, conditions.scale * span, conditions.camera.bayer, self.calibration.hot_pixels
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
        return installed_for(self.model.card, live=False) or Decoder(self.model)

    @cached_property
    def _fastest(self) -> Decoder:
        return installed_for(self.model.card, live=True) or Decoder(self.model.first_stage())

    def decode_window(self, frames: Sequence[Array], first_pattern: int, decoder: Decoder) -> LightField:
        """The light field at the middle of three corrected video frames, with any two-pattern decoder."""
        recipe, phase = decoder.recipe, first_pattern
        shots = frames[: len(recipe.sequence)]
        if phase not in recipe.phases:
            if recipe.timing == "v-shape":
                raise LfrigError(f"{decoder.name} decodes only A, B, A. Choose the next frame.")
            shots, phase = frames[1::-1], 0
        return self.finish(decoder.decode(shots, phase, leak=self.conditions.leak))

    def saturation_warning(self, frames: Sequence[Array]) -> list[str]:
        full = max(
            saturated_share(counts, self.conditions.camera.saturation, self.calibration.hot_pixels)
            for counts in frames
        )
        if full <= SATURATED:
            return []
        return [f"{full:.1%} of the pixels are saturated, which breaks decoding there. Shorten the exposure."]

    def finish(self, field: LightField) -> LightField:
        field.white_balance = self.calibration.white_balance
        field.provenance |= {
            "calibration": self.calibration.label,
            "rig": "simulated" if self.conditions.simulated else self.conditions.camera.serial,
        }
        field.warnings += self.conditions.warnings
        return field
