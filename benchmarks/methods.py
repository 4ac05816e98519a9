"""The 2020 paper's five methods, trained from scratch for equally many steps and scored on the same motion.

Each run learns its own patterns and its own live network, from the same seed and procedural scenes. Nothing
comes from a shipped model. Scores are PSNR on the papers' protocol, with the scenes moving by 2 px per frame,
and then standing still.

The paper's Reference takes A and B at one instant, which no camera can do. That upper bound is its score on
still scenes. Its score with motion is what a real camera would get from that decoder.

Usage: methods.py FOLDER_OF_SCENES [STEPS]
"""

import sys
import time

from common import row, scratch

# isort: split
from quality import mean_score, read_scenes

import lfrig
from lfrig.models.planning import plan_training
from lfrig.models.recipe import PAPER_NOISE
from lfrig.models.training.loop import train

# The paper's name for each method, and lfrig's.
METHODS = {"Single": "single", "2-S": "2-S", "2-D": "2-D", "V-shape": "v-shape", "Reference": "static"}
DEFAULT_STEPS = 600
MOTION_PX = 2


def trained_from_scratch(method, steps):
    options = {"steps": steps, "patch_px": 48, "solvers": ["colour"]}
    recipe, _ = plan_training(parents=[], method=method, patterns="free", options=options)
    return lfrig.Decoder(train(recipe, scratch(f"{method}.onnx")))


if __name__ == "__main__":
    scenes = read_scenes(sys.argv[1]).values()
    steps = int(sys.argv[2]) if sys.argv[2:] else DEFAULT_STEPS
    row("Method", "With motion", "Still", "Training, processor seconds")
    for title, method in METHODS.items():
        started = time.process_time()
        decoder = trained_from_scratch(method, steps)
        seconds = round(time.process_time() - started)
        moving, still = (mean_score(decoder, scenes, PAPER_NOISE, motion_px) for motion_px in (MOTION_PX, 0))
        row(title, moving, still, seconds)
