"""ONNX Runtime, with its telemetry off."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import onnxruntime

from lfrig.core.parallel import owning_threads

onnxruntime.disable_telemetry_events()  # in case the caller imported it first

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
Session = onnxruntime.InferenceSession


def open_session(model: bytes, provider: str, threads: int, optimised: bool = True) -> Session:
    """A quiet session that never falls back to another provider.

    Args:
        model: The content of an ONNX file.
        provider: `CPU` or `CUDA`.
        threads: How many share one run. ONNX Runtime's own count ignores affinity and quotas.
        optimised: False skips ONNX Runtime's rewriting, which takes long on a large graph.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would allocate every activation a second time
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Otherwise idle workers keep spinning on the cores that rendering needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return owning_threads(Session(model, options, providers=[provider], enable_fallback=False))
