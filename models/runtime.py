"""Where decoders run: whether CUDA really works."""

import functools
import logging
from typing import Literal

import numpy as np
import onnx

from lfrig.core.cores import CORES
from lfrig.core.inference import CPU, CUDA, load_cuda_libraries, offers_cuda, open_session
from lfrig.core.nvidia import has_nvidia_driver
from lfrig.models import graphs

Precision = Literal["int8", "float32"]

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
