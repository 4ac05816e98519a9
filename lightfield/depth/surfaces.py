"""From costs, float32 (y, label, x), to smooth surfaces with sharp outlines."""

from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel
from lfrig.lightfield.depth.areas import falling, highest, lowest

_LEAST_PRECISION = 11.0  # 1 / px²: weaker evidence hardly moves a disparity
_LEAST_JUMP_PX = 0.6
_ACROSS_OUTLINE_PX = 1.6  # how far to either side an outline's colours are read
_FAINT_OUTLINE = 0.08  # of white


class Depth(NamedTuple):
    disparity: Floats
    confidence: Floats  # the chance of being within 0.3 px


class Choice(NamedTuple):
    label: Array  # int32: that of least total cost
    mean_px: Floats  # of the disparities, each weighted by its likelihood
    spread_px: Floats  # their standard deviation


def choose(totals: Floats, disparities: Floats, temperature: float) -> Choice:
    """`temperature` makes up for evidence that the paths count more than once."""
    shape = (totals.shape[0], totals.shape[2])
    choice = Choice(np.empty(shape, np.int32), np.empty(shape, np.float32), np.empty(shape, np.float32))
    _choose(totals, disparities, np.float32(1 / temperature), choice)
    return choice


def sharpened(totals: Floats, disparities: Floats, choice: Choice) -> Floats:
    """Where one label stands out, the vertex of the parabola through it, and elsewhere the mean."""
    terms = np.empty((2, *choice.label.shape), np.float32)
    _parabolas(totals, disparities, choice.label, terms)
    vertex, mean = terms[1] / np.maximum(terms[0], 1e-6), choice.mean_px
    gap = np.gradient(disparities)[choice.label]
    return np.where((choice.spread_px < gap) & (np.abs(vertex - mean) < gap), vertex, mean)


def polish(
    costs: Floats, disparities: Floats, choice: Choice, radius: int, gate_px: float
) -> tuple[Floats, Floats]:
    """Disparities between the labels, and their precision (1 / px²) from the costs nearby.

    Each pixel's costs give a parabola. Those of neighbours on the same surface are added up.
    """
    terms = np.empty((2, *choice.label.shape), np.float32)
    _parabolas(costs, disparities, choice.label, terms)
    for axis in (0, 1):
        terms = _add_alike(terms, choice.mean_px, radius, np.float32(gate_px), axis)
    precision, pull = np.maximum(terms[0], 0), terms[1] - terms[0] * choice.mean_px
    nudge = np.clip(pull / (precision + np.float32(_LEAST_PRECISION)), -gate_px / 2, gate_px / 2)
    return choice.mean_px + nudge, precision


def chance(log_odds: float, *signs: tuple[float, float, Array]) -> Floats:
    """A logistic model, fitted to scenes of known depth.

    Each sign is (weight, floor, plane), and adds `weight × log(floor + plane)` to the odds.
    """
    against = np.full(signs[0][2].shape, -log_odds, np.float32)
    for weight, floor, plane in signs:
        cv2.scaleAdd(cv2.log(plane + np.float32(floor)), -weight, against, against)
    return np.asarray(1 / (1 + cv2.exp(against)))


def seen_from(depth: Depth, steps: float) -> Depth:
    """From a viewpoint a fraction of a view further along both the rows and the columns."""
    places = np.indices(depth.disparity.shape, np.float32)

    def moved(plane: Array, disparity: Array) -> Array:
        ys, xs = places + disparity * np.float32(steps)
        return cv2.remap(plane, xs, ys, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    # The nearest thing around may have moved in front. What it uncovers takes the farther of two tries.
    nearest = highest(depth.disparity, 13)
    first = moved(depth.disparity, nearest)
    second = moved(depth.disparity, first)
    used = np.where(second > first + _LEAST_JUMP_PX, nearest, first)
    return Depth(moved(depth.disparity, used), moved(depth.confidence, used))


def settle_outlines(disparity: Floats, guide: Floats) -> None:
    """Move each pixel at a jump towards the side whose colour it has. Matching fattens near things."""
    down, across = (cv2.Sobel(disparity, cv2.CV_32F, *order, ksize=3) for order in ((0, 1), (1, 0)))
    _settle(lowest(disparity, 3), highest(disparity, 3), down, across, guide, disparity)


@kernel
def _choose(totals: Floats, disparities: Floats, coldness: np.float32, choice: Choice) -> None:
    height, labels, width = totals.shape
    least, mass, zero = np.empty(width, np.float32), np.empty(width, np.float32), np.float32(0)
    for y in range(height):
        best, mean, spread = choice.label[y], choice.mean_px[y], choice.spread_px[y]
        least[:], best[:], mass[:], mean[:], spread[:] = 1e30, 0, 0, 0, 0
        for label in range(labels):
            total = totals[y, label]
            for x in range(width):
                best[x] = np.int32(label) if total[x] < least[x] else best[x]
                least[x] = min(least[x], total[x])
        for label in range(labels):
            total, disparity = totals[y, label], disparities[label]
            for x in range(width):
                share = falling((total[x] - least[x]) * coldness)
                mass[x] += share
                mean[x] += share * disparity
                spread[x] += share * disparity * disparity
        for x in range(width):
            mean[x] /= mass[x]
            spread[x] = np.sqrt(max(spread[x] / mass[x] - mean[x] * mean[x], zero))


@kernel
def _parabolas(costs: Floats, disparities: Floats, labels: Array, terms: Floats) -> None:
    """The curvature, and that times the place of the vertex."""
    height, count, width = costs.shape
    for y in range(height):
        for x in range(width):
            label = min(max(labels[y, x], 1), count - 2)
            far, middle, near = disparities[label - 1], disparities[label], disparities[label + 1]
            falling = (costs[y, label, x] - costs[y, label - 1, x]) / (middle - far)
            rising = (costs[y, label + 1, x] - costs[y, label, x]) / (near - middle)
            curvature = np.float32(2) * (rising - falling) / (near - far)
            terms[0, y, x] = curvature
            terms[1, y, x] = curvature * np.float32(0.5) * (far + middle) - falling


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
def _settle(
    fars: Array, nears: Array, downs: Array, acrosses: Array, guide: Floats, disparity: Floats
) -> None:
    for y in range(len(disparity)):
        for x in range(disparity.shape[1]):
            far, jump = fars[y, x], nears[y, x] - fars[y, x]
            if jump < _LEAST_JUMP_PX:
                continue
            scale = _ACROSS_OUTLINE_PX / (np.hypot(downs[y, x], acrosses[y, x]) + jump)
            down, across = downs[y, x] * scale, acrosses[y, x] * scale
            matched = (disparity[y, x] - far) / jump
            # The share of the pixel that the near side covers. At a faint outline, the match decides.
            along, apart = _FAINT_OUTLINE**2 * matched, _FAINT_OUTLINE**2
            for plane in guide:
                behind, before = _between(plane, y - down, x - across), _between(plane, y + down, x + across)
                along += (plane[y, x] - behind) * (before - behind)
                apart += (before - behind) ** 2
            disparity[y, x] = far + jump * min(max(0.7 * along / apart + 0.4 * matched - 0.04, 0), 1)


@lean_kernel
def _between(plane: Floats, y: float, x: float) -> float:
    """Bilinear, with the edges repeated."""
    height, width = plane.shape
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    top, left = int(y), int(x)
    bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
    upper = plane[top, left] + (plane[top, right] - plane[top, left]) * (x - left)
    lower = plane[bottom, left] + (plane[bottom, right] - plane[bottom, left]) * (x - left)
    return float(upper + (lower - upper) * (y - top))
