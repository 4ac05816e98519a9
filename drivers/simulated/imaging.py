"""Add up a scene's views on the sensor. Only the colour that each photosite sees is computed."""

import math
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from lfrig.core.array_cache import kept_array
from lfrig.core.arrays import Array
from lfrig.core.parallel import lean_kernel, over_rows
from lfrig.drivers.simulated.scene import Scene, StreetViews
from lfrig.lightfield import layers, textures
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
        if isinstance(scene.backdrop, StreetViews) and scene.backdrop.is_usual and not any(scene.pan_px_s):
            name = "street-" + "".join("RGB"[colour] for colour in sites.flat)
            self._stacks = kept_array(name, _painting_code(), self._paint_stacks)
        else:
            self._stacks = self._paint_stacks()
        if vignetting:
            self._stacks = self._vignetted(self._stacks)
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
            lines = np.empty((4, sprite.planes.shape[2]), np.float32)
            _add_sprite(sprite.planes, corners, self._stacks[0], weights, shading, self._sites, lines, light)
        return light

    def _paint_stacks(self) -> Array:
        """Uint16 (layout, view, y, x)."""
        scene = self._scene
        stacks = np.empty((len(self._layouts), scene.grid**2, *scene.shape), np.uint16)

        def paint(first: int, last: int) -> None:
            for view in range(first, last):
                picture = scene.backdrop(view)
                for stack, layout in zip(stacks, self._layouts, strict=True):
                    _mosaic(picture, layout, stack[view])

        over_rows(paint, scene.grid**2, math.prod(scene.shape))
        return stacks

    def _vignetted(self, stacks: Array) -> Array:
        shaded = np.empty_like(stacks)

        def shade(first: int, last: int) -> None:
            for view in range(first, last):
                shaded[:, view] = stacks[:, view] * np.outer(*(along[view] for along in self._shading)) + 0.5

        over_rows(shade, stacks.shape[1], math.prod(self._scene.shape))
        return shaded

    def _sums(self, weights: Array) -> list[Array]:
        sums = [np.zeros(self._scene.shape, np.float32) for _ in self._layouts]
        for stack, layout, out in zip(self._stacks, self._layouts, sums, strict=True):
            _sum_views(stack, weights, layout, out)
        return sums


def _painting_code() -> list[str]:
    """All that decides what a kept scene looks like."""
    files = [*sorted(Path(__file__).parent.glob("*.py")), Path(layers.__file__), Path(textures.__file__)]
    return [cv2.__version__, np.__version__, *(file.read_text(encoding="utf-8") for file in files)]


def _mosaic(picture: Array, sites: Array, out: Array) -> None:
    for y, x in np.ndindex(2, 2):
        out[y::2, x::2] = picture[y::2, x::2, sites[y, x]]


@lean_kernel
def _sum_views(stack: Array, weights: Array, sites: Array, out: Array) -> None:
    for y in range(len(out)):
        row, shares = out[y], weights[min(y, len(weights) - 1)]
        for view in range(len(stack)):
            even, odd = shares[view, sites[y & 1, 0]] / _WHITE, shares[view, sites[y & 1, 1]] / _WHITE
            source = stack[view, y]
            for x in range(len(row)):
                row[x] += (odd if x & 1 else even) * source[x]


@lean_kernel
def _add_sprite(
    planes: Array,
    corners: Array,
    stack: Array,
    weights: Array,
    shading: Array,
    sites: Array,
    lines: Array,
    out: Array,
) -> None:
    """In each view, swap the backdrop for the sprite where it covers it.

    Each pixel lies between four of the sprite's, whose clear first row and column are left out.
    `lines` is room for one row of the sprite.
    """
    grid, (height, width) = round(math.sqrt(len(stack))), planes.shape[1:]
    for first_view in range(0, len(stack), grid):  # a row of views shares its vertical shift
        top = math.floor(corners[first_view, 0])
        down = np.float32(corners[first_view, 0] - top)
        for y in range(max(0, top + 1), min(len(out), top + height)):
            for plane in range(4):
                line, upper, lower = lines[plane], planes[plane, y - top - 1], planes[plane, y - top]
                for x in range(width):
                    line[x] = lower[x] + down * (upper[x] - lower[x])
            for view in range(first_view, first_view + grid):
                shares, shade = weights[min(y, len(weights) - 1), view], np.float32(shading[view])
                _add_line(lines, corners[view, 1], stack[view, y], shares, shade, sites[y & 1], out[y])


@lean_kernel
def _add_line(
    lines: Array, corner: float, backdrop: Array, shares: Array, shade: np.float32, colours: Array, out: Array
) -> None:
    """`lines` is one row of a sprite's (rgba, x), which starts at `corner` of the sensor's row `out`."""
    left = math.floor(corner)
    first, last = max(0, left + 1), min(len(out), left + lines.shape[1])
    if first >= last:
        return
    near, far = np.float32(left + 1 - corner), np.float32(corner - left)
    even, odd = colours[first & 1], colours[1 - (first & 1)]
    even_share, odd_share, start = shares[even], shares[odd], first - left - 1
    alphas, evens, odds = lines[3, start:], lines[even, start:], lines[odd, start:]
    row, behind, per_word = out[first:last], backdrop[first:last], np.float32(1) / _WHITE
    for x in range(len(row)):
        hidden = (far * alphas[x] + near * alphas[x + 1]) * np.float32(behind[x]) * per_word
        on_even = even_share * (shade * (far * evens[x] + near * evens[x + 1]) - hidden)
        on_odd = odd_share * (shade * (far * odds[x] + near * odds[x + 1]) - hidden)
        row[x] += on_even + np.float32(np.int32(x) & np.int32(1)) * (on_odd - on_even)  # a branch is slower
