"""How much can be done at once."""

import ctypes
import sys

import cv2


def _usable_cores() -> int:
    """OpenCV heeds a container's quota and the affinity mask, but the mask not on Windows."""
    cores = cv2.getNumberOfCPUs()
    if sys.platform == "win32":
        this_process, allowed, present = ctypes.c_void_p(-1), ctypes.c_size_t(), ctypes.c_size_t()
        ctypes.windll.kernel32.GetProcessAffinityMask(
            this_process, ctypes.byref(allowed), ctypes.byref(present)
        )
        if allowed.value != present.value:  # both are zero if it failed, and hold 64 cores at most
            cores = allowed.value.bit_count()
    return cores


CORES = _usable_cores()
