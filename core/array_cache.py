"""Arrays that are slow to make and always the same. They are kept on disk, beside the compiled kernels."""

import logging
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array


def kept_array(name: str, version: object, make: Callable[[], Array]) -> Array:
    """What `make` gives, from the disk if it is there. Do not write to it.

    Args:
        name: For its file.
        version: All that decides its content. An array of the same name and another version is deleted.
        make: Called if the array is not kept, or cannot be read.
    """
    from lfrig.core.fingerprint import fingerprint
    from lfrig.core.kernel_cache import cache_folder  # imports Numba

    if (folder := cache_folder(kept_array)) is None:
        return make()
    path = folder / f"{name}.{fingerprint(version)}.npy"
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path, mmap_mode="c"))  # a read-only map would need kernels of its own
    array = make()
    threading.Thread(target=_keep, args=(array, name, path), name="array-cache").start()
    return array


def _keep(array: Array, name: str, path: Path) -> None:
    draft = path.with_suffix(f".{os.getpid()}-{threading.get_ident()}.part")
    try:
        for other in path.parent.glob(f"{name}.*"):
            other.unlink()
        with draft.open("wb") as file:
            np.save(file, array)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        logging.getLogger(__name__).info("%s is not kept: %s", name, error)
        with suppress(OSError):
            draft.unlink()
