"""What the sensor gives without light."""

from dataclasses import dataclass

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.instrument import CameraState, Roi


@dataclass(frozen=True, eq=False)
class Dark:
    """The counts with the lens cap on, for any exposure at one gain.

    Attributes:
        offset: (y, x) counts at an exposure of zero.
        per_ms: (y, x) counts that each millisecond of exposure adds.
        hot_pixels: The (y, x) of each pixel that differs much from the others.
        cut_from: If this is a part of a larger dark frame: that one, and the settings it was measured with.
    """

    offset: Floats
    per_ms: Floats
    hot_pixels: Array
    cut_from: tuple["Dark", CameraState] | None = None

    def at(self, exposure_ms: float) -> Floats:
        """The dark frame of one exposure."""
        return np.asarray(self.offset + self.per_ms * np.float32(exposure_ms))

    def cut(self, measured_with: CameraState, roi: Roi) -> "Dark":
        """The part within `roi`. The ROI that it was measured with must cover that."""
        left, top = roi[0] - measured_with.roi[0], roi[1] - measured_with.roi[1]
        width, height = roi[2:]
        part = np.s_[top : top + height, left : left + width]
        hot = self.hot_pixels - np.array([top, left])
        inside = np.all((hot >= 0) & (hot < (height, width)), axis=1)
        return Dark(self.offset[part], self.per_ms[part], hot[inside], (self, measured_with))


def covers(outer: Roi, inner: Roi) -> bool:
    """Whether all of `inner` lies within `outer`."""
    outer_left, outer_top, outer_width, outer_height = outer
    left, top, width, height = inner
    across = outer_left <= left and left + width <= outer_left + outer_width
    down = outer_top <= top and top + height <= outer_top + outer_height
    return across and down
