"""Reading a file's index of frames, and checking each row."""

from contextlib import suppress

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.checksums import checksum, differ_in_one_byte, mendings, row_checksums
from lfrig.lightfield.hdf5 import DAMAGE
from lfrig.storage.container import INDEX, INDEX_CHUNK_ROWS, ROW_BYTES
from lfrig.storage.frames import Verdict

_RELEASED = np.dtype(INDEX.descr[:-1])  # before rows had checksums of their own
_LONGEST_STEP = 10**6  # in slots or in seconds, from one frame to the next


def read_index(dataset: h5py.Dataset, video: bool, patterns: int) -> tuple[Array, Array, Array]:
    """The rows, which of them were mended, and which are damaged beyond that. Unreadable rows are zeros."""
    checked = dataset.dtype == INDEX
    if not checked and dataset.dtype != _RELEASED:
        raise ValueError("its index has the wrong columns")
    rows = np.zeros(len(dataset), INDEX)
    stored_columns = rows[list(dataset.dtype.names)]
    for start in range(0, len(rows), INDEX_CHUNK_ROWS):
        block = slice(start, start + INDEX_CHUNK_ROWS)
        with suppress(*DAMAGE):
            stored_columns[block] = dataset[block]
    if checked:
        return rows, *_mend(rows)
    if video:
        _doubt_stray_verdicts(rows)
    return rows, np.zeros(len(rows), bool), _implausible(rows, video, patterns)


def _mend(rows: Array) -> tuple[Array, Array]:
    stored = rows.view(np.uint8).reshape(len(rows), INDEX.itemsize)[:, :ROW_BYTES]
    damaged, mended = row_checksums(stored) != rows["row_crc32"], np.zeros(len(rows), bool)
    for number in np.flatnonzero(damaged & (rows["row_crc32"] != 0)):
        data, crc32 = stored[number].tobytes(), int(rows["row_crc32"][number])
        right = data if differ_in_one_byte(checksum(data), crc32) else next(mendings(data, crc32), None)
        if right is not None:
            stored[number], mended[number] = np.frombuffer(right, np.uint8), True
    return mended, damaged & ~mended


def _doubt_stray_verdicts(rows: Array) -> None:
    """The slots tell where frames were lost. "Wrong pattern" has a window judged again from its frames."""
    verdicts, lost = rows["verdict"][2:], rows["slot"][2:] - rows["slot"][:-2] != 2
    verdicts[(verdicts == Verdict.GAP) | (verdicts > Verdict.UNEVEN)] = Verdict.WRONG_PATTERN
    verdicts[lost] = Verdict.GAP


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
    # From one slot to the next the pattern changes. Of two frames that break this, the odd one out is hit.
    adjoining = np.diff(slot) == 1
    repeats = np.append(adjoining & (np.diff(pattern) == 0), False)
    for number in np.flatnonzero(repeats).tolist():
        if not damaged[number : number + 2].any():
            starts_run = number == 0 or not adjoining[number - 1]
            damaged[number if starts_run and not repeats[number + 1] else number + 1] = True
    return damaged


def _out_of_line(values: Array) -> Array:
    """Single entries that stray from a rising sequence. A counter that starts again is no damage."""
    wrong: Array = ~np.isfinite(values)
    before, middle, after = values[:-2], values[1:-1], values[2:]
    strays = (before <= after) & ((middle < before) | (middle > after))
    wrong[1:-1] |= strays
    if len(values) > 2:
        wrong[0] |= not wrong[1] and not 0 <= values[1] - values[0] <= _LONGEST_STEP
        wrong[-1] |= not wrong[-2] and not 0 <= values[-1] - values[-2] <= _LONGEST_STEP
    return wrong
