"""Add up a scene's views on the sensor. Only the colour that each photosite sees is computed."""

import math
from functools import lru_cache

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel
from lfrig.drivers.simulated.scene import Scene
from lfrig.lightfield.focus import add_shifted
from lfrig.lightfield.grid import view_offsets

_WHITE = np.float32(65535)


class Imager:
    def __init__(self, scene: Scene, sites: Array, vignetting: float) -> None:
        """`sites` is the 2×2 of colour indices that the sensor repeats."""
        self._scene, self._sites = scene, sites
        self._offsets = view_offsets(scene.grid)
        # (view, y) and (view, x): the lens's barrel cuts off outer regions towards their side of the picture.
        self._shading = [
            1 - vignetting * np.maximum(0, np.outer(offsets / offsets.max(), ramp * abs(ramp)))
            for offsets, ramp in zip(
                self._offsets.T, (np.linspace(-1, 1, n, dtype=np.float32) for n in scene.shape), strict=True
            )
        ]
        # A mosaic cannot be shifted, so a panning backdrop is kept in whole colours.
        self._layouts = [np.full((2, 2), colour) for colour in range(3)] if any(scene.pan_px_s) else [sites]
        self._stacks = np.empty((len(self._layouts), scene.grid**2, *scene.shape), np.uint16)
        for view in range(scene.grid**2):
            picture = scene.backdrop(view)
            for stack, layout in zip(self._stacks, self._layouts, strict=True):
                _mosaic(picture, layout, stack[view])
                if vignetting:
                    stack[view] = stack[view] * np.outer(*(along[view] for along in self._shading)) + 0.5
        self._steady_sums = lru_cache(4)(
            lambda key: self._sums(np.frombuffer(key, np.float32).reshape(1, -1, 3))
        )

    def light(self, weights: Array, time: float) -> Array:
        """Float32 (y, x). `weights` is (1, view, rgb), or has an entry for each sensor row."""
        scene = self._scene
        sums = self._steady_sums(weights.tobytes()) if len(weights) == 1 else self._sums(weights)
        if any(scene.pan_px_s):
            matrix = np.hstack([np.eye(2), np.array(scene.pan_px_s)[:, None] * time])
            picture = cv2.warpAffine(
                cv2.merge(sums),
                matrix,
                scene.shape[::-1],
                flags=cv2.INTER_CUBIC,
                borderMode=cv2.BORDER_REFLECT,
            )
            light = np.empty(scene.shape, np.float32)
            _mosaic(picture, self._sites, light)
        else:
            light = sums[0].copy()
        for sprite in scene.sprites:
            corners = np.array(sprite.corner(time)[::-1]) - self._offsets * sprite.disparity
            middle = corners.mean(axis=0) + np.array(sprite.planes.shape[1:]) / 2
            y, x = np.clip(middle, 0, np.array(scene.shape) - 1).astype(int)
            shading = self._shading[0][:, y] * self._shading[1][:, x]
            _add_sprite(sprite.planes, corners, self._stacks[0], weights, shading, self._sites, light)
        return light

    def _sums(self, weights: Array) -> list[Array]:
        return [
            _sum_views(stack, weights, layout)
            for stack, layout in zip(self._stacks, self._layouts, strict=True)
        ]


def _mosaic(picture: Array, sites: Array, out: Array) -> None:
    for y, x in np.ndindex(2, 2):
        out[y::2, x::2] = picture[y::2, x::2, sites[y, x]]


@kernel
def _sum_views(stack: Array, weights: Array, sites: Array) -> Array:
    out = np.zeros(stack.shape[1:], np.float32)
    for y in range(len(out)):
        row, shares = out[y], weights[min(y, len(weights) - 1)]
        for view in range(len(stack)):
            even, odd = shares[view, sites[y & 1, 0]] / _WHITE, shares[view, sites[y & 1, 1]] / _WHITE
            source = stack[view, y]
            for x in range(len(row)):
                row[x] += (odd if x & 1 else even) * source[x]
    return out


@kernel
def _add_sprite(
    planes: Array, corners: Array, stack: Array, weights: Array, shading: Array, sites: Array, out: Array
) -> None:
    """In each view, swap the backdrop for the sprite where it covers it."""
    height, width = planes.shape[1:]
    alpha, evens, odds = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for view in range(len(stack)):
        top, left = math.floor(corners[view, 0]), math.floor(corners[view, 1])
        first, last = max(0, left), min(out.shape[1], left + width)
        for y in range(max(0, top), min(len(out), top + height) if first < last else 0):
            shares = weights[min(y, len(weights) - 1), view]
            down = y - corners[view, 0]
            across = left - corners[view, 1]
            one, other = sites[y & 1, first & 1], sites[y & 1, 1 - (first & 1)]
            alpha[:], evens[:], odds[:] = 0, 0, 0
            add_shifted(planes[3], down, across, 1 / 65535, alpha)
            add_shifted(planes[one], down, across, np.float64(shading[view]), evens)
            add_shifted(planes[other], down, across, np.float64(shading[view]), odds)
            row, behind, skip = out[y, first:last], stack[view, y, first:last], first - left
            cover, a, b, even, odd = alpha[skip:], evens[skip:], odds[skip:], shares[one], shares[other]
            for x in range(len(row)):
                hidden, p, q = cover[x] * behind[x], a[x], b[x]
                row[x] += odd * (q - hidden) if x & 1 else even * (p - hidden)
