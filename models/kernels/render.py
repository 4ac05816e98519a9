"""Expand a compact light field into views, a piece of a row at a time so that the work stays in cache."""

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
    Packed,
    Places,
    Shorts,
    empty_packed,
    empty_places,
    pack_row,
    start_span,
)
from lfrig.models.kernels.planes import Planes, plane_rows, plane_scratch
from lfrig.models.kernels.rows import mix_rows
from lfrig.models.kernels.sensor import UNMOVED, colour_rows
from lfrig.models.kernels.shots import SolverInputs
from lfrig.models.kernels.vectors import (
    LANES,
    WHOLE,
    clamped,
    floats,
    fraction_of,
    load,
    prefetch,
    span_px,
    store_clipped,
    variable,
)
from lfrig.models.kernels.warping import ViewWeights, add_residuals, locate, shorten_planes, warp_row
from lfrig.models.layout import BRIGHTEST, DARKEST, FIRST_FLOW, FLOWS

_CACHE_LINE_BYTES = 64
_MOST_SPAN_PX = 768  # longer than elsewhere, since each view starts afresh on each span
_TWICE_TOE = round(2 * layout.ROOT_TOE * 2 * ONE)


class MixTables(NamedTuple):
    flow: Floats  # (view, yx, flow)
    residual: Floats  # (view, rgb or grey, residual)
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
    weights, span = (
        ViewWeights.of(warp.flow_mix, warp.residual_mix),
        span_px(width + corner[1] % 2, _MOST_SPAN_PX),
    )
    over_rows(partial(_render, warp, weights, levels, corner, span, out), height, width * views)


def light_curve(rooted: bool) -> Floats:
    """(a, b), for which an int16 value stands for the light `value × (a × |value| + b)`."""
    return np.array([1 / ONE**2, 2 * layout.ROOT_TOE / ONE] if rooted else [0, 1 / ONE], np.float32)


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
            store_clipped(fraction_of(light, 255 * WHOLE // (2 * ONE)), view, colour, y, left + x)


@kernel
def _render(
    warp: Warp,
    weights: ViewWeights,
    levels: _Levels,
    corner: tuple[int, int],
    span: int,
    out: Array,
    first: int,
    last: int,
) -> None:
    count = len(weights.gains)
    rows, planes = np.empty((count, span), np.float32), np.empty((count, span), np.int16)
    colours, places, scratch = np.empty((3, span), np.int16), empty_places(span), plane_scratch(span)
    top, left = corner
    for y in range(first, last):
        for x in range(-(left & 1), out.shape[3], span):
            plane_rows(warp.planes, variable(FIRST_FLOW), top + y, left + x, rows, scratch)
            shorten_planes(rows, weights.gains, planes)
            _draw_views(warp.image, weights, levels, planes, places, colours, corner, y, x, out)


@lean_kernel
def _draw_views(
    image: Packed,
    weights: ViewWeights,
    levels: _Levels,
    planes: Shorts,
    places: Places,
    colours: Shorts,
    corner: tuple[int, int],
    y: int,
    x: int,
    out: Array,
) -> None:
    start_span(places, corner[1] + x, image.shape[1])
    line_px = _CACHE_LINE_BYTES // out.itemsize
    for view in range(len(out)):
        for colour in range(out.shape[1]):
            for line in range(colours.shape[1] * out.itemsize // _CACHE_LINE_BYTES + 1):
                prefetch(out, view, colour, y, x + line * line_px)
        locate(image, planes, weights.flow[view], corner[0] + y, places)
        warp_row(image, places, colours)
        add_residuals(planes[FLOWS:], weights.residual[view], colours)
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
