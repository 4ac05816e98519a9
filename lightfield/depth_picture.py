"""Disparity as colours."""

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel, over_rows
from lfrig.lightfield.field import SURE

# (256, 3), far to near. Viridis: equal steps look equal, also in grey print and to the colour-blind.
DISPARITY_COLOURS: Array = np.ascontiguousarray(
    cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)[:, ::-1]
)
UNSURE_GREY = 128
NARROWEST_SPAN_PX = 0.5
_FADES = 16
_LEAST_COLOUR = 0.15  # that is left of a pure guess
_FULL_COLOUR = 0.7  # the confidence from which nothing fades
_SAMPLES_A_SIDE = 128


def disparity_span(disparity: Array, confidence: Array) -> tuple[float, float]:
    """The (far, near) disparities of a scene, without its outliers and guesses."""
    step = max(1, min(disparity.shape) // _SAMPLES_A_SIDE)
    values, sure = disparity[::step, ::step], confidence[::step, ::step] >= SURE
    far, near = np.percentile(values[sure] if sure.mean() > 0.01 else values, (0.5, 99.5))
    spare = max(0.0, NARROWEST_SPAN_PX - (near - far)) / 2
    return float(far - spare), float(near + spare)


def disparity_picture(disparity: Array, span: tuple[float, float], confidence: Array | None = None) -> Array:
    """8-bit RGB.

    Args:
        disparity: Float32 (H, W).
        span: The (far, near) disparities at the ends of `DISPARITY_COLOURS`.
        confidence: The same shape. Where it is low, colours fade to grey.
    """
    shares = np.linspace(_LEAST_COLOUR, 1, _FADES)[:, None, None]
    table = np.rint(shares * DISPARITY_COLOURS + (1 - shares) * UNSURE_GREY).astype(np.uint8).reshape(-1, 3)
    sure = np.ones_like(disparity) if confidence is None else confidence
    far, scale = np.float32(span[0]), np.float32(255 / max(span[1] - span[0], 1e-6))
    out = np.empty((*disparity.shape, 3), np.uint8)
    over_rows(lambda a, b: _paint(disparity, sure, far, scale, table, out, a, b), *disparity.shape)
    return out


@kernel
def _paint(
    disparity: Array,
    confidence: Array,
    far: np.float32,
    scale: np.float32,
    table: Array,
    out: Array,
    first: int,
    last: int,
) -> None:
    entries = np.empty(disparity.shape[1], np.uint32)
    for y in range(first, last):
        values, sure, row = disparity[y], confidence[y], out[y]
        for x in range(len(entries)):
            level = int((values[x] - far) * scale + np.float32(0.5))
            fade = int(sure[x] * np.float32(_FADES / _FULL_COLOUR))
            entries[x] = min(max(fade, 0), _FADES - 1) * 256 + min(max(level, 0), 255)
        for x in range(len(entries)):
            entry = entries[x]
            row[x, 0], row[x, 1], row[x, 2] = table[entry, 0], table[entry, 1], table[entry, 2]
