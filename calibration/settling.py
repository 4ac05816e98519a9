"""Measuring when the panel changes, against when each sensor row is open.

The panel steps between shut and open, and the camera is triggered some time after the new image is sent, or
before. The shortest delay at which every row sees only the new image is the settle time. The longest at
which every row sees only the old one says how soon after an exposure the next pattern may be sent.
"""

import math

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import CalibrationError, PanelChange, Probe, require_steady
from lfrig.calibration.sampling import row_bands
from lfrig.calibration.timing import Timing
from lfrig.core.arrays import Array

SLOWEST_MS = 512.0
BANDS = 32
MOST_MIXED = 0.02  # the share of the wrong image that any band of sensor rows may see
PHASES = 8  # of the refresh, at which an image is sent if showing it does not wait for a refresh
CONFIRMATIONS = 3
MOST_SWEPT = 20
OLD, NEW = 0, 1  # the share of the new image in an exposure that saw only one


class _Stepper:
    """Takes exposures while the panel steps between shut and open."""

    def __init__(self, probe: Probe) -> None:
        self._probe = probe
        self._images = probe.writer.masked(False), probe.writer.masked(True)
        # As short as flicker allows, so that the tail of a step is a large share of the exposure.
        self.exposure_ms = min(
            probe.steady_exposure(self._images[1]), 1000 / (probe.calibration.flicker_hz or 200)
        )
        self.swap_waits, self.show_ms = probe.timer.time_swaps(self._images[0])
        self.rest_ms = SLOWEST_MS
        self._low, self._high = map(self._settled, self._images)
        probe.require_light(self._high.mean(), self._low.mean())
        # Rows that get hardly any light cannot say when they are open.
        self.lit = self._high - self._low > 0.1 * np.max(self._high - self._low)

    def expose_across(self, delay_ms: float, rising: bool, phase: float = 0.0) -> tuple[float, Array]:
        """The delay that was really kept, and each lit band's share of the new image."""
        before, after = self._images if rising else self._images[::-1]
        change = PanelChange(before, after, self.rest_ms, delay_ms, self.swap_waits, phase)
        picture, true_ms = self._probe.picture_across(change, self.exposure_ms)
        opened = (row_bands(picture, BANDS) - self._low)[self.lit] / (self._high - self._low)[self.lit]
        return true_ms, opened if rising else 1 - opened

    def edge(self, goal: int, sure_ms: float, unsure_ms: float) -> float:
        """The last delay at which all rows see only one image, both as the panel opens and as it shuts.

        Args:
            goal: Which image, OLD or NEW.
            sure_ms: A delay at which they do. It is returned if none nearer can be confirmed.
            unsure_ms: A delay at which they do not.
        """
        limit_ms = sure_ms
        away = math.copysign(1, sure_ms - unsure_ms)  # the direction in which delays are safer
        while abs(sure_ms - unsure_ms) > 1:
            trial_ms = (sure_ms + unsure_ms) / 2
            if self._pure_at(trial_ms, goal) is None:
                unsure_ms = trial_ms
            else:
                sure_ms = trial_ms
                if goal == NEW:
                    self.rest_ms = min(SLOWEST_MS, sure_ms + 50)
        # Only delays that were really seen count: a busy computer does not keep to the planned ones.
        seen_ms = []
        phases = np.zeros(CONFIRMATIONS) if self.swap_waits else np.arange(PHASES) / PHASES
        for phase in phases:
            while (true_ms := self._pure_at(sure_ms, goal, phase)) is None:
                self._require_steady_lamp()
                sure_ms += 2 * away
                if (sure_ms - limit_ms) * away >= 0:
                    return limit_ms
            seen_ms.append(true_ms)
        return max(seen_ms, key=lambda true_ms: true_ms * away)

    def _pure_at(self, delay_ms: float, goal: int, phase: float = 0.0) -> float | None:
        """The delay that was really kept, if all rows saw only the `goal` image. Otherwise None."""
        delays_ms = []
        for rising in (True, False):
            true_ms, shares = self.expose_across(delay_ms, rising, phase)
            if np.abs(shares - goal).max() > MOST_MIXED:
                return None
            delays_ms.append(true_ms)
        return max(delays_ms) if goal == NEW else min(delays_ms)

    def _require_steady_lamp(self) -> None:
        require_steady([self._high.mean(), self._settled(self._images[1]).mean()])

    def _settled(self, image: Array) -> Array:
        return row_bands(self._probe.picture(image, self.exposure_ms, self.rest_ms), BANDS)


def settle(probe: Probe) -> Outcome:
    """Measure the settle time, how long the old image stays, and the sensor's rolling shutter."""
    stepper, refresh_ms = _Stepper(probe), 1000 / probe.panel.refresh_hz
    exposure_ms, transfer_ms = stepper.exposure_ms, probe.timer.transfer_ms()
    new_ms = stepper.edge(NEW, SLOWEST_MS, 0)
    if new_ms >= SLOWEST_MS:
        raise CalibrationError(
            f"The panel has not settled after {SLOWEST_MS:.0f} ms. "
            "Turn off its picture processing, and check the light is steady."
        )
    # A frame that has arrived cannot see a later change.
    old_ms = stepper.edge(OLD, -exposure_ms - transfer_ms, new_ms)
    opens_ms, closes_ms = _open_times(stepper, old_ms, new_ms)

    untried_ms = 0 if stepper.swap_waits else refresh_ms / PHASES  # the gap between the phases tried
    # Margins, since the top and bottom of a round pupil pass too little light to be seen switching.
    settle_ms = new_ms + refresh_ms / 4 + untried_ms
    spare_ms = old_ms + exposure_ms - refresh_ms / 10 - untried_ms
    rows = (np.flatnonzero(stepper.lit) + 0.5) / len(stepper.lit) * probe.camera.shape[0]
    rolling_ms = _ms_per_row(rows, closes_ms) * probe.camera.shape[0]
    stretch_ms = _ms_per_row(rows, closes_ms - opens_ms) * probe.camera.shape[0]
    timing = Timing(
        rows=probe.camera.shape[0],
        bits=probe.camera.bits,
        late_ms=min(max(0, -spare_ms), transfer_ms),
        rolling_ms=rolling_ms,
        stretch_ms=stretch_ms,
        transfer_ms=transfer_ms,
        swap_waits=stepper.swap_waits,
        show_ms=0 if stepper.swap_waits else stepper.show_ms,
    )
    shutter = (
        f"the last row closes {rolling_ms:.0f} ms after the first"
        if rolling_ms > 1
        else "rows close together"
    )
    return Outcome(
        {"settle_ms": settle_ms, "hold_ms": max(0, spare_ms), "timing": timing},
        f"{settle_ms:.0f} ms; {shutter}; a frame takes {transfer_ms:.0f} ms to arrive",
        curves={"opens": (rows, opens_ms), "closes": (rows, closes_ms)},
        axes=("sensor row", "ms after the first row opens"),
    )


def _ms_per_row(rows: Array, times_ms: Array) -> float:
    return abs(float(np.polyfit(rows, times_ms, 1)[0])) if len(rows) > 1 else 0.0


def _open_times(stepper: _Stepper, old_ms: float, new_ms: float) -> tuple[Array, Array]:
    """When each band of rows opens and closes, in ms after the first opens.

    As the delay grows, a band's share of the new image climbs from 0 to 1 over the time that it is open.
    """
    count = min(MOST_SWEPT, math.ceil(3 * (new_ms - old_ms) / stepper.exposure_ms) + 1)
    sweep = [stepper.expose_across(delay_ms, True) for delay_ms in np.linspace(old_ms, new_ms, max(count, 2))]
    sweep.sort(key=lambda exposure: exposure[0])
    delays_ms = np.array([true_ms for true_ms, _ in sweep])
    shares = np.maximum.accumulate([shares for _, shares in sweep])
    quarter_ms = np.array([np.interp(0.25, band, delays_ms) for band in shares.T])
    three_quarters_ms = np.array([np.interp(0.75, band, delays_ms) for band in shares.T])
    # The climb is straight, so it starts and ends half as far beyond these two as they are apart.
    beyond_ms = (three_quarters_ms - quarter_ms) / 2
    opens_ms = -(three_quarters_ms + beyond_ms)
    closes_ms = -(quarter_ms - beyond_ms)
    return opens_ms - opens_ms.min(), closes_ms - opens_ms.min()
