"""Checksums for the entries of an HDF5 file that never change. One bad byte in each is mended."""

import hashlib
import io
import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
from pydantic import BaseModel, TypeAdapter

from lfrig.core.arrays import Array
from lfrig.core.checksums import checksum, mendings
from lfrig.core.findings import Finding
from lfrig.lightfield.hdf5 import DAMAGE, read_array

_ENTRY = "checksums"
_TEXT = "text"


class _Seal(BaseModel):
    dtype: str
    shape: tuple[int, ...]
    crc32: int  # finds the bad byte
    sha256: str  # proves the mending right

    def fits(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256


_SEALS = TypeAdapter(dict[str, _Seal])


def seal(file: h5py.File, changing: Collection[str] = ()) -> None:
    """Note the checksum of every dataset so far but those `changing`, and of attributes as `group@name`."""
    names: list[str] = []

    def visit(name: str, item: h5py.Group | h5py.Dataset) -> None:
        names.extend([name] if isinstance(item, h5py.Dataset) else [f"{name}@{key}" for key in item.attrs])

    file.visititems(visit)
    seals = {}
    for name in sorted(set(names).difference(changing)):
        value = _read(file, name)
        data = _as_bytes(value)
        dtype, shape = (_TEXT, ()) if isinstance(value, bytes) else (value.dtype.str, value.shape)
        seals[name] = _Seal(
            dtype=dtype, shape=shape, crc32=checksum(data), sha256=hashlib.sha256(data).hexdigest()
        ).model_dump()
    # The list has a checksum too, or a bad byte in it would be blamed on an entry.
    text = json.dumps(seals).encode()
    file[_ENTRY] = np.bytes_(f"{checksum(text):08x} ".encode() + text)


def is_sealed(file: h5py.File) -> bool:
    return _ENTRY in file


@contextmanager
def unsealed(file: h5py.File, path: Path) -> Iterator[tuple[h5py.File, list[Finding]]]:
    """The file to read the sealed entries from, which is a mended copy if need be, and what was wrong."""
    try:
        seals = _read_seals(file) if is_sealed(file) else {}
    except DAMAGE:
        cause = f"The checksums in {path.name} are damaged, so only its frames could be checked."
        yield file, [Finding("damage", "doubtful", cause, "Copy the file again from its source.")]
        return
    broken = [name for name, mark in seals.items() if not _is_intact(file, name, mark)]
    if not broken:
        yield file, []
        return
    findings = []
    with h5py.File(io.BytesIO(), "w") as copy:
        for name, mark in seals.items():
            data = None
            with suppress(*DAMAGE):
                data = _as_bytes(_read(file, name))
            if name in broken:
                mended = _mend(data, mark)
                data = data if mended is None else mended
                findings.append(_finding(path, name, mended is not None))
            if data is not None:
                with suppress(*DAMAGE):
                    _write(copy, name, data, mark)
        yield copy, findings


def _read_seals(file: h5py.File) -> dict[str, _Seal]:
    stored = _as_bytes(read_array(file[_ENTRY]))
    if checksum(stored[9:]) != int(stored[:8], 16):
        raise ValueError(_ENTRY)
    return _SEALS.validate_json(stored[9:])


def _read(file: h5py.File, name: str) -> Array | bytes:
    group, _, attribute = name.partition("@")
    value = file[group].attrs[attribute] if attribute else read_array(file[name])
    if isinstance(value, str):
        return value.encode(errors="surrogateescape")
    return value if isinstance(value, bytes) else np.asarray(value)


def _write(file: h5py.File, name: str, data: bytes, mark: _Seal) -> None:
    value = data.decode() if mark.dtype == _TEXT else np.frombuffer(data, mark.dtype).reshape(mark.shape)
    group, _, attribute = name.partition("@")
    if attribute:
        file.require_group(group).attrs[attribute] = value
    else:
        file[name] = value


def _as_bytes(value: Array | bytes) -> bytes:
    return bytes(value) if isinstance(value, bytes) else value.tobytes()


def _is_intact(file: h5py.File, name: str, mark: _Seal) -> bool:
    try:
        value = _read(file, name)
    except DAMAGE:
        return False
    if isinstance(value, bytes):
        return checksum(value) == mark.crc32
    return (value.dtype.str, value.shape, checksum(value.data)) == (mark.dtype, mark.shape, mark.crc32)


def _mend(data: bytes | None, mark: _Seal) -> bytes | None:
    if data is None or mark.fits(data):  # only its type or shape was hit
        return data
    return next(filter(mark.fits, mendings(data, mark.crc32)), None)


def _finding(path: Path, name: str, mended: bool) -> Finding:
    entry = name.partition("@")[0]
    if mended:
        cause = f"A damaged byte in `{entry}` of {path.name} was mended from its checksum."
        return Finding("damage", "corrected", cause, "Check the disk that it is on.")
    cause = f"`{entry}` in {path.name} is damaged, or was changed after it was written."
    return Finding("damage", "spoiled", cause, "Copy the file again from its source.")
