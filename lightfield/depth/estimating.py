"""The steps from a match of views, or from a decoder's results, to disparity and confidence."""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.depth.clues import Clues, FrameClues
from lfrig.lightfield.depth.coded import CELL_PX, CodedFrames, SquareFit, fit_squares
from lfrig.lightfield.depth.fusing import Fusion, fuse, fused_confidence
from lfrig.lightfield.depth.matching import Match
from lfrig.lightfield.depth.refining import refine
from lfrig.lightfield.depth.surfaces import Depth, seen_from

_TO_EVEN_CENTRE = -0.5  # views: an even grid is matched from the view just past its centre
_SQUARE_CELLS = (3, 7)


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
        match = Match(*seen_from(match.disparity, _TO_EVEN_CENTRE, match))
    height, width = centre.shape[1:]
    fusion = Fusion(*(plane[:height, :width] for plane in fuse(frames, centre, match.disparity, step=1)))
    small, large = (
        SquareFit(*(_enlarged(plane, CELL_PX, height, width) for plane in fit))
        for fit in fit_squares(frames, _SQUARE_CELLS)
    )
    decoded = match.disparity if flow is None else _enlarged(flow, 2, height, width)
    return Clues(match, FrameClues(*fusion, decoded, *small, *large))


def quick_depth(frames: CodedFrames, centre: Floats, flow: Floats | None) -> Depth:
    """At half size and without matching views, for live use. The arguments are as in `clues_of_frames`."""
    fusion, (height, width) = fuse(frames, centre, flow, step=2), centre.shape[1:]
    planes = fusion.disparity, fused_confidence(fusion, flow)
    return Depth(*(_enlarged(plane, 2, height, width) for plane in planes))


def _enlarged(plane: Array, times: int, height: int, width: int) -> Floats:
    return np.asarray(cv2.resize(plane, None, fx=times, fy=times), np.float32)[:height, :width]
