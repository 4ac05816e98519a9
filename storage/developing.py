"""The one way from counts to a light field: correct, inspect, decode."""

from collections.abc import Sequence
from dataclasses import dataclass

from lfrig.calibration.correction import SATURATED, Corrector
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic
from lfrig.models.card import Card
from lfrig.models.decoder import Decoder
from lfrig.models.limits import beyond_limits


@dataclass(frozen=True)
class Shots:
    """Corrected frames: each pattern of a still once, or three frames of video in a row."""

    frames: tuple[Array, ...]
    patterns: tuple[int, ...]
    bayer: Bayer | None
    saturated: float
    leak: float = 0.0

    @property
    def video(self) -> bool:
        return len(set(self.patterns)) < len(self.patterns)


def correct(
    counts: Sequence[Array], patterns: Sequence[int], corrector: Corrector, leak: float = 0.0
) -> Shots:
    saturated = max(corrector.saturated_share(frame) for frame in counts)
    return Shots(tuple(map(corrector, counts)), tuple(patterns), corrector.bayer, saturated, leak)


def inspect(shots: Shots, card: Card) -> tuple[Finding, ...]:
    frames = [demosaic(frame, shots.bayer) if shots.bayer else frame for frame in shots.frames]
    patterns = card.distinct_patterns[list(shots.patterns)]
    found = [
        Finding(text.split()[0].lower(), "spoiled", text)
        for text in beyond_limits(card.recipe, patterns, frames, shots.video)
    ]
    if shots.saturated > SATURATED:
        cause = f"{shots.saturated:.1%} of the pixels are saturated, which breaks decoding there."
        found.insert(0, Finding("saturation", "spoiled", cause, "Shorten the exposure."))
    return tuple(found)


def decode(shots: Shots, decoder: Decoder) -> LightField:
    recipe, phase = decoder.recipe, shots.patterns[0]
    if not shots.video:
        frames = [shots.frames[pattern] for pattern in recipe.sequence]
    elif phase in recipe.phases:
        frames = list(shots.frames[: len(recipe.sequence)])
    elif recipe.timing == "v-shape":
        raise LfrigError(f"{decoder.name} decodes only A, B, A. Choose the next frame.")
    else:
        frames, phase = list(shots.frames[1::-1]), 0
    return decoder.decode(frames, phase, shots.bayer, leak=shots.leak)
