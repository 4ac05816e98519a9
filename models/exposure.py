"""Bring very dim or over-range frames to where eight bits serve them well."""

import math
from collections.abc import Sequence

import numpy as np

from lfrig.core.arrays import Array

USUAL = (0.25, 1.3)  # peaks that need no gain
DIMMEST = 1e-3
MOST_NOISE = 0.015  # the σ to which a gain may raise the noise
NOISE_ROW_STEP = 7


def peak_level(frames: Sequence[Array], transmittance: float) -> float:
    """Of the first frame's every pixel, since a lamp may be small."""
    return max(float(frames[0].max() / transmittance), DIMMEST)


def exposure_gain(frames: Sequence[Array], peak: float) -> float:
    """A power of two."""
    if USUAL[0] <= peak <= USUAL[1]:
        return 1.0
    most = max(1.0, MOST_NOISE / max(_noise(frames[:2]), 1e-5)) if peak < 1 else 1.0
    return float(2 ** math.floor(math.log2(min(1 / peak, most))))


def _noise(frames: Sequence[Array]) -> float:
    """From the finest diagonal detail. Its pixels are two apart, so they share a colour."""
    details = []
    for frame in frames:
        padded = np.pad(frame, [(0, 2), (0, 2), (0, 0)][: frame.ndim], "reflect")
        rows = padded[2::NOISE_ROW_STEP] - padded[:-2:NOISE_ROW_STEP]
        details.append((rows[:, 2:] - rows[:, :-2]) / 2)
    detail = (details[0] - details[1]) / 2**0.5 if len(details) > 1 else details[0]
    return float(np.abs(detail).mean() * (math.pi / 2) ** 0.5)


def without_leak(frames: Sequence[Array], leak: float, patterns: int) -> Array:
    """Stacked, for networks that do not undo motion first. The first frames show each pattern once."""
    clean = np.stack(frames)
    if leak:
        clean -= np.float32(leak) * clean[:patterns].mean(axis=0)
    return clean
