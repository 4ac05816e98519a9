"""Train a depth network, on procedural scenes only.

python -m lfrig.models.training.depth views EXAMPLES lightfield/depth/weights
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import torch
from numpy.random import Generator
from rich.progress import track
from torch import Tensor
from torch.nn import functional

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.clues import Clues, Source, network_inputs
from lfrig.lightfield.depth.surfaces import RIGHT_WITHIN_PX
from lfrig.models.catalog import load_decoder
from lfrig.models.training.depth_examples import load_example, store_example
from lfrig.models.training.depth_network import DepthNetwork
from lfrig.models.training.optimiser import Optimiser

SCENES: dict[Source, int] = {"views": 1200, "frames": 700}
SCENE_PX = 256
STEPS = 14000
_CROPS, _CROP_PX = 6, 64  # in each step
_RATE, _WARM_UP_STEPS = 0.012, 40
_SHARE_OF_ABSOLUTE, _SHARE_OF_CONFIDENCE = 0.2, 0.2  # in the loss, beside the squared error


class Example(NamedTuple):
    """One scene."""

    planes: Tensor  # (y, x, plane): the network's, then the change that is needed in px, and its unit
    corners: Array  # (top, left) of the crops to choose from


def make_example(rng: Generator, clues: Clues, truth: Array) -> Example:
    """Crops favour places with several depths."""
    planes, disparity, unit_px = network_inputs(clues)
    interest = unit_px[::4, ::4].clip(max=2).astype(np.float64) ** 1.5
    chosen = rng.choice(interest.size, 500, p=interest.ravel() / interest.sum())
    places = 4 * np.transpose(np.unravel_index(chosen, interest.shape)) + rng.integers(4, size=(500, 2))
    stacked = torch.from_numpy(np.concatenate([planes, [truth - disparity, unit_px]]))
    corners = (places - _CROP_PX // 2).clip(0, len(truth) - _CROP_PX)
    return Example(stacked.half().permute(1, 2, 0).contiguous(), corners)


def train(rng: Generator, network: DepthNetwork, examples: Sequence[Example], steps: int) -> None:
    """Improve the network in place."""
    optimiser = Optimiser(network.to(memory_format=torch.channels_last), _RATE, torch.float32)  # type: ignore[call-overload,unused-ignore]
    for step in track(range(steps), "Training"):
        crops = [_random_crop(rng, examples[index]) for index in rng.integers(len(examples), size=_CROPS)]
        planes, needed, unit_px = torch.stack(crops).permute(0, 3, 1, 2).split([network.planes, 1, 1], 1)
        change, confidence = network(planes.to(torch.float32, memory_format=torch.channels_last))
        _loss(change * unit_px - needed, confidence).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
        optimiser.step(min((step + 1) / _WARM_UP_STEPS, 1, 1.25 * (1 - step / steps)))


def _random_crop(rng: Generator, example: Example) -> Tensor:
    """Mirrored and turned at random."""
    top, left = example.corners[rng.integers(len(example.corners))]
    mirrored = [axis for axis in (0, 1) if rng.random() < 0.5]
    crop = example.planes[top : top + _CROP_PX, left : left + _CROP_PX].flip(mirrored)
    return crop.transpose(0, 1) if rng.random() < 0.5 else crop


def _loss(error_px: Tensor, confidence: Tensor) -> Tensor:
    """The absolute error keeps smooth surfaces exact, which the squared error alone would neglect."""
    right = (error_px.abs() < RIGHT_WITHIN_PX).float()
    misjudged = functional.binary_cross_entropy(confidence.clamp(1e-5, 1 - 1e-5), right)
    missed = (error_px.square() + _SHARE_OF_ABSOLUTE * error_px.abs()).mean(dim=(1, 2, 3))
    # Without the logarithm, the few crops that cannot be put right would rule.
    return (missed + 0.04).log().mean() / 4 + _SHARE_OF_CONFIDENCE * misjudged


def train_network(
    source: Source, store: Path, scenes: int, steps: int, scene_px: int = SCENE_PX
) -> DepthNetwork:
    """A new network.

    Args:
        source: Whether it is for imported light fields or for decoded ones.
        store: A folder for the examples, which both networks share. Those that it lacks are rendered.
        scenes: How many to learn from.
        steps: Of training.
        scene_px: The side of a scene.
    """
    store.mkdir(parents=True, exist_ok=True)
    rng, decoder, examples = np.random.default_rng(0), load_decoder("static"), []
    for seed in track(range(scenes), "Rendering"):
        store_example(store, seed, source, scene_px, decoder)
        examples.append(make_example(rng, *load_example(store, seed, source)))
    torch.manual_seed(0)
    network = DepthNetwork(source)
    train(rng, network, examples, steps)
    return network


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=get_args(Source))
    parser.add_argument("examples", type=Path, help="a folder that keeps them from one run to the next")
    parser.add_argument("weights", type=Path, help="the folder for the ONNX file")
    parser.add_argument("--scenes", type=int)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    trained = train_network(
        options.source, options.examples, options.scenes or SCENES[options.source], options.steps
    )
    trained.save(options.weights / f"{options.source}.onnx")
