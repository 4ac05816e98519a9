"""8-bit PNG files, made strip by strip on all cores, so that no picture has to be in memory as a whole.

Each strip is compressed by itself, and becomes one chunk of its file. No library's writer does: the fastest
settings of OpenCV, libpng and Pillow take twice as long as this or more, and need each picture whole.
"""

import math
import struct
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from lfrig.core.arrays import Bytes
from lfrig.core.cores import CORES
from lfrig.core.parallel import pool_on_all_cores

# Gives the next rows of every picture, as (picture, y, x[, rgb]). It may be called on any thread.
StripMaker = Callable[[], Bytes]

_STRIP_BYTES = 128_000  # of one picture: smaller strips compress worse, and larger ones leave the cache
_STRIPS_AHEAD = 3 * CORES
_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2  # PNG's colour types
_MINUS_LEFT, _MINUS_ABOVE = 1, 2  # PNG's filters
_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"
_ADLER_MODULUS = 65521


class _Compressed(NamedTuple):
    """One strip of one picture."""

    chunk: bytes
    adler32: int  # of the filtered rows
    length: int  # of those, in bytes


def strips_of(shape: tuple[int, ...]) -> list[range]:
    """The ranges of rows in which a (y, x[, rgb]) picture is best written."""
    rows = math.ceil(_STRIP_BYTES / math.prod(shape[1:]))
    return [range(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows)]


def write_png(path: Path, picture: Bytes) -> None:
    """Write a (y, x[, rgb]) picture that is in memory."""

    def maker(ys: range) -> StripMaker:
        return lambda: picture[None, ys.start : ys.stop]

    write_pngs([path], picture.shape, [maker(ys) for ys in strips_of(picture.shape)])


def write_pngs(paths: Sequence[Path], shape: tuple[int, ...], strips: Sequence[StripMaker]) -> None:
    """Write several pictures of one shape together.

    Args:
        paths: A file for each picture.
        shape: (y, x[, rgb]).
        strips: From top to bottom. Together they give every row.
    """
    checksums = [isal_zlib.adler32(b"")] * len(paths)
    with ExitStack() as opened:
        files = [opened.enter_context(path.open("wb")) for path in paths]
        for file in files:
            file.write(_opening(shape))
        for compressed in opened.enter_context(closing(_compressed_in_order(strips))):
            for file, strip in zip(files, compressed, strict=True):
                file.write(strip.chunk)
            checksums = list(map(_continued_adler32, checksums, compressed))
        for file, checksum in zip(files, checksums, strict=True):
            file.write(_ending(checksum))


def _compressed_in_order(strips: Sequence[StripMaker]) -> Generator[list[_Compressed], None, None]:
    """Each strip of every picture. Only a few for each core are made ahead of being written."""

    def work(make: StripMaker) -> list[_Compressed]:
        return [_compress(rows) for rows in _filtered(make())]

    started: deque[Future[list[_Compressed]]] = deque()
    # Threads of its own: in the shared pool, the decoding of the next light field would wait behind these.
    with pool_on_all_cores("lfrig-png") as pool:
        for make in strips:
            started.append(pool.submit(work, make))
            if len(started) > _STRIPS_AHEAD:
                yield started.popleft().result()
        for future in started:
            yield future.result()


def _filtered(strip: Bytes) -> Bytes:
    """(picture, y, byte). Each row names its filter, and holds its difference from the row above.

    The strip's first row has none above it, so it holds each pixel's difference from its left neighbour.
    """
    rows, pixel = strip.reshape(*strip.shape[:2], -1), math.prod(strip.shape[3:])
    out = np.empty((*rows.shape[:2], 1 + rows.shape[2]), np.uint8)
    out[:, 0, 0], out[:, 1:, 0] = _MINUS_LEFT, _MINUS_ABOVE
    out[:, 0, 1:] = rows[:, 0]
    out[:, 0, 1 + pixel :] -= rows[:, 0, :-pixel]
    np.subtract(rows[:, 1:], rows[:, :-1], out=out[:, 1:, 1:])
    return out


def _compress(rows: Bytes) -> _Compressed:
    compressor = isal_zlib.compressobj(level=1, wbits=-isal_zlib.MAX_WBITS)  # negative: without a header
    # A flush ends on a whole byte without ending the stream, so the next strip's bytes can follow.
    data = compressor.compress(rows.data) + compressor.flush(isal_zlib.Z_SYNC_FLUSH)
    return _Compressed(_chunk(b"IDAT", data), isal_zlib.adler32(rows.data), rows.size)


def _continued_adler32(so_far: int, strip: _Compressed) -> int:
    """The checksum of all rows up to the end of `strip`. Adler-32 is a sum, and a sum of those sums."""
    (sums, total), (strip_sums, strip_total) = divmod(so_far, 65536), divmod(strip.adler32, 65536)
    sums = (sums + strip_sums + strip.length * (total - 1)) % _ADLER_MODULUS
    return sums * 65536 + (total + strip_total - 1) % _ADLER_MODULUS


def _opening(shape: tuple[int, ...]) -> bytes:
    header = struct.pack(">IIBB3x", shape[1], shape[0], 8, _RGB if len(shape) == 3 else _GREY)
    return _SIGNATURE + _chunk(b"IHDR", header) + _chunk(b"IDAT", _ZLIB_HEADER)


def _ending(adler32: int) -> bytes:
    return _chunk(b"IDAT", _LAST_BLOCK + struct.pack(">I", adler32)) + _chunk(b"IEND", b"")


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)])
