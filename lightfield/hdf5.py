"""Opening lfrig's HDF5 files, even cut ones, with errors that a user can act on."""

import io
import math
import mmap
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from lfrig.core.arrays import Array
from lfrig.core.errors import BusyError, DamagedError, LfrigError

FORMAT_VERSION = 1
KINDS = ("capture", "recording", "pinholes", "calibration")
MAX_ARRAY_BYTES = 4_000_000_000
# h5py reports bad bytes with any of these.
DAMAGE = (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError, AttributeError, OverflowError)
_WINDOWS_LOCKED = "GetLastError() = 33"
_TEXT_HEAP = re.compile(rb"GCOL\x01\0\0\0")
_TEXT_ATTRIBUTES = ((b".", b"format"), (b".", b"kind"), (b"calibration", b"json"))
_LARGE_ENTRIES = (b"decoder", b"black", b"repeat", b"calibration/dark_offset", b"calibration/dark_per_ms")
_SMALL_ENTRIES_BYTES = 100_000


class _Padded(io.FileIO):
    """A file that goes on in zeros. HDF5 refuses one that is shorter than its superblock says."""

    _position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: 2**62}[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        super().seek(min(self._position, os.fstat(self.fileno()).st_size))
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        self._position += len(view)
        return len(view)


class _CutFile(h5py.File):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._padded = _Padded(path)
        try:
            super().__init__(self._padded, "r")
        except BaseException:
            self._padded.close()
            raise

    def close(self) -> None:
        super().close()
        self._padded.close()


def stamp(file: h5py.File, kind: str) -> None:
    file.attrs.update(format="lfrig", format_version=FORMAT_VERSION, kind=kind)


def is_cut(file: h5py.File) -> bool:
    """Whether it is shorter than it was written."""
    return isinstance(file, _CutFile)


@contextmanager
def reading(path: Path, cut: bool = False) -> Iterator[None]:
    """Name the file in whatever goes wrong with its contents. `cut` says that this is the likely cause."""
    try:
        yield
    except (LfrigError, PermissionError):
        raise
    except DAMAGE as error:
        if _is_locked(error):
            raise _being_written(path) from None
        first_line = str(error).partition("\n")[0]
        cause = "cut short before its data" if cut else f"damaged ({first_line})"
        raise DamagedError(f"{path} is {cause}. Copy it again from its source.") from error


def open_stamped(path: Path, kinds: tuple[str, ...]) -> h5py.File:
    """Open for reading only, after checking that it is lfrig's, and of one of these kinds."""
    if not path.is_file():
        raise LfrigError(f"There is no file {path}. Check the name.")
    file = _open(path)
    try:
        with reading(path, is_cut(file)):
            _check_texts(path, file)
            _check_stamp(path, file, kinds)
    except BaseException:
        file.close()
        raise
    return file


def read_array(dataset: h5py.Dataset, entry: int | None = None) -> Array:
    """All of it, or one `entry` along its first axis."""
    shape = dataset.shape if entry is None else dataset.shape[1:]
    size = math.prod(shape) * dataset.dtype.itemsize
    if size > MAX_ARRAY_BYTES:
        raise ValueError(
            f"it claims {size / 1e9:.0f} GB for {dataset.name}, "
            f"past the limit of {MAX_ARRAY_BYTES / 1e9:.0f} GB"
        )
    values: Array = dataset[() if entry is None else entry]
    return values


def end_of_header(file: h5py.File) -> int:
    """Where the large entries end. They are all written before the first frame."""
    return max((entry.stop for entry in _large_entries(file)), default=0)


def _large_entries(file: h5py.File) -> list[range]:
    """The bytes of the file that their values take, in order."""
    entries = []
    for name in _LARGE_ENTRIES:
        with suppress(*DAMAGE):
            dataset = h5py.h5d.open(file.id, name)
            entries.append(range(start := dataset.get_offset(), start + dataset.get_storage_size()))
    return sorted(entries, key=lambda entry: entry.start)


def _open(path: Path) -> h5py.File:
    with reading(path):
        try:
            file = h5py.File(path, "r", rdcc_nbytes=0)  # a cache would only copy each frame once more
        except OSError as error:
            if _is_locked(error):  # on Windows it cannot even be read to see what it is
                raise
            if not h5py.is_hdf5(path):
                raise LfrigError(
                    f"{path} is not HDF5: it is another program's, or cut short or damaged at its start. "
                    "Choose an .h5 file that lfrig wrote."
                ) from None
            if "truncated" not in str(error) and path.stat().st_size > io.DEFAULT_BUFFER_SIZE:
                raise
        else:
            if file.mode == "r":
                return file
            file.close()  # HDF5 has shared the handle of a writer in this process
            raise _being_written(path)
    with reading(path, cut=True):
        return _CutFile(path)


def _is_locked(error: Exception) -> bool:
    return isinstance(error, BlockingIOError) or _WINDOWS_LOCKED in str(error)


def _being_written(path: Path) -> BusyError:
    return BusyError(f"{path} is still being written. Stop that recording first.")


def _check_texts(path: Path, file: h5py.File) -> None:
    """One bad byte in a text's type crashes the HDF5 library, and one in its length can make it hang."""
    types = []
    for group, name in _TEXT_ATTRIBUTES:  # h5py's low level is faster, which counts in a list of many files
        with suppress(KeyError):
            types.append(h5py.h5a.open(file.id, name, obj_name=group).dtype)
    with suppress(KeyError):
        types.append(h5py.h5d.open(file.id, b"conditions").dtype)
    if any(dtype.kind == "O" and not h5py.check_string_dtype(dtype) for dtype in types):
        raise ValueError("a text has the wrong type")
    large = _large_entries(file)
    starts = [0, *(entry.stop for entry in large)]
    stops = [*(entry.start for entry in large), starts[-1] + _SMALL_ENTRIES_BYTES]
    with path.open("rb") as plain, mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start, stop in zip(starts, stops, strict=True):
            between = min(start, len(data)), min(stop, len(data))
            for place in [heap.start() for heap in _TEXT_HEAP.finditer(data, *between)]:
                _check_heap(data, place)


def _check_heap(data: mmap.mmap, start: int) -> None:
    """The lengths of the texts in one of HDF5's heaps must add up to no more than its own."""
    place, stop = start + 16, start + int.from_bytes(data[start + 8 : start + 16], "little")
    while place + 16 <= stop:
        number, length = struct.unpack("<H6xQ", data[place : place + 16].ljust(16, b"\0"))
        is_free_rest, padding = number == 0, -length % 8
        place += length if is_free_rest else 16 + length + padding
        if place > stop or (is_free_rest and not length):
            raise ValueError("a text has the wrong length")


def _check_stamp(path: Path, file: h5py.File, kinds: tuple[str, ...]) -> None:
    attributes = file.attrs
    if str(attributes.get("format")) != "lfrig":
        if is_cut(file) or "calibration" in file:
            raise ValueError("its label is unreadable")
        raise LfrigError(f"{path} is HDF5 from another program. Choose an .h5 file that lfrig wrote.")
    if (version := int(attributes["format_version"])) > FORMAT_VERSION:
        raise LfrigError(
            f"{path} has format version {version}: it is from a newer lfrig, or damaged. Update lfrig."
        )
    if (kind := attributes["kind"]) not in KINDS or version < 1:
        raise ValueError("its label is unreadable")
    if kind not in kinds:
        raise LfrigError(f"{path} holds a {kind}. Choose a {' or '.join(kinds[:2])}.")
