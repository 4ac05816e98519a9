"""Disparity of a decoded light field.

The decoder is right about disparity at edges and in texture, and guesses elsewhere. The coded frames are
right about wide areas, and blur outlines. Each is used where it knows, and the central view joins them.
"""

from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import lean_kernel, over_rows
from lfrig.lightfield.depth.areas import Areas, highest, in_opponent_colours, unevenness
from lfrig.lightfield.depth.coded import CELL_PX, CodedFrames, fit_cells

_REACH_PX = 256
_CELL_WEIGHT = 0.08  # of a sure cell, where an edge that the decoder saw has 1
_FAINT_SLOPE = 0.0075  # of white, per sample
_DEEP_PX = 4.0  # beyond this the frames know better than the decoder
_FAR_BIAS = 1.2  # an outline belongs to its near side, so a plain area takes after its farthest surroundings


class Fusion(NamedTuple):
    """Float32 (y, x) planes. They cover whole cells, so they may reach a little beyond the picture."""

    disparity: Array
    support: Array  # the weight of the votes nearby that agree with it
    area_disparity: Array  # from the coded frames alone
    area_spread_px: Array


def fuse(frames: CodedFrames, centre: Floats, decoded: Floats | None, step: int) -> Fusion:
    """Join what the frames and the decoder know, at every `step`th pixel.

    Args:
        frames: What the light field was decoded from.
        centre: Its central view in linear light, as (colour, y, x).
        decoded: The decoder's disparity at every `step`th pixel, if it is known.
        step: 1, or 2 to join the two at half size.
    """
    pictures = frames.cells()
    small = pictures[0].shape
    size = (small[0] * CELL_PX // step, small[1] * CELL_PX // step)
    guide = _guide([_shrunk(_padded(plane, (size[0] * step, size[1] * step)), size) for plane in centre])
    decoded = None if decoded is None else _padded(decoded, size)
    small_guide = np.stack([_shrunk(plane, small) for plane in guide])
    cells = fit_cells(
        pictures, frames.patterns, small_guide, None if decoded is None else _shrunk(decoded, small)
    )
    areas = Areas(guide, _REACH_PX / step, texture=0.25, noise=(0.002 + cells.noise / 2) * step / 2)

    # Cells count where they are sure, and not at a jump.
    depths = np.abs(cells.disparity)
    jumps = np.square(unevenness(cells.disparity) / (0.3 + 0.06 * depths))
    counted = (_CELL_WEIGHT / (1 + jumps * jumps) + 1e-4) / (
        1 + np.square(cells.spread_px / (0.25 + 0.025 * depths))
    )
    counted *= cells.seen + 1e-3
    rough, spread, counted = (
        cv2.resize(each, size[::-1]) for each in (cells.disparity, cells.spread_px, counted)
    )

    votes = np.empty((4, *size), np.float32)
    given = (
        rough if decoded is None else decoded,
        rough,
        counted,
        areas.detail,
        highest(areas.detail, 7),
        spread,
    )
    faint, bias = _FAINT_SLOPE**2 + 4 * cells.noise**2, _FAR_BIAS / max(1, cells.disparity.std())
    over_rows(lambda a, b: _vote(given, np.float32(faint), np.float32(bias), votes, a, b), *size)
    own, own_weight, far, far_weight = votes
    disparity = areas.mean(far, far_weight)

    # The mean over an area flattens it, so votes nearby that agree with it put the relief back.
    miss = own - disparity
    doubt = np.square(miss / (0.25 + 0.025 * np.abs(disparity)))
    agreeing, window = own_weight / (1 + doubt * doubt), (10 // step | 1,) * 2
    support = cv2.blur(agreeing, window).clip(0)
    disparity += cv2.blur(agreeing * miss, window) / (support + 0.16)
    return Fusion(disparity, support, rough, spread)


def fused_confidence(fusion: Fusion, decoded: Floats | None) -> Floats:
    """The chance that a fusion at half size is right. `decoded` is as it was given to `fuse`."""
    disparity = fusion.disparity
    if decoded is None:
        dissent = np.full_like(disparity, 0.3)
    else:
        dissent = cv2.blur(cv2.absdiff(_padded(decoded, disparity.shape), disparity), (5, 5))
    return _chance(
        -1.1,
        (-0.9, 0.3, fusion.area_spread_px),
        (-0.37, 0.2, dissent),
        (-0.56, 0.2, cv2.absdiff(fusion.area_disparity, disparity)),
        (-1.14, 0.1, unevenness(disparity)),
        (0.64, 0.003, fusion.support),
        (1.02, 2, np.abs(disparity)),  # the other signs all grow with it
    )


def _chance(log_odds: float, *signs: tuple[float, float, Array]) -> Floats:
    """A logistic model, fitted to scenes of known depth.

    Each sign is (weight, floor, plane), and adds `weight × log(floor + plane)` to the odds.
    """
    against = np.full(signs[0][2].shape, -log_odds, np.float32)
    for weight, floor, plane in signs:
        cv2.scaleAdd(cv2.log(plane + np.float32(floor)), -weight, against, against)
    return np.asarray(1 / (1 + cv2.exp(against)))


@lean_kernel
def _vote(
    given: tuple[Array, ...], faint: np.float32, bias: np.float32, votes: Floats, first: int, last: int
) -> None:
    """Each pixel's own disparity and its weight, and the same again with far things favoured."""
    one, tiny = np.float32(1), np.float32(1e-10)
    for y in range(first, last):
        decoded, rough, counted, detail, strongest = (
            given[0][y],
            given[1][y],
            given[2][y],
            given[3][y],
            given[4][y],
        )
        spread = given[5][y]
        for x in range(len(rough)):
            # The decoder counts at edges, but not beside a stronger one, which it fattens.
            edge = detail[x] / (detail[x] + faint)
            deep = (max(abs(rough[x]), abs(decoded[x])) / np.float32(_DEEP_PX)) ** 4
            sharp = edge * edge * np.sqrt((detail[x] + tiny) / (strongest[x] + tiny)) / (one + deep)
            # Where the two agree, the frames are the more exact, if they are sure.
            apart = ((decoded[x] - rough[x]) / (np.float32(0.06) + np.float32(0.25) * abs(rough[x]))) ** 4
            unsure = (spread[x] / (np.float32(0.15) + np.float32(0.08) * abs(rough[x]))) ** 2
            fine = decoded[x] + (rough[x] - decoded[x]) / (one + apart + unsure)
            far_sharp = sharp * _favour(max(fine, rough[x] - np.float32(0.6)) * bias)
            far_counted = counted[x] * _favour((rough[x] + np.float32(0.7) * spread[x]) * bias)
            votes[0, y, x] = (sharp * fine + counted[x] * rough[x]) / (sharp + counted[x])
            votes[1, y, x] = sharp + counted[x]
            votes[2, y, x] = (far_sharp * fine + far_counted * rough[x]) / (far_sharp + far_counted)
            votes[3, y, x] = far_sharp + far_counted


@lean_kernel
def _favour(nearness: np.float32) -> np.float32:
    """Close to exp(-nearness), for either sign."""
    part = min(max(nearness, np.float32(-10)), np.float32(10)) / np.float32(16)
    return np.float32(((np.float32(1) - part) / (np.float32(1) + part)) ** 8)


def _guide(light: list[Array]) -> Floats:
    roots = np.sqrt(np.maximum(light, 0))
    white = max(float(np.percentile(roots[:, ::8, ::8], 95)), 1e-20)
    return np.asarray(np.einsum("oc,cyx->oyx", in_opponent_colours(len(light)) / np.float32(white), roots))


def _padded(plane: Array, size: tuple[int, ...]) -> Array:
    below, beside = size[0] - len(plane), size[1] - plane.shape[1]
    return cv2.copyMakeBorder(plane, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else plane


def _shrunk(plane: Array, size: tuple[int, ...]) -> Array:
    return cv2.resize(plane, size[::-1], interpolation=cv2.INTER_AREA)
