"""Frames at a half, a quarter or an eighth of their size, made strip by strip so that none is held whole."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import add_scaled, kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import red_site
from lfrig.lightfield.portion import Portion
from lfrig.models import layout
from lfrig.models.kernels import motion
from lfrig.models.kernels.aligning import align_colour
from lfrig.models.kernels.sensor import colour_rows
from lfrig.models.kernels.shots import roots_of

FrameReader = Callable[[slice, slice], Floats]  # gives those rows and columns of one frame

_STRIP_PX = 200_000  # so that a strip stays in cache
_DEMOSAIC_REACH_PX = 2


def shrink(read: FrameReader, portion: Portion, bayer: Bayer | None, coloured: bool) -> Floats:
    """The mean light in each square of a portion, as (y, x, rgb) if `coloured`, or else as (y, x).

    The portion starts on even rows and columns. Squares that reach past its end are filled by mirroring.
    """
    ys, xs, step = portion.ys, portion.xs, portion.step
    height, width = math.ceil(len(ys) / step), math.ceil(len(xs) / step)
    out = recycled_empty((height, width, 3) if coloured else (height, width), np.float32)
    rows_per_strip = max(32, _STRIP_PX // len(xs)) // step
    reach = _DEMOSAIC_REACH_PX if bayer else 0
    # Any layout is RGGB once the picture starts a pixel earlier.
    above, before = red_site(bayer) if bayer else (0, 0)

    def shrink_rows(first: int, last: int) -> None:
        for row in range(first, last, rows_per_strip):
            rows = out[row : min(row + rows_per_strip, last)]
            top = ys.start + row * step
            bottom = top + len(rows) * step
            # A strip begins a whole square early, so that even a last one of one row has rows to mirror.
            start, stop = max(top - step, ys.start), min(bottom + reach, ys.stop)
            strip: Array = cv2.copyMakeBorder(
                read(slice(start, stop), slice(xs.start, xs.stop)),
                above,
                max(bottom - stop, 0),
                before,
                width * step - len(xs),
                cv2.BORDER_REFLECT_101,
            )
            if bayer:
                _shrink_mosaic(strip, top - start + above, before, step, rows)
            else:
                cv2.resize(strip[top - start :], (width, len(rows)), rows, interpolation=cv2.INTER_AREA)

    over_rows(shrink_rows, height, step * len(xs))
    return out


def at_middle_instant(before: Floats, after: Floats) -> Floats:
    """The mean of the shrunk outer frames of an A, B, A, each moved to the instant of the middle one."""
    if before.ndim == 2:
        return at_middle_instant(in_colour(before), in_colour(after))[..., 0].copy()
    early, late = (_blurred_quarter(frame) for frame in (before, after))
    flow = motion.estimate_flow(roots_of(early), roots_of(late), layout.COLOUR_ROUNDS)
    return align_colour(before, after, flow)[0]


def in_colour(frame: Floats) -> Floats:
    """(y, x, rgb), from that or from grey."""
    return frame if frame.ndim == 3 else np.asarray(cv2.merge([frame] * 3), np.float32)


def _blurred_quarter(frame: Floats) -> Floats:
    """In grey. Shrunk frames are sharp to the pixel, so plain means of blocks would show a moving moiré."""
    grey = cv2.transform(frame, np.full((1, 3), 1 / 3))
    return np.asarray(cv2.pyrDown(cv2.pyrDown(grey)), np.float32)


def halved(frame: Floats) -> Floats:
    """Of (y, x[, rgb]). An odd last row or column counts twice."""
    even = cv2.copyMakeBorder(frame, 0, frame.shape[0] % 2, 0, frame.shape[1] % 2, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


@kernel
def _shrink_mosaic(mosaic: Floats, top: int, left: int, step: int, out: Floats) -> None:
    """`out` is (y, x, rgb), and its first square is at (top, left) of the RGGB mosaic."""
    filled = np.empty((3, mosaic.shape[1]), np.float32)
    total = np.empty((3, out.shape[1] * step // 2), np.float32)
    pairs = np.empty(total.shape[1], np.float32)
    frame, unmoved = mosaic.reshape((1, *mosaic.shape)), np.empty((0, 0), np.uint8)
    share, pairs_per_square = np.float32(1 / step**2), step // 2
    for y in range(len(out)):
        total[:] = 0
        for source_y in range(top + y * step, top + (y + 1) * step):
            colour_rows(frame, unmoved, np.bool_(False), source_y, np.int64(0), filled)  # type: ignore[arg-type]
            for colour in range(3):
                source = filled[colour, left:]
                for x in range(len(pairs)):
                    pairs[x] = source[2 * x] + source[2 * x + 1]
                add_scaled(pairs, share, total[colour])
        count = len(pairs)
        for _ in range(int(math.log2(pairs_per_square))):
            count //= 2
            for colour in range(3):
                sums = total[colour]
                for x in range(count):
                    sums[x] = sums[2 * x] + sums[2 * x + 1]
        red, green, blue, row = total[0], total[1], total[2], out[y].reshape(-1)
        for x in range(count):
            row[3 * x], row[3 * x + 1], row[3 * x + 2] = red[x], green[x], blue[x]
