"""A preview that needs none of the decoder's kernels, for the half minute in which they are compiled.

It runs the definition's graphs, which are ten times slower, and so on smaller frames. It is only ever shown:
what is saved comes from the kernels, and is the same at every start.
"""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from lfrig.core import compile_helpers
from lfrig.core.arrays import Floats
from lfrig.core.cores import CORES
from lfrig.core.inference import CPU, open_session
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic, to_mosaic
from lfrig.lightfield.portion import Portion
from lfrig.models.split_graphs import SplitGraphs
from lfrig.models.stand_in_files import read_stand_in, stand_in_path

if TYPE_CHECKING:
    from lfrig.models.decoder import Decoder

MOST_PX = 400_000  # which take about 0.6 s on one core
MOST_PX_AT_FIRST = 100_000  # so that it comes soon
STEPS = (1, 2, 4, 8)
_has_decoded = threading.Event()


@dataclass(frozen=True)
class StandIn:
    """Takes the place of an `Excerpt`, and has its methods.

    Attributes:
        shown: The whole frames, at the step that is decoded.
        bayer: Their layout, or None if they are grey.
    """

    shown: Portion
    bayer: Bayer | None

    @classmethod
    def if_needed(
        cls, shape: tuple[int, ...], bayer: Bayer | None, decoder: "Decoder", wanted: Portion | None
    ) -> "StandIn | None":
        """One for a sensor's frames, while kernels are compiled and if the decoder has graphs.

        Args:
            shape: The frames' height and width.
            bayer: Their layout, or None if they are grey.
            decoder: The one to stand in for.
            wanted: What the preview asked for. Its step is taken if that is coarser than need be.
        """
        if not compile_helpers.is_compiling("live"):
            _graphs.cache_clear()
            _has_decoded.clear()
            return None
        if not (len(shape) == 2 and decoder.card.shipped and stand_in_path(decoder.model).exists()):
            return None
        most_px = MOST_PX if _has_decoded.is_set() else MOST_PX_AT_FIRST
        step = next((step for step in STEPS if math.prod(shape) / step**2 <= most_px), STEPS[-1])
        return cls(Portion.whole(shape, max(step, wanted.step) if wanted else step), bayer)

    def cut(self, read: Callable[[slice, slice], Floats]) -> Floats:
        """One frame as a small RGGB mosaic. A grey frame is the mosaic of a grey scene already."""
        height, width, step = len(self.shown.ys), len(self.shown.xs), self.shown.step
        frame = read(slice(0, height), slice(0, width))
        picture = demosaic(frame, self.bayer) if self.bayer else frame
        padded = cv2.copyMakeBorder(picture, 0, -height % step, 0, -width % step, cv2.BORDER_REPLICATE)
        small = cv2.resize(padded, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        return np.asarray(to_mosaic(small, "RGGB") if self.bayer else small, np.float32)

    def decode(self, decoder: "Decoder", cuts: Sequence[Floats], phase: int, leak: float) -> LightField:
        """The light field of `shown`, from each frame's `cut`. The rest is as for `Decoder.decode`."""
        grid, colours = decoder.recipe.grid, (3,) if self.bayer else ()
        field = _graphs(decoder).decode(cuts, phase, leak, (grid, grid, *cuts[0].shape, *colours))
        field.provenance["decoder"] = f"a stand-in for {decoder.name}"
        field.covered_px = decoder.recipe.disparity_px
        _has_decoded.set()
        return field


def prepare(decoder: "Decoder") -> None:
    """Open the graphs that will stand in for `decoder`, if it has any. Otherwise the first decode does."""
    if decoder.card.shipped and stand_in_path(decoder.model).exists():
        _graphs(decoder)


@lru_cache(1)
def _graphs(decoder: "Decoder") -> SplitGraphs:
    threads = max(1, CORES // 2)  # the other cores are compiling
    decoding, drawing = (
        open_session(graph.SerializeToString(), CPU, threads, optimised=False)
        for graph in read_stand_in(decoder.model)
    )
    return SplitGraphs(decoding, drawing)
