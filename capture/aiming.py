"""Looking through a trial grid, one exposure at a time, while the user places it by hand."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.placement import REGIONS, Grid
from lfrig.calibration.writer import PatternWriter
from lfrig.capture.apparatus import Apparatus
from lfrig.core.arrays import Array, Bytes
from lfrig.lightfield.colour import to_picture
from lfrig.models.catalog import load_model

APERTURES = {"Map": "M", "Open": "O", "Black": "K", "Region": "R", "A": "A", "B": "B"}  # and their keys
PICTURE_WIDTH_PX = 320
_MAP_EXPOSURES = 1 + REGIONS**2  # black, and then each region


@dataclass(frozen=True)
class GridTrial:
    """What one exposure through a trial grid showed.

    Attributes:
        picture: The frame, small and in grey.
        throughput: Each region's light along the panel's axes. The brightest is 1, and those not yet
            measured are NaN.
    """

    picture: Bytes
    throughput: Array


class Aiming:
    """Takes exposures through a trial grid. For "Map", each one measures the next region."""

    def __init__(self) -> None:
        self._grid: Grid | None = None
        self._map_levels = np.full(_MAP_EXPOSURES, np.nan)
        self._map_turn = 0

    def sight(self, apparatus: Apparatus, grid: Grid, aperture: str, region: int) -> GridTrial:
        """Take one exposure.

        Args:
            apparatus: The rig.
            grid: Where the regions are. A change starts the map again.
            aperture: One of APERTURES.
            region: For "Region", which one, counted row by row from 0.
        """
        if grid != self._grid:
            self._grid = grid
            self._map_levels.fill(np.nan)
            self._map_turn = 0
        with apparatus.probe(apparatus.calibration.updated(grid=grid)) as probe:
            counts, _ = probe.shot(self._image(probe.writer, aperture, region), probe.camera.exposure_ms)
        if aperture == "Map":
            self._map_levels[self._map_turn] = counts.mean()
            self._map_turn = (self._map_turn + 1) % _MAP_EXPOSURES
        height = max(1, PICTURE_WIDTH_PX * len(counts) // counts.shape[1])
        small = cv2.resize(counts, (PICTURE_WIDTH_PX, height), interpolation=cv2.INTER_AREA)
        picture = to_picture(small / np.float32(probe.camera.saturation), "linear")
        return GridTrial(picture, self._throughput())

    def _image(self, writer: PatternWriter, aperture: str, region: int) -> Bytes:
        if aperture in ("A", "B"):
            return writer.image(load_model("static-live").card.distinct_patterns["AB".index(aperture)])
        if aperture == "Open":
            return writer.open_grid()
        if aperture == "Black" or (aperture == "Map" and self._map_turn == 0):
            return writer.masked(False)
        number = self._map_turn - 1 if aperture == "Map" else region
        return writer.panel_region(*divmod(number, REGIONS))

    def _throughput(self) -> Array:
        black, regions = self._map_levels[0], self._map_levels[1:]
        light = (regions - black).clip(0).reshape(REGIONS, REGIONS)
        return np.asarray(light / max(np.nan_to_num(light).max(), 1e-9))
