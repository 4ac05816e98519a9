"""Linear light, sRGB, and the 8-bit pictures made from them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array, Bytes, Floats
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
    given_unit = np.float32(LEVELS[values.dtype][0])
    if dtype == np.float32:
        return np.divide(values, given_unit, dtype=np.float32)
    scaled = np.multiply(values, np.float32(unit / given_unit), dtype=np.float32)
    return np.rint(scaled, out=scaled).clip(low, high, out=scaled).astype(dtype)


def to_srgb(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * np.maximum(linear, 0) ** (1 / 2.4) - 0.055)


def to_linear(srgb: Array) -> Array:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((np.maximum(srgb, 0) + 0.055) / 1.055) ** 2.4)


_SRGB_BYTES = np.rint(to_srgb(np.linspace(0, 1, 65536)) * 255).astype(np.uint8)
_PLAIN_BYTES = np.rint(np.linspace(0, 255, 65536)).astype(np.uint8)


def to_picture(
    values: Array, encoding: Encoding, white_balance: Sequence[float] = NEUTRAL, brightness: float = 1.0
) -> Bytes:
    """Float (y, x[, rgb]) as contiguous 8-bit sRGB. The other arguments are those of `to_pictures`."""
    return np.asarray(to_pictures(values[None], encoding, white_balance, brightness)[0])


def to_pictures(
    values: Array, encoding: Encoding, white_balance: Sequence[float], brightness: float
) -> Bytes:
    """Several pictures as contiguous 8-bit sRGB.

    Args:
        values: Float (picture, y, x[, rgb]). It is fastest if each colour is a plane in memory.
        encoding: Of `values`.
        white_balance: Multiplies the light of red, green and blue.
        brightness: Multiplies all the light.
    """
    in_colour = values.ndim == 4
    gains = np.multiply(white_balance if in_colour else [1.0], brightness)
    if encoding == "linear":
        curve = _SRGB_BYTES
    else:
        curve, gains = _PLAIN_BYTES, gains ** (1 / 2.2)
    planes = np.require(np.moveaxis(values, -1, 1) if in_colour else values[:, None], np.float32, ["C", "W"])
    count, height, width = values.shape[:3]
    out = np.empty((count, height, width * len(gains)), np.uint8)
    scales = (gains * 65535).astype(np.float32)
    over_rows(lambda first, last: _look_up(planes, scales, curve, out, first, last), height, count * width)
    return out.reshape(values.shape)


@kernel
def _look_up(planes: Floats, scales: Floats, curve: Bytes, out: Bytes, first: int, last: int) -> None:
    """A row's levels are worked out first, since that loop vectorises and the lookups do not."""
    count, colours, _, width = planes.shape
    levels = np.empty((3, width), np.uint16)
    red, green, blue = levels[0], levels[1], levels[2]
    for picture in range(count):
        for y in range(first, last):
            for colour in range(colours):
                source, level, scale = planes[picture, colour, y], levels[colour], scales[colour]
                for x in range(width):
                    scaled = source[x] * scale + np.float32(0.5)
                    level[x] = np.int32(min(max(scaled, np.float32(0)), np.float32(65535)))
            row = out[picture, y]
            if colours == 1:
                for x in range(width):
                    row[x] = curve[red[x]]
            else:
                for x in range(width):
                    row[3 * x], row[3 * x + 1], row[3 * x + 2] = (
                        curve[red[x]],
                        curve[green[x]],
                        curve[blue[x]],
                    )
