"""The rig as a calibration step sees it: it can show an image, take a frame, and ask the operator."""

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

# Takes a panel image, the exposure in ms and the settle time in ms. Returns counts, and the trigger's time.
Expose = Callable[[Array, float, float], tuple[Array, float]]

LONGEST_MS = 200.0
SHORTEST_MS = 0.05
MOST_LAMP_DRIFT = 0.015
USUAL_FILL = 0.8  # of the sensor's range: bright, with room to spare
_IMAGES_BETWEEN_REFERENCES = 9


class CalibrationError(LfrigError):
    """A measurement cannot be trusted."""


@dataclass(frozen=True)
class PanelChange:
    """A change of the panel's image, timed against one exposure.

    Attributes:
        before: The old image.
        after: The new image.
        rest_ms: How long the old image is left to settle.
        delay_ms: From sending the new image until the trigger. It is negative if the trigger comes first.
        swap_waits: Whether showing an image waits for the panel's next refresh.
        phase: If it does not wait: when in the refresh the new image is sent, from 0 to 1.
    """

    before: Array
    after: Array
    rest_ms: float
    delay_ms: float
    swap_waits: bool
    phase: float


class Timer(Protocol):
    """What the settle step needs beyond plain exposures. `capture.panel_timer` provides it."""

    def transfer_ms(self) -> float: ...

    def time_swaps(self, image: Array) -> tuple[bool, float]: ...

    def expose_across(self, change: PanelChange, exposure_ms: float) -> tuple[Array, float]: ...


@dataclass
class Probe:
    """Takes the exposures of calibration steps.

    Attributes:
        expose: Takes one frame through a panel image.
        ask: Puts a prompt to the operator.
        camera: The camera's settings before the step began.
        panel: The panel's size and refresh rate.
        calibration: What has been measured so far.
        panel_timer: None for an aperture that lfrig does not drive as a display.
        on_exposure: Called before each exposure, to report progress. It may raise, to cancel.
    """

    expose: Expose
    ask: Ask
    camera: CameraState
    panel: PanelInfo
    calibration: Calibration
    panel_timer: Timer | None = None
    on_exposure: Callable[[], None] = lambda: None

    @property
    def writer(self) -> PatternWriter:
        return PatternWriter(self.panel, self.calibration)

    @property
    def timer(self) -> Timer:
        assert self.panel_timer
        return self.panel_timer

    def shot(self, image: Array, exposure_ms: float, settle_ms: float | None = None) -> tuple[Array, float]:
        """Raw counts through a panel image, and the time of their trigger in seconds."""
        self.on_exposure()
        wait_ms = self.calibration.safe_settle_ms if settle_ms is None else settle_ms
        return self.expose(image, exposure_ms, wait_ms)

    def signal(self, counts: Array, exposure_ms: float) -> Array:
        """The light in a frame, as float32 (y, x, colour) shares of the sensor's range above dark."""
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
        """The `signal` of one exposure through a panel image. It raises if the sensor saturates."""
        return self._unsaturated(self.shot(image, exposure_ms, settle_ms)[0], exposure_ms)

    def picture_across(self, change: PanelChange, exposure_ms: float) -> tuple[Array, float]:
        """The `picture` that is exposed across a change, and the delay in ms that was really kept."""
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

    def steady_exposure(
        self, image: Array, longest_ms: float = LONGEST_MS, fill: float = USUAL_FILL
    ) -> float:
        """An exposure that reaches about `fill`, and spans whole periods of the lamp's flicker."""
        ideal_ms = self.filling_exposure(image, fill, longest_ms)
        shortest_ms = 1000 / self.calibration.flicker_hz if self.calibration.flicker_hz else 0
        if ideal_ms * USUAL_FILL / fill < shortest_ms:
            raise CalibrationError(
                "The sensor saturates within one period of the lamp's flicker. "
                "Dim the light or lower the gain."
            )
        return whole_periods(max(ideal_ms, shortest_ms), self.calibration, self.panel)

    def series(
        self, images: Sequence[Callable[[], Array]], reference: Array, exposure_ms: float, side: int = TILES
    ) -> Array:
        """The light through each of many images, less black, as (image, tile y, tile x, colour).

        Args:
            images: Each makes a panel image. They are made one at a time, since they are large.
            reference: A panel image that is repeated now and then, to check that the lamp is steady.
            exposure_ms: For all of them.
            side: How many tiles each picture is reduced to, down and across.
        """

        def tiles(image: Array) -> Array:
            small = cv2.resize(self.picture(image, exposure_ms), (side, side), interpolation=cv2.INTER_AREA)
            return small.reshape(side, side, -1)

        shut = self.writer.masked(False)
        blacks, lamp, lit = [tiles(shut)], [tiles(reference).mean()], []
        self.require_light(lamp[0], blacks[0].mean())
        for index, image in enumerate(images, 1):
            lit.append(tiles(image()))
            if index % _IMAGES_BETWEEN_REFERENCES == 0 or index == len(images):
                blacks.append(tiles(shut))
                lamp.append(tiles(reference).mean())
                require_steady(lamp)
        return np.asarray(np.stack(lit) - np.mean(blacks, axis=0))

    def require_light(self, opened: float, shut: float) -> None:
        """Raise unless there is light through the open panel, and less through the shut one."""
        if max(opened, shut) < 0.01:
            raise CalibrationError("No light reaches the sensor. Take the lens cap off and light the target.")
        if opened - shut < 0.02 * opened:
            raise CalibrationError(
                "The panel does not change the light. "
                "Check its power and cable, the polarisers, and the display chosen in Setup."
            )


def require_steady(levels: Sequence[float]) -> None:
    """Raise unless these measurements of the same light agree."""
    if (drift := np.ptp(levels) / np.max(levels)) > MOST_LAMP_DRIFT:
        raise CalibrationError(
            f"The light changed by {drift:.1%} during the measurement. "
            "Shut out daylight, let the lamp warm up, and repeat."
        )


def whole_periods(ideal_ms: float, calibration: Calibration, panel: PanelInfo) -> float:
    """Shorten an exposure so that it spans whole periods of both the panel's refresh and the lamp's flicker.

    If it is too short for that, it spans whole periods of the flicker alone, or else stays as it is.
    """
    flicker_hz = calibration.flicker_hz or 0
    nominal_hz = round(panel.refresh_hz)
    common_hz = math.gcd(nominal_hz, round(flicker_hz)) * panel.refresh_hz / nominal_hz
    for hz in (common_hz, flicker_hz):
        periods = math.floor(ideal_ms * hz / 1000 + 1e-3)
        if periods >= 1:
            return periods * 1000 / hz
    return ideal_ms
