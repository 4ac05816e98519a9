"""ONNX Runtime, with its telemetry off."""

import functools
import os
from contextlib import suppress
from typing import TypeAlias

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import

import onnxruntime

from lfrig.core.parallel import owning_threads

onnxruntime.disable_telemetry_events()  # in case the caller imported it first

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
Session: TypeAlias = onnxruntime.InferenceSession


def open_session(
    model: bytes, provider: str, threads: int, optimised: bool = True, share_memory: bool = False
) -> Session:
    """A quiet session that never falls back to another provider.

    Args:
        model: The content of an ONNX file.
        provider: `CPU` or `CUDA`.
        threads: How many share one run. ONNX Runtime's own count ignores affinity and quotas.
        optimised: False skips ONNX Runtime's rewriting, which takes long on a large graph.
        share_memory: Such sessions use the same scratch, where each would otherwise keep its own.
    """
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would allocate every activation a second time
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Otherwise idle workers keep spinning on the cores that rendering needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if share_memory:
        _register_shared_memory()
        options.add_session_config_entry("session.use_env_allocators", "1")
    return owning_threads(Session(model, options, providers=[provider], enable_fallback=False))


def offers_cuda() -> bool:
    """Whether this build of ONNX Runtime has the provider, which says nothing about the computer."""
    return CUDA in onnxruntime.get_available_providers()


def load_cuda_libraries() -> None:
    """Those that pip installed, which ONNX Runtime does not find by itself."""
    onnxruntime.preload_dlls()


@functools.cache
def _register_shared_memory() -> None:
    kind = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = onnxruntime.OrtMemoryInfo("Cpu", kind, 0, onnxruntime.OrtMemType.DEFAULT)
    with suppress(RuntimeError):  # older versions refuse a second one, and then the caller's own serves
        onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({}))
