"""PSNR of the shipped decoders on the papers' protocol.

Usage: quality.py FOLDER_OF_5x5_SCENES FOLDER_OF_8x8_SCENES [NAME...]
"""

import sys
from pathlib import Path

from common import row

# isort: split
import numpy as np

import lfrig
from lfrig.lightfield.formats.reading import expand_scenes
from lfrig.models.catalog import shipped_names
from lfrig.models.evaluation import VELOCITIES, decoded_trials, psnr


def read_scenes(folder, grid=5):
    return {
        path.name: lfrig.read_light_field(path, central=grid).views()
        for path in expand_scenes([Path(folder)])
    }


def score(decoder, views, noise=0.005, motion=None):
    motion = 2 * (decoder.recipe.timing != "still") if motion is None else motion
    velocities = np.multiply(VELOCITIES, motion / 2) if motion else [(0, 0)]
    return float(np.mean([psnr(trial, views) for trial in decoded_trials(decoder, views, noise, velocities)]))


def mean_score(decoder, scenes, *options):
    return float(np.mean([score(decoder, views, *options) for views in scenes]))


if __name__ == "__main__":
    scenes = {5: read_scenes(sys.argv[1]), 8: read_scenes(sys.argv[2], 8)}
    row("", *scenes[5], "mean", "still, at σ = 0.02")
    for decoder in map(lfrig.load_decoder, sys.argv[3:] or shipped_names()):
        fields = scenes[decoder.recipe.grid].values()
        scores = [score(decoder, views) for views in fields]
        row(decoder.name, *scores, float(np.mean(scores)), mean_score(decoder, fields, 0.02, 0))
