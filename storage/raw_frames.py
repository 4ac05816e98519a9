"""Reading frames by their checksums, even where HDF5 no longer knows their places."""

import bisect
import math
import threading
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.checksums import checksum, differ_in_one_byte, find_block
from lfrig.lightfield.hdf5 import DAMAGE, end_of_header
from lfrig.lightfield.instrument import CameraState

# Frames lie in order. Between them are only HDF5's tables and the index: this much at once, and on average.
_GAP_BYTES, _GAP_BYTES_PER_FRAME = 400_000, 128


class RawFrames:
    """HDF5 moves its table of frames to the file's end as it grows, so a cut loses many frames' places."""

    def __init__(self, path: Path, file: h5py.File, camera: CameraState, checksums: Array) -> None:
        self._dataset, self._checksums = file["frames"], checksums
        self._shape, self._dtype = camera.shape, np.dtype(f"<u{camera.bits // 8}")
        self._bytes = math.prod(self._shape) * self._dtype.itemsize
        self._start = end_of_header(file)
        self._found: list[tuple[int, int]] = []  # (frame, place), in order
        self._lock = threading.Lock()
        self._file = path.open("rb")  # held, since the name may be given to a new recording
        self._size = path.stat().st_size

    @property
    def room(self) -> int:
        """No more frames than this fit into the file."""
        return max(0, self._size - self._start) // self._bytes

    @property
    def closed(self) -> bool:
        return self._file.closed

    def close(self) -> None:
        self._file.close()

    def read(self, number: int) -> Array | None:
        """Exactly the counts that were written, or None."""
        wanted = int(self._checksums[number])
        with suppress(*DAMAGE):
            pixels: Array = self._dataset[number]
            crc32 = checksum(pixels.data)
            if (pixels.shape, pixels.dtype) == (self._shape, self._dtype) and (
                crc32 == wanted or differ_in_one_byte(crc32, wanted)
            ):
                return pixels
        return self.search(number)

    def search(self, number: int) -> Array | None:
        """The same, from the file's own bytes alone."""
        with self._lock:
            nearest = bisect.bisect_right(self._found, (number, math.inf))
            known, place = self._found[nearest - 1] if nearest else (0, self._start)
            earliest = place + (number - known) * self._bytes
            self._file.seek(min(earliest, self._size))
            data = self._file.read(self._bytes + _GAP_BYTES + (number - known) * _GAP_BYTES_PER_FRAME)
            start = find_block(data, self._bytes, int(self._checksums[number]))
            if start is None:
                return None
            self._found.insert(nearest, (number, earliest + start))
        return np.frombuffer(data, self._dtype, math.prod(self._shape), start).reshape(self._shape).copy()
