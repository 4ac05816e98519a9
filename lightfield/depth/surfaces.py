"""From the costs of each label, (y, label, x), to the disparities of smooth surfaces."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel
from lfrig.lightfield.depth.areas import falling, highest, lowest
from lfrig.lightfield.depth.costs import PER_NAT, Costs

RIGHT_WITHIN_PX = 0.3
_LEAST_PRECISION = 11.0  # 1 / px²: weaker evidence hardly moves a disparity
_LEAST_JUMP_PX = 0.6
_RIVALS_PX = 7  # the side of the square in which other surfaces are looked for


class Depth(NamedTuple):
    disparity: Floats
    confidence: Floats  # the chance of being within RIGHT_WITHIN_PX


class BestLabels(NamedTuple):
    label: Array  # int32: that of least total cost
    mean_px: Floats  # of the disparities, each weighted by its likelihood
    spread_px: Floats  # their standard deviation


def choose(totals: Array, disparities: Floats, temperature: float) -> BestLabels:
    """A label whose total is higher by `temperature` is taken to be 1/e as likely."""
    shape = (totals.shape[0], totals.shape[2])
    best = BestLabels(np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.float32))
    _choose(totals, disparities, np.float32(1 / temperature), best)
    return best


def sharpened(totals: Floats, disparities: Floats, best: BestLabels) -> Floats:
    """Where one label stands out, the vertex of the parabola through it, and elsewhere the mean."""
    terms = np.empty((2, *best.label.shape), np.float32)
    _parabolas(totals, disparities, best.label, terms)
    vertex, mean = terms[1] / np.maximum(terms[0], 1e-6), best.mean_px
    gap = np.gradient(disparities)[best.label]
    return np.where((best.spread_px < gap) & (np.abs(vertex - mean) < gap), vertex, mean)


def polish(
    costs: Costs, disparities: Floats, best: BestLabels, radius: int, gate_px: float
) -> tuple[Floats, Floats]:
    """Disparities between the labels, and their precision (1 / px²) from the costs nearby.

    Each pixel's costs give a parabola. Those of neighbours on the same surface are added up.
    """
    terms = np.empty((2, *best.label.shape), np.float32)
    _parabolas(costs, disparities, best.label, terms)
    terms /= PER_NAT
    for axis in (0, 1):
        terms = _add_alike(terms, best.mean_px, radius, np.float32(gate_px), axis)
    precision, pull = np.maximum(terms[0], 0), terms[1] - terms[0] * best.mean_px
    nudge = np.clip(pull / (precision + np.float32(_LEAST_PRECISION)), -gate_px / 2, gate_px / 2)
    return best.mean_px + nudge, precision


def rival_costs(costs: Costs, best: BestLabels) -> Floats:
    """(3, y, x), in nats: each pixel's cost at its own label, and at the lowest and highest nearby."""
    own, out = best.label.astype(np.uint8), np.empty((3, *best.label.shape), np.float32)
    for labels, plane in zip((own, lowest(own, _RIVALS_PX), highest(own, _RIVALS_PX)), out, strict=True):
        _pick(costs, labels, plane)
    return out


def seen_from(disparity: Array, steps: float, planes: Iterable[Array]) -> list[Array]:
    """The ([colour,] y, x) planes as seen from `steps` views further along both the rows and the columns."""
    places = np.indices(disparity.shape, np.float32)

    def moved(plane: Array, by: Array) -> Array:
        if plane.ndim == 3:
            return np.stack([moved(colour, by) for colour in plane])
        ys, xs = places + by * np.float32(steps)
        return cv2.remap(plane, xs, ys, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    # The nearest thing around may have moved in front. What it uncovers takes the farther of two tries.
    nearest = highest(disparity, 13)
    first = moved(disparity, nearest)
    second = moved(disparity, first)
    used = np.where(second > first + _LEAST_JUMP_PX, nearest, first)
    return [moved(plane, used) for plane in planes]


@kernel
def _choose(totals: Array, disparities: Floats, coldness: np.float32, best: BestLabels) -> None:
    height, labels, width = totals.shape
    least, mass, zero = np.empty(width, np.float32), np.empty(width, np.float32), np.float32(0)
    for y in range(height):
        chosen, mean, spread = best.label[y], best.mean_px[y], best.spread_px[y]
        least[:], chosen[:], mass[:], mean[:], spread[:] = 1e30, 0, 0, 0, 0
        for label in range(labels):
            total = totals[y, label]
            for x in range(width):
                value = np.float32(total[x])
                chosen[x] = np.int32(label) if value < least[x] else chosen[x]
                least[x] = min(least[x], value)
        for label in range(labels):
            total, disparity = totals[y, label], disparities[label]
            for x in range(width):
                share = falling((np.float32(total[x]) - least[x]) * coldness)
                mass[x] += share
                mean[x] += share * disparity
                spread[x] += share * disparity * disparity
        for x in range(width):
            mean[x] /= mass[x]
            spread[x] = np.sqrt(max(spread[x] / mass[x] - mean[x] * mean[x], zero))


@kernel
def _parabolas(costs: Array, disparities: Floats, labels: Array, terms: Floats) -> None:
    """The curvature, and that times the place of the vertex."""
    height, count, width = costs.shape
    for y in range(height):
        for x in range(width):
            label = min(max(labels[y, x], 1), count - 2)
            far, middle, near = disparities[label - 1], disparities[label], disparities[label + 1]
            far_slope = np.float32(costs[y, label, x] - costs[y, label - 1, x]) / (middle - far)
            near_slope = np.float32(costs[y, label + 1, x] - costs[y, label, x]) / (near - middle)
            curvature = np.float32(2) * (near_slope - far_slope) / (near - far)
            terms[0, y, x] = curvature
            terms[1, y, x] = curvature * np.float32(0.5) * (far + middle) - far_slope


@kernel
def _add_alike(terms: Floats, disparity: Floats, radius: int, gate: np.float32, axis: int) -> Floats:
    """Along one axis, over the neighbours whose disparity is within `gate`."""
    height, width = disparity.shape
    out = np.zeros_like(terms)
    for y in range(height):
        for step in range(-radius, radius + 1):
            row, shift = (y + step, 0) if axis == 0 else (y, step)
            start, stop = max(0, -shift), min(width, width - shift)
            if not (0 <= row < height and start < stop):
                continue
            own, other = disparity[y, start:stop], disparity[row, start + shift :]
            for term in range(len(terms)):
                total, values = out[term, y, start:stop], terms[term, row, start + shift :]
                for x in range(len(own)):
                    total[x] += values[x] * np.float32(abs(other[x] - own[x]) < gate)
    return out


@lean_kernel
def _pick(costs: Costs, labels: Array, out: Floats) -> None:
    for y in range(len(out)):
        for x in range(out.shape[1]):
            out[y, x] = costs[y, labels[y, x], x] / PER_NAT
