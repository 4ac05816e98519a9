"""ONNX Runtime: its sessions, whether CUDA really works, and one stored network on the processor."""

import functools
import itertools
import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import numpy as np
import onnx
import onnxruntime

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.nvidia import has_nvidia_driver
from lfrig.core.parallel import CORES, owning_threads
from lfrig.core.recycling import recycled_empty
from lfrig.models import graphs
from lfrig.models.card import ModelFile

onnxruntime.disable_telemetry_events()  # in case the caller imported it first

Precision = Literal["int8", "float32"]
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
UNIT = (-1.0, 1.0)
TILE_SIDE = 720  # in a network's own pixels: its activations then take a few hundred MB
COARSEST_CELLS = 4  # no network's grid is coarser

log = logging.getLogger(__name__)


def open_session(
    model: onnx.ModelProto, provider: str, share_memory: bool = False
) -> onnxruntime.InferenceSession:
    """Sessions that `share_memory` use the same scratch, where each would otherwise keep its own."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = CORES  # its own count ignores affinity and quotas
    options.enable_mem_pattern = False  # it would allocate every activation a second time
    # Otherwise idle workers keep spinning on the cores that rendering needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if share_memory:
        _register_shared_memory()
        options.add_session_config_entry("session.use_env_allocators", "1")
    data = model.SerializeToString()
    return owning_threads(
        onnxruntime.InferenceSession(data, options, providers=[provider], enable_fallback=False)
    )


@functools.cache
def _register_shared_memory() -> None:
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # older versions refuse a second one, and then the caller's own serves
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))


@functools.cache
def best_provider() -> str:
    """The GPU wheel lists CUDA even where there is none, so only a convolution that ran is believed."""
    if CUDA not in onnxruntime.get_available_providers():
        return CPU
    if not has_nvidia_driver():  # spares the start the loading of NVIDIA's libraries
        return CPU
    ones = np.ones((1, 1, 1, 1), np.float16)
    convolution = onnx.helper.make_node("Conv", ["probe.input", "probe.weight"], ["probe.output"])
    graph = graphs.stage_graph("probe", [convolution], [onnx.numpy_helper.from_array(ones, "probe.weight")])
    try:
        onnxruntime.preload_dlls()
        session = open_session(graphs.to_model(graph), CUDA)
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
            self._session = open_session(runnable, CPU, share_memory=True)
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
