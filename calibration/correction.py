"""Counts to the linear frames that decoders take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.instrument import Bayer

TILES = 8
SATURATED = 1e-3  # the share of pixels at which a frame counts as saturated


@dataclass(frozen=True)
class Corrector:
    """Subtracts black, mends hot pixels, evens out shading, and scales.

    Attributes:
        black: The counts to subtract.
        span: The counts from no light to saturation.
        brightest_mean: The share of light that the brightest pattern passes.
        bayer: The layout of a mosaic.
        hot_pixels: The (y, x) of each.
        saturation: The count at which pixels clip, where that is known.
        gain_for: Gives a pattern's flat-field gain by its number, or None if there is nothing to even out.
    """

    black: Array | float
    span: float
    brightest_mean: float
    bayer: Bayer | None = None
    hot_pixels: Array = field(default_factory=lambda: np.empty((0, 2), np.int64))
    saturation: float | None = None
    gain_for: Callable[[int], Array | None] | None = None

    @property
    def scale(self) -> float:
        """A flat scene that just fills the sensor decodes to one."""
        return self.brightest_mean / self.span

    def __call__(self, counts: Array, pattern: int | None = None) -> Array:
        """Float32 in the shape of `counts`, so a mosaic stays one. Not clipped at zero.

        With the number of the `pattern` that they were taken through, they are also evened out.
        """
        signal = recycled_empty(counts.shape, np.float32)
        black = np.broadcast_to(self.black, counts.shape)
        gain = self.gain_for(pattern) if self.gain_for and pattern is not None else None

        def correct(first: int, last: int) -> None:
            rows = signal[first:last]
            np.subtract(counts[first:last], black[first:last], out=rows, dtype=np.float32)
            rows *= np.float32(self.scale)
            if gain is not None:
                rows *= gain[first:last]

        over_rows(correct, len(counts), counts[0].size)
        if len(self.hot_pixels):
            _mend(signal, self.hot_pixels, 2 if self.bayer else 1)
        return signal


def averaged(frames: Sequence[Array]) -> Array:
    """The float32 mean of frames, without stacking them. A single frame is returned as it is."""
    if len(frames) == 1:
        return frames[0]
    total = np.zeros(frames[0].shape, np.float32)
    for frame in frames:
        total += frame
    return np.divide(total, len(frames), out=total)


def _mend(signal: Array, hot_pixels: Array, step: int) -> None:
    """Replace each by the median of its nearest good neighbours of the same colour."""
    size = np.array(signal.shape)
    left = hot_pixels[np.all((hot_pixels >= 0) & (hot_pixels < size), axis=1)]
    if step > size.min() // 2:
        return
    steps = step * np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
    signal[tuple(left.T)] = np.nan
    while len(left):  # a cluster is filled from its rim inwards
        around = left[:, None] + steps
        around = np.where((around >= 0) & (around < size), around, left[:, None] - steps)
        values = np.sort(signal[around[..., 0], around[..., 1]], axis=1)  # NaN goes last
        good, each = np.count_nonzero(~np.isnan(values), axis=1), np.arange(len(left))
        if not good.any():  # every pixel of their colour is hot
            signal[tuple(left.T)] = 0
            return
        signal[tuple(left.T)] = (values[each, (good - 1) // 2] + values[each, good // 2]) / 2
        left = left[good == 0]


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
