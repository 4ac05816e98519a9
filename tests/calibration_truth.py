"""A calibration beside the simulated bench's ground truth. The benchmarks use this too."""

import numpy as np

import lfrig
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
    return {
        "centre_px": float(np.hypot(*np.subtract(calibration.pupil.centre_px, faults.pupil_centre_px))),
        "orientation": int(calibration.orientation != faults.orientation),
        "grey": float(np.abs(calibration.grey_curve - faults.grey_curves().mean(axis=0)).max()),
        "gains": float(np.abs(calibration.region_gains / (gains / gains.max()) - 1).max()),
        "settle_refreshes": (calibration.settle_ms - faults.settle_ms) * 0.06,
    }


def perfect_twin(rig, scene):
    """No fault at all, with the same lamp, exposure and sensor noise."""
    twin = lfrig.Rig.simulated(scene, faults=Faults(leakage=0, pupil_diameter_px=1061, pupil_softness_px=0.1))
    twin.bench.lamp = rig.bench.lamp
    twin.configure(exposure_ms=rig.camera.exposure_ms)
    return twin
