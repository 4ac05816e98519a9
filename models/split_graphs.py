"""The whole decoder as two ONNX graphs. Frames go in, and only what is drawn comes out."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array, Floats
from lfrig.core.inference import CUDA, Session
from lfrig.lightfield.colour import convert
from lfrig.lightfield.field import LightField

DRAWN_AT_ONCE_PX = 40_000_000  # over all viewpoints, which bounds the scratch memory


class SplitGraphs:
    """Sessions of the two graphs that `definition.tracing.split_graphs` makes for one kind of frames.

    Args:
        decoding: From frames to a solution, which stays on the session's device.
        drawing: From a solution to parts of views.
    """

    def __init__(self, decoding: Session, drawing: Session) -> None:
        self._decoding, self._drawing = decoding, drawing
        self._device = "cuda" if decoding.get_providers()[0] == CUDA else "cpu"

    def decode(self, frames: Sequence[Floats], phase: int, leak: float, shape: tuple[int, ...]) -> LightField:
        """The light field of that `shape`. The rest is as for `Decoder.decode`."""
        given = {
            "frames": np.stack(frames),
            "phase": np.array(phase, np.int64),
            "leak": np.array(leak, np.float32),
        }
        names = [output.name for output in self._decoding.get_outputs()]
        binding = self._decoding.io_binding()
        for used in self._decoding.get_inputs():
            binding.bind_cpu_input(used.name, given[used.name])
        for name in names:
            binding.bind_output(name, self._device)
        self._decoding.run_with_iobinding(binding)
        return _GraphField(shape, self, dict(zip(names, binding.get_outputs(), strict=True)))

    def draw(self, solution: Mapping[str, object], blend: Array, ys: range, xs: range) -> Floats:
        """(viewpoint, rgb, y, x). Each row of `blend` places a viewpoint among the views."""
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


class _GraphField(LightField):
    def __init__(self, shape: tuple[int, ...], graphs: SplitGraphs, solution: Mapping[str, object]) -> None:
        super().__init__(shape, "linear")
        self._graphs, self._solution = graphs, solution

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = np.empty((len(blend), 3 if len(self.shape) == 5 else 1, len(ys), len(xs)), dtype)
        count = max(1, DRAWN_AT_ONCE_PX // (len(ys) * len(xs)))
        for first in range(0, len(blend), count):
            drawn = self._graphs.draw(self._solution, blend[first : first + count], ys, xs)
            out[first : first + count] = convert(drawn[:, : out.shape[1]], dtype)
        return out
