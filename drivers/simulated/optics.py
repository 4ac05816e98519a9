"""From the pixels on the panel to the share of each view that reaches the sensor."""

import math
from functools import cached_property

import numpy as np

from lfrig.core.arrays import Array
from lfrig.drivers.simulated.faults import PANEL, Faults
from lfrig.lightfield.grid import reorient

BANDS = 16  # of panel rows, which switch one after another during scan-out


class Optics:
    def __init__(self, faults: Faults, grid: int) -> None:
        self._faults, self._grid = faults, grid
        x = np.arange(PANEL.width, dtype=np.float32) + np.float32(0.5 - faults.pupil_centre_px[0])
        y = np.arange(PANEL.height, dtype=np.float32) + np.float32(0.5 - faults.pupil_centre_px[1])
        inside = faults.pupil_diameter_px / 2 - np.hypot(x, y[:, None])
        pupil = 0.5 + 0.5 * np.tanh(inside / np.float32(2 * faults.pupil_softness_px))

        def spread(along: Array, cells: int) -> Array:
            position = np.clip((along / faults.grid_px + 0.5) * cells - 0.5, 0, cells - 1)
            return np.asarray(np.maximum(0, 1 - np.abs(position[:, None] - np.arange(cells))), np.float32)

        cells = len(faults.unevenness)
        self.throughput = (pupil * (spread(y, cells) @ faults.unevenness @ spread(x, cells).T)).astype(
            np.float32
        )
        # Light that passes beside the grid is counted with the nearest view.
        self._columns, self._rows = (
            np.clip((along / faults.grid_px + 0.5) * grid, 0, grid - 1).astype(np.int64) for along in (x, y)
        )
        self._curves = faults.leakage + (1 - faults.leakage) * faults.grey_curves()

    @cached_property
    def image_and_inverse(self) -> Array:
        """(view, rgb): what any image and its inverse pass together."""
        ends = (np.full((PANEL.height, PANEL.width), level, np.uint8) for level in (0, 255))
        return np.asarray(sum(self.weights(image).sum(axis=0) for image in ends))

    def weights(self, image: Array) -> Array:
        """(band, view, rgb). An open grid on an even panel adds up to one."""
        levels = self._sum_by_level(image)
        passed = np.einsum("rcbl,kl->rcbk", levels, self._curves) / self._faults.grid_px**2
        return np.asarray(
            reorient(passed, self._faults.orientation).reshape(-1, BANDS, 3).swapaxes(0, 1), np.float32
        )

    def _sum_by_level(self, image: Array) -> Array:
        """The throughput of each (row, column, band, level), added up a run of equal pixels at a time."""
        starts_run = np.ones(image.shape, bool)
        starts_run[:, 1:] = (image[:, 1:] != image[:, :-1]) | (self._columns[1:] != self._columns[:-1])
        starts = np.flatnonzero(starts_run)
        ys, xs = np.divmod(starts, PANEL.width)
        places = (self._rows[ys], self._columns[xs], ys * BANDS // PANEL.height, image[ys, xs])
        shape = (self._grid, self._grid, BANDS, 256)
        runs = np.add.reduceat(self.throughput.ravel(), starts)
        return np.bincount(np.ravel_multi_index(places, shape), runs, math.prod(shape)).reshape(shape)
