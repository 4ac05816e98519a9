"""Arithmetic that several calibration steps share."""

import numpy as np

from lfrig.calibration.correction import TILES
from lfrig.core.arrays import Array

_GOLDEN_RATIO = 0.618  # its multiples spread evenly over 0..1, and never repeat


def row_bands(picture: Array, count: int) -> Array:
    """The mean light in each of `count` bands of sensor rows, or in each row if there are fewer."""
    rows = picture.reshape(len(picture), -1).mean(axis=1)
    return np.array([band.mean() for band in np.array_split(rows, min(count, len(rows)))])


def central_mean(tiles: Array) -> Array:
    """The mean of (..., y, x, colour) over the central tiles, where the lens shades least."""
    central = slice(TILES // 4, -TILES // 4)
    return np.asarray(tiles[..., central, central, :].mean(axis=(-3, -2)))


def uneven_pauses_ms(count: int, longest_ms: float) -> Array:
    """Pauses that keep a series of exposures out of step with anything periodic."""
    return np.asarray((np.arange(count) * _GOLDEN_RATIO % 1) * longest_ms)


def fit_sinusoid(angles: Array, values: Array) -> tuple[Array, Array]:
    """Fit a constant and a sinusoid of `angles` to each column of `values`.

    Returns:
        The amplitude of each column, and what the fit leaves of `values`.
    """
    basis = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    weights = np.linalg.lstsq(basis, values, rcond=None)[0]
    return np.hypot(weights[1], weights[2]), values - basis @ weights
