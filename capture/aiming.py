"""Looking through a trial grid, one exposure at a time, while it is placed by hand."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.result import Grid
from lfrig.capture.apparatus import Apparatus
from lfrig.core.arrays import Array
from lfrig.lightfield.colour import to_picture
from lfrig.models.catalog import load_model

APERTURES = {"Map": "M", "Open": "O", "Black": "K", "Region": "R", "A": "A", "B": "B"}  # and their keys


@dataclass(frozen=True)
class Sight:
    picture: Array
    throughput: Array  # (5, 5) along the panel's axes; the best region is one, and those not yet seen are NaN


class Aiming:
    """Map takes black and then each region in turn, so the throughput map follows the grid as it moves."""

    def __init__(self) -> None:
        self._levels, self._turn = np.full(26, np.nan), 0
        self._grid: Grid | None = None

    def sight(self, apparatus: Apparatus, grid: Grid, aperture: str, region: int) -> Sight:
        if grid != self._grid:
            self._grid, self._levels, self._turn = grid, np.full(26, np.nan), 0
        with apparatus.probe(apparatus.calibration.updated(grid=grid)) as probe:
            writer, slot = probe.writer, self._turn if aperture == "Map" else region + 1
            if aperture in ("A", "B"):
                image = writer.image(load_model("static-live").card.distinct_patterns["AB".index(aperture)])
            elif aperture in ("Open", "Black"):
                image = writer.opened(np.full((1, 1), aperture == "Open"))
            else:
                image = writer.opened(np.arange(1, 26).reshape(5, 5) == slot)
            counts, _ = probe.shot(image, probe.camera.exposure_ms)
        if aperture == "Map":
            self._levels[slot], self._turn = counts.mean(), (slot + 1) % 26
        light = (self._levels[1:] - self._levels[0]).clip(0).reshape(5, 5)
        small = cv2.resize(
            counts, (320, max(1, 320 * len(counts) // counts.shape[1])), interpolation=cv2.INTER_AREA
        )
        return Sight(
            to_picture(small / np.float32(probe.camera.saturation), "linear"),
            light / max(np.nan_to_num(light).max(), 1e-9),
        )
