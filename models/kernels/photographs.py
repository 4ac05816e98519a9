"""Take an estimate through the patterns again, and carry errors back, without ever storing its views."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.packed import ONE, Packed, Places, Shorts, empty_places, start_span
from lfrig.models.kernels.planes import plane_rows, plane_scratch
from lfrig.models.kernels.render import Warp, light_curve
from lfrig.models.kernels.rows import fill_rows, write_rows
from lfrig.models.kernels.sensor import sample_row, to_root
from lfrig.models.kernels.shots import SensorSamples
from lfrig.models.kernels.vectors import (
    LANES,
    floats,
    load,
    load_edged,
    span_px,
    store,
    store_clipped,
    variable,
)
from lfrig.models.kernels.warping import ViewWeights, add_residuals, locate, shorten_planes, warp_row
from lfrig.models.layout import CARRIED_GAIN, FIRST_FLOW, FLOWS, NUDGE_PX

CARRIED_ZERO = 0.5  # errors are packed as this plus CARRIED_GAIN times themselves


class FrameErrors(NamedTuple):
    """How the frames differ from an estimate's photographs."""

    lacking: Floats  # (pattern, colour, y, x); if `plain`, then the patterns again without the residuals
    slopes: Floats  # (sum × rgb, y, x): how weighted sums of the views change when the disparity is nudged
    disparity: Floats  # (1, y, x): the first flow plane


class _Photographer(NamedTuple):
    weights: Floats  # (view, pattern)
    slope_weights: Floats  # (view, sum)
    curve: Floats
    rooted: bool
    mono: bool


def compare(
    warp: Warp,
    samples: SensorSamples,
    weights: Floats,
    slope_weights: Floats,
    rooted: bool,
    mono: bool,
    plain: bool,
) -> FrameErrors:
    """Photograph an estimate, and take that from the frames.

    Args:
        warp: The estimate.
        samples: The frames.
        weights: (pattern, view).
        slope_weights: (sum, view).
        rooted: Whether both hold the root of light.
        mono: Whether frames of one colour are grey, and not mosaics.
        plain: Also compare with the estimate less its residuals.
    """
    count, colours, height, width = samples.values.shape
    out = FrameErrors(
        lacking=recycled_empty((2 * count if plain else count, colours, height, width), np.float32),
        slopes=recycled_empty((3 * len(slope_weights), height, width), np.float32),
        disparity=recycled_empty((1, height, width), np.float32),
    )
    photographer = _Photographer(
        weights.T.copy(), slope_weights.T.copy() / np.float32(ONE), light_curve(rooted), rooted, mono
    )
    mixes = ViewWeights.of(warp.flow_mix, warp.residual_mix)
    work = partial(_compare, warp, mixes, photographer, samples, span_px(width), out)
    over_rows(work, height, width * weights.shape[1])
    return out


@lean_kernel
def carry_back(
    errors: Packed,
    flows: Shorts,
    backward: Shorts,
    weights: Floats,
    y: int,
    left: int,
    places: Places,
    colours: Shorts,
    out: Floats,
) -> None:
    """Move each frame's error from every view to the centre, and add up, as (pattern × rgb, x).

    `backward` is minus `ViewWeights.flow`, and `weights` is (pattern, view).
    `places` and `colours` are scratch.
    """
    fill_rows(out, -CARRIED_ZERO / CARRIED_GAIN)
    start_span(places, left, errors.shape[2])
    for view in range(len(backward)):
        locate(errors[0], flows, backward[view], y, places)
        for index in range(len(weights)):
            if weights[index, view]:
                warp_row(errors[index], places, colours)
                _add_values(colours, weights[index, view] / (CARRIED_GAIN * ONE), out[3 * index :])


@lean_kernel
def _add_values(colours: Shorts, weight: float, sums: Floats) -> None:
    for x in range(0, colours.shape[1], LANES):
        for colour in range(3):
            store(load(sums, colour, x) + floats(load(colours, colour, x)) * weight, sums, colour, x)


@lean_kernel
def _add_light(colours: Shorts, curve: Floats, weights: Floats, sums: Floats) -> None:
    """To the (pattern × rgb, x) sums."""
    square, scale = curve[0], curve[1]
    for x in range(0, colours.shape[1], LANES):
        red, green, blue = (
            floats(load(colours, 0, x)),
            floats(load(colours, 1, x)),
            floats(load(colours, 2, x)),
        )
        red, green = red * (np.abs(red) * square + scale), green * (np.abs(green) * square + scale)
        blue = blue * (np.abs(blue) * square + scale)
        for index in range(len(weights)):
            weight, row = weights[index], 3 * index
            if weight:
                store(load(sums, row, x) + red * weight, sums, row, x)
                store(load(sums, row + 1, x) + green * weight, sums, row + 1, x)
                store(load(sums, row + 2, x) + blue * weight, sums, row + 2, x)


@lean_kernel
def _add_slopes(warped: Shorts, nudged: Shorts, weights: Floats, sums: Floats) -> None:
    for index in range(len(weights)):
        weight = weights[index]
        for x in range(0, warped.shape[1], LANES):
            for colour in range(3):
                change, row = floats(load(nudged, colour, x) - load(warped, colour, x)), 3 * index + colour
                store(load(sums, row, x) + change * weight, sums, row, x)


@lean_kernel
def _store_lacking(
    light: Floats, photographer: _Photographer, samples: SensorSamples, y: int, left: int, out: Floats
) -> None:
    """What the (pattern × rgb, x) light lacks of the samples. The light is overwritten."""
    for index in range(len(out)):
        pattern, rgb = index % len(samples.values), light[3 * index :]
        if out.shape[1] == 1:
            sample_row(rgb, samples.odd[pattern], photographer.mono, y, left, rgb[0])
        for colour in range(out.shape[1]):
            for x in range(0, light.shape[1], LANES):
                again = to_root(load(rgb, colour, x)) if photographer.rooted else load(rgb, colour, x)
                taken = load_edged(samples.values, pattern, colour, y, left + x)
                store_clipped(taken - again, out, index, colour, y, left + x)


@kernel
def _compare(
    warp: Warp,
    mixes: ViewWeights,
    photographer: _Photographer,
    samples: SensorSamples,
    span: int,
    out: FrameErrors,
    first: int,
    last: int,
) -> None:
    count = len(mixes.gains)
    rows, planes = np.empty((count, span), np.float32), np.empty((count, span), np.int16)
    nudged_flows = np.empty((FLOWS, span), np.int16)
    colours, nudged = np.empty((3, span), np.int16), np.empty((3, span), np.int16)
    light, slopes = (
        np.empty((3 * len(out.lacking), span), np.float32),
        np.empty((len(out.slopes), span), np.float32),
    )
    plain, places, scratch = light[3 * len(samples.values) :], empty_places(span), plane_scratch(span)
    for y in range(first, last):
        for left in range(0, warp.image.shape[1], span):
            plane_rows(warp.planes, variable(FIRST_FLOW), y, left, rows, scratch)
            shorten_planes(rows, mixes.gains, planes)
            write_rows(rows, out.disparity, y, left)
            for x in range(0, span, LANES):
                store(load(rows, 0, x) + NUDGE_PX, rows, 0, x)
            shorten_planes(rows, mixes.gains, nudged_flows)
            start_span(places, left, warp.image.shape[1])
            fill_rows(light, 0.0)
            fill_rows(slopes, 0.0)
            for view in range(len(warp.flow_mix)):
                locate(warp.image, nudged_flows, mixes.flow[view], y, places)
                warp_row(warp.image, places, nudged)
                locate(warp.image, planes, mixes.flow[view], y, places)
                warp_row(warp.image, places, colours)
                _add_slopes(colours, nudged, photographer.slope_weights[view], slopes)
                if len(plain):
                    _add_light(colours, photographer.curve, photographer.weights[view], plain)
                add_residuals(planes[FLOWS:], mixes.residual[view], colours)
                _add_light(colours, photographer.curve, photographer.weights[view], light)
            _store_lacking(light, photographer, samples, y, left, out.lacking)
            write_rows(slopes, out.slopes, y, left)
