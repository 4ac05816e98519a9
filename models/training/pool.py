"""The patches that training draws from: uint8 (patch, time, view, rgb, y, x)."""

import hashlib
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import replacing, require_space
from lfrig.lightfield.colour import convert
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import random_layers, render_layers
from lfrig.lightfield.textures import log_uniform
from lfrig.models.evaluation import shift
from lfrig.models.recipe import Recipe

VERSION = 2  # of the procedural scenes, so that a cache of older ones is not used
# scikit-image documents each of these as CC0 or public domain, and carries them in its wheel.
PHOTOS = (
    "astronaut",
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coffee",
    "grass",
    "gravel",
    "rocket",
    "text",
)


def build_pool(
    recipe: Recipe, fields: Sequence[Array], cache: Path, progress: Callable[[int], None]
) -> Array:
    """Cut patches from `fields`, or make procedural ones, which are kept in `cache` for later runs."""
    times = (-1, 0, 1) if recipe.motion_px else (0,)
    shape = (recipe.patches, len(times), recipe.grid**2, 3, recipe.patch_px, recipe.patch_px)
    rng = np.random.default_rng(recipe.seed)
    if fields:
        return np.stack([_cut(rng, fields[i % len(fields)], recipe, times) for i in range(recipe.patches)])
    key = hashlib.sha256(repr((VERSION, shape, recipe.seed, recipe.disparity_px, recipe.motion_px)).encode())
    path = cache / f"patches-{key.hexdigest()[:12]}.npy"
    if not path.exists():
        photos = [getattr(skimage.data, name)() for name in PHOTOS]
        require_space(path, math.prod(shape))
        cache.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            pool = np.lib.format.open_memmap(draft, "w+", np.uint8, shape)
            for index in range(recipe.patches):
                pool[index] = _invent(rng, recipe, times, photos)
                progress(index + 1)
            del pool  # Windows cannot rename a mapped file
    return np.asarray(np.load(path, mmap_mode="r"))


def _invent(rng: Generator, recipe: Recipe, times: Sequence[int], photos: Sequence[Array]) -> Array:
    size, offsets = recipe.patch_px, view_offsets(recipe.grid)
    layers = random_layers(rng, size + 16, recipe.disparity_px, recipe.motion_px, photos)
    # Real views stray from an exact grid, and each has a little grain of its own.
    imperfect = rng.random() < 0.55
    offsets = offsets + rng.normal(0, 0.05 * rng.random() * imperfect, offsets.shape)
    views = np.stack([render_layers(layers, offsets, size, time) for time in times])
    if imperfect:
        _fringe(rng, views, offsets)
        grain = _grain(rng, offsets, size, rng.uniform(0.3, 3), rng.uniform(0, 0.8)) * rng.uniform(
            0.002, 0.016
        )
        if rng.random() < 0.6:  # coloured and nearly the same in all views, as demosaicing lenslets leaves
            grain += _grain(rng, offsets, size, log_uniform(rng, 5, 40), 0) * rng.uniform(0.003, 0.028)
        views += grain * np.sqrt(np.abs(views) + np.float32(0.1))
    return np.moveaxis(convert(views, np.uint8), -1, 2)


def _fringe(rng: Generator, views: Array, offsets: Array) -> None:
    """Axial chromatic aberration: red and blue focus at slightly other depths than green."""
    for colour, disparity in zip((0, 2), rng.normal(0, 0.45 * rng.random(), 2), strict=True):
        for moment in views:
            for view, (dy, dx) in zip(moment, offsets * -disparity, strict=True):
                view[..., colour] = shift(view[..., colour], dx, dy)


def _grain(rng: Generator, offsets: Array, size: int, spread: float, greyness: float) -> Array:
    """Unit noise that neighbouring pixels partly share, as do views within `spread` squared steps."""
    white = rng.standard_normal((len(offsets) * size, size, 3), dtype=np.float32)
    mixing = (np.eye(3) * rng.uniform(0.5, 1, 3) + greyness).astype(np.float32)
    grain = cv2.GaussianBlur(cv2.transform(white, mixing), (0, 0), rng.uniform(0.4, 1.0))
    sharing = np.exp(-((offsets[:, None] - offsets) ** 2).sum(-1) / spread).astype(np.float32)
    grain = (sharing @ grain.reshape(len(offsets), -1)).reshape(-1, size, size, 3)
    return np.asarray(grain / grain.std())


def _cut(rng: Generator, views: Array, recipe: Recipe, times: Sequence[int]) -> Array:
    """A patch of uint8 (view, y, x, rgb), sliding at a constant whole-pixel velocity as in the 2020 paper."""
    size, margin = recipe.patch_px, int(recipe.motion_px)
    if min(views.shape[1:3]) < size + 2 * margin:
        raise LfrigError(
            f"A training scene of {views.shape[2]}×{views.shape[1]} px is too small: "
            f"each side needs {size + 2 * margin} px."
        )
    corner = np.array([rng.integers(margin, extent - size - margin + 1) for extent in views.shape[1:3]])
    velocity = rng.integers(-margin, margin + 1, 2)
    views = np.broadcast_to(views.reshape(*views.shape[:3], -1), (*views.shape[:3], 3))
    crops = [views[:, y : y + size, x : x + size] for y, x in (corner - velocity * time for time in times)]
    return np.moveaxis(np.stack(crops), -1, 2)
