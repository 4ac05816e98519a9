"""Expand a compact light field into views, a piece of a row at a time so that the work stays in cache.

Lookups and residuals are in the 16-bit units of `packed`, of which a register holds twice as many as floats.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.lightfield.colour import LEVELS
from lfrig.models import layout
from lfrig.models.kernels.packed import (
    ONE,
    SUBPIXELS,
    Packed,
    Places,
    Shorts,
    empty_packed,
    empty_places,
    look_up,
    pack_row,
    split_position,
)
from lfrig.models.kernels.planes import Planes, plane_rows, plane_scratch
from lfrig.models.kernels.rows import mix_rows
from lfrig.models.kernels.sensor import UNMOVED, colour_rows
from lfrig.models.kernels.shots import SolverInputs
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    clamped,
    counting,
    floats,
    fraction_of,
    load,
    prefetch,
    span_px,
    store,
    store_clipped,
    variable,
)
from lfrig.models.layout import BRIGHTEST, DARKEST, FIRST_FLOW, FLOWS

assert FLOWS == 3, "`locate` names each flow, so that its weights stay in registers"
_CACHE_LINE_BYTES = 64
_TWICE_TOE = round(2 * layout.ROOT_TOE * 2 * ONE)
# Trained residual weights stay below this, so a view is rounded alike whichever others are drawn with it.
_USUAL_MOST_WEIGHT = np.float32(0.1)


class MixTables(NamedTuple):
    flow: Floats  # (view, yx, flow)
    residual: Floats  # (view, rgb, residual)
    deblurring: Floats | None = None  # (pattern, row, column) taps

    @property
    def between_views(self) -> np.float32:
        """How far neighbouring views lie apart, per unit of the first flow plane."""
        return np.float32((self.flow[-1, 0, 0] - self.flow[0, 0, 0]) / (math.isqrt(len(self.flow)) - 1))


class Warp(NamedTuple):
    """All that views are made from."""

    image: Packed
    planes: Planes
    flow_mix: Floats
    residual_mix: Floats


class ResidualWeights(NamedTuple):
    """A residual mix for 16-bit arithmetic."""

    gains: Floats  # turn each plane into int16
    fractions: Shorts  # (view, residual, rgb, lane)

    @classmethod
    def of(cls, mix: Floats) -> "ResidualWeights":
        scales = np.maximum(np.abs(mix).max(axis=(0, 1)) * np.float32(1.001), _USUAL_MOST_WEIGHT)
        fractions = np.rint(mix / scales * SUBPIXELS).astype(np.int16).transpose(0, 2, 1)
        return cls(scales * ONE, np.ascontiguousarray(np.repeat(fractions[..., None], LANES, axis=3)))


class _Levels(NamedTuple):
    """From int16 values to those of an output: `light_curve` in its units, and its range."""

    square: float
    scale: float
    low: float
    high: float
    usual_bytes: bool  # roots go to eight bits with no gain


def central_image(shots: SolverInputs, planes: Planes) -> Packed:
    """The packed image that views are warped from: the mean frame, sharpened."""
    count, _, height, width = shots.frames.shape
    matrix = np.hstack([layout.TO_RGB * layout.COLOUR_UNIT, *[np.eye(3) / count] * count], dtype=np.float32)
    image = empty_packed((height, width))
    work = partial(_sharpen, shots.frames, UNMOVED, shots.mono, planes, matrix, span_px(width), image)
    over_rows(work, height, width)
    return image


def render(warp: Warp, out: Array, corner: tuple[int, int], gain: float, rooted: bool) -> None:
    """Fill `out`, (view, colour, y, x), with the window whose (top, left) is given."""
    unit, low, high = LEVELS[out.dtype]
    square, scale = light_curve(rooted) * unit * gain
    levels = _Levels(float(square), float(scale), low, high, rooted and gain == 1 and out.dtype == np.uint8)
    views, _, height, width = out.shape
    weights, span = ResidualWeights.of(warp.residual_mix), span_px(width + corner[1] % 2)
    over_rows(partial(_render, warp, weights, levels, corner, span, out), height, width * views)


def light_curve(rooted: bool) -> Floats:
    """(a, b), for which an int16 value stands for the light `value × (a × |value| + b)`."""
    return np.array([1 / ONE**2, 2 * layout.ROOT_TOE / ONE] if rooted else [0, 1 / ONE], np.float32)


@lean_kernel
def locate(image: Packed, flows: Floats, mix: Floats, y: float, left: float, places: Places) -> None:
    """Where each pixel of a view's row looks in the image. `mix` is the view's (yx, flow)."""
    height, width = image.shape
    y0, y1, y2 = mix[0, 0] * SUBPIXELS, mix[0, 1] * SUBPIXELS, mix[0, 2] * SUBPIXELS
    x0, x1, x2 = mix[1, 0] * SUBPIXELS, mix[1, 1] * SUBPIXELS, mix[1, 2] * SUBPIXELS
    columns = (floats(counting(0)) + left) * SUBPIXELS
    for x in range(0, len(places.pixels), LANES):
        first, second, third = load(flows, 0, x), load(flows, 1, x), load(flows, 2, x)
        row, down = split_position(y * SUBPIXELS + y0 * first + y1 * second + y2 * third, height)
        column, across = split_position(columns + x0 * first + x1 * second + x2 * third, width)
        store(row * width + column, places.pixels, x)
        store(down, places.down, x)
        store(across, places.across, x)
        columns += LANES * SUBPIXELS


@lean_kernel
def warp_row(image: Packed, places: Places, colours: Shorts) -> None:
    for x in range(0, len(places.pixels), LANES):
        red, green, blue = look_up(image, places.pixels, x, load(places.down, x), load(places.across, x))
        store(red, colours, 0, x)
        store(green, colours, 1, x)
        store(blue, colours, 2, x)


@lean_kernel
def shorten_residuals(rows: Floats, gains: Floats, out: Shorts) -> None:
    for index in range(len(gains)):
        gain = gains[index]
        for x in range(0, out.shape[1], LANES):
            store(load(rows, index, x) * gain, out, index, x)


@lean_kernel
def add_residuals(residuals: Shorts, fractions: Shorts, colours: Shorts) -> None:
    """Two vectors at a time, so that each weight that is loaded serves both."""
    for x in range(0, colours.shape[1], STEP_PX):
        on = x + LANES
        red, green, blue = load(colours, 0, x), load(colours, 1, x), load(colours, 2, x)
        next_red, next_green, next_blue = load(colours, 0, on), load(colours, 1, on), load(colours, 2, on)
        for index in range(len(fractions)):
            plane, next_plane = load(residuals, index, x), load(residuals, index, on)
            r, g, b = load(fractions, index, 0, 0), load(fractions, index, 1, 0), load(fractions, index, 2, 0)
            red, next_red = red + fraction_of(plane, r), next_red + fraction_of(next_plane, r)
            green, next_green = green + fraction_of(plane, g), next_green + fraction_of(next_plane, g)
            blue, next_blue = blue + fraction_of(plane, b), next_blue + fraction_of(next_plane, b)
        store(red, colours, 0, x)
        store(green, colours, 1, x)
        store(blue, colours, 2, x)
        store(next_red, colours, 0, on)
        store(next_green, colours, 1, on)
        store(next_blue, colours, 2, on)


@lean_kernel
def _store_light(colours: Shorts, levels: _Levels, view: Array, y: int, left: int) -> None:
    for colour in range(len(view)):
        for x in range(0, colours.shape[1], LANES):
            values = floats(load(colours, colour, x))
            light = values * (np.abs(values) * levels.square + levels.scale)
            store_clipped(clamped(light, levels.low, levels.high), view, colour, y, left + x)


@lean_kernel
def _store_usual_bytes(colours: Shorts, view: Bytes, y: int, left: int) -> None:
    """As `_store_light`, to a hundredth of a level, and more than twice as fast."""
    for colour in range(len(view)):
        for x in range(0, colours.shape[1], LANES):
            roots = clamped(load(colours, colour, x), 0, ONE - 1)
            light = fraction_of(4 * roots, 2 * roots + _TWICE_TOE)  # 1 is 2 × ONE here
            store_clipped(fraction_of(light, 255 * SUBPIXELS // (2 * ONE)), view, colour, y, left + x)


@kernel
def _render(
    warp: Warp,
    weights: ResidualWeights,
    levels: _Levels,
    corner: tuple[int, int],
    span: int,
    out: Array,
    first: int,
    last: int,
) -> None:
    count = len(weights.gains)
    rows, residuals = np.empty((FLOWS + count, span), np.float32), np.empty((count, span), np.int16)
    colours, places, scratch = np.empty((3, span), np.int16), empty_places(span), plane_scratch(span)
    top, left = corner
    for y in range(first, last):
        for x in range(-(left & 1), out.shape[3], span):
            plane_rows(warp.planes, variable(FIRST_FLOW), top + y, left + x, rows, scratch)
            shorten_residuals(rows[FLOWS:], weights.gains, residuals)
            _draw_views(warp, weights, levels, rows, residuals, places, colours, corner, y, x, out)


@lean_kernel
def _draw_views(
    warp: Warp,
    weights: ResidualWeights,
    levels: _Levels,
    flows: Floats,
    residuals: Shorts,
    places: Places,
    colours: Shorts,
    corner: tuple[int, int],
    y: int,
    x: int,
    out: Array,
) -> None:
    line_px = _CACHE_LINE_BYTES // out.itemsize
    for view in range(len(out)):
        for colour in range(out.shape[1]):
            for line in range(colours.shape[1] * out.itemsize // _CACHE_LINE_BYTES + 1):
                prefetch(out, view, colour, y, x + line * line_px)
        locate(warp.image, flows, warp.flow_mix[view], float(corner[0] + y), float(corner[1] + x), places)
        warp_row(warp.image, places, colours)
        add_residuals(residuals, weights.fractions[view], colours)
        if levels.usual_bytes:
            _store_usual_bytes(colours, out[view].view(np.uint8), y, x)
        else:
            _store_light(colours, levels, out[view], y, x)


@kernel
def _sharpen(
    frames: Floats,
    odd: Bytes,
    mono: bool,
    planes: Planes,
    matrix: Floats,
    span: int,
    image: Packed,
    first: int,
    last: int,
) -> None:
    rows, rgb = np.empty((matrix.shape[1], span), np.float32), np.empty((3, span), np.float32)
    scratch = plane_scratch(span)
    for y in range(first, last):
        for left in range(0, image.shape[1], span):
            plane_rows(planes, variable(0), y, left, rows[:3], scratch)
            for index in range(len(frames)):
                colour_rows(frames[index], odd, mono, y, left, rows[3 * index + 3 : 3 * index + 6])
            mix_rows(matrix, rows, rgb)
            pack_row(rgb, DARKEST, BRIGHTEST, image, y, left)
