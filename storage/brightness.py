"""Comparing the brightness of frames.

Where a scene is flat, parallax changes nothing, so there frames differ by their patterns' means alone.
Every estimate here trusts a block of the picture the more, the flatter it is.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.storage.shots import Greys

LEAST_CONTRAST = 0.02  # between two patterns, as a log, by which brightness can tell them apart
LEAST_STEP = 1 / 3  # of that contrast: frames that differ by less show one pattern
_BLOCKS = 40  # along the shorter side, where the picture is large enough
_LEAST_BLOCK_PX = 8
_LEAST_BLOCKS = 8
_NEIGHBOURS = np.ones((3, 3), np.uint8)
# What makes a block's ratio doubtful: shares of its neighbourhood's range and of its level, and noise.
_PARALLAX, _GLOSS, _NOISE = 0.1, 0.005, 2e-4
_SHADOW = 0.05  # of the brightest block
_LEAST_SLOPE = 0.03  # frames more alike than this do not show a pedestal
_LEAST_PEDESTAL = 0.003
_PATCHY = 0.08


@dataclass(frozen=True)
class Ratio:
    log: float
    error: float  # infinite where nothing is known


class Blocks:
    """Coarse versions of grey pictures of one scene."""

    def __init__(self, greys: Greys) -> None:
        clipped, sample_px = greys.clipped, greys.sample_px
        side = min(max(1, _LEAST_BLOCK_PX // sample_px, min(clipped.shape) // _BLOCKS), *clipped.shape)
        height, width = (extent // side for extent in clipped.shape)

        def coarse(picture: Floats) -> Array:
            whole_blocks = picture[: height * side, : width * side]
            return cv2.GaussianBlur(
                cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA), (5, 5), 0.7
            )

        self.levels = np.stack([coarse(picture) for picture in greys.pictures])
        self._usable, self._side_px = coarse(clipped) < 0.002, side * sample_px

    def ratio(self, second: int, first: int = 0) -> Ratio:
        """The brightness of picture `second` over that of `first`."""
        a, b = self.levels[[first, second]]
        # In deep shadow, the slightest error in black would outweigh the light.
        shadow = _NOISE + _SHADOW * np.max(np.minimum(a, b), initial=0, where=self._usable)
        lit = self._usable & (np.minimum(a, b) > shadow)
        if lit.sum() < _LEAST_BLOCKS:
            return Ratio(0.0, np.inf)
        mean = (a + b) / 2
        logs, weights = np.log(b[lit] / a[lit]), (mean[lit] / (_doubt(mean)[lit] + shadow / 10)) ** 2
        middle = _weighted_median(logs, weights)
        independent = weights.sum() ** 2 / (weights**2).sum() / 4  # neighbours overlap
        return Ratio(middle, 2 * _weighted_median(np.abs(logs - middle), weights) / independent**0.5)

    def pedestal(self, contrast: float) -> float:
        """The level at which the first and the last picture agree, which is black; or zero if unsure.

        Args:
            contrast: The log of their patterns' ratio, of either sign. Exposures need not be equal.
        """
        a, b = self.levels[[0, -1]]
        usable, mean = self._usable, (a + b) / 2
        rows, columns = np.indices(a.shape)
        ninths = (3 * rows // a.shape[0] * 3 + 3 * columns // a.shape[1])[usable]
        points = np.stack([mean[usable], (b - a)[usable], _doubt(mean)[usable]]).astype(np.float64)
        if len(np.unique(ninths)) < 3 or len(ninths) < 4 * _LEAST_BLOCKS:
            return 0.0
        slope, found = _crossing(points)
        blank = np.std(points[1] - slope * points[0]) > np.std(points[0]) / 2
        if blank or abs(slope) < _LEAST_SLOPE:
            return 0.0
        # Leaving out whole ninths of the picture shows how much the answer rests on one glossy thing.
        error = np.std([_crossing(points[:, ninths != ninth])[1] for ninth in np.unique(ninths)]) * 8**0.5
        sure = found > _LEAST_PEDESTAL + 3 * error
        if abs(abs(slope) - abs(contrast)) < 0.01 and abs(contrast) > _LEAST_SLOPE:
            # Equal exposures fix the slope, which makes for a second and finer estimate.
            crossings = points[0] - points[1] / np.copysign(2 * np.tanh(contrast / 2), slope)
            finer = _weighted_median(crossings, points[2] ** -2)
            sure = min(found, finer) > 2 * _LEAST_PEDESTAL and (sure or abs(found - finer) < finer / 2)
            found = finer
        darkest = float(self.levels.min())
        return min(found, darkest) if sure and found < 1.2 * darkest + _LEAST_PEDESTAL else 0.0

    def changed_share(self, second: int, first: int, reach_px: float) -> float:
        """Where two equally bright pictures differ by more than moving things by `reach_px` explains."""
        a, b = (cv2.GaussianBlur(level, (7, 7), 1.5) for level in self.levels[[first, second]])
        mean = (a + b) / 2
        explained = cv2.dilate(_range(mean), _NEIGHBOURS) * reach_px / self._side_px
        changed = np.abs(a - b) > _PATCHY * mean + explained + 10 * _NOISE
        usable = cv2.erode(self._usable.view(np.uint8), _NEIGHBOURS, iterations=2).view(bool)
        return float(np.mean(changed & usable))


def only_the_middle_differs(first: Array, middle: Array, last: Array) -> bool:
    """Of three equally bright pictures. That holds for A, B, A wherever a still scene has depth."""
    return 2 * cv2.norm(first, last) < min(cv2.norm(middle, first), cv2.norm(middle, last))


def _range(levels: Array) -> Array:
    return np.asarray(cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, _NEIGHBOURS))


def _doubt(levels: Array) -> Array:
    return np.asarray(_PARALLAX * _range(levels) + _GLOSS * np.abs(levels) + _NOISE)


def _weighted_median(values: Array, weights: Array) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(total, total[-1] / 2)]])


def _crossing(points: Array) -> tuple[float, float]:
    """The slope and the zero of a robust line through (level, difference, doubt)."""
    levels, differences, doubts = points
    weights = doubts**-2
    for _ in range(4):
        level, difference = (np.average(values, weights=weights) for values in (levels, differences))
        spread = np.average((levels - level) ** 2, weights=weights) + 1e-12
        slope = np.average((levels - level) * (differences - difference), weights=weights) / spread
        strays = np.abs(differences - difference - slope * (levels - level)) / doubts
        weights = doubts**-2 / (1 + (strays / (2 * np.median(strays) + 1e-9)) ** 2)
    return float(slope), float(level - difference / (slope or 1e-9))
