"""Train the two depth networks, on procedural scenes only.

python -m lfrig.models.training.depth lightfield/depth/weights
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.clues import COLOUR_DIFFERENCES, Clues, Source, network_inputs
from lfrig.lightfield.depth.surfaces import RIGHT_WITHIN_PX
from lfrig.models.catalog import load_decoder
from lfrig.models.training.depth_examples import clues_of_capture, clues_of_import
from lfrig.models.training.depth_network import DepthNetwork
from lfrig.models.training.depth_scenes import random_scene
from lfrig.models.training.optimiser import Optimiser

SCENES, SCENE_PX, STEPS = 280, 192, 6000
_CROPS, _CROP_PX = 4, 64  # in each step
_RATE, _WARM_UP_STEPS = 0.008, 40
_SHARE_OF_ABSOLUTE, _SHARE_OF_CONFIDENCE = 0.15, 0.1  # in the loss, beside the squared error


class Example(NamedTuple):
    """One scene, as (plane, y, x) tensors."""

    planes: Tensor
    answers: Tensor  # the change that is needed in px, the unit of the network's, and the scene's weight
    corners: Array  # (top, left) of the crops to choose from


def make_example(rng: Generator, clues: Clues, truth: Array) -> Example:
    """Crops favour places with several depths. A scene with large errors counts less, or it would rule."""
    planes, disparity, unit_px = network_inputs(clues)
    needed = truth - disparity
    weight = np.full_like(needed, (np.mean(needed**2) / 0.1 + 0.5) ** -0.75)
    interest = unit_px.clip(max=2).astype(np.float64).ravel() ** 1.5
    places = np.unravel_index(rng.choice(interest.size, 500, p=interest / interest.sum()), truth.shape)
    corners = (np.transpose(places) - _CROP_PX // 2).clip(0, len(truth) - _CROP_PX)
    answers = np.stack([needed, unit_px, weight])
    return Example(torch.from_numpy(planes).half(), torch.from_numpy(answers), corners)


def train(rng: Generator, network: DepthNetwork, examples: Sequence[Example], steps: int) -> None:
    """Improve the network in place."""
    optimiser = Optimiser(network.to(memory_format=torch.channels_last), _RATE, torch.float32)  # type: ignore[call-overload,unused-ignore]
    for step in track(range(steps), "Training"):
        crops = [_random_crop(rng, examples[index]) for index in rng.integers(len(examples), size=_CROPS)]
        planes, answers = (torch.stack(parts) for parts in zip(*crops, strict=True))
        change, confidence = network(planes.to(torch.float32, memory_format=torch.channels_last))
        _loss(change, confidence, answers).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step(min((step + 1) / _WARM_UP_STEPS, 1, 1.5 * (1 - step / steps)))


def _random_crop(rng: Generator, example: Example) -> tuple[Tensor, Tensor]:
    """Its planes and answers, mirrored at random in space and in colour."""
    top, left = example.corners[rng.integers(len(example.corners))]
    window = (..., slice(top, top + _CROP_PX), slice(left, left + _CROP_PX))
    mirrored = [axis for axis in (1, 2) if rng.random() < 0.5]
    planes, answers = example.planes[window].flip(mirrored), example.answers[window].flip(mirrored)
    planes[COLOUR_DIFFERENCES] *= torch.from_numpy(rng.choice([-1, 1], (2, 1, 1)))
    return (planes.mT, answers.mT) if rng.random() < 0.5 else (planes, answers)


def _loss(change: Tensor, confidence: Tensor, answers: Tensor) -> Tensor:
    """The absolute error keeps smooth surfaces exact, which the squared error alone would neglect."""
    needed, unit_px, weight = answers.split(1, dim=1)
    error = change * unit_px - needed
    right = (error.abs() < RIGHT_WITHIN_PX).float()
    misjudged = functional.binary_cross_entropy(confidence.clamp(1e-5, 1 - 1e-5), right)
    # An error far beyond the disparities nearby cannot be put right from there, and counts only linearly.
    squared = (
        2 * unit_px.square() * functional.huber_loss(change, needed / unit_px, reduction="none", delta=0.7)
    )
    missed: Tensor = weight * (squared + _SHARE_OF_ABSOLUTE * error.abs())
    return missed.mean() + _SHARE_OF_CONFIDENCE * misjudged


def train_both(folder: Path, scenes: int = SCENES, steps: int = STEPS, scene_px: int = SCENE_PX) -> None:
    """Write `views.onnx` and `frames.onnx`.

    Args:
        folder: Where they go.
        scenes: How many to render. Each is both imported, and captured and decoded by `static`.
        steps: Of training, for each network.
        scene_px: The side of a scene.
    """
    decoder = load_decoder("static")
    examples: dict[Source, list[Example]] = {"views": [], "frames": []}
    for seed in track(range(scenes), "Rendering"):
        rng = np.random.default_rng(seed)
        views, truth = random_scene(rng, scene_px)
        for clues in (clues_of_import(rng, views), clues_of_capture(rng, views, decoder)):
            examples[clues.source].append(make_example(rng, clues, truth))
    for source, own in examples.items():
        torch.manual_seed(0)
        network = DepthNetwork(source)
        train(np.random.default_rng(0), network, own, steps)
        network.save(folder / f"{source}.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scenes", type=int, default=SCENES)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    train_both(options.folder, options.scenes, options.steps)
