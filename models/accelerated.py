"""Decoding on a GPU, with graphs traced from the definition, wherever a trial shows that they work."""

import logging
import threading
from collections.abc import Sequence

import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.cores import CORES
from lfrig.core.inference import open_session
from lfrig.lightfield.field import LightField
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.layers import random_layers, render_layers
from lfrig.lightfield.mosaic import to_mosaic
from lfrig.models.card import ModelFile
from lfrig.models.kernels.pipeline import Pipeline, Shape
from lfrig.models.split_graphs import SplitGraphs

TRIAL_PX = 64
AGREEMENT = 0.015  # the root mean square by which the trial may differ; eight bits explain about a third
Kind = tuple[bool, Bayer | None]  # whether frames are in colour, and their layout if they are mosaics

log = logging.getLogger(__name__)


def traced_graphs(model: ModelFile, provider: str, kind: Kind) -> SplitGraphs:
    """A model's graphs for one `kind` of frames, on ONNX Runtime's `provider` and no other."""
    from lfrig.models.definition.tracing import split_graphs  # torch is an extra, and slow to import

    decoding, drawing = (
        open_session(graph.SerializeToString(), provider, CORES) for graph in split_graphs(model, *kind)
    )
    if decoding.get_providers()[0] != provider:
        raise RuntimeError(f"ONNX Runtime did not use {provider}")
    return SplitGraphs(decoding, drawing)


class Accelerated:
    """Each kind of frames gets graphs at first use, if they decode a small scene as the processor does."""

    def __init__(self, model: ModelFile, provider: str, reference: Pipeline) -> None:
        self._model, self._provider, self._reference = model, provider, reference
        self._graphs: dict[Kind, SplitGraphs | None] = {}
        self._lock = threading.Lock()

    def works(self) -> bool:
        """For the frames that came last, or else for a colour camera's."""
        newest_kind: Kind = list(self._graphs)[-1] if self._graphs else (False, "RGGB")
        return self._for(newest_kind) is not None

    def decode(
        self, frames: Sequence[Floats], phase: int, bayer: Bayer | None, leak: float, shape: Shape
    ) -> LightField | None:
        """None where the processor has to do it."""
        graphs = self._for((frames[0].ndim == 3, bayer))
        try:
            return graphs.decode(frames, phase, leak, shape) if graphs else None
        except Exception as error:  # such as too little memory; ONNX Runtime's errors share no base class
            log.warning(
                "%s failed on the GPU, so the processor decodes these frames: %s",
                self._model.card.name,
                error,
            )
            return None

    def _for(self, kind: Kind) -> SplitGraphs | None:
        with self._lock:
            if kind not in self._graphs:
                self._graphs[kind] = None
                try:
                    self._graphs[kind] = self._tried(traced_graphs(self._model, self._provider, kind), kind)
                except Exception as error:
                    log.warning("%s stays on the processor: %s", self._model.card.name, error)
            return self._graphs[kind]

    def _tried(self, graphs: SplitGraphs, kind: Kind) -> SplitGraphs:
        (in_colour, bayer), card = kind, self._model.card
        grid = card.recipe.grid
        views = render_layers(
            random_layers(np.random.default_rng(0), TRIAL_PX, 1), view_offsets(grid), TRIAL_PX
        )
        coded = np.tensordot(card.sequence_patterns.reshape(-1, grid**2) / grid**2, views, 1)
        if not in_colour:
            coded = to_mosaic(coded, bayer) if bayer else coded.mean(axis=3)
        frames, colours = list(coded), (3,) if in_colour or bayer else ()
        shape = (grid, grid, TRIAL_PX, TRIAL_PX, *colours)
        expected = self._reference.decode(frames, 0, bayer, 0, shape).views()
        difference = np.sqrt(np.mean(np.square(graphs.decode(frames, 0, 0, shape).views() - expected)))
        if not difference <= AGREEMENT:
            raise RuntimeError(f"the GPU's views of a trial scene are off by {difference:.3f}")
        return graphs
