"""Raw pictures through a plain opening: for focusing and framing, and beside a prompt."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from lfrig.calibration.probe import LONGEST_MS, SHORTEST_MS, Probe, whole_periods
from lfrig.calibration.response import REGIONS
from lfrig.calibration.writer import PatternWriter
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.grid import reorient
from lfrig.lightfield.instrument import CameraState

_WELL_FILLED = (0.25, 0.95)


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
        which = np.full((REGIONS, REGIONS), self.kind == "open")
        which[self.row, self.column] = self.kind != "shut"
        return writer.opened(reorient(which, writer.calibration.orientation or 0, inverse=True))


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
    """Takes glimpses one after another. Only the first waits for the panel to settle."""

    def __init__(self, probe: Probe, opening: Opening, self_exposing: bool = False) -> None:
        self._probe, self._opening, self._self_exposing = probe, opening, self_exposing
        self._image, self._exposure_ms = opening.image(probe.writer), probe.camera.exposure_ms
        self._wait_ms = probe.calibration.safe_settle_ms

    def glimpse(self) -> Glimpse:
        probe = self._probe
        counts, _ = probe.expose(self._image, self._exposure_ms, self._wait_ms)
        camera = probe.camera.model_copy(update={"exposure_ms": self._exposure_ms})
        glimpse, self._wait_ms = Glimpse(counts, camera, self._opening), 0.0
        if self._self_exposing and not _WELL_FILLED[0] < glimpse.fill < _WELL_FILLED[1]:
            factor = 0.4 if glimpse.fill > _WELL_FILLED[0] else 0.7 / max(glimpse.fill, 0.1)
            ideal_ms = min(max(self._exposure_ms * factor, SHORTEST_MS), LONGEST_MS)
            self._exposure_ms = whole_periods(ideal_ms, probe.calibration, probe.panel)
        return glimpse
