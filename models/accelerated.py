"""The whole decoder as graphs on a GPU. Frames go up, and only what is drawn comes back."""

import logging
import threading
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.colour import convert
from lfrig.lightfield.field import LightField
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.layers import random_layers, render_layers
from lfrig.lightfield.mosaic import to_mosaic
from lfrig.models.card import ModelFile
from lfrig.models.kernels.pipeline import Pipeline, Shape
from lfrig.models.runtime import CUDA, open_session

TRIAL_PX = 64
AGREEMENT = 0.015  # the root mean square by which the trial may differ; eight bits explain about a third
DRAWN_AT_ONCE_PX = 40_000_000  # over all viewpoints, which bounds the GPU's scratch memory
Kind = tuple[bool, Bayer | None]  # whether frames are in colour, and their layout if they are mosaics

log = logging.getLogger(__name__)


class Graphs:
    """For one kind of frames."""

    def __init__(self, model: ModelFile, provider: str, kind: Kind) -> None:
        from lfrig.models.definition.tracing import split_graphs  # torch is an extra, and slow to import

        self._device = "cuda" if provider == CUDA else "cpu"
        self._decoding, self._drawing = (
            open_session(graph, provider) for graph in split_graphs(model, *kind)
        )
        if self._decoding.get_providers()[0] != provider:
            raise RuntimeError(f"ONNX Runtime did not use {provider}")

    def decode(self, frames: Sequence[Floats], phase: int, leak: float, shape: Shape) -> LightField:
        given = {
            "frames": np.stack(frames),
            "phase": np.array(phase, np.int64),
            "leak": np.array(leak, np.float32),
        }
        names, binding = [output.name for output in self._decoding.get_outputs()], self._decoding.io_binding()
        for used in self._decoding.get_inputs():
            binding.bind_cpu_input(used.name, given[used.name])
        for name in names:
            binding.bind_output(name, self._device)
        self._decoding.run_with_iobinding(binding)
        return _DeviceField(shape, self, dict(zip(names, binding.get_outputs(), strict=True)))

    def draw(self, solution: Mapping[str, object], blend: Array, ys: range, xs: range) -> Floats:
        binding = self._drawing.io_binding()
        request = {
            "blend": blend.astype(np.float32),
            "ys": np.array(ys, np.int64),
            "xs": np.array(xs, np.int64),
        }
        for name, values in request.items():
            binding.bind_cpu_input(name, values)
        for name, value in solution.items():
            binding.bind_ortvalue_input(name, value)
        binding.bind_output("pixels")
        self._drawing.run_with_iobinding(binding)
        return np.asarray(binding.copy_outputs_to_cpu()[0])


class _DeviceField(LightField):
    def __init__(self, shape: Shape, graphs: Graphs, solution: Mapping[str, object]) -> None:
        super().__init__(shape, "linear")
        self._graphs, self._solution = graphs, solution

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = np.empty((len(blend), 3 if len(self.shape) == 5 else 1, len(ys), len(xs)), dtype)
        count = max(1, DRAWN_AT_ONCE_PX // (len(ys) * len(xs)))
        for first in range(0, len(blend), count):
            drawn = self._graphs.draw(self._solution, blend[first : first + count], ys, xs)
            out[first : first + count] = convert(drawn[:, : out.shape[1]], dtype)
        return out


class Accelerated:
    """Each kind of frames gets graphs at first use, if they decode a small scene as the processor does."""

    def __init__(self, model: ModelFile, provider: str, reference: Pipeline) -> None:
        self._model, self._provider, self._reference = model, provider, reference
        self._graphs: dict[Kind, Graphs | None] = {}
        self._lock = threading.Lock()

    def works(self) -> bool:
        """For the frames that came last, or else for a colour camera's."""
        return self._for(next(reversed(self._graphs), (False, "RGGB"))) is not None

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

    def _for(self, kind: Kind) -> Graphs | None:
        with self._lock:
            if kind not in self._graphs:
                self._graphs[kind] = None
                try:
                    self._graphs[kind] = self._tried(Graphs(self._model, self._provider, kind), kind)
                except Exception as error:
                    log.warning("%s stays on the processor: %s", self._model.card.name, error)
            return self._graphs[kind]

    def _tried(self, graphs: Graphs, kind: Kind) -> Graphs:
        (in_colour, bayer), card = kind, self._model.card
        grid = card.recipe.grid
        views = render_layers(
            random_layers(np.random.default_rng(0), TRIAL_PX, 1), view_offsets(grid), TRIAL_PX
        )
        coded = np.tensordot(card.sequence_patterns.reshape(-1, grid**2) / grid**2, views, 1)
        frames = list(coded if in_colour else to_mosaic(coded, bayer) if bayer else coded.mean(axis=3))
        shape = (grid, grid, TRIAL_PX, TRIAL_PX, *((3,) if in_colour or bayer else ()))
        expected = self._reference.decode(frames, 0, bayer, 0, shape).views()
        difference = np.sqrt(np.mean(np.square(graphs.decode(frames, 0, 0, shape).views() - expected)))
        if not difference <= AGREEMENT:
            raise RuntimeError(f"the GPU's views of a trial scene are off by {difference:.3f}")
        return graphs
