"""Which way round depth is. With both axes of views reversed, only occlusion shows that anything is wrong.

Where two points of the central view land on one pixel of another view, that view shows the nearer of them.
"""

from typing import Literal

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.arms import Offset
from lfrig.lightfield.depth.matching import Match, match_views

DepthOrder = Literal["right", "inside out", "unknown", "flat"]

_SIDE_PX = 400
_FLAT_PX = 0.3  # a scene that stays this close to focus has no depth to turn inside out
_LEAST_PRECISION = 100  # 1 / px²: a pixel that is matched less well is left out
_LEAST_APART_PX = 1.0  # in the central view, of two points that land on one pixel
_BEYOND_PX = 100.0  # any disparity
_NOISE = 0.02  # of white
_BLOCK_PX, _LEAST_BLOCK_WEIGHT = 16, 4.0  # neighbouring pixels err alike, so a block casts one vote
_LEAST_VOTES, _LEAST_LEAD, _STANDARD_ERRORS = 6, 0.16, 4.0


def depth_order(views: Array) -> DepthOrder:
    """Of (V, V, H, W[, 3]) views in which both axes run the same way."""
    middle = len(views) // 2
    pictures: dict[Offset, Array] = {}

    def view_at(offset: Offset) -> Array:
        if offset not in pictures:
            pictures[offset] = _small(views[middle + offset[0], middle + offset[1]])
        return pictures[offset]

    match = match_views(view_at, len(views))
    sure = match.disparity[match.precision > _LEAST_PRECISION]
    if not len(sure) or np.percentile(np.abs(sure), 98) < _FLAT_PX:
        return "flat"
    # Matching favours the order that it is given, so the other order gets its turn too.
    turned = match_views(view_at, len(views), inside_out=True)
    ballots = np.stack(
        [_votes(pictures, match), _votes(pictures, turned._replace(disparity=-turned.disparity))]
    )
    votes = np.nanmean(ballots[:, np.isfinite(ballots).any(axis=0)], axis=0)
    if len(votes) < _LEAST_VOTES:
        return "unknown"
    if abs(votes.mean()) < max(_LEAST_LEAD, _STANDARD_ERRORS * votes.std(ddof=1) / len(votes) ** 0.5):
        return "unknown"
    return "right" if votes.mean() > 0 else "inside out"


def _small(view: Array) -> Array:
    """Shrunk only a little, or small disparities would vanish. The rest is cropped."""
    shrink = min(3, max(1, min(view.shape[:2]) // _SIDE_PX))
    top, left = (max(0, (extent - shrink * _SIDE_PX) // 2) for extent in view.shape[:2])
    part = view[top : top + shrink * _SIDE_PX, left : left + shrink * _SIDE_PX].astype(np.float32)
    return cv2.resize(part, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)


def _votes(pictures: dict[Offset, Array], match: Match) -> Array:
    """For each block: towards 1 if the outer views show the nearer points, -1 if the farther, or NaN."""
    centre = pictures[0, 0]
    noise = _NOISE * float(np.percentile(np.abs(centre[::4, ::4]), 95)) + 1e-30
    ys, xs = np.nonzero(match.precision > _LEAST_PRECISION)
    disparities = match.disparity[ys, xs]
    blocks = -(-np.array(match.disparity.shape) // _BLOCK_PX)
    sums, weights = np.zeros((2, blocks.prod()))
    outermost = np.abs(list(pictures)).max()
    for offset, picture in pictures.items():
        if np.abs(offset).max() < outermost:
            continue
        near, far = _landing(ys, xs, disparities, offset, match.disparity.shape)
        contested = np.nonzero((near - far) * np.hypot(*offset) > _LEAST_APART_PX)
        if not len(contested[0]):
            continue
        near_miss, far_miss = (_miss(picture, centre, offset, contested, each) for each in (near, far))
        # A pixel that fits one point and not the other counts far more than one that fits both or neither.
        lead = (far_miss - near_miss) / (far_miss + near_miss + noise)
        # Where a reflection is added to a surface, neither point fits well, and nothing is hidden.
        lead /= 1 + (np.minimum(far_miss, near_miss) / noise) ** 4
        block = contested[0] // _BLOCK_PX * blocks[1] + contested[1] // _BLOCK_PX
        np.add.at(sums, block, lead**3)
        np.add.at(weights, block, lead**2)
    return np.where(weights > _LEAST_BLOCK_WEIGHT, sums / (weights + _LEAST_BLOCK_WEIGHT), np.nan)


def _landing(
    ys: Array, xs: Array, disparities: Array, offset: Offset, shape: tuple[int, ...]
) -> tuple[Array, Array]:
    """For each pixel of a view: the highest and lowest disparity of the central points that land on it."""
    rows, columns = (
        np.rint(at - step * disparities).astype(int) for at, step in zip((ys, xs), offset, strict=True)
    )
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    places, landed = (rows * shape[1] + columns)[inside], disparities[inside]
    near, far = np.full(shape, -_BEYOND_PX, np.float32), np.full(shape, _BEYOND_PX, np.float32)
    np.maximum.at(near.reshape(-1), places, landed)
    np.minimum.at(far.reshape(-1), places, landed)
    return near, far


def _miss(
    picture: Array, centre: Array, offset: Offset, pixels: tuple[Array, ...], disparity: Array
) -> Array:
    """How much those pixels of a view differ from the central points that they show at that disparity."""
    places = np.indices(disparity.shape, np.float32)
    ys, xs = (at + step * disparity for at, step in zip(places, offset, strict=True))
    expected = cv2.remap(centre, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(np.abs(np.atleast_3d(picture)[pixels] - np.atleast_3d(expected)[pixels]).mean(axis=1))
