"""Where the lens's pupil and the grid of regions lie on the panel."""

import math

import numpy as np
from pydantic import Field

from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import FrozenModel, PanelInfo

REGIONS = 5  # along each side of the grid that calibration measures
DEFAULT_GRID_PX = 750.0
MOVED_PX = 8.0  # on the panel. A smaller shift does not show in the views


class Grid(FrozenModel):
    """The square on the panel that is divided into regions."""

    centre_px: tuple[float, float]
    side_px: float = Field(gt=8)


class Pupil(FrozenModel):
    """The circle on the panel that light passes through."""

    centre_px: tuple[float, float]
    diameter_px: float

    def outline(self) -> tuple[Array, Array]:
        """The x and the y of points along its edge, for a plot."""
        x, y = self.centre_px
        radius = self.diameter_px / 2
        angles = np.linspace(0, 2 * np.pi, 90)
        return x + radius * np.cos(angles), y + radius * np.sin(angles)

    def overhang_px(self, grid: Grid) -> float:
        """How far the grid's farthest corner lies outside the pupil."""
        across, down = np.abs(np.subtract(grid.centre_px, self.centre_px)) + grid.side_px / 2
        return float(np.hypot(across, down) - self.diameter_px / 2)

    def largest_grid(self, panel: PanelInfo) -> Grid:
        """The largest centred grid that fits the pupil and the panel, with regions of whole pixels."""
        x, y = self.centre_px
        within_pupil = self.diameter_px / math.sqrt(2)
        within_panel = 2 * min(x, y, panel.width - x, panel.height - y)
        region_px = round(min(within_pupil, within_panel) / REGIONS)
        return Grid(centre_px=self.centre_px, side_px=REGIONS * region_px)
