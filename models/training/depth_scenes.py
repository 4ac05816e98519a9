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
from lfrig.lightfield.layers import TEXELS_PER_PX
from lfrig.lightfield.textures import log_uniform
from lfrig.models.training.depth_rendering import GRID, Thing, render

_GAMMA = 2.2
# Each scene stays within about one of these disparities. Most real ones are shallow.
_REACHES_PX, _REACH_SHARES = (1, 2, 3, 4.5, 8, 11), (0.07, 0.29, 0.34, 0.15, 0.07, 0.08)
_DEEP_PX, _DEEP_ENLARGEMENT = 6, 1.25  # a deep scene's blur needs more room
_STEEPEST = 0.1  # px per view, from one pixel to the next


class LabelledScene(NamedTuple):
    views: Array  # linear light, (GRID, GRID, y, x, rgb)
    disparity: Array  # of what covers most of each pixel of the central view


class _Surface(NamedTuple):
    colour: Array
    cover: Array
    disparity: Array


def random_scene(rng: Generator, size_px: int, subtle: bool = False) -> LabelledScene:
    """A wall, often a floor, and up to six things before them.

    Args:
        rng: Chooses everything.
        size_px: The side of the square picture. A deep scene's is larger.
        subtle: Makes outlines harder to see. Colours are paler, and rounded things darken up to their rims.
    """
    reach = float(rng.choice(_REACHES_PX, p=_REACH_SHARES))
    if reach > _DEEP_PX:
        size_px = int(size_px * _DEEP_ENLARGEMENT)
    light = rng.normal(0, 1, 2)
    surfaces = _surfaces(rng, size_px * TEXELS_PER_PX, reach, light, subtle)
    if subtle:
        mixing = np.float32(1 / 3) + rng.random() ** 2 * (np.eye(3, dtype=np.float32) - np.float32(1 / 3))
        surfaces = [each._replace(colour=cv2.transform(each.colour, mixing)) for each in surfaces]
    views = render(rng, _lit(rng, surfaces, light))
    views *= np.float32(rng.uniform(0.6, 1) / np.percentile(views[GRID // 2, GRID // 2, ::2, ::2], 99.5))
    disparity = np.zeros((size_px, size_px), np.float32)
    for surface in surfaces:
        cover, own = (cv2.resize(plane, (size_px, size_px)) for plane in (surface.cover, surface.disparity))
        disparity = np.where(cover > 0.5, own, disparity)
    return LabelledScene(views.clip(0, 1, out=views), disparity)


def _surfaces(rng: Generator, side: int, reach: float, light: Array, subtle: bool) -> list[_Surface]:
    """From far to near."""
    far, tint = reach * rng.triangular(-1.05, -0.85, 0.25), textures.random_colour(rng)
    wall = _Surface(_paint(rng, side, tint), np.ones((side, side), np.float32), _slanted(rng, side, far))
    surfaces = [wall]
    if rng.random() < 0.35:
        surfaces.append(_floor(rng, wall.disparity, tint, rise=rng.uniform(0.2, 0.9) * (reach - far)))
    ground = nearest = surfaces[-1].disparity

    outlines, shares = (textures.outline, _solid_outline, _rods, _mesh), rng.dirichlet((0.4, 1.5, 1.1, 0.3))
    count = rng.choice(7, p=(0.03, 0.17, 0.3, 0.25, 0.13, 0.07, 0.05))
    for depth in np.sort(rng.uniform(far + 0.1 * reach, reach, count)):
        cover = outlines[rng.choice(len(outlines), p=shares)](rng, side)
        colour, disparity = _paint(rng, side, tint), _slanted(rng, side, depth)
        if subtle and rng.random() < 0.75:
            colour *= _rim_shading(rng, cover, light)[..., None]
        elif rng.random() < 0.65:
            _round_off(rng, cover, light, colour, disparity)
        # It may sink into the ground, but it must not cut through an earlier thing.
        disparity += ((nearest - disparity) * (cover > 0) * (nearest > ground)).max(initial=0)
        cover = cover * (disparity > ground)
        nearest = np.where(cover > 0.5, disparity, nearest)
        surfaces.append(_Surface(colour, cover, disparity))
    return surfaces


def _paint(rng: Generator, side: int, tint: Array) -> Array:
    """Linear RGB. Things of one scene sometimes share its tint, so that only texture tells them apart."""
    kind = rng.random()
    if kind < 0.2:
        return cv2.pow(0.05 + textures.surface(rng, side), _GAMMA)
    base = 0.12 + 0.85 * (tint if rng.random() < 0.25 else textures.random_colour(rng))
    contrast = rng.uniform(0.08, 0.5) if kind < 0.65 else log_uniform(rng, 0.003, 0.1)
    shading = textures.smooth_noise(rng, side, rng.uniform(150, 400)) * rng.uniform(0, 0.15)
    brightness = cv2.exp(_grain(rng, side) * contrast + shading)
    colour = cv2.merge([brightness * share for share in base**_GAMMA])
    if kind > 0.9:
        ink = (textures.lettering if rng.random() < 0.7 else textures.outline)(rng, side)[..., None]
        colour += ink * (textures.random_colour(rng) ** _GAMMA - colour)
    return np.asarray(colour, np.float32)


def _grain(rng: Generator, side: int) -> Array:
    """Noise of unit strength, fine or coarse, and sometimes drawn out as in wood."""
    fine = textures.fractal_noise(rng, int(side / log_uniform(rng, 1, 4)))
    if rng.random() < 0.2:
        fine = np.rot90(fine[: max(2, int(len(fine) / rng.uniform(2, 7)))], int(rng.integers(2))).copy()
    return cv2.resize(fine, (side, side), interpolation=cv2.INTER_CUBIC)


def _slanted(rng: Generator, side: int, depth: float) -> Array:
    ramp = np.linspace(-1, 1, side, dtype=np.float32)
    across, down = rng.normal(0, rng.uniform(0, 0.5 + 0.08 * abs(depth)), 2).tolist()
    return np.asarray(depth + across * ramp + down * ramp[:, None], np.float32)


def _floor(rng: Generator, wall: Array, tint: Array, rise: float) -> _Surface:
    """It meets the wall, and comes `rise` pixels per view nearer. It may as well be a side wall."""
    side, horizon = len(wall), rng.uniform(0.1, 0.75)
    down, across = np.indices(wall.shape, np.float32) / side
    along = (down + rng.normal(0, 0.1) * (across - 0.5) - horizon) / (1 - horizon)
    along = np.ascontiguousarray(np.rot90(along, int(rng.integers(4))), np.float32)
    rise = min(rise, _STEEPEST * (1 - horizon) * side / TEXELS_PER_PX)
    return _Surface(_paint(rng, side, tint), (along > 0).astype(np.float32), wall + along.clip(0) * rise)


def _round_off(rng: Generator, cover: Array, light: Array, colour: Array, disparity: Array) -> None:
    """Change the colour and the disparity in place, to those of a smooth or lumpy body."""
    side = len(cover)
    inside = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    inside = inside.clip(max=side / 3)
    radius = float(inside.max()) + 1
    height: Array = cv2.GaussianBlur(np.sqrt(inside * (2 * radius - inside)), (0, 0), 0.5 + radius / 30)
    if rng.random() < 0.4:
        lump = log_uniform(rng, 10, 80)
        height += textures.smooth_noise(rng, side, lump) * (lump * rng.uniform(0.03, 0.3))
    down, across = np.gradient(height)
    slope = 1.5 + down * float(light[0]) + across * float(light[1])
    facing = (slope / np.sqrt((1 + down**2 + across**2) * float(1.5**2 + light @ light))).clip(0)
    colour *= (log_uniform(rng, 0.04, 0.7) + facing)[..., None]
    if rng.random() < 0.25:
        colour += (cv2.pow(facing, int(log_uniform(rng, 10, 100))) * rng.uniform(0.05, 0.5))[..., None]
    disparity += height * rng.uniform(0, 0.008)


def _rim_shading(rng: Generator, cover: Array, light: Array) -> Array:
    """The share of light on a matte body whose rim turns away as a ball's does."""
    inside = cv2.distanceTransform((cover > 0.5).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    inside = cv2.GaussianBlur(inside.clip(max=len(cover)), (0, 0), 0.7)
    radius = min(float(inside.max()) + 0.5, log_uniform(rng, 12, 300))
    tilt = (1 - (inside - 0.5) / radius).clip(0, 1)  # the sine of the angle from the lens
    down, across = np.gradient(cv2.GaussianBlur(inside, (0, 0), 0.5 + radius / 30))
    aside = (down * float(light[0]) + across * float(light[1])) / (np.hypot(down, across) + 0.05)
    facing = np.sqrt(1 - tilt**2)
    from_side = (1.5 * facing + tilt * aside).clip(0) / float(np.sqrt(1.5**2 + light @ light))
    share_from_front = rng.random()
    return np.asarray(log_uniform(rng, 0.02, 0.5) + from_side + share_from_front * (facing - from_side))


def _solid_outline(rng: Generator, side: int) -> Array:
    """One large box, ellipse or blob. The first two are often upright."""
    canvas, kind = np.zeros((side, side), np.uint8), rng.random()
    centre, extents = rng.uniform(0.1, 0.9, 2) * side, rng.uniform(0.15, 0.7, 2) * side
    box = (centre.tolist(), extents.tolist(), rng.normal(0, rng.choice([3, 40])))
    if kind < 0.6:
        cv2.ellipse(canvas, box, 255, -1, cv2.LINE_AA)
    else:
        cv2.fillPoly(canvas, [cv2.boxPoints(box).astype(np.int32)], 255, cv2.LINE_AA)
    cover = canvas.astype(np.float32) / 255
    if kind < 0.3:
        ragged = textures.smooth_noise(rng, side, log_uniform(rng, 15, 80)) * rng.uniform(0.03, 0.15)
        cover = ((cv2.blur(cover, (61, 61)) + ragged - 0.5) * 50).clip(0, 1)
    return cover


def _mesh(rng: Generator, side: int) -> Array:
    bars = cv2.resize(textures.stripes(rng, side * 2 // 3), (side, side))
    return np.asarray(bars * (textures.smooth_noise(rng, side, 250) > 0.1))


def _rods(rng: Generator, side: int) -> Array:
    canvas, width = np.zeros((side, side), np.uint8), log_uniform(rng, 3.5, 20)
    for _ in range(rng.integers(1, 6)):
        start, end = rng.integers(-side // 3, side * 4 // 3, (2, 2)).tolist()
        cv2.line(canvas, start, end, 255, int(width * rng.uniform(0.8, 1.3)), cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def _lit(rng: Generator, surfaces: list[_Surface], light: Array) -> list[Thing]:
    """Each in the shadows of those before it. Some get highlights, which seem to lie behind their surface."""
    darkness = rng.uniform(0.2, 0.95) if rng.random() < 0.6 else 0
    shade, things = np.ones_like(surfaces[0].cover), []
    for colour, cover, disparity in reversed(surfaces):
        if rng.random() < 0.08:
            spots = (textures.smooth_noise(rng, len(cover), rng.uniform(20, 70)) - 1.2).clip(0) ** 2
            shine = spots * cv2.erode(cover, np.ones((9, 9))) * rng.uniform(0.1, 0.6)
            things.append(Thing(cv2.merge([shine] * 3), 0 * shine, disparity - rng.uniform(0, 0.8)))
        things.append(Thing(colour * cv2.merge([cover * shade] * 3), cover, disparity))
        if darkness:
            shade *= 1 - darkness * _shadow_of(rng, cover, light)
    return things[::-1]


def _shadow_of(rng: Generator, cover: Array, light: Array) -> Array:
    down, across = light * rng.uniform(3, 30)
    moved = cv2.warpAffine(cover, np.array([[1, 0, across], [0, 1, down]]), cover.shape)
    softness = int(log_uniform(rng, 1, 30))
    return cv2.blur(cv2.blur(moved, (softness, softness)), (softness, softness))
