"""Procedural scenes, put through the steps that come before the depth networks, and kept in a folder."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.clues import Clues, FrameClues, Source
from lfrig.lightfield.depth.matching import Match
from lfrig.lightfield.field import ArrayField
from lfrig.lightfield.instrument import Bayer, colour_sites
from lfrig.lightfield.textures import log_uniform
from lfrig.models.decoder import Decoder
from lfrig.models.training.depth_scenes import random_scene

FIRST_SUBTLE_SCENE = 700  # by its seed
_BAYER: Bayer = "RGGB"
_READ_NOISE_ELECTRONS = 8
# The rows and columns of views that an import keeps. All have the same view at `grid // 2`.
_GRIDS, _GRID_SHARES = (slice(0, 5), slice(0, 4), slice(1, 4), slice(1, 3)), (0.86, 0.04, 0.08, 0.02)
_MOST_STORED = 6e4  # that 16-bit floats hold


def store_example(folder: Path, seed: int, source: Source, scene_px: int, decoder: Decoder) -> None:
    """Render a scene and store its clues, unless the folder has them.

    Those of its import are stored in any case, since they cost little more.
    """
    if _path(folder, seed, source).exists():
        return
    rng = np.random.default_rng(seed)
    views, truth = random_scene(rng, scene_px, subtle=seed >= FIRST_SUBTLE_SCENE)
    found = [clues_of_import(rng, views)]
    if source == "frames":
        found.append(clues_of_capture(rng, views, decoder))
    for clues in found:
        planes = [truth, *clues.match, *(clues.frames or ())]
        halves = (plane.clip(max=_MOST_STORED).astype(np.float16) for plane in planes)
        np.savez(_path(folder, seed, clues.source), *halves)


def load_example(folder: Path, seed: int, source: Source) -> tuple[Clues, Array]:
    """The clues that `store_example` left, and the true disparity."""
    with np.load(_path(folder, seed, source)) as stored:
        truth, *planes = (stored[name].astype(np.float32) for name in stored.files)
    count = len(Match._fields)
    return Clues(Match(*planes[:count]), FrameClues(*planes[count:]) if source == "frames" else None), truth


def _path(folder: Path, seed: int, source: Source) -> Path:
    return folder / f"{source}-{seed}.npz"


def clues_of_import(rng: Generator, views: Array) -> Clues:
    """As if the views came from 8-bit files: clean or noisy, and sometimes grey or fewer."""
    kept = _GRIDS[rng.choice(len(_GRIDS), p=_GRID_SHARES)]
    views = views[kept, kept] if rng.random() < 0.92 else views[kept, kept, ..., 1]
    gamma, noise = rng.uniform(2, 2.3), log_uniform(rng, 0.1, 3.5)
    is_coloured = views.ndim == 4 or rng.random() < 0.5
    stored = np.empty(views.shape, np.uint8)
    for index in np.ndindex(views.shape[:2]):
        values: Array = cv2.pow(views[index] + 1e-9, 1 / gamma) * 255
        values += (
            rng.standard_normal(values.shape if is_coloured else (*values.shape[:2], 1), np.float32) * noise
        )
        stored[index] = np.rint(values.clip(0, 255))
    return ArrayField(stored, "srgb")._depth_clues()


def clues_of_capture(rng: Generator, views: Array, decoder: Decoder) -> Clues:
    """As if the views were captured on a noisy sensor, usually a colour one, and decoded."""
    light = np.tensordot(decoder.patterns, views, 2) / decoder.patterns[0].size * rng.uniform(0.8, 1.8)
    bayer = _BAYER if rng.random() < 0.9 else None
    frames = light[..., 1].copy()
    if bayer:
        for (row, column), colour in np.ndenumerate(colour_sites(bayer)):
            frames[:, row::2, column::2] = light[:, row::2, column::2, colour]
    electrons = log_uniform(rng, 4000, 40000)
    frames += rng.normal(0, np.sqrt(frames * electrons + _READ_NOISE_ELECTRONS**2)) / electrons
    match, known = decoder.decode(frames, bayer=bayer)._depth_clues()
    assert known is not None
    return Clues(match, known if rng.random() < 0.9 else known._replace(flow=match.disparity))  # as on a GPU
