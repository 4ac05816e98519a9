"""Run one stored network with ONNX Runtime, on CUDA where it really works."""

import ctypes
import functools
import logging
import os
import sys
from typing import Literal

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import numpy as np
import onnx
import onnxruntime

from lfrig.lightfield.arrays import Array
from lfrig.lightfield.errors import LfrigError
from lfrig.models import graphs
from lfrig.models.card import ModelFile

onnxruntime.disable_telemetry_events()  # in case the caller imported it first

Precision = Literal["int8", "float16", "float32"]
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# How far each network sees, in its own input's pixels. With that much overlap, tiles join exactly.
HALO = {"live": 20, "refiner": 24, "paper": 28}
UNIT = (-1.0, 1.0)
TILE_PX = 500_000


def _session(graph: onnx.GraphProto, provider: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # Otherwise idle workers keep spinning on the cores that rendering needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    data = graphs.to_model(graph).SerializeToString()
    return onnxruntime.InferenceSession(data, options, providers=[provider], enable_fallback=False)


@functools.cache
def best_provider() -> str:
    """The GPU wheel lists CUDA even where there is none, so only a convolution that ran is believed."""
    if CUDA not in onnxruntime.get_available_providers():
        return CPU
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:  # no driver: spare the start the loading of NVIDIA's libraries
        return CPU
    ones = np.ones((1, 1, 1, 1), np.float16)
    convolution = onnx.helper.make_node("Conv", ["probe.input", "probe.weight"], ["probe.output"])
    graph = graphs.stage_graph("probe", [convolution], [onnx.numpy_helper.from_array(ones, "probe.weight")])
    try:
        onnxruntime.preload_dlls()
        session = _session(graph, CUDA)
        session.run(None, {"probe.input": ones})
    except Exception as error:  # ONNX Runtime's errors share no base class
        logging.getLogger(__name__).info("CUDA does not work: %s", error)
        return CPU
    return str(session.get_providers()[0])


class Network:
    """One stage of a model, for (channel, y, x) inputs of any size."""

    def __init__(self, model: ModelFile, stage: str, precision: Precision | None = None) -> None:
        ranges, self.provider = model.card.ranges, best_provider()
        self.precision = precision or (
            "float16" if self.provider == CUDA else "int8" if ranges else "float32"
        )
        limits = np.array(model.card.plane_limits.get(stage, ()), np.float32)
        step, self.zero = graphs.step_and_zero(UNIT)
        self.steps, stored = limits * np.float32(step), model.graph
        try:
            if ranges:
                stored, ranges = (
                    graphs.with_unit_output(stored, stage, limits),
                    ranges | {f"{stage}.output": UNIT},
                )
            if self.precision == "int8":
                self.provider, graph = CPU, graphs.int8_variant(stored, stage, ranges)
            else:
                graph = graphs.float_variant(stored, stage, np.dtype(self.precision).type, ranges)
            self._session = _session(graph, self.provider)
        except Exception as error:
            raise LfrigError(
                f"The model {model.card.name} is damaged: its {stage} network does not load."
            ) from error
        self._halo = HALO[stage]
        self._input, self._output = graph.input[0].name, graph.output[0].name

    def __call__(self, inputs: Array, channels: int) -> Array:
        height, width = inputs.shape[1:]
        rows = max(4 * self._halo, TILE_PX // width // 4 * 4)
        if height <= rows:
            return self._run(inputs, channels)
        out = np.empty((channels, height, width), inputs.dtype)
        for top in range(0, height, rows):
            start = max(0, top - self._halo)
            result = self._run(inputs[:, start : top + rows + self._halo], channels)
            out[:, top : top + rows] = result[:, top - start : top - start + rows]
        return out

    def _run(self, inputs: Array, channels: int) -> Array:
        """Bound, so that the result is written straight into host memory from whichever device made it."""
        out = np.empty((channels, *inputs.shape[1:]), inputs.dtype)
        binding = self._session.io_binding()
        inputs = np.ascontiguousarray(inputs[None])
        binding.bind_cpu_input(self._input, inputs)
        binding.bind_output(self._output, "cpu", 0, out.dtype, (1, *out.shape), out.ctypes.data)
        self._session.run_with_iobinding(binding)
        return out
