"""Views of flat and curved things, as a camera or a ray tracer gives them.

`lightfield.layers.render_layers` does not serve here: it places steep surfaces only roughly, and blurs each
one evenly. Pictures are in texels, which are finer than pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import lean_kernel
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import TEXELS_PER_PX, over_region
from lfrig.lightfield.textures import log_uniform

GRID = 5
_PX_PER_BLUR = 1.5  # of disparity, between the blurs that a steep surface is blended from
_ROUNDS = 3  # of the search for where a ray meets a surface


class Thing(NamedTuple):
    """Float32 (y, x[, rgb]), as the central view sees it."""

    light: Array  # linear, and multiplied by the cover
    cover: Array
    disparity: Array


def render(rng: Generator, things: list[Thing]) -> Floats:
    """(GRID, GRID, y, x, rgb), of things listed from far to near.

    A real view is the mean over its part of the aperture. A rendered one is often a pinhole's, and is noisy
    at edges if it took few rays.
    """
    size = len(things[0].cover) // TEXELS_PER_PX
    lens_blur, aperture = log_uniform(rng, 0.3, 1.5), 0 if rng.random() < 0.45 else rng.uniform(0.8, 1.1)
    jitter = rng.uniform(0, 0.8) if rng.random() < 0.5 else 0
    pictures = [cv2.GaussianBlur(cv2.merge([each.light, each.cover]), (0, 0), lens_blur) for each in things]
    if aperture:
        blurs = (np.abs(thing.disparity) * np.float32(aperture) for thing in things)
        pictures = list(map(_defocused, pictures, blurs))

    # Some things look brighter from one side.
    sheens = [rng.normal(0, 0.008, 2) * (rng.random() < 0.15) for _ in things]
    centres = (np.indices((size, size), np.float32)[::-1].reshape(2, -1) + 0.5) * TEXELS_PER_PX - 0.5
    views = np.zeros((GRID**2, size * size, 3), np.float32)
    for view, offset in zip(views, view_offsets(GRID).astype(np.float32), strict=True):
        strays = (rng.random(centres.shape, np.float32) - 0.5) * (jitter * TEXELS_PER_PX)
        starts, slopes = centres + strays[::-1] * 0.7, offset[::-1, None] * TEXELS_PER_PX + strays * aperture
        for thing, picture, sheen in zip(things, pictures, sheens, strict=True):
            places = centres.copy()
            for _ in range(_ROUNDS):
                _step(thing.disparity.reshape(-1), len(picture), starts, slopes, places)
            xs, ys = places.reshape(2, size, size)
            seen = cv2.remap(picture, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            _lay_over(seen.reshape(-1, 4), np.float32(1 + sheen @ offset), view)
    return views.reshape(GRID, GRID, size, size, 3)


def _defocused(rgba: Array, blur_px: Array) -> Array:
    least, span = float(blur_px.min()), float(np.ptp(blur_px))
    steps = int(span / _PX_PER_BLUR)
    if not steps:
        return over_region(rgba, float(blur_px.mean()) * TEXELS_PER_PX)
    blend = np.zeros_like(rgba)
    for level in np.linspace(least, least + span, steps + 1).tolist():
        share = (1 - np.abs(blur_px - level) * (steps / span)).clip(0)
        blend += over_region(rgba, level * TEXELS_PER_PX) * cv2.merge([share] * 4)
    return blend


@lean_kernel
def _step(disparity: Array, side: int, starts: Array, slopes: Array, places: Array) -> None:
    """Move each ray to where it is at the disparity that it has met. The last three are (x or y, ray)."""
    half, last = np.float32(0.5), np.float32(side - 1)
    xs, ys = places[0], places[1]
    for ray in range(len(xs)):
        met = disparity[np.uint32(np.int32(ys[ray] + half) * np.int32(side) + np.int32(xs[ray] + half))]
        xs[ray] = _mirrored(starts[0, ray] + met * slopes[0, ray], last)
        ys[ray] = _mirrored(starts[1, ray] + met * slopes[1, ray], last)


@lean_kernel
def _mirrored(place: np.float32, last: np.float32) -> np.float32:
    return np.float32(abs(last - abs(last - abs(place))))


@lean_kernel
def _lay_over(seen: Array, gain: np.float32, picture: Array) -> None:
    """Both are (pixel, rgb), and the first has its cover too."""
    for pixel in range(len(seen)):
        uncovered = np.float32(1) - seen[pixel, 3]
        for colour in range(3):
            picture[pixel, colour] = picture[pixel, colour] * uncovered + gain * seen[pixel, colour]
