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
    """Each region's light against the central region's, which no barrel shades. It is one mid-picture."""

    terms: Array  # (row, column, y, x) of Chebyshev series over `roi`; regions along the panel's axes
    roi: Roi

    @classmethod
    def fit(cls, shares: Array, roi: Roi) -> "Shading":
        """To (row, column, tile y, tile x)."""
        down, across = (np.linalg.pinv(_basis(np.arange(tiles), tiles)) for tiles in shares.shape[2:])
        return cls((down @ shares @ across.T).astype(np.float32), roi)

    def through(self, weights: Array, roi: Roi) -> Array:
        """Float32 (y, x) over `roi`: the mean of the regions' surfaces by (row, column) `weights`.

        Beyond the ROI that was measured, the values at its edge go on.
        """
        down, across = (
            _basis(np.arange(roi[axis + 2]) + roi[axis] - self.roi[axis], self.roi[axis + 2])
            for axis in (1, 0)
        )
        terms = np.tensordot(weights / weights.sum(), self.terms, 2)
        return np.asarray((down @ terms).astype(np.float32) @ across.T.astype(np.float32))


def _basis(places: Array, extent: int) -> Array:
    return np.asarray(chebvander(np.clip(2 * (places + 0.5) / extent - 1, -1, 1), DEGREE))
