"""One row of one view: where its pixels look in the central image, what they find, and their residuals.

All of it is in 16 bits, of which a register holds twice as many as floats.
"""

from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.parallel import lean_kernel
from lfrig.models.kernels.packed import (
    ONE,
    SHIFT_STEPS,
    Packed,
    Places,
    Shorts,
    columns_at,
    look_up,
    origins,
    shifted,
    store_pixels,
)
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    WHOLE,
    filled,
    fraction_of,
    load,
    shorts,
    store,
)
from lfrig.models.layout import FLOWS

assert FLOWS == 3, "`locate` names each flow, so that its weights stay in registers"
# Trained weights stay below these, so a view is rounded alike whichever others are drawn with it.
_USUAL_MOST_FLOW_WEIGHT, _USUAL_MOST_RESIDUAL_WEIGHT = np.float32(4.5), np.float32(0.1)


class ViewWeights(NamedTuple):
    """The flow mix and the residual mix, as int16 fractions."""

    gains: Floats  # turn the flow planes, and then the residual planes, into int16
    flow: Shorts  # (view, yx, flow)
    residual: Shorts  # (view, residual, rgb or grey, lane)

    @classmethod
    def of(cls, flow_mix: Floats, residual_mix: Floats) -> "ViewWeights":
        flow_scales, flow = _as_fractions(flow_mix, _USUAL_MOST_FLOW_WEIGHT)
        residual_scales, residual = _as_fractions(residual_mix, _USUAL_MOST_RESIDUAL_WEIGHT)
        gains = np.concatenate([flow_scales * SHIFT_STEPS, residual_scales * ONE], dtype=np.float32)
        in_every_lane = np.repeat(residual.transpose(0, 2, 1)[..., None], LANES, axis=3)
        return cls(gains, flow, np.ascontiguousarray(in_every_lane))


def _as_fractions(mix: Floats, usual_most: np.float32) -> tuple[Floats, Shorts]:
    scales = np.maximum(np.abs(mix).max(axis=(0, 1)) * np.float32(1.001), usual_most)
    return scales, np.rint(mix / scales * WHOLE).astype(np.int16, order="C")


@lean_kernel
def shorten_planes(rows: Floats, gains: Floats, out: Shorts) -> None:
    for index in range(len(out)):
        gain = gains[index]
        for x in range(0, out.shape[1], LANES):
            store(load(rows, index, x) * gain, out, index, x)


@lean_kernel
def locate(image: Packed, flows: Shorts, mix: Shorts, y: int, places: Places) -> None:
    """Where each pixel of a view's row looks in the image. `mix` is the view's (yx, flow)."""
    height, width = image.shape
    y0, y1, y2, x0, x1, x2 = mix[0, 0], mix[0, 1], mix[0, 2], mix[1, 0], mix[1, 1], mix[1, 2]
    rows = origins(shorts(filled(y)), height)
    for x in range(0, len(places.pixels), LANES):
        first, second, third = load(flows, 0, x), load(flows, 1, x), load(flows, 2, x)
        lower = fraction_of(first, y0) + fraction_of(second, y1) + fraction_of(third, y2)
        right = fraction_of(first, x0) + fraction_of(second, x1) + fraction_of(third, x2)
        row, down = shifted(rows, lower)
        column, across = shifted(columns_at(places, x), right)
        store_pixels(row, column, width, places.pixels, x)
        store(down, places.down, x)
        store(across, places.across, x)


@lean_kernel
def warp_row(image: Packed, places: Places, colours: Shorts) -> None:
    for x in range(0, len(places.pixels), LANES):
        red, green, blue = look_up(image, places.pixels, x, load(places.down, x), load(places.across, x))
        store(red, colours, 0, x)
        store(green, colours, 1, x)
        store(blue, colours, 2, x)


@lean_kernel
def add_residuals(residuals: Shorts, fractions: Shorts, colours: Shorts) -> None:
    """`fractions` is one view's."""
    if fractions.shape[1] == 1:
        _add_grey_residuals(residuals, fractions, colours)
    else:
        _add_coloured_residuals(residuals, fractions, colours)


@lean_kernel
def _add_coloured_residuals(residuals: Shorts, fractions: Shorts, colours: Shorts) -> None:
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
def _add_grey_residuals(residuals: Shorts, fractions: Shorts, colours: Shorts) -> None:
    for x in range(0, colours.shape[1], STEP_PX):
        on = x + LANES
        grey = next_grey = shorts(filled(0))
        for index in range(len(fractions)):
            weight = load(fractions, index, 0, 0)
            grey += fraction_of(load(residuals, index, x), weight)
            next_grey += fraction_of(load(residuals, index, on), weight)
        for colour in range(3):
            store(load(colours, colour, x) + grey, colours, colour, x)
            store(load(colours, colour, on) + next_grey, colours, colour, on)
