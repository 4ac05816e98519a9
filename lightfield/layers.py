"""Scenes made of textured, curved, moving layers, and their exact views."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array
from lfrig.lightfield import textures

# Textures are twice as fine as pixels, so that bilinear lookups blur every view alike.
TEXELS_PER_PX = 2


@dataclass(frozen=True)
class Layer:
    """A surface centred on the picture. Scenes list their layers from far to near."""

    rgba: Array  # premultiplied, at TEXELS_PER_PX
    disparity: Array  # pixels per view, the same shape
    velocity: tuple[float, float] = (0.0, 0.0)  # (x, y) pixels per frame


def render_layers(layers: Sequence[Layer], offsets: Array, size: int, time: float = 0.0) -> Array:
    """Float32 (views, size, size, 3), seen from each (row, column) of `offsets`."""
    centred = (np.arange(size, dtype=np.float32) - np.float32((size - 1) / 2)) * TEXELS_PER_PX
    steps = np.repeat(offsets.astype(np.float32) * TEXELS_PER_PX, size, axis=0)
    picture = np.zeros((len(offsets) * size, size, 4), np.float32)
    for layer in layers:
        origin_x, origin_y = ((len(layer.rgba) - 1) / 2 - v * time * TEXELS_PER_PX for v in layer.velocity)
        x, y = np.meshgrid(
            centred + np.float32(origin_x), np.tile(centred, len(offsets)) + np.float32(origin_y)
        )
        disparity: Array = np.full_like(x, layer.disparity.mean())
        disparity = _look_up(layer.disparity, x + disparity * steps[:, 1:], y + disparity * steps[:, :1])
        seen = _look_up(layer.rgba, x + disparity * steps[:, 1:], y + disparity * steps[:, :1])
        picture *= cv2.merge([1 - seen[..., 3]] * 4)
        picture += seen
    return cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB).reshape(len(offsets), size, size, 3)


def over_region(picture: Array, disparity: float) -> Array:
    """A view is the mean over its aperture region, which spreads each point over `disparity` pixels."""
    half = max(abs(disparity), 1) / 2
    places = np.arange(-int(half + 0.5), int(half + 0.5) + 1)
    taps = np.clip(half + 0.5 - np.abs(places), 0, 1) / (2 * half)
    return cv2.sepFilter2D(np.asarray(picture, np.float32), -1, taps, taps)


def _look_up(texture: Array, x: Array, y: Array) -> Array:
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def random_layers(
    rng: Generator, size: int, disparity_px: float, motion_px: float = 0.0, photos: Sequence[Array] = ()
) -> list[Layer]:
    """A random scene that covers `size` pixels, with disparity and speed up to the given limits."""
    side = size * TEXELS_PER_PX
    # Most of a real picture lies near focus.
    reach = disparity_px * 1.08 * rng.choice([0.2, 0.35, 0.6, 1.0], p=[0.2, 0.3, 0.22, 0.28])
    count = rng.choice([1, 2, 3, 4], p=[0.2, 0.4, 0.27, 0.13])
    depths = np.sort(rng.uniform(-reach, reach, count))
    depths += (rng.choice(depths) - depths) * rng.choice([0, 0.4, 0.75])
    lens_blur = rng.uniform(0.3, 0.9) if rng.random() < 0.5 else rng.uniform(0.9, 1.7)
    defocus = rng.uniform(0, 0.6) * (rng.random() < 0.5)
    speed = motion_px * rng.choice([0, 0.15, 0.5, 0.5, 1])
    velocity = rng.uniform(-speed, speed, 2)
    together = rng.random() < 0.5
    shutter = max(0, rng.uniform(-0.6, 0.6))
    ramp = np.linspace(-1, 1, side, dtype=np.float32)
    layers = []
    for index, depth in enumerate(depths):
        cover = textures.outline(rng, side) if index else np.ones((side, side), np.float32)
        rgba = np.dstack([textures.surface(rng, side, photos) * cover[..., None], cover])
        slant = rng.normal(0, 0.1 * reach + 0.03, 2)
        relief = textures.smooth_noise(rng, side, rng.uniform(25, 110)) * rng.random() ** 2 * 0.2 * reach
        disparity = (depth + slant[0] * ramp + slant[1] * ramp[:, None] + relief).astype(np.float32)
        if not together:
            velocity = rng.uniform(-speed, speed, 2) * (rng.random() < 0.7)
        rgba = _smear(
            cv2.GaussianBlur(rgba, (0, 0), np.hypot(lens_blur, defocus * depth)), velocity * shutter
        )
        layers.append(Layer(rgba, disparity, (velocity[0], velocity[1])))
        if rng.random() < 0.12:
            layers.append(_gloss(rng, layers[-1]))
    return layers


def _gloss(rng: Generator, base: Layer) -> Layer:
    """Reflections: light that a surface adds at another depth than its own."""
    shine = textures.smooth_noise(rng, len(base.rgba), textures.log_uniform(rng, 8, 60))
    shine = np.clip(shine - rng.uniform(0, 1.6), 0, 1) * rng.uniform(0.05, 0.5) * base.rgba[..., 3]
    rgba = np.dstack([shine, shine, shine, shine * 0.5]).astype(np.float32)
    return Layer(rgba, base.disparity + np.float32(rng.normal(-0.2, 0.6)), base.velocity)


def _smear(rgba: Array, travel_px: Array) -> Array:
    if not travel_px.any():
        return rgba
    kernel = np.zeros((15, 15), np.float32)
    path = (
        np.rint(7 + np.outer(np.linspace(-0.5, 0.5, 32), travel_px * TEXELS_PER_PX)).clip(0, 14).astype(int)
    )
    np.add.at(kernel, (path[:, 1], path[:, 0]), 1 / len(path))
    return cv2.filter2D(rgba, -1, kernel)
