"""What the networks of `refining` read: rival disparities for each pixel, and notes to choose among them by.

The networks must be trained again after any change here.
"""

import itertools
from typing import Literal, NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.depth.areas import highest, lowest
from lfrig.lightfield.depth.matching import Match
from lfrig.lightfield.depth.tiles import Tile

Source = Literal["views", "frames"]

RIVALS: dict[Source, int] = {"views": 9, "frames": 20}  # the first planes; the rest are notes
PLANES: dict[Source, int] = {"views": 24, "frames": 48}

_LEAST_UNIT_PX = 0.5  # where disparity is even
_MOST_UNITS = 5.0
_LEAST_CONTRAST = 0.01  # of white
_ALIKE = 0.025  # of white: colours that differ by less count alike
# (down, across) of the neighbours that `_alike_mean` asks.
_NEIGHBOURS = np.array(
    [(down, across) for down in (-2, 0, 2) for across in (-2, 0, 2) if down or across]
    + [(down, across) for down in (-4, 4) for across in (-2, 2)]
    + [(down, across) for down in (-2, 2) for across in (-4, 4)]
)


class FrameClues(NamedTuple):
    """What a decoded light field knows beside its views. All are float32 (y, x)."""

    disparity: Array  # this and the next three are a `Fusion`
    support: Array
    area_disparity: Array
    area_spread_px: Array
    flow: Array  # the decoder's own disparity, or else that of its views
    small_disparity: Array  # the `SquareFit` of small squares
    small_spread_px: Array
    small_misfit: Array
    large_disparity: Array  # and that of large ones
    large_spread_px: Array
    large_misfit: Array


class Clues(NamedTuple):
    """The estimates so far."""

    match: Match
    frames: FrameClues | None = None

    @property
    def source(self) -> Source:
        return "views" if self.frames is None else "frames"

    def within(self, tile: Tile) -> "Clues":
        def cut(planes: Array) -> Array:
            return np.ascontiguousarray(planes[..., tile[0], tile[1]])

        frames = None if self.frames is None else FrameClues(*map(cut, self.frames))
        return Clues(Match(*map(cut, self.match)), frames)


class Inputs(NamedTuple):
    """A network's answer is `disparity + unit_px × its output`, and the rivals are given in that way too."""

    planes: Floats  # (PLANES, y, x), each of about unit size
    disparity: Array
    unit_px: Array  # grows with the range of disparity nearby, so that deep scenes look like shallow ones


def network_inputs(clues: Clues) -> Inputs:
    """The planes for the network of `clues.source`."""
    match, frames = clues
    guide, disparity = match.guide, match.disparity if frames is None else frames.disparity
    far, near = lowest(disparity, 3), highest(disparity, 3)
    farther, nearer = lowest(far, 7), highest(near, 7)
    unit = _blurred(nearer - farther, 5) + _LEAST_UNIT_PX
    if frames is not None:
        unit += _blurred(cv2.absdiff(match.disparity, disparity), 9) / 2

    # Neighbours of like colour vote, unless they lie at a jump. From further off, far ones count more.
    even = 1 / (1 + np.square((near - far) * (3 / unit)))
    even_and_far = even * cv2.exp(((_blurred(disparity, 25) - disparity) / unit).clip(-1, 1) * 3)
    rivals = [far, near, farther, nearer, lowest(_blurred(disparity, 5), 21), match.survey_disparity]
    rivals += [cv2.GaussianBlur(disparity, (3, 3), 0)]
    rivals += [_alike_mean(disparity, even, guide, 1), _alike_mean(disparity, even_and_far, guide, 3)]
    notes = [_log(unit, 0), np.abs(disparity) / 5, *_notes_on_match(match), *_notes_on_cover(match)]
    if frames is not None:
        rivals += _rivals_from_frames(match, frames, even)
        notes += _notes_on_frames(match, frames, unit)
    detail, contrast = _colour_detail(guide, 7)
    notes += [_log(contrast, 0) + 3, detail[0], _by_colour(disparity, detail, 7) * (2 / unit)]

    planes = recycled_empty((PLANES[clues.source], *disparity.shape), np.float32)
    values = itertools.chain(((rival - disparity) / unit for rival in rivals), notes)
    for plane, value in zip(planes, values, strict=True):
        value.clip(-_MOST_UNITS, _MOST_UNITS, out=plane)
    return Inputs(planes, disparity, unit)


def _notes_on_match(match: Match) -> list[Array]:
    own = _log(match.own_cost, 0.5)
    return [
        own,
        _log(match.far_cost, 0.5) - own,
        _log(match.near_cost, 0.5) - own,
        _log(match.spread_px, 0.05) / 2 + 1,
        _log(match.precision, 3) / 2 - 2,
        _log(match.survey_precision, 3) / 2 - 2,
        2 * match.guide[0] - 1,
    ]


def _notes_on_cover(match: Match) -> list[Array]:
    """How far a pixel's light is from that behind it, against the most nearby. That is about its cover."""
    step = match.guide - match.behind
    brightness = match.guide[0] + match.behind[0]  # light goes as the square of the guide
    size = np.sqrt(np.einsum("cyx,cyx->yx", step, step))
    light = size * np.abs(brightness)
    most = highest(light, 5) + _LEAST_CONTRAST / 2
    return [3 * light / most, 2 * step[0] * brightness / most, _log(size / _LEAST_CONTRAST, 1) / 2]


def _rivals_from_frames(match: Match, frames: FrameClues, even: Array) -> list[Array]:
    disparity, large = frames.disparity, frames.large_disparity
    # A square that holds two depths shows the nearer one, beyond its outline too.
    clean = 1 / ((frames.large_spread_px**2 + 0.02) * (1 + np.square(frames.large_misfit) ** 3))
    return [
        match.disparity,
        highest(match.disparity, 5),
        frames.flow,
        highest(frames.flow, 7),
        frames.area_disparity,
        frames.small_disparity,
        large,
        lowest(large, 31),
        _alike_mean(large, clean, match.guide, 5),
        _alike_mean(disparity, even * (frames.support + 0.003), match.guide, 7),
        highest(disparity, 25),
    ]


def _notes_on_frames(match: Match, frames: FrameClues, unit: Array) -> list[Array]:
    spreads = frames.area_spread_px, frames.small_spread_px, frames.large_spread_px
    detail, contrast = _colour_detail(match.guide, 17)
    return [
        *(_log(spread, 0.1) for spread in spreads),
        _log(frames.support, 0.003) / 2 + 1.5,
        frames.small_misfit - 1,
        _log(_slope(match.guide), _LEAST_CONTRAST / 4) / 2 + 2,
        _by_colour(match.disparity, _colour_detail(match.guide, 9)[0], 9) * (2 / unit),
        _by_colour(frames.disparity, detail, 17) * (2 / unit),
        _log(contrast, 0) + 3,
        detail[0],
        np.hypot(detail[1], detail[2]),
        frames.large_misfit - 1,
        (_blurred(frames.disparity, 11) - frames.disparity) * (2 / unit),
    ]


def _colour_detail(guide: Array, side: int) -> tuple[Array, Array]:
    """The guide less its local mean, in units of the local contrast; and that contrast."""
    detail = np.stack([plane - _blurred(plane, side) for plane in guide])
    contrast = np.sqrt(_blurred(np.einsum("cyx,cyx->yx", detail, detail), side) + _LEAST_CONTRAST**2)
    detail /= contrast
    return detail, contrast


def _by_colour(disparity: Array, detail: Array, side: int) -> Array:
    """How far above the local mean a pixel's colour puts its disparity, by the local trend between them."""
    relief = disparity - _blurred(disparity, side)
    return np.asarray(sum(_blurred(plane * relief, side) * plane for plane in detail))


def _slope(guide: Array) -> Array:
    """The range of colour among each pixel and its four neighbours."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return np.asarray(sum(cv2.morphologyEx(plane, cv2.MORPH_GRADIENT, cross) for plane in guide))


def _blurred(plane: Array, side: int) -> Array:
    return cv2.blur(plane, (side, side))


def _log(plane: Array, floor: float) -> Array:
    return cv2.log(plane + np.float32(floor))


@kernel
def _alike_mean(disparity: Array, weights: Array, guide: Array, spacing: int) -> Floats:
    """The mean disparity of `_NEIGHBOURS`, `spacing` times as far off, by weight and likeness of colour."""
    height, width = disparity.shape
    out, mass = np.empty((height, width), np.float32), np.empty(width, np.float32)
    one, sharpness, tiny = np.float32(1), np.float32(_ALIKE**-2), np.float32(1e-12)
    for y in range(height):
        for x in range(width):
            out[y, x], mass[x] = tiny * disparity[y, x], tiny
        for down, across in _NEIGHBOURS:
            row, shift = y + down * spacing, across * spacing
            start, stop = max(0, -shift), min(width, width - shift)
            if not (0 <= row < height and start < stop):
                continue
            own, other = slice(start, stop), slice(start + shift, stop + shift)
            a, b, c = guide[0, y, own], guide[1, y, own], guide[2, y, own]
            p, q, r = guide[0, row, other], guide[1, row, other], guide[2, row, other]
            votes, given, total, masses = disparity[row, other], weights[row, other], out[y, own], mass[own]
            for x in range(len(total)):
                apart = one + sharpness * ((a[x] - p[x]) ** 2 + (b[x] - q[x]) ** 2 + (c[x] - r[x]) ** 2)
                weight = given[x] / (apart * apart)
                total[x] += weight * votes[x]
                masses[x] += weight
        for x in range(width):
            out[y, x] /= mass[x]
    return out
