"""One stage of a model, run in the way that is fastest on this processor."""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import onnx

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.models import graphs
from lfrig.models.card import ModelFile
from lfrig.models.kernels.network.onnx_tiles import OnnxNetwork
from lfrig.models.kernels.network.running import ByteNetwork
from lfrig.models.kernels.network.weights import UnusualNetworkError
from lfrig.models.runtime import Precision

UNIT = (-1.0, 1.0)

log = logging.getLogger(__name__)


class StageSession:
    """One stage of a model on the processor, for (y, x, channel) inputs of any size.

    Args:
        model: Holds the stage.
        stage: Its name.
        precision: In which it runs.
        planes: Of a solver's stage, those that are wanted.
    """

    def __init__(
        self, model: ModelFile, stage: str, precision: Precision, planes: Sequence[int] = ()
    ) -> None:
        ranges = model.card.ranges
        limits = np.array(model.card.plane_limits.get(stage, ()), np.float32)
        step, self.zero = graphs.step_and_zero(UNIT)
        stored = model.graph
        try:
            self.steps = limits[list(planes)] * np.float32(step)
            if ranges:
                stored = graphs.with_unit_output(stored, stage, limits, planes)
                ranges = ranges | {f"{stage}.output": UNIT}
            self._network = _fastest_network(stored, stage, ranges, precision, model.card.format_version)
        except Exception as error:
            raise LfrigError(
                f"The model {model.card.name} is damaged: its {stage} network does not load."
            ) from error

    def __call__(self, inputs: Array, channels: int) -> Array:
        """(y, x, channel), with that many channels."""
        return self._network(inputs, channels)


def prefers_own_kernels() -> bool:
    """Whether `ByteNetwork` is faster here than ONNX Runtime is in eight bits."""
    return graphs.byte_instructions() == "AVX2"


def _fastest_network(
    stored: onnx.GraphProto,
    stage: str,
    ranges: Mapping[str, graphs.Range],
    precision: Precision,
    version: int,
) -> Callable[[Array, int], Array]:
    """In format 2, weights are rounded one by one, so that such a model gives the views it always did."""
    if precision == "float32":
        runnable = graphs.float_variant(stored, stage, ranges)
    elif version == 2:
        runnable = graphs.int8_variant(stored, stage, ranges, np.rint)
    else:
        if prefers_own_kernels():
            try:
                return ByteNetwork(stored, stage, ranges)
            except UnusualNetworkError as error:
                log.info("ONNX Runtime runs %s, since %s", stage, error)
        runnable = graphs.int8_variant(stored, stage, ranges, graphs.rounded_kernel)
    return OnnxNetwork(runnable, graphs.reach(stored, stage))
