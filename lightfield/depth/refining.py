"""The last step: a small network chooses among each pixel's rival disparities, and says how sure it is.

Where it cannot tell two surfaces apart, it gives a value between them and a low confidence.
`lfrig.models.training.depth` defines and trains the networks.
"""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.areas import highest, lowest
from lfrig.lightfield.depth.clues import Clues, Source, network_inputs
from lfrig.lightfield.depth.surfaces import Depth
from lfrig.lightfield.depth.tiles import Tile, in_tiles

if TYPE_CHECKING:
    from lfrig.core.inference import Session

WEIGHTS = Path(__file__).parent / "weights"
COARSEST_PX = 8  # of the networks' grids. Their inputs are whole multiples of it
_EVEN_SIDE_PX, _EVEN_RELIEF_PX = 7, 0.15  # a surface is even if it has less relief in such a square
_SHARP_PRECISION = 200  # 1 / px²
_CONFIDENCE_OF_SHARP_MATCH = 0.85  # at least


def refine(clues: Clues) -> Depth:
    """Disparity and confidence, at the size of the clues."""
    session = _session(clues.source)

    def refine_tile(tile: Tile) -> list[Array]:
        planes, disparity, unit_px = network_inputs(clues.within(tile))
        height, width = disparity.shape
        if height % COARSEST_PX or width % COARSEST_PX:
            planes = np.pad(planes, [(0, 0), (0, -height % COARSEST_PX), (0, -width % COARSEST_PX)], "edge")
        change, confidence = session.run(None, {"planes": planes[None]})
        change_px, confidence = unit_px * change[0, 0, :height, :width], confidence[0, 0, :height, :width]
        if clues.source == "views":
            # On an even surface, matching is more exact than the network, and a sharp match is no guess.
            relief = highest(disparity, _EVEN_SIDE_PX) - lowest(disparity, _EVEN_SIDE_PX)
            even, precision = 1 / (1 + np.square(relief / _EVEN_RELIEF_PX)), clues.match.precision[tile]
            change_px *= 1 - even
            sharp = precision / (precision + _SHARP_PRECISION)
            confidence = np.maximum(confidence, _CONFIDENCE_OF_SHARP_MATCH * even * sharp)
        return [disparity + change_px, confidence]

    return Depth(*in_tiles(refine_tile, 2, *clues.match.disparity.shape))


@functools.cache
def _session(source: Source) -> "Session":
    from lfrig.core import inference  # slow to import, and most programs never ask for depth

    # The tiles share the cores.
    return inference.open_session((WEIGHTS / f"{source}.onnx").read_bytes(), inference.CPU, threads=1)
