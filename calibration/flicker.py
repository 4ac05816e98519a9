"""The lamp's flicker."""

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import CalibrationError, Probe, row_bands
from lfrig.core.arrays import Array

MAINS_HZ = (100.0, 120.0, 50.0, 60.0)
BURST = 20
BANDS = 16  # of sensor rows, since a rolling shutter sees another phase in each


def flicker(probe: Probe) -> Outcome:
    image = probe.writer.masked(True)
    exposure_ms = min(2.0, probe.filling_exposure(image, 0.5))
    # Uneven pauses, or the panel's refresh would sample 120 Hz always at the same phase.
    shots = [probe.shot(image, exposure_ms, 10 * (index * 0.618 % 1)) for index in range(BURST)]
    levels = np.array([row_bands(probe.signal(counts, exposure_ms), BANDS) for counts, _ in shots])
    probe.require_light(levels.mean() * 10, 0)
    return analyse_flicker(np.array([time for _, time in shots]), levels)


def analyse_flicker(times: Array, levels: Array) -> Outcome:
    """`levels` is (time, band)."""
    lit = levels[:, levels.mean(axis=0) > 0.5 * levels.mean()]
    times, levels = times - times[0], lit / lit.mean(axis=0)
    fits = []
    # The mains stray a little from their nominal frequency.
    for nominal, stray in ((hz, stray) for hz in MAINS_HZ for stray in np.linspace(0.998, 1.002, 9)):
        angle = 2 * np.pi * nominal * stray * times
        basis = np.stack([np.ones_like(angle), np.cos(angle), np.sin(angle)], axis=1)
        weights = np.linalg.lstsq(basis, levels, rcond=None)[0]
        rest, depth = levels - basis @ weights, float(np.hypot(*weights[1:]).mean())
        fits.append((float(rest.std()), nominal, depth, float(rest.mean(axis=1).std())))
    unexplained, hz, depth, unsteadiness = min(fits)
    found = depth > max(0.003, 2.5 * unexplained)
    if not found and unsteadiness > 0.01:
        raise CalibrationError(
            f"The light changes by {levels.mean(axis=1).std():.1%}, and not with the mains. "
            "Use a steady lamp, without a dimmer."
        )
    return Outcome(
        {"flicker_hz": hz * found},
        f"{depth:.1%} at {hz:.0f} Hz; exposures will span whole periods" if found else "none",
        curves={"light": (np.sort(times * hz % 1), levels[np.argsort(times * hz % 1), 0])},
        axes=(f"phase at {hz:.0f} Hz", "relative light"),
    )
