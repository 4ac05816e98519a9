"""A calibration beside the simulated bench's ground truth. The benchmarks use this too."""

from itertools import islice

import numpy as np

import lfrig
from lfrig.capture.scheduler import PanelScheduler
from lfrig.capture.shutter import Shutter
from lfrig.drivers.simulated import Faults


def errors_of(calibration, bench):
    faults = bench.faults
    steps = np.linspace(-0.5, 0.5, 6) * faults.grid_px
    columns, rows = (np.rint(centre + steps).astype(int) for centre in faults.pupil_centre_px)
    gains = np.array(
        [
            [
                bench.optics.throughput[rows[r] : rows[r + 1], columns[c] : columns[c + 1]].mean()
                for c in range(5)
            ]
            for r in range(5)
        ]
    )
    curves, (shut, opened) = faults.grey_curves(), calibration.shut_and_open
    swing = curves[:, [opened]] - curves[:, [shut]]
    grey = np.abs(calibration.grey_curve - ((curves - curves[:, [shut]]) / swing).mean(axis=0))
    return {
        "centre_px": float(np.hypot(*np.subtract(calibration.pupil.centre_px, faults.pupil_centre_px))),
        "orientation": int(calibration.orientation != faults.orientation),
        "contrast_lost": float(np.ptp(curves.mean(axis=0)) - swing.mean()),
        "grey": 0.0 if calibration.by_area else float(grey[min(shut, opened) : max(shut, opened)].max()),
        "gains": float(np.abs(calibration.region_gains / (gains / gains.max()) - 1).max()),
        "settle_refreshes": (calibration.settle_ms - faults.settle_ms) * 0.06,
        "rolling_ms": abs(calibration.timing.rolling_ms - faults.rolling_ms),
    }


def video(rig, settings=None):
    """As the rig would take it, but a frame at a time."""
    shutter = Shutter(rig.bench.camera, rig.bench.clock, settings or rig.settings)
    patterns = lfrig.load_decoder("dynamic-live").patterns[:2]
    return PanelScheduler(shutter, rig.bench.panel).video(patterns, rig.calibration)


def video_errors(rig, frames=24):
    """The most of the other pattern in any row of any frame, and by how much the promised rate is off."""
    bench, exposure_ms, running = rig.bench, rig.camera.exposure_ms, video(rig)
    pure = [bench.transmitted(frame.time_s, exposure_ms) for frame in running.lead_in[1:3]]
    mixed, times = 0.0, []
    for frame in islice(running.frames, frames):
        wrong = np.abs(bench.transmitted(frame.time_s, exposure_ms) - pure[frame.pattern]).sum(axis=(1, 2))
        mixed = max(mixed, float(wrong.max() / np.abs(pure[0] - pure[1]).sum()))
        times.append(frame.time_s)
    bench.camera.stop()
    return {"mixed": mixed, "rate_off": abs(rig.status.frames_per_s * np.diff(times).mean() - 1)}


def perfect_twin(rig, scene):
    """No fault at all, with the same lamp, exposure and sensor noise."""
    twin = lfrig.Rig.simulated(scene, faults=Faults(leakage=0, pupil_diameter_px=1061, pupil_softness_px=0.1))
    twin.bench.lamp = rig.bench.lamp
    twin.configure(exposure_ms=rig.camera.exposure_ms)
    return twin
