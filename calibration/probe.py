"""What a procedure may do: show an image, take a frame, and ask the operator."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from lfrig.calibration.correction import SATURATED, TILES, Corrector, saturated_share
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


@dataclass(frozen=True)
class Change:
    """Of the panel's image, around one exposure."""

    before: Array
    after: Array
    rest_ms: float  # for `before` to settle
    delay_ms: float  # from handing over `after` until the trigger; it may be negative
    swap_waits: bool
    phase: float  # of the refresh, at which `after` is handed over if the swap does not wait


class Timer(Protocol):
    def transfer_ms(self) -> float: ...

    def time_swaps(self, image: Array) -> tuple[bool, float]: ...

    def expose_across(self, change: Change, exposure_ms: float) -> tuple[Array, float]: ...


@dataclass
class Probe:
    expose: Expose
    ask: Ask
    camera: CameraState
    panel: PanelInfo
    calibration: Calibration
    panel_timer: Timer | None = None  # where lfrig drives the panel
    on_exposure: Callable[[], None] = lambda: None

    @property
    def writer(self) -> PatternWriter:
        return PatternWriter(self.panel, self.calibration)

    @property
    def timer(self) -> Timer:
        assert self.panel_timer
        return self.panel_timer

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
        return self._unsaturated(self.shot(image, exposure_ms, settle_ms)[0], exposure_ms)

    def picture_across(self, change: Change, exposure_ms: float) -> tuple[Array, float]:
        """The picture, and the true delay in ms."""
        self.on_exposure()
        counts, delay_ms = self.timer.expose_across(change, exposure_ms)
        return self._unsaturated(counts, exposure_ms), delay_ms

    def _unsaturated(self, counts: Array, exposure_ms: float) -> Array:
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

    def steady_exposure(self, image: Array, longest_ms: float = LONGEST_MS, fill: float = 0.8) -> float:
        """Bright, with room to spare, and free of flicker."""
        ideal_ms = self.filling_exposure(image, fill, longest_ms)
        shortest_ms = 1000 / self.calibration.flicker_hz if self.calibration.flicker_hz else 0
        if ideal_ms * 0.8 / fill < shortest_ms:
            raise CalibrationError(
                "The sensor saturates within one period of the lamp's flicker. "
                "Dim the light or lower the gain."
            )
        return whole_periods(max(ideal_ms, shortest_ms), self.calibration, self.panel)

    def series(
        self, images: Sequence[Callable[[], Array]], reference: Array, exposure_ms: float, side: int = TILES
    ) -> Array:
        """(image, tile y, tile x, colour) above the black aperture, with `reference` watching the lamp."""

        def tiles(image: Array) -> Array:
            small = cv2.resize(self.picture(image, exposure_ms), (side, side), interpolation=cv2.INTER_AREA)
            return small.reshape(side, side, -1)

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


def row_bands(picture: Array, count: int) -> Array:
    """The mean light in each of so many bands of sensor rows, or in each row if there are fewer."""
    rows = picture.reshape(len(picture), -1).mean(axis=1)
    return np.array([band.mean() for band in np.array_split(rows, min(count, len(rows)))])


def middle(tiles: Array) -> Array:
    """The mean over the central tiles, where vignetting is least, of (..., y, x, colour)."""
    return np.asarray(tiles[..., TILES // 4 : -TILES // 4, TILES // 4 : -TILES // 4, :].mean(axis=(-3, -2)))
