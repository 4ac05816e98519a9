"""From the light that each region should pass to the pixels that the panel must show."""

import math
from collections.abc import Iterator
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
        return self.calibration.shut_and_open[0]

    @property
    def open_level(self) -> int:
        return self.calibration.shut_and_open[1]

    def image(self, pattern: Array) -> Array:
        """The panel image for (V, V) transmittances, corrected for everything that has been measured."""
        on_panel = reorient(pattern, self.calibration.orientation or 0, inverse=True)
        wanted = on_panel * np.minimum(1, compensation(self.calibration, len(pattern)))
        return self.windows(wanted) if self.calibration.by_area else self.regions(self.levels_for(wanted))

    def levels_for(self, shares: Array) -> Array:
        """The grey levels that pass these shares of open's light."""
        between = np.linspace(self.shut_level, self.open_level, abs(self.open_level - self.shut_level) + 1)
        levels, ideal = np.rint(between).astype(int), np.linspace(0, 1, len(between))
        curve = np.array(self.calibration.grey_curve)[levels] if self.calibration.grey_curve else ideal
        # Of levels that pass the same light, the one nearest the ideal is the safest.
        misfit = np.abs(curve - shares[..., None]) + 1e-4 * np.abs(ideal - shares[..., None])
        return np.asarray(levels[misfit.argmin(axis=-1)])

    def regions(self, levels: Array) -> Array:
        """The panel image with these raw grey levels in the grid, along the panel's own axes."""
        image = self.masked(False)
        for place, region in regions_of(image, *self._edges(len(levels))):
            region[:] = levels[place]
        return image

    def windows(self, shares: Array) -> Array:
        """The panel image with these shares of each region's area open, along the panel's own axes."""
        image = self.masked(False)
        for place, region in regions_of(image, *self._edges(len(shares))):
            open_window(region, shares[place], self.open_level)
        return image

    def opened(self, which: Array) -> Array:
        """The panel image with the true regions of (V, V) wide open, along the panel's own axes."""
        return self.regions(np.where(which, self.open_level, self.shut_level))

    def masked(self, mask: Array | bool) -> Array:
        """The panel open where `mask` is true."""
        image = np.full((self.panel.height, self.panel.width), self.shut_level, np.uint8)
        image[mask] = self.open_level
        return image

    def _edges(self, regions: int) -> tuple[Array, Array]:
        """Of rows and of columns."""
        steps = np.linspace(-0.5, 0.5, regions + 1) * self.grid.side_px
        columns, rows = (
            np.floor(centre + steps + 0.5001).astype(int).clip(0) for centre in self.grid.centre_px
        )
        return rows, columns


def regions_of(image: Array, rows: Array, columns: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each region's (row, column) and its part of `image`, between these edges."""
    for row, column in np.ndindex(len(rows) - 1, len(columns) - 1):
        yield (row, column), image[rows[row] : rows[row + 1], columns[column] : columns[column + 1]]


def open_window(region: Array, share: float, level: int) -> None:
    """Fill one centred window with `share` of the region's pixels. A fine halftone would diffract."""
    height, width = region.shape
    count = round(share * region.size)
    if count:
        wide = min(width, max(math.ceil(count / height), round(width * math.sqrt(share)), 1))
        tall, rest = divmod(count, wide)
        top, left = (height - tall) // 2, (width - wide) // 2
        region[top : top + tall, left : left + wide] = level
        if rest:
            region[top + tall, (width - rest) // 2 : (width + rest) // 2] = level


def compensation(calibration: Calibration, grid: int) -> Array:
    """What would make the regions equal, along the panel's axes. Above one it cannot be given."""
    if calibration.region_gains is None:
        return np.ones((grid, grid))
    gains = cv2.resize(np.array(calibration.region_gains), (grid, grid)).clip(1e-3)
    return np.asarray(max(gains.min(), DARKEST_COMPENSATED) / gains)


def shortfall(calibration: Calibration, grid: int) -> Array:
    """(V, V) along the views' axes: the share of its pattern that each region passes, compensated."""
    return reorient(np.minimum(1, 1 / compensation(calibration, grid)), calibration.orientation or 0)
