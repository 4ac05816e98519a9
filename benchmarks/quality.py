"""PSNR of the shipped decoders, and the figure in the docs.

Usage: quality.py FOLDER_OF_5x5_SCENES FOLDER_OF_8x8_SCENES
"""

import sys
from pathlib import Path

from common import row

# isort: split
import numpy as np

import lfrig
from lfrig.capture.comparison import score_on_bench
from lfrig.lightfield import textures
from lfrig.lightfield.formats.images import write_image
from lfrig.lightfield.formats.pictures import view_with_epis
from lfrig.lightfield.formats.reading import expand_scenes
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import Layer, random_layers, render_layers
from lfrig.models.catalog import shipped_names
from lfrig.models.evaluation import VELOCITIES, decoded_trials, photograph, psnr

MAIN = ["static", "static-live", "dynamic", "dynamic-live"]
UNSEEN_SEED = 10**6  # training uses small ones


def score(decoder, views, noise=0.005, motion=None):
    motion = 2 * (decoder.recipe.timing != "still") if motion is None else motion
    velocities = np.multiply(VELOCITIES, motion / 2) if motion else [(0, 0)]
    return float(np.mean([psnr(trial, views) for trial in decoded_trials(decoder, views, noise, velocities)]))


def mean_score(decoder, scenes, *options):
    return float(np.mean([score(decoder, views, *options) for views in scenes]))


def render(layers, time=0):
    return render_layers(layers, view_offsets(5), 128, time).reshape(5, 5, 128, 128, 3)


def planes(disparity):
    surfaces = (textures.surface(np.random.default_rng(UNSEEN_SEED + seed), 320) for seed in range(8))
    return [
        render(
            [
                Layer(
                    np.dstack([rgb, np.ones((320, 320), "f4")]),
                    np.full((320, 320), disparity * (-1) ** index, "f4"),
                )
            ]
        )
        for index, rgb in enumerate(surfaces)
    ]


def independent_layers(decoder, moving):
    """Each layer at its own sub-pixel velocity, with motion blur; or all frames at one instant."""
    scores = []
    for seed in range(16):
        rng = np.random.default_rng(UNSEEN_SEED + seed)
        layers = random_layers(rng, 160, 3, 2)
        moments = [render(layers, time * moving) for time in (-1, 0, 1)]
        for phase in (0, 1):
            frames = np.stack(
                [
                    photograph(views, decoder.patterns[:2])[(index + phase) % 2]
                    for index, views in enumerate(moments)
                ]
            )
            scores.append(
                psnr(decoder.decode(frames + rng.normal(0, 0.005, frames.shape), phase).views(), moments[1])
            )
    return float(np.mean(scores))


def figure(path):
    truth = render_layers(
        random_layers(np.random.default_rng(UNSEEN_SEED + 3), 340, 3), view_offsets(5), 300
    ).reshape(5, 5, 300, 300, 3)
    ours = next(decoded_trials(lfrig.load_decoder("static"), truth, 0.005, [(0, 0)]))
    panels = [
        view_with_epis(lfrig.ArrayField(views, "srgb"), 150, 150)
        for views in (ours, truth, 5 * abs(ours - truth))
    ]
    write_image(
        path, np.hstack([np.pad(panel, ((0, 0), (6, 6), (0, 0)), constant_values=255) for panel in panels])
    )


if __name__ == "__main__":
    paths = {5: expand_scenes([Path(sys.argv[1])]), 8: expand_scenes([Path(sys.argv[2])])}
    fields = {
        grid: [lfrig.read_light_field(path, central=grid) for path in found] for grid, found in paths.items()
    }
    scenes = {grid: [field.views() for field in found] for grid, found in fields.items()}
    row("", *(path.name for path in paths[5]), "mean", "through the sensor")
    for decoder in map(lfrig.load_decoder, shipped_names()):
        scores = [score(decoder, views) for views in scenes[decoder.recipe.grid]]
        sensed = np.mean([score_on_bench(decoder, field).psnr for field in fields[decoder.recipe.grid]])
        row(decoder.name, *scores, float(np.mean(scores)), float(sensed))
    for decoder in map(lfrig.load_decoder, MAIN):
        row(
            decoder.name,
            "σ 0.001, 0.01, 0.02, 0.03",
            *(mean_score(decoder, scenes[5], noise, 0) for noise in (0.001, 0.01, 0.02, 0.03)),
        )
        row(
            decoder.name,
            "disparity 0 to 4",
            *(mean_score(decoder, planes(disparity), 0.005, 0) for disparity in range(5)),
        )
        if decoder.recipe.timing != "still":
            row(
                decoder.name,
                "motion 0, 1, 4, 6",
                *(mean_score(decoder, scenes[5], 0.005, motion) for motion in (0, 1, 4, 6)),
            )
            row(
                decoder.name,
                "layers frozen, moving",
                *(independent_layers(decoder, moving) for moving in (0, 1)),
            )
    figure(Path(__file__).parent.parent / "docs" / "quality.png")
