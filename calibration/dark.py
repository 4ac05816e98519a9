"""What the sensor gives without light."""

from dataclasses import dataclass

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import CameraState, Roi


@dataclass(frozen=True, eq=False)
class Dark:
    """Counts with the lens capped, for any exposure at one gain."""

    offset: Array
    per_ms: Array
    hot_pixels: Array  # (count, yx)
    cut_from: tuple["Dark", CameraState] | None = None  # the larger one that was measured, and its settings

    def at(self, exposure_ms: float) -> Array:
        return np.asarray(self.offset + self.per_ms * np.float32(exposure_ms))

    def cut(self, measured_with: CameraState, roi: Roi) -> "Dark":
        """The part within `roi`, which its own ROI must cover."""
        left, top = roi[0] - measured_with.roi[0], roi[1] - measured_with.roi[1]
        part = np.s_[top : top + roi[3], left : left + roi[2]]
        hot = self.hot_pixels - np.array([top, left])
        inside = np.all((hot >= 0) & (hot < (roi[3], roi[2])), axis=1)
        return Dark(self.offset[part], self.per_ms[part], hot[inside], (self, measured_with))


def covers(outer: Roi, inner: Roi) -> bool:
    return all(
        outer[axis] <= inner[axis] and inner[axis] + inner[axis + 2] <= outer[axis] + outer[axis + 2]
        for axis in (0, 1)
    )
