"""Draw patches from the pool, vary them, and photograph them through the patterns."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.textures import log_uniform
from lfrig.models.recipe import PAPER_NOISE, Recipe


@dataclass(frozen=True)
class Batch:
    frames: Tensor  # (patch, frame, rgb, y, x), in the order taken
    truth: Tensor  # (patch, view, rgb, y, x), for the chosen views only
    views: Tensor
    phases: Array  # per patch: 0 for A, B, A and 1 for B, A, B


def draw_batch(rng: Generator, pool: Array, recipe: Recipe, patterns: Tensor, scored_views: int) -> Batch:
    """Scoring a few views per step teaches nearly as much as all of them, for a fraction of the work."""

    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array).to(patterns.device)

    count, size = recipe.grid**2, pool.shape[-1]
    views = rng.permutation(count)[:scored_views]
    phases = rng.choice(recipe.phases, recipe.batch)
    # Space is mirrored together with angle. It is cheapest to do that to the patterns and the results.
    mirrored, transposed = [axis for axis in (-2, -1) if rng.random() < 0.5], rng.random() < 0.5
    places = np.flip(np.arange(count).reshape(recipe.grid, -1), tuple(mirrored))
    order = (places.T if transposed else places).ravel()
    stored_patterns = patterns[:, np.argsort(order)] / count

    def orient(pictures: Tensor) -> Tensor:
        pictures = pictures.unflatten(-1, (size, size)).flip(mirrored)
        return pictures.transpose(-1, -2).contiguous() if transposed else pictures

    sensors = rng.choice(["ideal", "bayer", "mono"], recipe.batch, p=[0.87, 0.09, 0.04])
    frames, truths = [], []
    for phase, sensor in zip(phases, sensors, strict=True):
        scene = tensor(_tone(rng, pool[rng.integers(len(pool))])).flatten(3).transpose(1, 2)
        gains, colours = _view_gains(rng, recipe.grid).T, tensor(_colour_mix(rng, sensor == "mono"))
        flaws = rng.normal(1, rng.uniform(0, 0.03) * (rng.random() < 0.2), patterns.shape).astype(np.float32)
        weights, middle = stored_patterns * tensor(flaws * gains[:, None]), len(scene) // 2
        if recipe.timing == "still":
            coded = (weights @ scene[middle]).transpose(0, 1)
        else:
            shots = range(3 if recipe.timing == "v-shape" else 2)
            coded = torch.stack([(weights @ scene[i % len(scene)])[:, (i + phase) % 2] for i in shots])
        frames.append(colours @ coded)
        chosen = scene[middle].transpose(0, 1).index_select(0, tensor(order[views]))
        truths.append((colours * tensor(gains.T[order[views], None])) @ chosen)
    clean = orient(torch.stack(frames))
    errors = [
        _sensor_error(rng, c, recipe, s) for c, s in zip(clean.detach().cpu().numpy(), sensors, strict=True)
    ]
    return Batch(clean + tensor(np.stack(errors)), orient(torch.stack(truths)), tensor(views), phases)


def _tone(rng: Generator, patch: Array) -> Array:
    """Bytes to light, through a random curve and exposure."""
    curve = np.linspace(0, 1, 256, dtype=np.float32) ** np.float32(log_uniform(rng, 0.75, 2.0))
    curve /= curve[max(int(patch[0, 0].max()), 64)] ** rng.random()
    if rng.random() < 0.1:
        curve = 1 - curve
    curve = curve.clip(0, 1) * np.float32(
        log_uniform(rng, 0.2, 1) if rng.random() < 0.15 else rng.uniform(0.8, 1)
    )
    return cv2.LUT(patch.reshape(-1, patch.shape[-1]), curve).reshape(patch.shape)


def _view_gains(rng: Generator, grid: int) -> Array:
    """(view, rgb): vignetting and colour casts, as lenslet cameras and shiny things have."""
    v, u = view_offsets(grid).T / (grid / 2)
    shapes = np.stack([u, v, u * u + v * v - 0.6, u * v, u * u - v * v, rng.normal(0, 0.3, u.shape)], axis=1)
    strengths = rng.normal(0, 1, (6, 1)) + rng.normal(0, 0.5, (6, 3))
    return np.asarray(1 + shapes @ strengths * 0.02 * max(0, rng.uniform(-0.6, 1)), np.float32)


def _colour_mix(rng: Generator, mono: bool) -> Array:
    saturation = 0.0 if mono else min(1.0, rng.uniform(0.1, 1.6))
    mix = np.eye(3)[rng.permutation(3)] * saturation + (1 - saturation) / 3
    return np.asarray(mix if mono else mix * rng.uniform(0.8, 1, (3, 1)), np.float32)


def _sensor_error(rng: Generator, clean: Array, recipe: Recipe, sensor: str) -> Array:
    """What read noise, shot noise and demosaicing add to (frame, rgb, y, x)."""
    low, high = recipe.noise
    sigma = (
        log_uniform(rng, low, high * 1.1) if rng.random() < 0.22 else PAPER_NOISE * rng.uniform(0.85, 1.15)
    )
    noise = rng.standard_normal(clean.shape, dtype=np.float32) * np.float32(np.clip(sigma, low, high * 1.1))
    if sensor != "ideal" or rng.random() < 0.1:
        shot_share = np.float32(rng.random())
        noise *= np.sqrt(1 - shot_share + shot_share * clean.clip(0) * 4)
    if sensor == "mono":
        return np.repeat(noise[:, :1], 3, axis=1)
    if sensor == "bayer":
        for error, frame in zip(noise, clean, strict=True):
            counts = ((frame + error + 0.25) * 32768).clip(0, 65535).astype(np.uint16)
            mosaic = counts[1].copy()
            mosaic[::2, ::2], mosaic[1::2, 1::2] = counts[0, ::2, ::2], counts[2, 1::2, 1::2]
            error[:] = (
                np.moveaxis(cv2.cvtColor(mosaic, cv2.COLOR_BayerRGGB2RGB), -1, 0) / 32768 - 0.25 - frame
            )
    return noise
