"""Measuring the lamp's flicker."""

from typing import NamedTuple

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import CalibrationError, Probe
from lfrig.calibration.sampling import fit_sinusoid, row_bands, uneven_pauses_ms
from lfrig.core.arrays import Array

MAINS_HZ = (100.0, 120.0, 50.0, 60.0)
MAINS_STRAY = np.linspace(0.998, 1.002, 9)  # the mains do not keep exactly to their frequency
BURST = 20
BANDS = 16  # of sensor rows, since a rolling shutter sees another phase in each
LEAST_DEPTH = 0.003
MOST_UNSTEADINESS = 0.01


class _MainsFit(NamedTuple):
    unexplained: float  # the spread of what the fit leaves. It comes first, so that fits sort by it
    hz: float
    depth: float  # the amplitude, as a share of the mean light
    unsteadiness: float  # the spread of what the fit leaves of whole frames


def flicker(probe: Probe) -> Outcome:
    """Take a burst of short exposures, and look for a mains frequency in their brightness."""
    image = probe.writer.masked(True)
    exposure_ms = min(2.0, probe.filling_exposure(image, 0.5))
    # After even pauses, a panel at 60 Hz would sample 120 Hz always at the same phase.
    shots = [probe.shot(image, exposure_ms, pause_ms) for pause_ms in uneven_pauses_ms(BURST, 10)]
    levels = np.array([row_bands(probe.signal(counts, exposure_ms), BANDS) for counts, _ in shots])
    probe.require_light(levels.mean() * 10, 0)  # such short exposures may be dim
    return analyse_flicker(np.array([time_s for _, time_s in shots]), levels)


def analyse_flicker(times_s: Array, levels: Array) -> Outcome:
    """`levels` is the light in each band of rows at each time: (time, band)."""
    lit = levels[:, levels.mean(axis=0) > 0.5 * levels.mean()]
    times_s, levels = times_s - times_s[0], lit / lit.mean(axis=0)
    best = min(_fit_mains(times_s, levels, hz, stray) for hz in MAINS_HZ for stray in MAINS_STRAY)
    if best.depth > max(LEAST_DEPTH, 2.5 * best.unexplained):
        flicker_hz = best.hz
        summary = f"{best.depth:.1%} at {best.hz:.0f} Hz; exposures will span whole periods"
    elif best.unsteadiness > MOST_UNSTEADINESS:
        raise CalibrationError(
            f"The light changes by {levels.mean(axis=1).std():.1%}, and not with the mains. "
            "Use a steady lamp, without a dimmer."
        )
    else:
        flicker_hz, summary = 0.0, "none"
    phases = times_s * best.hz % 1
    order = np.argsort(phases)
    return Outcome(
        {"flicker_hz": flicker_hz},
        summary,
        curves={"light": (phases[order], levels[order, 0])},
        axes=(f"phase at {best.hz:.0f} Hz", "relative light"),
    )


def _fit_mains(times_s: Array, levels: Array, hz: float, stray: float) -> _MainsFit:
    amplitudes, rest = fit_sinusoid(2 * np.pi * hz * stray * times_s, levels)
    return _MainsFit(float(rest.std()), hz, float(amplitudes.mean()), float(rest.mean(axis=1).std()))
