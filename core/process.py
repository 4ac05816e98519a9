"""Settings of the whole process. The command line and the window apply them; importing lfrig never does."""

import ctypes
import gc
import os
import platform
import signal
import sys

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def tune_for_commands() -> None:
    """Call it before NumPy is imported."""
    # lfrig's matrices are tiny, and OpenBLAS's idle threads would spin on the decoder's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # close files as on Ctrl-C
    for stream in filter(None, (sys.stdout, sys.stderr)):  # pythonw.exe has neither
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def share_one_heap() -> None:
    """Under glibc each new thread gets a heap of its own, and a day of video would inflate them all."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def tune_for_video() -> None:
    """The scheduler must get the interpreter back promptly, and full collections must stay short."""
    sys.setswitchinterval(0.001)
    gc.freeze()


def return_free_memory() -> None:
    """Glibc's allocator holds on to freed frames."""
    from lfrig.core.recycling import drop_spare_memory  # this module is imported before NumPy

    drop_spare_memory()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
