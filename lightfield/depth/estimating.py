"""The steps from a match of views, or from a decoder's results, to disparity and confidence."""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.depth.clues import Clues
from lfrig.lightfield.depth.coded import CodedFrames
from lfrig.lightfield.depth.fusing import Fusion, fuse
from lfrig.lightfield.depth.matching import Match
from lfrig.lightfield.depth.refining import refine
from lfrig.lightfield.depth.surfaces import Depth, seen_from

_TO_EVEN_CENTRE = -0.5  # views: an even grid is matched from the view just past its centre


def depth_of_views(match: Match, grid: int) -> Depth:
    """As seen from the centre of a light field with `grid` views a side."""
    depth = refine(Clues(match))
    return depth if grid % 2 else Depth(*seen_from(depth.disparity, _TO_EVEN_CENTRE, depth))


def clues_of_frames(match: Match, frames: CodedFrames, centre: Floats, flow: Floats | None) -> Clues:
    """All that a decoded light field shows of its disparity.

    Args:
        match: Of its views.
        frames: What it was decoded from.
        centre: Its central view in linear light, as (colour, y, x).
        flow: The decoder's own disparity at every second pixel, if it is known.
    """
    if frames.patterns.shape[1] % 2 == 0:
        planes = seen_from(match.disparity, _TO_EVEN_CENTRE, [*match.guide, *match[1:]])
        match = Match(np.stack(planes[:3]), *planes[3:])
    height, width = centre.shape[1:]
    fusion = Fusion(*(plane[:height, :width] for plane in fuse(frames, centre, match.disparity, step=1)))
    return Clues(match, fusion, None if flow is None else _doubled(flow, height, width))


def quick_depth(frames: CodedFrames, centre: Floats, flow: Floats | None) -> Depth:
    """At half size and without matching views, for live use. The arguments are as in `clues_of_frames`."""
    fusion, (height, width) = fuse(frames, centre, flow, step=2), centre.shape[1:]
    return Depth(_doubled(fusion.disparity, height, width), _doubled(fusion.confidence, height, width))


def _doubled(plane: Array, height: int, width: int) -> Floats:
    return np.asarray(cv2.resize(plane, None, fx=2, fy=2), np.float32)[:height, :width]
