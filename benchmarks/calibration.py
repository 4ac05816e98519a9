"""Calibration on 50 random benches, against their ground truth and a perfect bench.

Usage: calibration.py FOLDER_OF_SCENES [SIDE_PX]

With SIDE_PX, only that much of each scene's middle is used.
"""

import sys
from pathlib import Path

from common import row

# isort: split
import numpy as np
from calibration_truth import errors_of, perfect_twin, video_errors

import lfrig
from lfrig.lightfield.colour import to_linear
from lfrig.lightfield.formats.reading import expand_scenes
from lfrig.models.evaluation import psnr


def middle(views, side_px):
    top, left = (max(0, extent - side_px) // 2 for extent in views.shape[2:4])
    return views[:, :, top : top + side_px, left : left + side_px]


def one_bench(seed, scene):
    def quality(rig):
        views = rig.capture().light_field().views()
        return psnr(views * (scene.stored.mean() / views.mean()), scene.stored)

    exposures = []
    with lfrig.Rig.simulated(scene, misaligned=seed) as rig:
        before, start = quality(rig), rig.bench.clock.now()
        found = errors_of(rig.calibrate(progress=lambda *_: exposures.append(1)), rig.bench)
        found |= {"exposures": len(exposures), "seconds": rig.bench.clock.now() - start}
        found |= video_errors(rig)
        with perfect_twin(rig, scene) as twin:
            after, perfect = quality(rig), quality(twin)
    return found | {"before_db": before, "after_db": after, "perfect_db": perfect, "loss_db": perfect - after}


if __name__ == "__main__":
    fields = [lfrig.read_light_field(path, central=5) for path in expand_scenes([Path(sys.argv[1])])]
    side_px = int(sys.argv[2]) if len(sys.argv) > 2 else 10**6
    scenes = [
        lfrig.ArrayField(to_linear(middle(field.views(), side_px)).astype(np.float32)) for field in fields
    ]
    results = [one_bench(seed, scenes[seed % len(scenes)]) for seed in range(50)]
    row("", "least", "mean", "most")
    for name in results[0]:
        values = [result[name] for result in results]
        row(name, *(f"{summary(values):.4g}" for summary in (min, np.mean, max)))
    row(
        "benches more than 0.5 dB behind",
        [seed for seed, result in enumerate(results) if result["loss_db"] > 0.5],
    )
