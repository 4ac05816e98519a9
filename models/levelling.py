"""Even out local contrast before the networks, which then see faint and harsh textures alike.

The same disparity calls for the same filter at any contrast. Levelled inputs spare the networks learning
that, and fill their eight bits everywhere. Image and residual planes are scaled back when they are read.
"""

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel, over_rows
from lfrig.models.features import STEP, ZERO, to_byte
from lfrig.models.layout import (
    CONTRAST_CELLS,
    CONTRAST_CHANNEL,
    CONTRAST_GAIN,
    HEADER_CHANNELS,
    LEAST_CONTRAST,
    MISMATCH_CHANNEL,
)


def level(features: Array) -> Array:
    """Divide uint8 features by their local contrast, in place, and return that: float32 (cell y, cell x)."""
    contrast = np.empty(features.shape[1:], np.float32)
    _, height, width = features.shape
    over_rows(lambda a, b: _power(features, contrast, a, b), height, 4 * width)
    for _ in range(2):
        cv2.blur(contrast, (CONTRAST_CELLS, CONTRAST_CELLS), contrast, borderType=cv2.BORDER_REPLICATE)
    over_rows(lambda a, b: _divide(features, contrast, a, b), height, 4 * width)
    return contrast


@kernel
def _power(features: Array, out: Array, first: int, last: int) -> None:
    scale = np.float32((STEP * CONTRAST_GAIN) ** 2 / (len(features) - HEADER_CHANNELS))
    for y in range(first, last):
        total = out[y]
        total[:] = LEAST_CONTRAST**2
        for channel in range(HEADER_CHANNELS, len(features)):
            row = features[channel, y]
            for x in range(len(row)):
                value = np.float32(row[x]) - np.float32(ZERO)
                total[x] += value * value * scale


@kernel
def _divide(features: Array, power: Array, first: int, last: int) -> None:
    """Leaves the contrast in place of `power`."""
    gains = np.empty(power.shape[1], np.float32)
    for y in range(first, last):
        contrast = power[y]
        for x in range(len(gains)):
            contrast[x] = np.sqrt(contrast[x])
            gains[x] = np.float32(STEP) / contrast[x]
        for channel in range(MISMATCH_CHANNEL, len(features)):
            row = features[channel, y]
            for x in range(len(row)):
                row[x] = to_byte((np.float32(row[x]) - np.float32(ZERO)) * gains[x])
        row = features[CONTRAST_CHANNEL, y]
        for x in range(len(row)):
            row[x] = to_byte(np.float32(1) - gains[x] * np.float32(0.5 / STEP))
