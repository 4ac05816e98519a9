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
from lfrig.lightfield.depth.fusing import Fusion
from lfrig.lightfield.depth.matching import Match
from lfrig.lightfield.depth.tiles import Tile

Source = Literal["views", "frames"]

RIVALS: dict[Source, int] = {"views": 8, "frames": 15}  # the first planes; the rest are notes
PLANES: dict[Source, int] = {"views": 24, "frames": 40}
COLOUR_DIFFERENCES = slice(-2, None)  # the planes whose sign means nothing

_LEAST_UNIT_PX = 0.5  # where disparity is even
_MOST_UNITS = 4.0
_LEAST_CONTRAST = 0.01  # of white
_ALIKE = 0.025  # of white: colours that differ by less count alike
# (down, across) of the neighbours that `_alike_mean` asks.
_NEIGHBOURS = np.array(
    [(down, across) for down in (-2, 0, 2) for across in (-2, 0, 2) if down or across]
    + [(down, across) for down in (-4, 4) for across in (-2, 2)]
    + [(down, across) for down in (-2, 2) for across in (-4, 4)]
)


class Clues(NamedTuple):
    """The estimates so far. Only a decoded light field has the last two."""

    match: Match
    fusion: Fusion | None = None
    flow: Array | None = None  # the decoder's own disparity

    @property
    def source(self) -> Source:
        return "views" if self.fusion is None else "frames"

    def within(self, tile: Tile) -> "Clues":
        def cut(planes: Array) -> Array:
            return np.ascontiguousarray(planes[..., tile[0], tile[1]])

        return Clues(
            Match(*map(cut, self.match)),
            None if self.fusion is None else Fusion(*map(cut, self.fusion)),
            None if self.flow is None else cut(self.flow),
        )


class Inputs(NamedTuple):
    """A network's answer is `disparity + unit_px × its output`, and the rivals are given in that way too."""

    planes: Floats  # (PLANES, y, x), each of about unit size
    disparity: Array
    unit_px: Array  # grows with the range of disparity nearby, so that deep scenes look like shallow ones


def network_inputs(clues: Clues) -> Inputs:
    """The planes for the network of `clues.source`."""
    match, fusion = clues.match, clues.fusion
    guide, disparity = match.guide, match.disparity if fusion is None else fusion.disparity
    far, near = lowest(disparity, 3), highest(disparity, 3)
    farther, nearer = lowest(far, 7), highest(near, 7)
    unit = _blurred(nearer - farther, 5) + _LEAST_UNIT_PX
    if fusion is not None:
        unit += _blurred(cv2.absdiff(match.disparity, disparity), 9) / 2

    # Neighbours of like colour vote, unless they lie at a jump. From further off, far ones count more.
    even = 1 / (1 + np.square((near - far) * (3 / unit)))
    even_and_far = even * cv2.exp(((_blurred(disparity, 25) - disparity) / unit).clip(-1, 1) * 3)
    rivals = [far, near, farther, nearer, _blurred(disparity, 3), match.survey_disparity]
    rivals += [_alike_mean(disparity, even, guide, 1), _alike_mean(disparity, even_and_far, guide, 3)]
    notes = [_log(unit, 0), disparity / 5, *_notes_on_match(match)]
    if fusion is not None:
        matched = match.disparity
        rivals += [matched, fusion.frames_disparity, matched if clues.flow is None else clues.flow]
        rivals += [lowest(farther, 17), highest(nearer, 17), highest(matched, 5)]
        rivals += [_alike_mean(disparity, even * (fusion.confidence + 0.01), guide, 7)]
        notes += [_log(fusion.frames_spread_px, 0.1), 2 * fusion.confidence - 1]
        notes += [_by_colour(matched, _colour_detail(guide, 11)[0], 11) / unit]
        notes += _notes_on_picture(disparity, unit, guide, 17)
    notes += _notes_on_picture(disparity, unit, guide, 7)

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
        _log(_slope(match.guide), _LEAST_CONTRAST / 4) / 2 + 2,
    ]


def _notes_on_picture(disparity: Array, unit: Array, guide: Array, side: int) -> list[Array]:
    """How each pixel's colour stands among those in a square around it. The colour differences come last."""
    detail, contrast = _colour_detail(guide, side)
    expected = _by_colour(disparity, detail, side) * (2 / unit)
    return [expected, (_blurred(disparity, side) - disparity) * (2 / unit), _log(contrast, 0) + 3, *detail]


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
