"""A stored network in ONNX Runtime."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import onnx

from lfrig.core.arrays import Array
from lfrig.core.cores import CORES
from lfrig.core.inference import CPU, open_session
from lfrig.core.recycling import recycled_empty
from lfrig.models import graphs

TILE_SIDE = 720  # in a network's own pixels: its activations then take a few hundred MB
COARSEST_CELLS = 4  # no network's grid is coarser


class OnnxNetwork:
    """In tiles, since ONNX Runtime holds each layer's whole result.

    Args:
        runnable: One of the variants that `graphs` makes.
        reach: How far it sees, in its input's pixels.
    """

    def __init__(self, runnable: onnx.GraphProto, reach: int) -> None:
        self._session = open_session(
            graphs.to_model(runnable).SerializeToString(), CPU, CORES, share_memory=True
        )
        self._halo = _whole(reach)

    def __call__(self, inputs: Array, channels: int) -> Array:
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
