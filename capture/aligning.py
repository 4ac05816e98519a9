"""Raw frames through a plain opening, for focusing and framing, and to show beside a prompt."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from lfrig.calibration.placement import REGIONS
from lfrig.calibration.probe import LONGEST_MS, SHORTEST_MS, Probe, whole_periods
from lfrig.calibration.writer import PatternWriter
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import CameraState

_LEAST_FILL, _AIMED_FILL, _MOST_FILL = 0.25, 0.7, 0.95  # of the sensor's range


@dataclass(frozen=True)
class Opening:
    """The whole grid open, all shut, or one region, whose `row` and `column` are those of its view."""

    kind: Literal["open", "shut", "region"] = "open"
    row: int = 2
    column: int = 2

    def __post_init__(self) -> None:
        if self.kind not in ("open", "shut", "region"):
            raise LfrigError(f"There is no opening {self.kind}. Choose open, shut or region.")
        if self.row not in range(REGIONS) or self.column not in range(REGIONS):
            raise LfrigError(f"A region's row and column run from 0 to {REGIONS - 1}.")

    def image(self, writer: PatternWriter) -> Array:
        """The panel image that shows it."""
        if self.kind == "region":
            return writer.view_region(self.row, self.column)
        return writer.open_grid() if self.kind == "open" else writer.masked(False)


@dataclass(frozen=True, eq=False)
class Glimpse:
    """One raw frame. It needs no decoder and no calibration."""

    counts: Array
    camera: CameraState
    opening: Opening

    @cached_property
    def fill(self) -> float:
        """The level of the brightest thousandth of the picture, as a share of saturation."""
        return float(np.percentile(self.counts[::3, ::3], 99.9)) / self.camera.saturation

    @cached_property
    def sharpness(self) -> float:
        """Fine contrast, in percent of the brightness. It peaks where the lens is in focus."""
        height, width = (extent // 2 for extent in self.counts.shape)
        whole_cells = self.counts[: 2 * height, : 2 * width].astype(np.float32)
        grey = cv2.resize(whole_cells, (width, height), interpolation=cv2.INTER_AREA)
        # An edge runs on into the next line, and noise does not, so their product leaves the noise out.
        across, down = np.diff(grey, axis=1), np.diff(grey, axis=0)
        power = np.sum(across[1:] * across[:-1]) + np.sum(down[:, 1:] * down[:, :-1])
        return 100 * float(np.sqrt(max(power, 0) / grey.size) / max(grey.mean(), 1))


class Viewfinder:
    """Takes glimpses one after another. Only the first waits for the panel to settle.

    Args:
        probe: The rig.
        opening: What the panel shows.
        self_exposing: Whether to adjust the exposure until the picture is well filled.
    """

    def __init__(self, probe: Probe, opening: Opening, self_exposing: bool = False) -> None:
        self._probe, self._opening, self._self_exposing = probe, opening, self_exposing
        self._image, self._exposure_ms = opening.image(probe.writer), probe.camera.exposure_ms
        self._wait_ms = probe.calibration.safe_settle_ms

    def glimpse(self) -> Glimpse:
        probe = self._probe
        counts, _ = probe.expose(self._image, self._exposure_ms, self._wait_ms)
        camera = probe.camera.model_copy(update={"exposure_ms": self._exposure_ms})
        glimpse = Glimpse(counts, camera, self._opening)
        self._wait_ms = 0.0
        if self._self_exposing and not _LEAST_FILL < glimpse.fill < _MOST_FILL:
            # A saturated frame does not tell by how much it is too bright.
            factor = 0.4 if glimpse.fill >= _MOST_FILL else _AIMED_FILL / max(glimpse.fill, 0.1)
            ideal_ms = min(max(self._exposure_ms * factor, SHORTEST_MS), LONGEST_MS)
            self._exposure_ms = whole_periods(ideal_ms, probe.calibration, probe.panel)
        return glimpse
