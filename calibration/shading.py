"""How the lens shades each region across the picture, as a smooth surface for each."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import Roi

SHADING_TILES = 16
DEGREE = 6  # follows a lens's barrel, but not dust or the grain of a card


@dataclass(frozen=True, eq=False)
class Shading:
    """Each region's light across the picture, as a share of the central region's. It is 1 mid-picture.

    Attributes:
        terms: (row, column, y, x): a Chebyshev series for each region, along the panel's axes.
        roi: The part of the sensor that the series span.
    """

    terms: Array
    roi: Roi

    @classmethod
    def fit(cls, shares: Array, roi: Roi) -> "Shading":
        """Fit the series to measured `shares`: (row, column, tile y, tile x) over `roi`."""
        down, across = (np.linalg.pinv(_basis(np.arange(tiles), tiles)) for tiles in shares.shape[2:])
        return cls((down @ shares @ across.T).astype(np.float32), roi)

    def through(self, weights: Array, roi: Roi) -> Array:
        """The shading of a whole pattern, as float32 (y, x) over `roi`. `weights` is (row, column).

        Outside the ROI that was measured, the values at its edge are used.
        """
        left, top, width, height = roi
        measured_left, measured_top, measured_width, measured_height = self.roi
        down = _basis(np.arange(height) + top - measured_top, measured_height)
        across = _basis(np.arange(width) + left - measured_left, measured_width)
        terms = np.tensordot(weights / weights.sum(), self.terms, 2)
        return np.asarray((down @ terms).astype(np.float32) @ across.T.astype(np.float32))


def _basis(places: Array, extent: int) -> Array:
    return np.asarray(chebvander(np.clip(2 * (places + 0.5) / extent - 1, -1, 1), DEGREE))
