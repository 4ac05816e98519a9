"""The last step: a small network chooses among each pixel's rival disparities, and says how sure it is.

Where it cannot tell two surfaces apart, it gives a value between them and a low confidence.
`lfrig.models.training.depth` defines and trains the networks.
"""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lfrig.lightfield.depth.areas import highest, lowest
from lfrig.lightfield.depth.clues import Clues, Source, network_inputs
from lfrig.lightfield.depth.matching import Match
from lfrig.lightfield.depth.surfaces import Depth
from lfrig.lightfield.depth.tiles import Tile, in_tiles

if TYPE_CHECKING:
    from lfrig.core.inference import Session

WEIGHTS = Path(__file__).parent / "weights"
COARSEST_PX = 8  # of the networks' grids. Their inputs are whole multiples of it
_GIVEN_BACK = 0.4  # the share of a doubtful trimming that is undone
_EVEN_PX = 0.15  # the relief up to which a surface is even
_SHARP_PRECISION, _FAINT_SURVEY_PRECISION = 300, 15  # 1 / px²
_MOST_CONFIDENCE_IF_BLANK = 0.35


def refine(clues: Clues) -> Depth:
    """Disparity and confidence, at the size of the clues."""
    session = _session(clues.source)

    def refine_tile(tile: Tile) -> Depth:
        part = clues.within(tile)
        planes, disparity, unit_px = network_inputs(part)
        height, width = disparity.shape
        if height % COARSEST_PX or width % COARSEST_PX:
            planes = np.pad(planes, [(0, 0), (0, -height % COARSEST_PX), (0, -width % COARSEST_PX)], "edge")
        outputs = session.run(None, {"planes": planes[None]})
        change, confidence = (output[0, 0, :height, :width] for output in outputs)
        depth = _with_outlines_kept(Depth(disparity + unit_px * change, confidence), part.match)
        return _held_to_match(depth, part.match) if part.source == "views" else depth

    return Depth(*in_tiles(refine_tile, 2, *clues.match.disparity.shape))


def _with_outlines_kept(depth: Depth, match: Match) -> Depth:
    """In ray-traced scenes the networks trim near things too much, by about a tenth of a pixel."""
    trimmed = np.minimum(highest(depth.disparity, 3), match.disparity) - depth.disparity
    given_back = _GIVEN_BACK * (1 - depth.confidence) * np.maximum(trimmed, 0)
    return Depth(depth.disparity + given_back, depth.confidence)


def _held_to_match(depth: Depth, match: Match) -> Depth:
    """An even surface's sharp match is exact, and a blank surface is a guess. The network misjudges both."""
    sharp = np.square(np.square(match.precision / _SHARP_PRECISION))
    faint = np.square(np.square(match.survey_precision / _FAINT_SURVEY_PRECISION))
    relief = highest(match.disparity, 7) - lowest(match.disparity, 7)
    exact = sharp / (1 + sharp) / (1 + np.square(relief / _EVEN_PX))
    disparity = depth.disparity + exact * (match.disparity - depth.disparity)
    confidence = depth.confidence + exact * (1 - depth.confidence)
    most = 1 - (1 - _MOST_CONFIDENCE_IF_BLANK) / (1 + np.maximum(sharp, faint))
    return Depth(disparity, np.minimum(confidence, most))


@functools.cache
def _session(source: Source) -> "Session":
    from lfrig.core import inference  # slow to import, and most programs never ask for depth

    # The tiles share the cores.
    return inference.open_session((WEIGHTS / f"{source}.onnx").read_bytes(), inference.CPU, threads=1)
