"""Writing lfrig's HDF5 files so that a crash at any moment loses nothing that was reported written.

A frame is flushed before its index row, and the row before the frame is reported. HDF5's default file
format survives that; `libver="latest"` does not.
"""

import os
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.checksums import checksum
from lfrig.lightfield.hdf5 import stamp
from lfrig.lightfield.sealing import seal
from lfrig.storage.conditions import Context
from lfrig.storage.frames import Frame
from lfrig.storage.summary import SLOT

INDEX = np.dtype(
    [
        ("slot", "<i8"),
        ("time_s", "<f8"),
        ("camera_id", "<i8"),
        ("pattern", "<i2"),
        ("verdict", "<u1"),
        ("crc32", "<u4"),
        ("row_crc32", "<u4"),
    ]
)
ROW_BYTES = 27  # `row_crc32` covers the columns before `crc32`
INDEX_CHUNK_ROWS = 4096
# Stored in place from the start, so that it can be filled in on a full disk.
ENDING = np.dtype([("complete", "u1"), ("lost_frames", "<i8"), ("reason", "S400")])
UNKNOWN_ENDING = "the program or the computer stopped without closing the file"
CAN_MOVE_OPEN_FILES = os.name != "nt"


class FrameWriter:
    def __init__(
        self, path: Path, kind: str, context: Context, black: Array, repeat: Array | None = None
    ) -> None:
        camera, self.lost, self.written = context.conditions.camera, 0, 0
        with h5py.File(path, "w") as file:
            stamp(file, kind)
            file["summary"] = np.bytes_(SLOT)  # first, so that it lies near the start
            file["conditions"] = context.conditions.model_dump_json()
            file["patterns"] = context.patterns
            file["decoder"] = np.frombuffer(context.model.to_bytes() if context.model else b"", np.uint8)
            file["black"] = black
            if repeat is not None:
                file["repeat"] = repeat
            context.calibration.write(file.create_group("calibration"))
            seal(file, changing=["summary"])
            file["ending"] = np.array((0, 0, UNKNOWN_ENDING.encode()), ENDING)
            file["ending_crc32"] = np.uint32(0)  # until the file is closed
            file.create_dataset(
                "frames",
                (0, *camera.shape),
                f"<u{camera.bits // 8}",
                maxshape=(None, *camera.shape),
                chunks=(1, *camera.shape),
            )
            file.create_dataset("index", (0,), INDEX, maxshape=(None,), chunks=(INDEX_CHUNK_ROWS,))
        self._open(path)

    def _open(self, path: Path) -> None:
        # Without a chunk cache, a failed write leaves nothing waiting to fail again at closing.
        self._file = file = h5py.File(path, "r+", rdcc_nbytes=0)
        self._handle = path.open("r+b")
        self._frames, self._index, self._ending = file["frames"], file["index"], file["ending"]

    def append(self, frame: Frame) -> None:
        count, pixels = self.written, np.ascontiguousarray(frame.pixels)
        self._frames.resize(count + 1, axis=0)
        self._frames.id.write_direct_chunk((count, 0, 0), pixels.data)
        self._file.flush()
        label = (frame.slot, frame.time_s, frame.camera_id, frame.pattern, frame.verdict)
        row = np.array((*label, checksum(pixels.data), 0), INDEX)
        row["row_crc32"] = checksum(row.tobytes()[:ROW_BYTES])
        self._index.resize(count + 1, axis=0)
        self._index[count] = row
        self._file.flush()
        self.written += 1

    def move(self, rename: Callable[[], Path]) -> None:
        """Go on writing after `rename`, which returns where the file then is."""
        if CAN_MOVE_OPEN_FILES:
            rename()
            return
        self._file.close()
        self._handle.close()
        self._open(rename())

    def sync(self) -> None:
        """Flushing survives a killed program; this also survives a power cut."""
        self._ending[()] = (0, self.lost, UNKNOWN_ENDING.encode())
        self._file.flush()
        os.fsync(self._handle.fileno())

    def close(self, reason: str, complete: bool) -> None:
        ending = np.array((complete, self.lost, reason.encode(errors="replace")[:400]), ENDING)
        with self._handle:
            with self._file:
                self._ending[()] = ending
                self._file["ending_crc32"][()] = checksum(ending.tobytes())
                self._frames.resize(self.written, axis=0)
            os.fsync(self._handle.fileno())
