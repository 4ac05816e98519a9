"""Reading a file's index of frames, and checking each row."""

import zlib

import h5py
import numpy as np
from numpy.lib import recfunctions

from lfrig.core.arrays import Array
from lfrig.core.checksums import differ_in_one_byte, mendings, row_checksums
from lfrig.lightfield.hdf5 import DAMAGE
from lfrig.storage.container import INDEX, INDEX_CHUNK_ROWS, ROW_BYTES

_RELEASED = np.dtype(INDEX.descr[:-1])  # before rows had checksums of their own
_LONGEST_STEP = 10**6  # in slots or in seconds, from one frame to the next


def read_index(dataset: h5py.Dataset, video: bool, patterns: int) -> tuple[Array, Array, Array]:
    """The rows, which of them were mended, and which are damaged beyond that. Unreadable rows are zeros."""
    checked = dataset.dtype == INDEX
    if not checked and dataset.dtype != _RELEASED:
        raise ValueError("its index has the wrong columns")
    rows = np.zeros(len(dataset), INDEX)
    for start in range(0, len(rows), INDEX_CHUNK_ROWS):
        block = slice(start, start + INDEX_CHUNK_ROWS)
        try:
            recfunctions.assign_fields_by_name(rows[block], dataset[block])
        except DAMAGE:
            continue
    if checked:
        return rows, *_mend(rows)
    return rows, np.zeros(len(rows), bool), _implausible(rows, video, patterns)


def _mend(rows: Array) -> tuple[Array, Array]:
    stored = rows.view(np.uint8).reshape(len(rows), INDEX.itemsize)[:, :ROW_BYTES]
    damaged, mended = row_checksums(stored) != rows["row_crc32"], np.zeros(len(rows), bool)
    for number in np.flatnonzero(damaged & (rows["row_crc32"] != 0)):
        data, crc32 = stored[number].tobytes(), int(rows["row_crc32"][number])
        right = data if differ_in_one_byte(zlib.crc32(data), crc32) else next(mendings(data, crc32), None)
        if right is not None:
            stored[number], mended[number] = np.frombuffer(right, np.uint8), True
    return mended, damaged & ~mended


def _implausible(rows: Array, video: bool, patterns: int) -> Array:
    """Rows without checksums are held against their neighbours."""
    slot, time_s, pattern = rows["slot"], rows["time_s"], rows["pattern"]
    damaged: Array = (pattern < 0) | (pattern >= patterns)
    if not video:  # each pattern in turn, equally often
        if len(rows) % patterns == 0:
            damaged |= pattern != np.repeat(np.arange(patterns), len(rows) // patterns)
        return damaged
    with np.errstate(all="ignore"):
        damaged |= _out_of_line(slot.astype(np.float64)) | _out_of_line(time_s)
    # A and B alternate with the slots. That may slip at a loss, but never for one frame alone.
    phase = (pattern + slot) % 2
    for number in np.flatnonzero(np.diff(phase)).tolist():
        if slot[number + 1] - slot[number] != 1:
            continue
        if number == 0 and len(rows) > 2 and phase[1] == phase[2]:
            damaged[0] = True
        elif number + 2 == len(rows) or phase[number + 2] == phase[number]:
            damaged[number + 1] = True
    return damaged


def _out_of_line(values: Array) -> Array:
    """The entries that keep a sequence from rising from zero."""
    wrong: Array = ~(values >= 0) | (values > (np.arange(len(values)) + 1) * _LONGEST_STEP)
    for number in np.flatnonzero(np.diff(values) <= 0).tolist():
        if not wrong[number : number + 2].any():
            too_low = number > 0 and values[number + 1] <= values[number - 1]
            wrong[number + 1 if too_low else number] = True
    return wrong
