"""Which way round depth is. With both axes of views reversed, only occlusion shows that anything is wrong.

Beside an outline, the near side is seen in every view, and the far side is hidden in some.
"""

from typing import Literal

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.areas import highest, lowest, unevenness
from lfrig.lightfield.depth.matching import match_views

DepthOrder = Literal["right", "inside out", "unknown", "flat"]

_SIDE_PX = 400
_FLAT_PX = 0.3  # a scene that stays this close to focus has no depth to turn inside out
_LEAST_JUMP_PX = 0.3
_BLOCK_PX = 12  # each casts one vote
_LEAST_VOTES, _STANDARD_ERRORS = 4, 3.5
_LEAD_IF_RIGHT, _LEAD_IF_WRONG = 0.1, 0.27  # it takes more to overrule a file than to believe it


def depth_order(views: Array) -> DepthOrder:
    """Of (V, V, H, W[, 3]) views in which both axes run the same way."""
    middle, pictures = len(views) // 2, dict[tuple[int, int], Array]()

    def view_at(offset: tuple[int, int]) -> Array:
        pictures[offset] = _small(views[middle + offset[0], middle + offset[1]])
        return pictures[offset]

    disparity, confidence = match_views(view_at, len(views))
    sure = disparity[confidence > 0.5]
    if not len(sure) or np.percentile(np.abs(sure), 98) < _FLAT_PX:
        return "flat"
    votes = _votes(disparity, _mismatch(pictures, disparity))
    if (
        len(votes) < _LEAST_VOTES
        or abs(votes.mean()) < _STANDARD_ERRORS * votes.std(ddof=1) / len(votes) ** 0.5
    ):
        return "unknown"
    # Neighbouring blocks err alike, so a few must be all the clearer.
    if abs(votes.mean()) < (_LEAD_IF_RIGHT if votes.mean() > 0 else _LEAD_IF_WRONG) + 2 / len(votes):
        return "unknown"
    return "right" if votes.mean() > 0 else "inside out"


def _small(view: Array) -> Array:
    """Shrunk only a little, or small disparities would vanish. The rest is cropped."""
    shrink = min(3, max(1, min(view.shape[:2]) // _SIDE_PX))
    top, left = (max(0, (extent - shrink * _SIDE_PX) // 2) for extent in view.shape[:2])
    part = view[top : top + shrink * _SIDE_PX, left : left + shrink * _SIDE_PX].astype(np.float32)
    return cv2.resize(part, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)


def _mismatch(pictures: dict[tuple[int, int], Array], disparity: Array) -> Array:
    """By how much the worst of the views differs from the centre, at each pixel's own disparity."""
    ys, xs = np.indices(disparity.shape, np.float32)
    worst = np.zeros_like(disparity)
    for (row, column), picture in pictures.items():
        seen = cv2.remap(
            picture,
            xs - column * disparity,
            ys - row * disparity,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        difference = cv2.absdiff(seen, pictures[0, 0])
        np.maximum(
            worst, cv2.transform(difference, np.ones((1, 3))) if seen.ndim == 3 else difference, out=worst
        )
    return worst


def _votes(disparity: Array, mismatch: Array) -> Array:
    """For each block with an outline: the log of its far side's mismatch over its near side's."""
    behind, before = highest(disparity, 7) - disparity, disparity - lowest(disparity, 7)
    jump = behind + before
    beside = (jump > _LEAST_JUMP_PX) & (unevenness(disparity) < jump / 3)
    blocks = [max(1, extent // _BLOCK_PX) for extent in disparity.shape[::-1]]

    def block_means(values: Array) -> Array:
        return cv2.resize(values.astype(np.float32), blocks, interpolation=cv2.INTER_AREA)

    sides = [beside & (own > 0.8 * jump) for own in (behind, before)]
    shares = [block_means(side) for side in sides]
    voting, usual = np.minimum(*shares) > 0.03, np.median(mismatch) + 0.01 * mismatch.mean() + 1e-30
    far, near = (
        block_means(mismatch * side)[voting] / share[voting]
        for side, share in zip(sides, shares, strict=True)
    )
    return np.asarray(np.log((far + usual) / (near + usual)).clip(-1, 1))
