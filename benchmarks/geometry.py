"""The geometry step on misaligned benches at full size, and then the distance of textured planes.

Usage: geometry.py [BENCHES]
"""

import sys

from common import row

# isort: split
import numpy as np

import lfrig
from lfrig.drivers.simulated import Scene
from lfrig.drivers.simulated.scene import SENSOR_SHAPE

DISPARITIES_PX = (-8, -4, 0, 4, 8)
MIDDLE = (564, 390, 256, 256)


def one_bench(seed):
    """The worst error of the law alone, and that of each plane through the whole chain."""
    with lfrig.Rig.simulated(Scene.flat(SENSOR_SHAPE, 5, 0.9), misaligned=seed) as rig:
        rig.configure(roi=MIDDLE)  # which is quicker
        rig.calibrate()
        rig.configure(roi=None)
        found, truth = rig.calibrate(steps=["dark", "geometry"]).geometry, rig.bench.lens
        span_px = np.linspace(-8, 8, 33)
        errors = [np.abs(found.distance_mm(span_px) / truth.distance_mm(span_px) - 1).max()]
        rig.configure(roi=MIDDLE)
        for disparity in DISPARITIES_PX:
            rig.bench.place(Scene.depth_target(SENSOR_SHAPE, 5, disparity, disparity))
            depth_mm = rig.capture().light_field().depth_mm()
            errors.append(np.nanmedian(depth_mm) / truth.distance_mm(disparity) - 1)
    return errors


if __name__ == "__main__":
    row("bench", "the law, worst", *(f"plane at {disparity} px" for disparity in DISPARITIES_PX))
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 5):
        row(seed, *(f"{error:+.2%}" for error in one_bench(seed)))
