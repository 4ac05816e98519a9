"""The one way from counts to a light field: correct (`shots`), inspect (`inspection`), decode (here)."""

from collections.abc import Sequence

import numpy as np

from lfrig.core.errors import NoLightFieldError
from lfrig.lightfield.field import LightField
from lfrig.models.decoder import Decoder
from lfrig.storage.inspection import Inspection, inspect
from lfrig.storage.shots import Shot


def develop(shots: Sequence[Shot], decoder: Decoder, leak: float = 0.0, foreign: bool = False) -> LightField:
    """The light field of a still's shots, or at the middle of three of video, with its findings.

    Pictures from other software that fit no scene are refused: they are the wrong files, or the decoder is.
    The rig's own are what it saw, so they are decoded, and the finding says that the result is spoiled.
    The arguments are those of `inspect`.
    """
    inspection = inspect(shots, decoder.card, leak, foreign)
    if foreign and inspection.impossible:
        raise NoLightFieldError(inspection.impossible.sentence)
    return decode(shots, inspection, decoder, leak)


def decode(shots: Sequence[Shot], inspection: Inspection, decoder: Decoder, leak: float) -> LightField:
    """With the order and the gains that `inspection` found."""
    recipe, patterns, phase = decoder.recipe, inspection.patterns, 0
    frames = [
        shot.light if gain == 1 else shot.light * np.float32(gain)
        for shot, gain in zip(shots, inspection.gains, strict=True)
    ]
    video = len(set(patterns)) < len(patterns)
    if video and patterns[0] in recipe.phases:
        frames, phase = frames[: len(recipe.sequence)], patterns[0]
    elif video and recipe.timing == "v-shape":
        raise NoLightFieldError(f"{decoder.name} decodes only A, B, A. Choose the next frame.")
    else:
        frames = [frames[patterns.index(pattern)] for pattern in recipe.sequence]
    field = decoder.decode(frames, phase, shots[0].corrector.bayer, leak=leak)
    field.findings += inspection.findings
    return field
