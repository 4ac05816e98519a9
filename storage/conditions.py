"""How frames were taken: everything, besides the frames, that decoding them needs."""

import os
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Union

import numpy as np
from pydantic import Field

from lfrig.calibration.correction import Corrector, averaged
from lfrig.calibration.flat_field import FlatField
from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError, NoDecoderError
from lfrig.core.findings import Finding
from lfrig.lightfield.field import LightField
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import CameraState, FrozenModel
from lfrig.models.card import Card, ModelFile
from lfrig.models.catalog import (
    installed_for,
    installed_name,
    load_decoder,
    same_patterns,
    shipped_model,
    shipped_names,
)
from lfrig.storage.frames import Frame
from lfrig.storage.shots import Shot
from lfrig.storage.summary import FileSummary

if TYPE_CHECKING:  # its libraries are slow to import, and describing a file needs none of them
    from lfrig.models.decoder import Decoder

ModelChoice = Union[str, os.PathLike[str], "Decoder"]
_IMPORT_ONE = "Make one for them with `lfrig models import`, and name it with --model (model= in Python)."
# The first release stored its verdicts on a still among the rig's warnings. Words of each, with its kind:
_VERDICTS_ON_FRAMES = {
    "of the pixels are saturated": "saturation",
    "The frames are black": "black",
    "moved during the capture": "motion",
    "during the capture": "drift",
    "A and B look equally bright": "pattern",
}


class Conditions(FrozenModel):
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
    geometry: Geometry | None = Field(default=None, description="given later, in place of the calibration's")
    trimmed_from: str = Field(default="", description="the name of the file that the frames were taken from")
    inherited: tuple[Finding, ...] = Field(default=(), description="damage to that file, which still tells")

    def summary(self, path: Path, kind: str, frames: int) -> FileSummary:
        """As far as the conditions tell."""
        camera = self.camera
        return FileSummary(
            path,
            kind,
            self.created,
            self.note,
            camera.exposure_ms,
            camera.gain_db,
            camera.roi[2:],
            frames,
            simulated=self.simulated,
        )


def stored_finding(warning: str) -> Finding:
    """One of `Conditions.warnings`, with its kind."""
    kind = next((kind for words, kind in _VERDICTS_ON_FRAMES.items() if words in warning), "calibration")
    return Finding(kind, "doubtful", warning)


@dataclass(frozen=True)
class Context:
    conditions: Conditions
    calibration: Calibration
    model: ModelFile | None  # whose patterns were shown
    own_patterns: Array | None = None  # in place of a model's: (pattern, V, V)

    @property
    def patterns(self) -> Array:
        """Float32 (pattern, V, V), as they were shown."""
        return self.model.card.distinct_patterns if self.model else np.asarray(self.own_patterns, np.float32)

    @property
    def patterns_name(self) -> str:
        return self.model.card.name if self.model else f"{len(self.patterns)} of your own"

    @property
    def passed_shares(self) -> Array:
        """Of the light, through each pattern."""
        passed = self.model.card.passed_patterns if self.model else self.patterns
        return np.asarray(passed.reshape(len(passed), -1).mean(axis=1))

    @property
    def geometry(self) -> Geometry | None:
        """In the pixels of the frames."""
        measured = self.calibration.geometry
        return self.conditions.geometry or (measured and measured.cropped(*self.conditions.camera.roi[:2]))

    @property
    def has_decoder(self) -> bool:
        """Whether `decoder` finds one by itself."""
        return self.model is not None or bool(self.shipped_decoders)

    @cached_property
    def shipped_decoders(self) -> list[str]:
        """The names of those that fit the patterns, the plainest first."""
        names = [name for name in shipped_names() if self._fits(shipped_model(name).card)]
        return sorted(names, key=len)

    def corrector(self, black: Array | None = None) -> Corrector:
        """For a still, give its `black` frames. Their mean is subtracted; without any, the dark frame is."""
        conditions = self.conditions
        span = conditions.camera.saturation - conditions.offset
        level = self.dark_level if black is None or not len(black) else averaged(list(black))
        return Corrector(
            level,
            span,
            conditions.scale * span,
            conditions.camera.bayer,
            self.calibration.hot_pixels,
            conditions.camera.saturation,
            self._flat_field.gain if black is None else self._gain_once,
        )

    @cached_property
    def _flat_field(self) -> FlatField:
        return FlatField(self.calibration, self.conditions.camera, self.patterns)

    def _gain_once(self, pattern: int) -> Array | None:
        """A still needs each gain only once. Keeping them would take as much memory as its frames."""
        return FlatField(self.calibration, self.conditions.camera, self.patterns).gain(pattern)

    @cached_property
    def dark_level(self) -> Array | float:
        dark = self.calibration.dark
        return dark.at(self.conditions.camera.exposure_ms) if dark else self.conditions.offset

    def decoder(self, model: ModelChoice | None = None, live: bool = False) -> "Decoder":
        """The one asked for, else the best installed for these patterns, else the embedded one."""
        if model is None:
            return self._fastest if live else self._best
        decoder = load_decoder(model)
        if not self._fits(decoder.card):
            remedy = "Leave out the model to use one that fits." if self.has_decoder else _IMPORT_ONE
            raise LfrigError(
                f"{decoder.name} is for other patterns than these frames were taken through "
                f"({self.patterns_name}). {remedy}"
            )
        return decoder

    def _fits(self, card: Card) -> bool:
        """A still may also have been taken through A, B, A, which is what a dynamic decoder lists."""
        return any(
            same_patterns(each, self.patterns) for each in (card.distinct_patterns, card.sequence_patterns)
        )

    @property
    def _default_model(self) -> ModelFile:
        if not self.has_decoder:
            raise NoDecoderError(
                f"These frames were taken through patterns of your own, and hold no decoder. {_IMPORT_ONE}"
            )
        return self.model or shipped_model(self.shipped_decoders[0])

    @cached_property
    def best_card(self) -> Card:
        """That of `decoder()`, without loading the decoder."""
        name = installed_name(self._default_model, live=False)
        return (shipped_model(name) if name else self._default_model).card

    @cached_property
    def _best(self) -> "Decoder":
        from lfrig.models.decoder import Decoder

        return installed_for(self._default_model, live=False) or Decoder(self._default_model)

    @cached_property
    def _fastest(self) -> "Decoder":
        from lfrig.models.decoder import Decoder

        return installed_for(self._default_model, live=True) or Decoder(self._default_model.first_stage())

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What was wrong with the rig. Verdicts on frames that the first release stored are left out."""
        stored = [text for text in self.conditions.warnings if stored_finding(text).kind == "calibration"]
        texts = dict.fromkeys([*stored, *self.calibration.poor_steps(self.conditions.camera)])
        return (*self.conditions.inherited, *(Finding("calibration", "doubtful", text) for text in texts))

    def shot(self, frame: Frame) -> Shot:
        """A frame of video, from which the dark is subtracted."""
        return Shot((frame.pixels,), frame.pattern, self.corrector())

    def finish(self, field: LightField) -> LightField:
        """Add to a decoded light field what is known of the rig."""
        field.white_balance = self.calibration.white_balance
        field.geometry = self.geometry and self.geometry.for_grid(field.grid)
        field.provenance |= {
            "calibration": self.calibration.label,
            "rig": "simulated" if self.conditions.simulated else self.conditions.camera.serial,
        }
        field.findings = (*self.findings, *field.findings)
        return field
