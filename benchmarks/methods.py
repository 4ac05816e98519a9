"""The 2020 paper's five methods, each trained for the same number of steps.

The networks start from nothing. All but Single start from the shipped patterns.

Usage: methods.py FOLDER_OF_SCENES [STEPS]
"""

import sys
from pathlib import Path

from common import row, scratch

# isort: split
import numpy as np
from quality import mean_score

import lfrig
from lfrig.lightfield.formats.reading import expand_scenes
from lfrig.models.planning import plan_training
from lfrig.models.training.loop import train

if __name__ == "__main__":
    scenes = [lfrig.read_light_field(path, central=5).views() for path in expand_scenes([Path(sys.argv[1])])]
    options = {"steps": int(sys.argv[2]) if sys.argv[2:] else 600, "patch_px": 48, "solvers": ["colour"]}
    patterns = lfrig.load_decoder("static").patterns
    for method in ("single", "2-S", "2-D", "v-shape", "static"):
        recipe, _ = plan_training([], method, None, options)
        start = None if method == "single" else np.array(patterns)
        decoder = lfrig.Decoder(train(recipe, scratch(f"{method}.onnx"), patterns=start))
        row(
            "Reference" if method == "static" else method,
            mean_score(decoder, scenes, 0.005, 0 if method == "static" else 2),
        )
