"""Procedural scenes whose disparity is known exactly, with what is hard about depth.

They have plain walls, floors, thin and rounded things, shadows and highlights. Unless a name says otherwise,
pictures here are in texels, which are finer than pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array
from lfrig.lightfield import textures
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import TEXELS_PER_PX, Layer, over_region, render_layers
from lfrig.lightfield.textures import log_uniform

GRID = 5
_GAMMA = 2.2
# Each scene stays within one of these disparities. Most real ones are shallow.
_REACHES_PX, _REACH_SHARES = (1, 2, 3, 4.5, 8, 12), (0.08, 0.3, 0.32, 0.13, 0.09, 0.08)
_MOST_FLOOR_RISE_PX = 5.0  # layers are not rendered exactly if they are steeper


class LabelledScene(NamedTuple):
    views: Array  # linear light, (GRID, GRID, y, x, rgb)
    disparity: Array  # of what covers most of each pixel of the central view


class _Thing(NamedTuple):
    colour: Array
    cover: Array
    disparity: Array


def random_scene(rng: Generator, size_px: int) -> LabelledScene:
    """A square scene: a wall, often a floor, and up to four things before them."""
    side, reach = size_px * TEXELS_PER_PX, float(rng.choice(_REACHES_PX, p=_REACH_SHARES))
    far = reach * rng.uniform(-1, -0.05)
    tint = textures.random_colour(rng)
    things = [_Thing(_paint(rng, side, tint), np.ones((side, side), np.float32), _slanted(rng, side, far))]
    if rng.random() < 0.3:
        things.append(_floor(rng, things[0].disparity, tint, rise=rng.uniform(0.2, 0.8) * (reach - far)))
    ground = np.max([thing.disparity for thing in things], axis=0)

    light = rng.normal(0, 1, 2)
    shadow = rng.uniform(0.2, 0.8) if rng.random() < 0.5 else 0
    count = rng.choice(5, p=(0.03, 0.2, 0.37, 0.28, 0.12))
    for depth in np.sort(rng.uniform(far + 0.25 * reach, reach, count)):
        thing = _thing(rng, ground, depth, tint, light)
        if shadow:
            shade = 1 - shadow * _shadow_of(rng, thing.cover, light)
            things = [each._replace(colour=each.colour * shade[..., None]) for each in things]
        things.append(thing)

    views = render_layers(_layers(rng, things), view_offsets(GRID), size_px)
    disparity = np.zeros((size_px, size_px), np.float32)
    for thing in things:
        cover, own = (cv2.resize(plane, (size_px, size_px)) for plane in (thing.cover, thing.disparity))
        disparity = np.where(cover > 0.5, own, disparity)
    views *= np.float32(0.85 / np.percentile(views[GRID**2 // 2], 99.5))
    return LabelledScene(views.clip(0, 1).reshape(GRID, GRID, size_px, size_px, 3), disparity)


def _paint(rng: Generator, side: int, tint: Array) -> Array:
    """Linear RGB. Things of one scene sometimes share its tint, so that only texture tells them apart."""
    kind = rng.random()
    base = 0.12 + 0.85 * (tint if rng.random() < 0.25 else textures.random_colour(rng))
    if kind < 0.25:
        return np.asarray((0.05 + textures.surface(rng, side)) ** _GAMMA)
    grain = cv2.GaussianBlur(textures.fractal_noise(rng, side), (0, 0), log_uniform(rng, 0.5, 6))
    contrast = rng.uniform(0.1, 0.5) if kind < 0.6 else log_uniform(rng, 0.001, 0.08)
    shading = textures.smooth_noise(rng, side, rng.uniform(150, 400)) * rng.uniform(0, 0.15)
    colour = np.exp(grain * (contrast / grain.std()) + shading)[..., None] * base**_GAMMA
    if kind > 0.85:
        ink = (textures.lettering if rng.random() < 0.7 else textures.outline)(rng, side)[..., None]
        colour += ink * (textures.random_colour(rng) ** _GAMMA - colour)
    return np.asarray(colour, np.float32)


def _slanted(rng: Generator, side: int, depth: float) -> Array:
    ramp = np.linspace(-1, 1, side, dtype=np.float32)
    across, down = rng.normal(0, rng.uniform(0, 0.3 + 0.05 * abs(depth)), 2)
    return np.asarray(depth + across * ramp + down * ramp[:, None], np.float32)


def _floor(rng: Generator, wall: Array, tint: Array, rise: float) -> _Thing:
    """It meets the wall, and comes `rise` pixels per view nearer. It may as well be a side wall."""
    side, horizon = len(wall), rng.uniform(0.1, 0.65)
    down, across = np.indices(wall.shape, np.float32) / side
    along = (down + rng.normal(0, 0.1) * (across - 0.5) - horizon) / (1 - horizon)
    along = np.ascontiguousarray(np.rot90(along, int(rng.integers(4))), np.float32)
    disparity = wall + along.clip(0) * np.float32(min(rise, _MOST_FLOOR_RISE_PX))
    return _Thing(_paint(rng, side, tint), (along > 0).astype(np.float32), disparity)


def _thing(rng: Generator, ground: Array, depth: float, tint: Array, light: Array) -> _Thing:
    """Flat or rounded. What would lie under the ground is cut off."""
    side = len(ground)
    outlines = (textures.outline, _solid_outline, _rods, _mesh)
    cover = outlines[rng.choice(len(outlines), p=(0.35, 0.35, 0.22, 0.08))](rng, side)
    colour, disparity = _paint(rng, side, tint), _slanted(rng, side, depth)
    if rng.random() < 0.6:
        inside = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        inside = inside.clip(max=side / 4)
        radius = float(inside.max()) + 1
        height = cv2.GaussianBlur(np.sqrt(inside * (2 * radius - inside)), (0, 0), 0.5 + radius / 30)
        down, across = np.gradient(height)
        facing = (1.5 + down * light[0] + across * light[1]) / np.sqrt(1 + down**2 + across**2)
        colour *= (rng.uniform(0.05, 0.6) + facing.clip(0) / 2)[..., None]
        disparity += height * np.float32(rng.uniform(0, 0.008))
    return _Thing(colour, cover * (disparity > ground), disparity)


def _solid_outline(rng: Generator, side: int) -> Array:
    """One large box or ellipse, often upright."""
    canvas = np.zeros((side, side), np.uint8)
    centre, extents = rng.uniform(0.1, 0.9, 2) * side, rng.uniform(0.2, 0.9, 2) * side
    box = (centre.tolist(), extents.tolist(), rng.normal(0, rng.choice([3, 40])))
    if rng.random() < 0.5:
        cv2.ellipse(canvas, box, 255, -1, cv2.LINE_AA)
    else:
        cv2.fillPoly(canvas, [cv2.boxPoints(box).astype(np.int32)], 255, cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def _mesh(rng: Generator, side: int) -> Array:
    bars = cv2.resize(textures.stripes(rng, side * 2 // 3), (side, side))
    return np.asarray(bars * (textures.smooth_noise(rng, side, 200) > -0.4))


def _rods(rng: Generator, side: int) -> Array:
    canvas = np.zeros((side, side), np.uint8)
    for _ in range(rng.integers(1, 7)):
        start, end = rng.integers(-side // 3, side * 4 // 3, (2, 2)).tolist()
        cv2.line(canvas, start, end, 255, int(log_uniform(rng, 2.5, 20)), cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def _shadow_of(rng: Generator, cover: Array, light: Array) -> Array:
    down, across = light * rng.uniform(3, 30)
    moved = cv2.warpAffine(cover, np.array([[1, 0, across], [0, 1, down]]), cover.shape)
    return cv2.GaussianBlur(moved, (0, 0), log_uniform(rng, 0.5, 6))


def _layers(rng: Generator, things: list[_Thing]) -> list[Layer]:
    """As a lens sees them. A rendered light field's views are often pinholes, and a real one's never."""
    lens_blur, pinholes = log_uniform(rng, 0.3, 1.6), rng.random() < 0.35
    layers = []
    for colour, cover, disparity in things:
        rgba = cv2.GaussianBlur(np.dstack([colour * cover[..., None], cover]), (0, 0), lens_blur)
        if not pinholes:
            rgba = over_region(rgba, 0.9 * float(disparity.mean()) * TEXELS_PER_PX)
        layers.append(Layer(np.asarray(rgba, np.float32), disparity))
        if rng.random() < 0.1:  # highlights, which seem to lie behind their surface
            spots = (textures.smooth_noise(rng, len(cover), rng.uniform(20, 70)) - 1.2).clip(0) ** 2
            shine = spots * cv2.erode(cover, np.ones((9, 9))) * np.float32(rng.uniform(0.1, 0.6))
            layers.append(Layer(np.dstack([shine, shine, shine, 0 * shine]), disparity - rng.uniform(0, 0.8)))
    return layers
