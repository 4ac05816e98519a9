"""What can be asked of the rig. A request that can never work is refused when it is made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

import numpy as np
from pydantic import ValidationError

from lfrig.core.arguments import as_array, as_flag, as_number, as_whole, require_type
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import numbered
from lfrig.core.output import Output
from lfrig.lightfield.instrument import CameraSettings, Roi
from lfrig.models.pattern_tables import checked_patterns
from lfrig.storage.conditions import ModelChoice

MOST_PATTERNS, LARGEST_GRID = 4096, 128


class CameraChanges(TypedDict, total=False):
    exposure_ms: float
    gain_db: float
    bits: Literal[8, 16]
    roi: Roi | None


def changed_settings(settings: CameraSettings, changes: CameraChanges) -> CameraSettings:
    for name, value in changes.items():
        if name not in CameraChanges.__annotations__:
            known = ", ".join(CameraChanges.__annotations__)
            raise LfrigError(f"There is no camera setting {name}. Choose from: {known}.")
        if name in ("exposure_ms", "gain_db"):
            as_number(name, value)
    try:
        return CameraSettings.model_validate({**dict(settings), **changes})
    except ValidationError as error:
        first = error.errors()[0]
        raise LfrigError(
            f"The camera setting {first['loc'][0]} cannot be {first['input']}: {first['msg']}."
        ) from None


@dataclass(frozen=True)
class NextIn:
    """The next free numbered name in a folder, chosen when the work starts."""

    folder: Path


def claim(out: Path | NextIn, stem: str, overwrite: bool = False) -> Output:
    return Output(numbered(out.folder, stem, ".h5") if isinstance(out, NextIn) else out, overwrite)


@dataclass(frozen=True, eq=False)
class StillRequest:
    model: ModelChoice | None = None  # by default `static`, or for a printed mask `rotated`
    average: int = 1
    note: str = ""
    pinholes: bool = False
    patterns: Array | None = None  # (N, V, V) from 0 to 1, in place of a model's

    def __post_init__(self) -> None:
        if self.patterns is not None:
            if self.model is not None or self.pinholes:
                raise LfrigError("Patterns of your own take the place of a model or pinholes. Give only one.")
            patterns = checked_patterns(as_array("patterns", self.patterns).astype(np.float32), "`patterns`")
            if len(patterns) > MOST_PATTERNS or patterns.shape[1] > LARGEST_GRID:
                raise LfrigError(
                    f"A capture takes up to {MOST_PATTERNS} patterns of up to {LARGEST_GRID} regions a side, "
                    f"not {len(patterns)} of {patterns.shape[1]}."
                )
            object.__setattr__(self, "patterns", patterns)
        as_whole("average", self.average)
        require_type("note", self.note, str, "text")


@dataclass(frozen=True)
class RecordingRequest:
    out: Path | NextIn
    seconds: float | None = None
    frames: int | None = None
    model: ModelChoice = "dynamic"
    note: str = ""
    overwrite: bool = False

    def __post_init__(self) -> None:
        seconds = 1 if self.seconds is None else as_number("seconds", self.seconds)
        frames = 1 if self.frames is None else as_whole("frames", self.frames)
        if min(seconds, frames) <= 0:
            raise LfrigError("A recording's seconds and frames must be above zero.")
        require_type("note", self.note, str, "text")
        as_flag("overwrite", self.overwrite)
