"""What a procedure may do: show an image, take a frame, and ask the operator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.correction import SATURATED, TILES, Corrector, saturated_share
from lfrig.calibration.outcome import Outcome as Outcome
from lfrig.calibration.result import Calibration
from lfrig.calibration.writer import PatternWriter
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Ask
from lfrig.lightfield.instrument import CameraState, PanelInfo
from lfrig.lightfield.mosaic import demosaic

# (panel image, exposure_ms, settle_ms) to raw counts and the time of the trigger.
Expose = Callable[[Array, float, float], tuple[Array, float]]

LONGEST_MS = 200.0
SHORTEST_MS = 0.05
STEADY = 0.015
_REFERENCE_EVERY = 9


class CalibrationError(LfrigError):
    """A measurement cannot be trusted."""


@dataclass
class Probe:
    expose: Expose
    ask: Ask
    camera: CameraState
    panel: PanelInfo
    calibration: Calibration
    on_exposure: Callable[[], None] = lambda: None

    @property
    def writer(self) -> PatternWriter:
        return PatternWriter(self.panel, self.calibration)

    def shot(self, image: Array, exposure_ms: float, settle_ms: float | None = None) -> tuple[Array, float]:
        self.on_exposure()
        wait_ms = self.calibration.safe_settle_ms if settle_ms is None else settle_ms
        return self.expose(image, exposure_ms, wait_ms)

    def signal(self, counts: Array, exposure_ms: float) -> Array:
        """Float32 (y, x, colour) above dark, in shares of the sensor's range."""
        dark = self.calibration.dark
        if dark is None:
            raise CalibrationError(
                "There is no dark frame for these camera settings. Run the Dark step first."
            )
        span = self.camera.saturation - float(dark.offset.mean())
        signal = Corrector(dark.at(exposure_ms), span, 1.0, self.camera.bayer, dark.hot_pixels)(counts)
        return demosaic(signal, self.camera.bayer) if self.camera.bayer else signal[..., None]

    def saturated(self, counts: Array) -> bool:
        return saturated_share(counts, self.camera.saturation, self.calibration.hot_pixels) > SATURATED

    def picture(self, image: Array, exposure_ms: float, settle_ms: float | None = None) -> Array:
        counts, _ = self.shot(image, exposure_ms, settle_ms)
        if self.saturated(counts):
            raise CalibrationError(
                "The sensor saturated: the light changed during the measurement. Keep it steady and repeat."
            )
        return self.signal(counts, exposure_ms)

    def filling_exposure(self, image: Array, fill: float, longest_ms: float = LONGEST_MS) -> float:
        """The exposure at which the brightest thousandth of the picture reaches `fill`."""
        exposure_ms = whole_periods(min(self.camera.exposure_ms, longest_ms), self.calibration, self.panel)
        for _ in range(10):
            counts, _ = self.shot(image, exposure_ms)
            if self.saturated(counts):
                if exposure_ms <= SHORTEST_MS:
                    break
                exposure_ms = whole_periods(max(SHORTEST_MS, exposure_ms / 3), self.calibration, self.panel)
                continue
            peak = float(np.percentile(self.signal(counts, exposure_ms)[::3, ::3].max(axis=2), 99.9))
            if peak > 0.1 or exposure_ms >= longest_ms * 0.7:
                return min(longest_ms, exposure_ms * fill / max(peak, 1e-6))
            exposure_ms = whole_periods(min(longest_ms, exposure_ms * 5), self.calibration, self.panel)
        raise CalibrationError(
            "The sensor saturates even at the shortest exposure. Dim the light or lower the gain."
        )

    def steady_exposure(self, image: Array, longest_ms: float = LONGEST_MS) -> float:
        """Bright, with room to spare, and free of flicker."""
        ideal_ms = self.filling_exposure(image, 0.8, longest_ms)
        if self.calibration.flicker_hz and ideal_ms < 1000 / self.calibration.flicker_hz:
            raise CalibrationError(
                "The sensor saturates within one period of the lamp's flicker. "
                "Dim the light or lower the gain."
            )
        return whole_periods(ideal_ms, self.calibration, self.panel)

    def series(self, images: Sequence[Callable[[], Array]], reference: Array, exposure_ms: float) -> Array:
        """(image, tile y, tile x, colour) above the black aperture, with `reference` watching the lamp."""

        def tiles(image: Array) -> Array:
            small = cv2.resize(self.picture(image, exposure_ms), (TILES, TILES), interpolation=cv2.INTER_AREA)
            return small.reshape(TILES, TILES, -1)

        shut = self.writer.masked(False)
        blacks, lamp, lit = [tiles(shut)], [tiles(reference).mean()], []
        self.require_light(lamp[0], blacks[0].mean())
        for index, image in enumerate(images, 1):
            lit.append(tiles(image()))
            if index % _REFERENCE_EVERY == 0 or index == len(images):
                blacks.append(tiles(shut))
                lamp.append(tiles(reference).mean())
                require_steady(lamp)
        return np.asarray(np.stack(lit) - np.mean(blacks, axis=0))

    def require_light(self, opened: float, shut: float) -> None:
        if max(opened, shut) < 0.01:
            raise CalibrationError("No light reaches the sensor. Take the lens cap off and light the target.")
        if opened - shut < 0.02 * opened:
            raise CalibrationError(
                "The panel does not change the light. "
                "Check its power and cable, the polarisers, and the display chosen in Setup."
            )


def require_steady(levels: Sequence[float]) -> None:
    if (drift := np.ptp(levels) / np.max(levels)) > STEADY:
        raise CalibrationError(
            f"The light changed by {drift:.1%} during the measurement. "
            "Shut out daylight, let the lamp warm up, and repeat."
        )


def whole_periods(ideal_ms: float, calibration: Calibration, panel: PanelInfo) -> float:
    """The longest exposure up to `ideal_ms` in whole refreshes and flicker periods, or else the latter."""
    flicker_hz = calibration.flicker_hz or 0
    common_hz = math.gcd(round(panel.refresh_hz), round(flicker_hz))
    for hz in (common_hz * panel.refresh_hz / round(panel.refresh_hz), flicker_hz):
        if (periods := math.floor(ideal_ms * hz / 1000 + 1e-3)) >= 1:
            return periods * 1000 / hz
    return ideal_ms


def middle(tiles: Array) -> Array:
    """The mean over the central tiles, where vignetting is least, of (..., y, x, colour)."""
    return np.asarray(tiles[..., TILES // 4 : -TILES // 4, TILES // 4 : -TILES // 4, :].mean(axis=(-3, -2)))
