"""Arrays that are slow to make and always the same. They are kept on disk, beside the compiled kernels."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array


def kept_array(name: str, version: object, make: Callable[[], Array]) -> Array:
    """What `make` gives, from the disk if it is there. Changing the result does not change the file.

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
        return np.asarray(np.load(path, mmap_mode="c"))
    array = make()
    try:
        for other in folder.glob(f"{name}.*"):
            other.unlink()
        _write_whole(path, array)
    except OSError as error:
        logging.getLogger(__name__).info("%s is not kept: %s", name, error)
    return array


def _write_whole(path: Path, array: Array) -> None:
    draft = path.with_suffix(f".{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            np.save(file, array)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
