"""Timing the panel against the camera, for the settle step."""

import math
import statistics

import numpy as np

from lfrig.calibration.probe import PanelChange
from lfrig.capture.pacing import HANDOVER_REFRESHES
from lfrig.capture.shutter import Shutter
from lfrig.core.arrays import Array
from lfrig.drivers.protocols import Aperture

_SWAPS = 8
_IN_STEP = 0.8  # 1 if `show` always returns at one phase of the refresh, and near 0 if at any


class PanelTimer:
    """Shows images and triggers the camera at chosen times. It is the probe's `Timer`."""

    def __init__(self, shutter: Shutter, aperture: Aperture) -> None:
        self._shutter, self._aperture, self._clock = shutter, aperture, shutter.clock
        self._refresh_s = 1 / aperture.info.refresh_hz

    def transfer_ms(self) -> float:
        return 1000 * self._shutter.transfer_s

    def time_swaps(self, image: Array) -> tuple[bool, float]:
        """Whether `show` returns in step with the refresh whenever it is called, and how many ms it takes."""
        returns_s, durations_s = [], []
        for index in range(_SWAPS):
            called_s = self._at_phase(self._clock.now() + self._refresh_s, (index + 0.5) / _SWAPS)
            self._clock.sleep_until(called_s)
            returns_s.append(self._show(image))
            durations_s.append(returns_s[-1] - called_s)
        in_step = abs(np.exp(2j * np.pi * np.array(returns_s) / self._refresh_s).mean())
        return bool(in_step > _IN_STEP), 1000 * statistics.median(durations_s)

    def expose_across(self, change: PanelChange, exposure_ms: float) -> tuple[Array, float]:
        """Raw counts, and how many ms after the new image was shown the trigger really came."""
        shutter, delay_s = self._shutter, change.delay_ms / 1000
        shutter.expose_for(exposure_ms)
        lead_s = HANDOVER_REFRESHES * self._refresh_s if change.swap_waits else 0.0
        while True:  # until the frame is not lost
            shutter.arm()
            shown_s = self._show(change.before)
            ready_s = shown_s + change.rest_ms / 1000 - min(0, delay_s)
            phase = shown_s / self._refresh_s if change.swap_waits else change.phase
            planned_s = self._at_phase(ready_s, phase)
            if delay_s < 0:
                triggered_s = shutter.trigger(planned_s + delay_s)
            self._clock.sleep_until(planned_s - lead_s)
            shown_s = self._show(change.after)
            if delay_s >= 0:
                triggered_s = shutter.trigger(shown_s + delay_s)
            if frame := shutter.collect(0, 0):
                return frame.pixels, 1000 * (triggered_s - shown_s)

    def _show(self, image: Array) -> float:
        self._aperture.show(image)
        return self._clock.now()

    def _at_phase(self, earliest_s: float, phase: float) -> float:
        """The first time from `earliest_s` on that lies at this phase of a refresh."""
        return (math.ceil(earliest_s / self._refresh_s - phase) + phase) * self._refresh_s
