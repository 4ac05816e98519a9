"""Linear light, sRGB, and the 8-bit pictures made from them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel, over_rows

Encoding = Literal["linear", "srgb"]
NEUTRAL = (1.0, 1.0, 1.0)
# For each storage type: the number that stands for 1, and the lowest and highest number.
LEVELS = {
    np.dtype(np.uint8): (255.0, 0.0, 255.0),
    np.dtype(np.uint16): (65535.0, 0.0, 65535.0),
    np.dtype(np.int16): (8192.0, -32767.0, 32767.0),  # fixed point, with room beyond 0..1
    np.dtype(np.float32): (1.0, -1e30, 1e30),
}


def convert(values: Array, dtype: DTypeLike) -> Array:
    """A copy in another storage type, rescaled, rounded and clipped to suit it."""
    if values.dtype == dtype:
        return values.copy()
    unit, low, high = LEVELS[np.dtype(dtype)]
    scaled = values * np.float32(unit) / np.float32(LEVELS[values.dtype][0])
    return (
        scaled
        if dtype == np.float32
        else np.rint(scaled, out=scaled).clip(low, high, out=scaled).astype(dtype)
    )


def to_srgb(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def to_linear(srgb: Array) -> Array:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


_SRGB_BYTES = np.rint(to_srgb(np.linspace(0, 1, 65536)) * 255).astype(np.uint8)
_PLAIN_BYTES = np.rint(np.linspace(0, 255, 65536)).astype(np.uint8)


def to_picture(
    values: Array, encoding: Encoding, white_balance: Sequence[float] = NEUTRAL, brightness: float = 1.0
) -> Array:
    """Float (y, x[, rgb]) as contiguous 8-bit sRGB."""
    gains = np.multiply(white_balance if values.ndim == 3 else [1.0], brightness)
    out = np.empty(values.shape, np.uint8)
    if encoding == "linear":
        curve = _SRGB_BYTES
    else:
        curve, gains = _PLAIN_BYTES, gains ** (1 / 2.2)
    planes, pixels = values.reshape(*values.shape[:2], -1), out.reshape(*values.shape[:2], -1)
    scales = (gains * 65535).astype(np.float32)
    over_rows(lambda a, b: _look_up(planes, scales, curve, pixels, a, b), len(values), values.shape[1])
    return out


@kernel
def _look_up(values: Array, scales: Array, curve: Array, out: Array, first: int, last: int) -> None:
    for y in range(first, last):
        for colour in range(values.shape[2]):
            source, row, scale = values[y, :, colour], out[y, :, colour], scales[colour]
            for x in range(len(row)):
                row[x] = curve[np.uint16(min(max(int(source[x] * scale + np.float32(0.5)), 0), 65535))]
