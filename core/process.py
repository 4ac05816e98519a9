"""Settings of the whole process. The command line and the window apply them; importing lfrig never does."""

import atexit
import ctypes
import gc
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_ARENA_MAX = -8


def tune_for_commands() -> None:
    """Call it before NumPy is imported."""
    # lfrig's matrices are tiny, and OpenBLAS's idle threads would spin on the decoder's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # collecting the libraries' objects would only delay the end
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # close files as on Ctrl-C
    for stream in filter(None, (sys.stdout, sys.stderr)):  # pythonw.exe has neither
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


def share_one_heap() -> None:
    """Under glibc each new thread gets a heap of its own, and a day of video would inflate them all."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


@contextmanager
def starting_for_video() -> Iterator[None]:
    """Around the imports and the building of a program that shows video.

    What is made inside lasts for good, so the garbage collector never looks at it. That shortens the start,
    and every full collection after it.
    """
    sys.setswitchinterval(0.001)  # the scheduler must get the interpreter back promptly
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def return_free_memory() -> None:
    """Glibc's allocator holds on to freed frames."""
    from lfrig.core.recycling import drop_spare_memory  # this module is imported before NumPy

    drop_spare_memory()
    if _GLIBC:
        _GLIBC.malloc_trim(0)
