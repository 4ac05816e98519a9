"""Whether a GPU is worth trying. The doctor can ask this even where ONNX Runtime is broken."""

import ctypes
import sys


def has_nvidia_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
