"""Vary scenes, and photograph them through the patterns."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import view_offsets
from lfrig.models.definition.sensor import ColourFilters
from lfrig.models.recipe import PAPER_NOISE, Recipe

ELECTRONS = (1_000, 50_000)
MONO_SHARE = 0.1


@dataclass(frozen=True)
class Batch:
    frames: Tensor  # (patch, frame, rgb, y, x), in the order taken, without noise
    truth: Tensor  # (patch, rgb, view, y, x), for the chosen views only
    views: Tensor
    phase: Tensor  # per patch: 0 for A, B, A and 1 for B, A, B
    sensor: ColourFilters


def photograph(rng: Generator, scenes: Tensor, recipe: Recipe, patterns: Tensor, scored_views: int) -> Batch:
    """Scoring a few views per step teaches nearly as much as all of them, for a fraction of the work."""

    def tensor(array: Array) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=scenes.device)

    count, size, grid = len(scenes), scenes.shape[-1], recipe.grid
    views, phase = rng.permutation(grid**2)[:scored_views], rng.choice(recipe.phases, count)
    # Space is mirrored together with angle. It is cheapest to do that to the patterns and the results.
    mirrored, transposed = [axis for axis in (-2, -1) if rng.random() < 0.5], rng.random() < 0.5
    places = np.flip(np.arange(grid**2).reshape(grid, grid), tuple(mirrored))
    order = (places.T if transposed else places).ravel()

    def orient(pictures: Tensor) -> Tensor:
        pictures = pictures.unflatten(-1, (size, size)).flip(mirrored)
        return pictures.transpose(-1, -2).contiguous() if transposed else pictures

    mono = rng.random(count) < MONO_SHARE
    colours = tensor(np.stack([_colour_mix(rng, grey) for grey in mono]))
    gains = np.stack([_view_gains(rng, grid) for _ in range(count)])  # (patch, rgb, view)
    # A rig's transmittances are a few percent off.
    flaws = 1 + rng.normal(0, 0.03, (count, 1, *patterns.shape)) * rng.uniform(-4, 1, (count, 1, 1, 1)).clip(
        0
    )
    weights = patterns[:, np.argsort(order)] / grid**2 * tensor(flaws * gains[:, :, None])
    scenes, middle = scenes.flatten(4), scenes.shape[1] // 2
    if recipe.timing == "still":
        coded = (weights @ scenes[:, middle]).transpose(1, 2)
    else:
        turn = tensor(phase)[:, None, None, None]
        weights = weights + (weights.flip(2) - weights) * turn
        shots = range(len(recipe.sequence))
        coded = torch.stack(
            [(weights[:, :, i % 2, None] @ scenes[:, i % scenes.shape[1]])[:, :, 0] for i in shots], 1
        )
    chosen = scenes[:, middle, :, order[views]] * tensor(gains[:, :, order[views], None])
    truth = (colours @ chosen.flatten(2)).view_as(chosen)
    frames = orient(colours[:, None] @ coded)
    return Batch(frames, orient(truth), tensor(views).long(), tensor(phase), ColourFilters(tensor(mono)))


def count_electrons(rng: Generator, frames: Tensor, full: Tensor, pixels: float = 1) -> Tensor:
    """With shot noise, read noise and saturation at the level `full`. Each value is the mean of `pixels`."""
    count = len(frames)
    wells = _log_uniform(rng, ELECTRONS, count)
    wells = np.where(rng.random(count) < 0.6, np.exp(rng.normal(np.log(10_000), 0.25, count)), wells)
    well, read = (
        frames.new_tensor(values)[:, None, None, None, None] for values in (wells, rng.uniform(2, 10, count))
    )
    share = frames.detach() / full
    sigma = ((share.clamp(min=0) * well + read.square()) / pixels).sqrt() / well * full
    return torch.minimum(torch.addcmul(frames, sigma, _white_noise(rng, frames)), full)


def add_even_noise(rng: Generator, frames: Tensor, span: tuple[float, float]) -> Tensor:
    """As the papers do, mostly with their σ."""
    count = len(frames)
    any_level = _log_uniform(rng, span, count)
    sigma = np.where(rng.random(count) < 0.22, any_level, PAPER_NOISE * rng.uniform(0.85, 1.15, count))
    return (
        frames + _white_noise(rng, frames) * frames.new_tensor(sigma.clip(*span))[:, None, None, None, None]
    )


def _log_uniform(rng: Generator, span: tuple[float, float], count: int) -> Array:
    low, high = np.log(np.maximum(span, 1e-6))
    return np.exp(rng.uniform(low, high, count))


def _white_noise(rng: Generator, like: Tensor) -> Tensor:
    generator = torch.Generator(like.device).manual_seed(int(rng.integers(1 << 62)))
    return torch.randn(like.shape, generator=generator, device=like.device)


def _view_gains(rng: Generator, grid: int) -> Array:
    """(rgb, view): vignetting and colour casts, as lenslet cameras and shiny things have."""
    v, u = view_offsets(grid).T / (grid / 2)
    shapes = np.stack([u, v, u * u + v * v - 0.6, u * v, u * u - v * v, rng.normal(0, 0.3, u.shape)])
    strengths = rng.normal(0, 1, (1, 6)) + rng.normal(0, 0.5, (3, 6))
    return np.asarray(1 + strengths @ shapes * 0.035 * max(0, rng.uniform(-0.6, 1)))


def _colour_mix(rng: Generator, mono: bool) -> Array:
    """Saturation, hue, the lamp's colour and the exposure. Raw colours are paler and greener than sRGB's."""
    exposure = np.exp(rng.uniform(-3, 0)) if rng.random() < 0.25 else rng.uniform(0.7, 1.15)
    if mono:
        return np.full((3, 3), exposure / 3)
    saturation = 0.0 if rng.random() < 0.04 else min(1.0, rng.uniform(0.3, 2.5))
    hues = np.eye(3)[rng.permutation(3)] if rng.random() < 0.3 else np.eye(3)
    lamp = rng.uniform([0.4, 0.9, 0.4], 1) if rng.random() < 0.25 else rng.uniform(0.94, 1, 3)
    return np.asarray((hues * saturation + (1 - saturation) / 3) * lamp[:, None] * exposure)
