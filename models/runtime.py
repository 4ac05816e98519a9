"""Whether CUDA really works, and one stored network on the processor."""

import functools
import itertools
import logging
import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import onnx

from lfrig.core.arrays import Array
from lfrig.core.cores import CORES
from lfrig.core.errors import LfrigError
from lfrig.core.inference import CPU, CUDA, load_cuda_libraries, offers_cuda, open_session
from lfrig.core.nvidia import has_nvidia_driver
from lfrig.core.recycling import recycled_empty
from lfrig.models import graphs
from lfrig.models.card import ModelFile

Precision = Literal["int8", "float32"]
UNIT = (-1.0, 1.0)
TILE_SIDE = 720  # in a network's own pixels: its activations then take a few hundred MB
COARSEST_CELLS = 4  # no network's grid is coarser

log = logging.getLogger(__name__)


@functools.cache
def best_provider() -> str:
    """The GPU wheel lists CUDA even where there is none, so only a convolution that ran is believed."""
    if not offers_cuda():
        return CPU
    if not has_nvidia_driver():  # spares the start the loading of NVIDIA's libraries
        return CPU
    ones = np.ones((1, 1, 1, 1), np.float16)
    convolution = onnx.helper.make_node("Conv", ["probe.input", "probe.weight"], ["probe.output"])
    graph = graphs.stage_graph("probe", [convolution], [onnx.numpy_helper.from_array(ones, "probe.weight")])
    try:
        load_cuda_libraries()
        session = open_session(graphs.to_model(graph).SerializeToString(), CUDA, CORES)
        session.run(None, {"probe.input": ones})
    except Exception as error:  # ONNX Runtime's errors share no base class
        log.info("CUDA does not work: %s", error)
        return CPU
    provider = str(session.get_providers()[0])
    if provider != CUDA:
        log.info("CUDA does not work: ONNX Runtime fell back. `lfrig doctor` gives the cause.")
    return provider


class StageSession:
    """One stage of a model on the processor, for (y, x, channel) inputs of any size."""

    def __init__(self, model: ModelFile, stage: str, precision: Precision) -> None:
        ranges = model.card.ranges
        limits = np.array(model.card.plane_limits.get(stage, ()), np.float32)
        step, self.zero = graphs.step_and_zero(UNIT)
        self.steps, stored = limits * np.float32(step), model.graph
        try:
            if ranges:
                stored = graphs.with_unit_output(stored, stage, limits)
                ranges = ranges | {f"{stage}.output": UNIT}
            variant = graphs.int8_variant if precision == "int8" else graphs.float_variant
            runnable = graphs.to_model(variant(stored, stage, ranges))
            self._session = open_session(runnable.SerializeToString(), CPU, CORES, share_memory=True)
            self._halo = _whole(graphs.reach(stored, stage))
        except Exception as error:
            raise LfrigError(
                f"The model {model.card.name} is damaged: its {stage} network does not load."
            ) from error

    def __call__(self, inputs: Array, channels: int) -> Array:
        """(y, x, channel), with that many channels."""
        height, width = inputs.shape[:2]
        out = recycled_empty((height, width, channels), inputs.dtype)
        if height * width <= TILE_SIDE**2:
            self._run(inputs, out)
            return out
        for down, across in itertools.product(_spans(height, self._halo), _spans(width, self._halo)):
            tile = inputs[down.read, across.read]
            result = recycled_empty((*tile.shape[:2], channels), inputs.dtype)
            self._run(tile, result)
            out[down.written, across.written] = result[down.kept, across.kept]
        return out

    def _run(self, inputs: Array, out: Array) -> None:
        """Bound, so that the result is written straight into its array."""
        batch, binding = np.ascontiguousarray(inputs[None]), self._session.io_binding()
        binding.bind_cpu_input("run.input", batch)
        binding.bind_output("run.output", "cpu", 0, out.dtype, (1, *out.shape), out.ctypes.data)
        self._session.run_with_iobinding(binding)


class _Span(NamedTuple):
    read: slice
    kept: slice  # of what was read
    written: slice


def _spans(extent: int, halo: int) -> Iterator[_Span]:
    """Tiles of equal length along one axis."""
    length = _whole(extent / math.ceil(extent / TILE_SIDE))
    for start in range(0, extent, length):
        margin, stop = min(start, halo), start + length
        yield _Span(slice(start - margin, stop + halo), slice(margin, margin + length), slice(start, stop))


def _whole(length: float) -> int:
    """Rounded up, so that tiles start on the networks' coarsest grid."""
    return COARSEST_CELLS * math.ceil(length / COARSEST_CELLS)
