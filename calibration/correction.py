"""Counts to the linear frames that decoders take. Live view, review and batch decoding all use this."""

from collections.abc import Callable
from dataclasses import dataclass, field

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel
from lfrig.lightfield.instrument import Bayer

TILES = 8
SATURATED = 1e-3  # the share of pixels at which a frame counts as saturated


@dataclass(frozen=True)
class Corrector:
    black: Array | float  # counts to subtract
    span: float  # saturation − offset
    brightest_mean: float
    bayer: Bayer | None = None
    hot_pixels: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))
    saturation: float | None = None  # the count at which pixels clip, where that is known
    gain_for: Callable[[int], Array | None] | None = None  # by pattern: see `FlatField`

    @property
    def scale(self) -> float:
        """A flat scene that just fills the sensor decodes to one."""
        return self.brightest_mean / self.span

    def __call__(self, counts: Array, pattern: int | None = None) -> Array:
        """Float32 in the shape of `counts`, so a mosaic stays one. Not clipped at zero.

        With the number of the `pattern` that they were taken through, they are also evened out.
        """
        signal = np.subtract(counts, self.black, dtype=np.float32)
        if len(self.hot_pixels):
            _mend(signal, self.hot_pixels, 2 if self.bayer else 1)
        if self.gain_for and pattern is not None and (gain := self.gain_for(pattern)) is not None:
            signal *= gain
        return np.multiply(signal, np.float32(self.scale), out=signal)


@kernel
def _mend(signal: Array, hot_pixels: Array, step: int) -> None:
    """Replace each by the median of its nearest neighbours of the same colour."""
    height, width = signal.shape
    for index in range(len(hot_pixels)):
        y, x = hot_pixels[index, 0], hot_pixels[index, 1]
        if step <= min(height, width) // 2 and 0 <= y < height and 0 <= x < width:
            up, down = signal[abs(y - step), x], signal[y + step if y + step < height else y - step, x]
            left, right = signal[y, abs(x - step)], signal[y, x + step if x + step < width else x - step]
            signal[y, x] = (
                up + down + left + right - max(up, down, left, right) - min(up, down, left, right)
            ) / 2


def clipping_level(saturation: float) -> int:
    """Some sensors stop a little short of the format's top."""
    return int(saturation * 0.995)


def saturated_share(counts: Array, saturation: float, hot_pixels: Array) -> float:
    """Of all raw pixels, known hot ones aside."""
    limit = clipping_level(saturation)
    full = np.count_nonzero(counts >= limit) - np.count_nonzero(counts[tuple(hot_pixels.T)] >= limit)
    return float(full / counts.size)


def tile_means(counts: Array) -> Array:
    """(TILES, TILES) float32: a frame's coarse brightness, from every third row."""
    return cv2.resize(counts[::3].astype(np.float32), (TILES, TILES), interpolation=cv2.INTER_AREA)
