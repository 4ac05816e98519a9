"""The lamp's flicker, and how long the panel takes to show a pattern."""

import numpy as np

from lfrig.calibration.probe import CalibrationError, Outcome, Probe, require_steady
from lfrig.calibration.result import USEFUL_HOLD_REFRESHES
from lfrig.core.arrays import Array

MAINS_HZ = (100.0, 120.0, 50.0, 60.0)
BURST = 20
SLOWEST_MS = 512.0
CONFIRMATIONS = 4
UNSETTLED = 0.02  # of the step, in the worst band of sensor rows


def flicker(probe: Probe) -> Outcome:
    image = probe.writer.masked(True)
    exposure_ms = min(2.0, probe.filling_exposure(image, 0.5))
    # Uneven pauses, or the panel's refresh would sample 120 Hz always at the same phase.
    shots = [probe.shot(image, exposure_ms, 10 * (index * 0.618 % 1)) for index in range(BURST)]
    levels = np.array([probe.signal(counts, exposure_ms).mean() for counts, _ in shots])
    probe.require_light(levels.mean() * 10, 0)
    return analyse_flicker(np.array([time for _, time in shots]), levels)


def analyse_flicker(times: Array, levels: Array) -> Outcome:
    times, levels = times - times[0], levels / levels.mean()
    fits = []
    # The mains stray a little from their nominal frequency.
    for nominal, stray in ((hz, stray) for hz in MAINS_HZ for stray in np.linspace(0.998, 1.002, 9)):
        angle = 2 * np.pi * nominal * stray * times
        basis = np.stack([np.ones_like(angle), np.cos(angle), np.sin(angle)], axis=1)
        weights = np.linalg.lstsq(basis, levels, rcond=None)[0]
        fits.append((float(np.std(levels - basis @ weights)), nominal, float(np.hypot(*weights[1:]))))
    unexplained, hz, depth = min(fits)
    found = depth > max(0.003, 2.5 * unexplained)
    if not found and unexplained > 0.01:
        raise CalibrationError(
            f"The light changes by {levels.std():.1%}, and not with the mains. "
            "Use a steady lamp, without a dimmer."
        )
    return Outcome(
        {"flicker_hz": hz * found},
        f"{depth:.1%} at {hz:.0f} Hz; exposures will span whole periods" if found else "none",
        curves={"light": (np.sort(times * hz % 1), levels[np.argsort(times * hz % 1)])},
        axes=(f"phase at {hz:.0f} Hz", "relative light"),
    )


def settle(probe: Probe) -> Outcome:
    """Bisect for the shortest delay after which a step is complete in every row, both up and down."""
    shut, opened = probe.writer.masked(False), probe.writer.masked(True)
    # As short as flicker allows, so that the tail of a step is a large share of the exposure.
    exposure_ms = min(probe.steady_exposure(opened), 1000 / (probe.calibration.flicker_hz or 200))

    def bands(image: Array, delay_ms: float) -> Array:
        rows = probe.picture(image, exposure_ms, delay_ms).mean(axis=(1, 2))
        return np.array([band.mean() for band in np.array_split(rows, min(16, len(rows)))])

    low, high = bands(shut, SLOWEST_MS), bands(opened, SLOWEST_MS)
    probe.require_light(high.mean(), low.mean())
    errors: dict[float, float] = {}
    rest_ms = SLOWEST_MS

    def settled(delay_ms: float) -> bool:
        error = 0.0
        for image, goal in ((shut, low), (opened, high)):
            error = max(error, float(np.max(np.abs(bands(image, delay_ms) - goal) / (high - low))))
            if error > UNSETTLED:
                require_steady([high.mean(), bands(opened, rest_ms).mean()])
                break
        errors[delay_ms] = max(error, errors.get(delay_ms, 0))
        return error <= UNSETTLED

    short, long = 0.0, SLOWEST_MS
    while long - short > 2:
        trial = (short + long) / 2
        short, long = (short, trial) if settled(trial) else (trial, long)
        rest_ms = min(SLOWEST_MS, long + 50)
    while long < SLOWEST_MS and not all(settled(long) for _ in range(CONFIRMATIONS)):
        long += 4

    # How long the old pattern outlasts a handover, as the sensor rows that close first see it.
    early_ms = max(0.0, 1000 * USEFUL_HOLD_REFRESHES / probe.panel.refresh_hz - exposure_ms)
    falling = high - bands(shut, early_ms)
    bands(shut, rest_ms)
    rising = bands(opened, early_ms) - low
    holds = np.min(np.maximum(falling, rising) / (high - low)) <= UNSETTLED
    return analyse_settle(errors, long, early_ms + exposure_ms if holds else 0.0, probe.panel.refresh_hz)


def analyse_settle(
    errors: dict[float, float], shortest_ms: float, hold_ms: float, refresh_hz: float
) -> Outcome:
    if shortest_ms >= SLOWEST_MS:
        raise CalibrationError(
            f"The panel has not settled after {SLOWEST_MS:.0f} ms. "
            "Turn off its picture processing, and check the light is steady."
        )
    # The last rows of a round pupil pass too little light to be seen switching.
    settle_ms = shortest_ms + 250 / refresh_hz
    delays = np.array(sorted(errors))
    return Outcome(
        {"settle_ms": settle_ms, "hold_ms": hold_ms},
        f"{settle_ms:.0f} ms",
        curves={"worst row": (delays, np.array([errors[delay] for delay in delays]))},
        axes=("delay, ms", "share of the other pattern"),
    )
