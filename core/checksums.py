"""What a CRC-32 can do besides noticing damage: mend one bad byte, and find data whose address is lost."""

from collections.abc import Iterator

import numpy as np
from isal import isal_zlib

from lfrig.core.arrays import Array, Bytes
from lfrig.core.parallel import kernel

checksum = isal_zlib.crc32  # gives what `zlib.crc32` does, five times as fast
# What one byte does to the register, and the byte that leaves each top byte there.
_STEP = np.array([checksum(bytes([byte])) ^ checksum(b"\0") for byte in range(256)], np.int64)
_UNSTEP = np.argsort(_STEP >> 24)


def row_checksums(rows: Bytes) -> Array:
    """The `checksum` of each row of (n, length) bytes."""
    register, step = np.full(len(rows), 0xFFFFFFFF, np.uint32), _STEP.astype(np.uint32)
    for column in rows.T:
        register = step[(register ^ column) & 255] ^ (register >> 8)
    return ~register


def differ_in_one_byte(first: int, second: int) -> bool:
    """Then a stored checksum was hit, not its data: damaged data would change all of it."""
    return (first ^ second).to_bytes(4, "little").count(0) == 3


def mendings(data: bytes, crc32: int) -> Iterator[bytes]:
    """Each change of one byte that gives `data` this checksum. Chance gives one in 17 million bytes."""
    for position, change in _single_errors(checksum(data) ^ crc32, len(data), _STEP, _UNSTEP):
        yield data[:position] + bytes([data[position] ^ change]) + data[position + 1 :]


def find_block(data: bytes, length: int, crc32: int) -> int | None:
    """Where the first `length` bytes in a row with this checksum begin."""
    if len(data) < length:
        return None
    first = checksum(memoryview(data)[:length])
    if first == crc32:
        return 0
    # A byte that leaves the window takes away its own effect, which is the sum of its bits' effects.
    zeros = bytes(length)
    bases = [checksum(zeros, checksum(bytes([byte]))) for byte in (0, *(1 << np.arange(8)).tolist())]
    leaving = np.array([bases[0] ^ checksum(zeros)], np.int64)
    for effect in bases[1:]:
        leaving = np.concatenate([leaving, leaving ^ effect ^ bases[0]])
    start = _slide(np.frombuffer(data, np.uint8), length, first, crc32, _STEP, leaving)
    return start if start >= 0 else None


@kernel
def _single_errors(difference: int, length: int, step: Array, unstep: Array) -> list[tuple[int, int]]:
    """Run the register backwards. Where only its low byte is left, that byte may have come in."""
    found = []
    for position in range(length - 1, -1, -1):
        byte = unstep[difference >> 24]
        difference = ((difference ^ step[byte]) << 8) | byte
        if 0 < difference < 256:
            found.append((position, difference))
    return found


@kernel
def _slide(data: Bytes, length: int, crc32: int, wanted: int, step: Array, leaving: Array) -> int:
    for end in range(length, len(data)):
        register = crc32 ^ 0xFFFFFFFF
        register = step[(register ^ data[end]) & 255] ^ (register >> 8)
        crc32 = register ^ 0xFFFFFFFF ^ leaving[data[end - length]]
        if crc32 == wanted:
            return end - length + 1
    return -1
