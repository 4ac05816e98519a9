"""The one way from counts to a light field: correct (`shots`), inspect (`inspection`), decode (here)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.errors import NoLightFieldError
from lfrig.lightfield.field import LightField
from lfrig.models.decoder import Decoder
from lfrig.models.excerpts import Excerpt
from lfrig.models.recipe import Recipe
from lfrig.models.stand_in import StandIn
from lfrig.storage.inspection import Inspection, inspect
from lfrig.storage.shots import Shot

# A frame of video serves three light fields, so what was last cut from each is kept for as long as it is.
_last_cuts: WeakKeyDictionary[Shot, tuple[Excerpt | StandIn, Floats]] = WeakKeyDictionary()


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


def develop_hopefully(shots: Sequence[Shot], decoder: Decoder, leak: float = 0.0) -> LightField:
    """As `develop`, for the rig's own shots. It is faster, unless they need correcting.

    Inspection uses one core, so the others decode meanwhile, and once more if it changes order or gains.
    """
    if decoder.recipe.network != "live":  # little to gain, and much to lose
        return develop(shots, decoder, leak)
    hoped = Inspection(tuple(shot.pattern for shot in shots), (1.0,) * len(shots), (), None)
    for shot in shots:
        _ = shot.light  # or both threads would work it out
    with ThreadPoolExecutor(1, "lfrig-inspection") as pool:
        inspecting = pool.submit(inspect, shots, decoder.card, leak)
        field = decode(shots, hoped, decoder, leak)
    found = inspecting.result()
    if (found.patterns, found.gains) != (hoped.patterns, hoped.gains):
        return decode(shots, found, decoder, leak)
    field.findings += found.findings
    return field


def decode(
    shots: Sequence[Shot],
    inspection: Inspection,
    decoder: Decoder,
    leak: float,
    excerpt: Excerpt | StandIn | None = None,
) -> LightField:
    """With the order and the gains that `inspection` found. Of video, an `excerpt` alone may be decoded."""
    chosen, phase = _in_decoders_order(inspection.patterns, decoder.recipe, decoder.name)
    frames = []
    for index in chosen:
        light, gain = _cut(shots[index], excerpt) if excerpt else shots[index].light, inspection.gains[index]
        frames.append(light if gain == 1 else light * np.float32(gain))
    if excerpt:
        field = excerpt.decode(decoder, frames, phase, leak)
    else:
        field = decoder.decode(frames, phase, shots[0].corrector.bayer, leak=leak)
    field.findings += inspection.findings
    return field


def _in_decoders_order(patterns: tuple[int, ...], recipe: Recipe, name: str) -> tuple[Sequence[int], int]:
    """Which of the shots through these patterns the decoder takes, and its phase."""
    is_video = len(set(patterns)) < len(patterns)
    if is_video and patterns[0] in recipe.phases:
        return range(len(recipe.sequence)), patterns[0]
    if is_video and recipe.timing == "v-shape":
        raise NoLightFieldError(f"{name} decodes only A, B, A. Choose the next frame.")
    return [patterns.index(pattern) for pattern in recipe.sequence], 0


def _cut(shot: Shot, excerpt: Excerpt | StandIn) -> Floats:
    last = _last_cuts.get(shot)
    if last is None or last[0] != excerpt:
        last = _last_cuts[shot] = excerpt, excerpt.cut(partial(_light_within, shot))
    return last[1]


def _light_within(shot: Shot, rows: slice, columns: slice) -> Floats:
    """That part of a video shot's `light`, without correcting the rest."""
    whole, (counts,) = shot.corrector, shot.exposures

    def gain_for(pattern: int) -> Array | None:
        gain = whole.gain_for(pattern) if whole.gain_for else None
        return None if gain is None else gain[rows, columns]

    corrector = replace(
        whole,
        black=whole.black[rows, columns] if isinstance(whole.black, np.ndarray) else whole.black,
        hot_pixels=whole.hot_pixels - (rows.start, columns.start),
        gain_for=gain_for,
    )
    return corrector(counts[rows, columns], shot.pattern)
