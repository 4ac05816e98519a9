"""From the light that each region should pass to the pixels that the panel must show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.placement import DEFAULT_GRID_PX, REGIONS, Grid
from lfrig.calibration.remedies import DARKEST_COMPENSATED
from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array, Bytes
from lfrig.lightfield.grid import reorient
from lfrig.lightfield.instrument import PanelInfo


@dataclass(frozen=True)
class PatternWriter:
    """Makes panel images: (height, width) grey levels, placed and corrected by a calibration."""

    panel: PanelInfo
    calibration: Calibration

    @property
    def grid(self) -> Grid:
        """The calibrated grid, or else one in the middle of the panel."""
        panel = self.panel
        side = min(DEFAULT_GRID_PX, panel.width, panel.height)
        return self.calibration.grid or Grid(centre_px=(panel.width / 2, panel.height / 2), side_px=side)

    @property
    def shut_level(self) -> int:
        return self.calibration.shut_and_open[0]

    @property
    def open_level(self) -> int:
        return self.calibration.shut_and_open[1]

    def image(self, pattern: Array) -> Bytes:
        """The panel image for (V, V) transmittances, corrected for everything that has been measured."""
        on_panel = self.calibration.to_panel_axes(pattern)
        wanted = on_panel * np.minimum(1, compensation(self.calibration, len(pattern)))
        return self.by_area(wanted) if self.calibration.by_area else self.regions(self.levels_for(wanted))

    def levels_for(self, shares: Array) -> Array:
        """The grey levels that pass these shares of the open panel's light."""
        between = np.linspace(self.shut_level, self.open_level, abs(self.open_level - self.shut_level) + 1)
        levels, ideal = np.rint(between).astype(int), np.linspace(0, 1, len(between))
        curve = np.array(self.calibration.grey_curve)[levels] if self.calibration.grey_curve else ideal
        # Of levels that pass the same light, the one nearest the ideal is the safest.
        misfit = np.abs(curve - shares[..., None]) + 1e-4 * np.abs(ideal - shares[..., None])
        return np.asarray(levels[misfit.argmin(axis=-1)])

    def regions(self, levels: Array) -> Bytes:
        """The panel image with these raw grey levels in the grid, along the panel's own axes."""
        image = self.masked(False)
        for place, region in regions_of(image, *self._edges(len(levels))):
            region[:] = levels[place]
        return image

    def by_area(self, shares: Array) -> Bytes:
        """The panel image with these shares of each region's area open, along the panel's own axes."""
        image = self.masked(False)
        for place, region in regions_of(image, *self._edges(len(shares))):
            open_centre(region, shares[place], self.open_level)
        return image

    def opened(self, which: Array) -> Bytes:
        """The panel image with the true regions of (V, V) wide open, along the panel's own axes."""
        return self.regions(np.where(which, self.open_level, self.shut_level))

    def open_grid(self) -> Bytes:
        """The panel image with every region open."""
        return self.opened(np.ones((1, 1), bool))

    def panel_region(self, row: int, column: int) -> Bytes:
        """The panel image with one region open, counted along the panel's own axes."""
        return self.opened(_one_region(row, column))

    def view_region(self, row: int, column: int) -> Bytes:
        """The panel image with the region of one view open."""
        return self.opened(self.calibration.to_panel_axes(_one_region(row, column)))

    def central_regions(self) -> Bytes:
        """The panel image with three central regions open. An exposure that suits it suits any one region."""
        which = np.zeros((REGIONS, REGIONS), bool)
        which[REGIONS // 2, REGIONS // 2 - 1 : REGIONS // 2 + 2] = True
        return self.opened(which)

    def masked(self, mask: Array | bool) -> Bytes:
        """The panel image that is open where `mask` is true. True alone opens the whole panel."""
        image = np.full((self.panel.height, self.panel.width), self.shut_level, np.uint8)
        image[mask] = self.open_level
        return image

    def _edges(self, regions: int) -> tuple[Array, Array]:
        """The panel rows, and the panel columns, at which regions begin and end."""
        steps = np.linspace(-0.5, 0.5, regions + 1) * self.grid.side_px
        columns, rows = (
            np.floor(centre + steps + 0.5001).astype(int).clip(0) for centre in self.grid.centre_px
        )
        return rows, columns


def _one_region(row: int, column: int) -> Array:
    which = np.zeros((REGIONS, REGIONS), bool)
    which[row, column] = True
    return which


def regions_of(image: Array, rows: Array, columns: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """Each region's (row, column) and its part of `image`, between these edges."""
    for row, column in np.ndindex(len(rows) - 1, len(columns) - 1):
        yield (row, column), image[rows[row] : rows[row + 1], columns[column] : columns[column + 1]]


def open_centre(region: Array, share: float, level: int) -> None:
    """Set `share` of the region's pixels to `level`, as one centred rectangle. A halftone would diffract."""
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
    """The factors that would make the regions equally bright, along the panel's axes. Some may exceed 1."""
    if calibration.region_gains is None:
        return np.ones((grid, grid))
    gains = cv2.resize(np.array(calibration.region_gains), (grid, grid)).clip(1e-3)
    return np.asarray(max(gains.min(), DARKEST_COMPENSATED) / gains)


def shortfall(calibration: Calibration, grid: int) -> Array:
    """The share of its pattern that each region passes after compensation: (V, V) along the views' axes."""
    return reorient(np.minimum(1, 1 / compensation(calibration, grid)), calibration.orientation or 0)
