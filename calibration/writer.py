"""From the light that each region should pass to the pixels that the panel must show."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.result import DARKEST_COMPENSATED, DEFAULT_GRID_PX, Calibration, Grid
from lfrig.core.arrays import Array
from lfrig.lightfield.grid import reorient
from lfrig.lightfield.instrument import PanelInfo


@dataclass(frozen=True)
class PatternWriter:
    panel: PanelInfo
    calibration: Calibration

    @property
    def grid(self) -> Grid:
        panel = self.panel
        side = min(DEFAULT_GRID_PX, panel.width, panel.height)
        return self.calibration.grid or Grid(centre_px=(panel.width / 2, panel.height / 2), side_px=side)

    @property
    def shut_level(self) -> int:
        return 255 * self.calibration.inverted

    def image(self, pattern: Array) -> Array:
        """The panel image for (V, V) transmittances, corrected for everything that has been measured."""
        on_panel = reorient(pattern, self.calibration.orientation or 0, inverse=True)
        wanted = on_panel * np.minimum(1, compensation(self.calibration, len(pattern)))
        ideal = np.abs(np.arange(256) - self.shut_level) / 255
        curve = np.array(self.calibration.grey_curve or ideal)
        # Of levels that pass the same light, the one nearest the ideal is the safest.
        misfit = np.abs(curve - wanted[..., None]) + 1e-4 * np.abs(ideal - wanted[..., None])
        return self.regions(misfit.argmin(axis=-1))

    def regions(self, levels: Array) -> Array:
        """The panel image with these raw grey levels in the grid, along the panel's own axes."""
        image, grid = self.masked(False), self.grid
        steps = np.linspace(-0.5, 0.5, len(levels) + 1) * grid.side_px
        columns, rows = (np.floor(centre + steps + 0.5001).astype(int).clip(0) for centre in grid.centre_px)
        for row, column in np.ndindex(levels.shape):
            image[rows[row] : rows[row + 1], columns[column] : columns[column + 1]] = levels[row, column]
        return image

    def opened(self, which: Array) -> Array:
        """The panel image with the true regions of (V, V) wide open, along the panel's own axes."""
        return self.regions(np.where(which, 255 - self.shut_level, self.shut_level))

    def masked(self, mask: Array | bool) -> Array:
        """The panel open where `mask` is true."""
        image = np.full((self.panel.height, self.panel.width), self.shut_level, np.uint8)
        image[mask] = 255 - self.shut_level
        return image


def compensation(calibration: Calibration, grid: int) -> Array:
    """What would make the regions equal, along the panel's axes. Above one it cannot be given."""
    if calibration.region_gains is None:
        return np.ones((grid, grid))
    gains = cv2.resize(np.array(calibration.region_gains), (grid, grid)).clip(1e-3)
    return np.asarray(max(gains.min(), DARKEST_COMPENSATED) / gains)


def shortfall(calibration: Calibration, grid: int) -> Array:
    """(V, V) along the views' axes: the share of its pattern that each region passes, compensated."""
    return reorient(np.minimum(1, 1 / compensation(calibration, grid)), calibration.orientation or 0)
