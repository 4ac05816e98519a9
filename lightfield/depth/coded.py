"""What coded frames themselves show of disparity, in cells of 4×4 pixels.

For each trial disparity, each frame is blurred again with the other's pattern. At a surface's true disparity
the two results are equal. Their misfit is added up over each area of the picture, so that even a wall with
faint texture shows its depth.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.depth import surfaces
from lfrig.lightfield.depth.areas import Areas, lowest

CELL_PX = 4
# Closer together near focus, where the misfit changes fastest.
DISPARITIES = (np.sinh(np.linspace(-1.5, 1.5, 37)) * 13.2 / np.sinh(1.5)).astype(np.float32)
_FEWEST_SHARED_CELLS = 20_000  # with fewer, threads would only wait for each other
_SATURATION = 4.0  # nats: beyond this a cell's cost grows only as a logarithm
_ASIDE_CELLS, _ASIDE_COST = 0.25, 0.8  # for each px of disparity; in nats
_PULL = 0.0125  # nats, towards the decoder's disparity
_NEARNESS = 0.002  # nats per label: a plain area is more often behind its outline than on it
_FAINT_TEXTURE, _MOST_TEXTURE = 0.3, 1.0  # as shares of the noise's variance
_CLEAR_LEAD = 1.5  # nats per cell
_SHADING_CELLS, _MOST_SHADING = 6, 0.012  # the second is a share of the brightness


class CodedFrames(NamedTuple):
    """What a decoder leaves with its light field."""

    cells: Callable[[], list[Floats]]  # a grey picture for each pattern, of one instant and equally bright
    patterns: Array  # (pattern, V, V)
    quick: bool  # whether it is for live use


class CellFit(NamedTuple):
    disparity: Floats
    spread_px: Floats
    seen: Floats  # 0 where the frames show nothing but noise, and 1 where they show texture
    noise: float  # about twice that of a cell, as a share of the brightness


class SquareFit(NamedTuple):
    disparity: Floats
    spread_px: Floats
    misfit: Floats  # that no disparity removes. It is high where the square holds two depths


def fit_squares(frames: CodedFrames, sides: Iterable[int]) -> list[SquareFit]:
    """Each cell's disparity from the square of cells around it, for squares with these sides.

    Unlike `fit_cells`, this follows a steep surface. But it fattens near things.
    """
    costs, least = _misfits(frames.cells(), frames.patterns)
    variance = _noise_variance(least)
    nats = _SATURATION * np.log1p(costs / (_SATURATION * (least + variance))[:, None])
    fits = []
    for side in sides:
        means: Array = np.stack(
            [cv2.blur(nats[:, label], (side, side)) for label in range(len(DISPARITIES))], 1
        )
        best = surfaces.choose(means, DISPARITIES, temperature=4 / side**2)
        misfit = cv2.blur(np.log1p(least / variance), (side, side))
        fits.append(SquareFit(surfaces.sharpened(means, DISPARITIES, best), best.spread_px, misfit))
    return fits


def fit_cells(pictures: list[Floats], patterns: Array, guide: Floats, expected: Floats | None) -> CellFit:
    """Each cell's disparity.

    Args:
        pictures: As `CodedFrames.cells` gives them.
        patterns: (pattern, V, V).
        guide: The central view at their size, for `Areas`.
        expected: The decoder's own disparity, which settles ties.
    """
    costs, least = _misfits(pictures, patterns)
    variance = _noise_variance(least)
    areas = Areas(guide, reach=7.5, texture=2.5, noise=0.002 + variance**0.5 / 2)
    # A misfit beside a strong edge is the edge's. One that no disparity removes lies across two depths.
    trust = areas.share_of_detail(7, 0.004) / (1 + least / (1.5 * variance))
    scale = 1 / (_SATURATION * (least + variance))
    pull = np.float32(0 if expected is None else _PULL)
    guess = np.zeros_like(least) if expected is None else expected

    def add_up(first: int, last: int) -> None:
        for label in range(first, last):
            disparity, cost = DISPARITIES[label], cv2.log(costs[:, label] * scale + 1)
            # A wide blur reaches over outlines, so it may also be judged from a little aside.
            cells = round(abs(disparity) * _ASIDE_CELLS)
            aside = lowest(cv2.blur(cost, (5, 5)), 2 * cells + 1)
            _weigh(cost, aside, trust, guess, pull, disparity, np.float32(_NEARNESS * label))
            costs[:, label] = areas.add_up(cost)

    _over_labels(add_up, least.size)
    best = surfaces.choose(costs, DISPARITIES, temperature=2)
    # In noise alone some label always wins. Only where the frames have texture, or it wins by
    # much, does that mean anything.
    shared = areas.mean(np.minimum(_texture(pictures) / variance, _MOST_TEXTURE), trust)
    lead = (costs.mean(axis=1) - costs.min(axis=1)) / areas.add_up(trust)
    seen = 1 - 1 / (1 + np.square(np.maximum(shared / _FAINT_TEXTURE, lead / _CLEAR_LEAD)) ** 3)
    disparity = guess + seen * (surfaces.sharpened(costs, DISPARITIES, best) - guess)
    return CellFit(disparity, best.spread_px + (1 - seen) * 3, seen, variance**0.5)


def _over_labels(work: Callable[[int, int], None], cells: int) -> None:
    if cells < _FEWEST_SHARED_CELLS:
        work(0, len(DISPARITIES))
    else:
        over_rows(work, len(DISPARITIES), cells)


def _misfits(pictures: list[Floats], patterns: Array) -> tuple[Floats, Floats]:
    """(y, label, x), with shot noise alike at any brightness and disparity; and the least nearby."""
    light = np.abs(np.mean(pictures, axis=0))
    white = max(float(light.mean()), 1e-30)
    weight = 1 / np.sqrt(light / white + np.float32(0.1))
    taps = _taps(np.asarray(patterns, np.float32).tobytes(), patterns.shape[1])
    margin = int(np.ceil(_blur_cells(DISPARITIES[-1], patterns.shape[1])))
    padded = np.pad(
        np.stack(pictures) / np.float32(white), [(0, 0), (margin, margin), (margin, margin)], "edge"
    )
    height, width = light.shape
    costs, lows = recycled_empty((height, len(DISPARITIES), width), np.float32), []

    def fit(first: int, last: int) -> None:
        least = np.full((height, width), np.inf, np.float32)
        for label in range(first, last):
            cost = np.zeros((height, width), np.float32)
            for pair in taps[label]:
                error = _filtered(padded, margin, pair, weight)
                _add_squared_difference(error, _shading(error, gain=pair[:, 3].clip(0).sum()), cost)
            # Near the picture's edge the blur needs what lies beyond it, so cells further in stand in.
            blind = min(
                round(_blur_cells(DISPARITIES[label], patterns.shape[1])), (min(height, width) - 1) // 2
            )
            inner = cost[blind : height - blind, blind : width - blind]
            costs[:, label] = cv2.copyMakeBorder(inner, blind, blind, blind, blind, cv2.BORDER_REFLECT)
            np.minimum(least, cv2.blur(costs[:, label], (3, 3)), out=least)
        lows.append(least)

    _over_labels(fit, light.size)
    return costs, np.asarray(cv2.blur(np.min(lows, axis=0), (5, 5))).clip(0)


def _noise_variance(least: Floats) -> float:
    return float(2 * np.percentile(least[::3, ::3], 25)) + 1e-8


def _texture(pictures: list[Floats]) -> Floats:
    """The variance of their detail of a few cells, in which little noise is left."""
    white = np.float32(max(float(np.abs(pictures[0]).mean()), 1e-30))
    first, second = (cv2.blur(each / white, (3, 3)) - cv2.blur(each / white, (7, 7)) for each in pictures[:2])
    # Only the least nearby counts, or an outline would lend its detail to the plain area beside it.
    return np.asarray(lowest(cv2.blur((first * first + second * second) / 2, (7, 7)), 5), np.float32)


def _blur_cells(disparity: float, grid: int) -> float:
    return float(abs(disparity) * (grid - 1) / 2 / CELL_PX)


def _shading(error: Floats, gain: float) -> Array:
    """Its slight, smooth part. Frames differ a little in brightness and vignetting, at any depth."""
    height, width = error.shape
    size_of = np.square(error[::2, ::2] / np.float32(gain * _MOST_SHADING))
    slight = error[::2, ::2] / (1 + size_of * size_of)
    size = (max(1, width // _SHADING_CELLS), max(1, height // _SHADING_CELLS))
    smooth = cv2.blur(cv2.resize(cv2.blur(slight, (3, 3)), size), (3, 3))
    return np.asarray(cv2.resize(smooth, (width, height)))


@functools.lru_cache(8)
def _taps(patterns: bytes, grid: int) -> list[list[Floats]]:
    """For each label and each pair of patterns: rows of (picture, down, across, weight), in fours."""
    shares = np.frombuffer(patterns, np.float32).reshape(-1, grid, grid)
    shares = shares / shares.sum(axis=(1, 2), keepdims=True)
    taps: list[list[Floats]] = []
    for disparity in DISPARITIES:
        shifts = (np.arange(grid) - (grid - 1) / 2) * disparity / CELL_PX
        reach = int(np.ceil(_blur_cells(disparity, grid)))
        tents = np.maximum(0, 1 - np.abs(np.arange(-reach, reach + 1)[:, None] - shifts))
        blurs = tents @ shares @ tents.T
        taps.append([])
        for first in range(len(shares) - 1):
            pair = np.stack([blurs[first + 1], -blurs[first]])
            pair /= np.linalg.norm(pair)
            places = np.argwhere(np.abs(pair) > 1e-6)
            rows = np.column_stack([places + np.array([first, -reach, -reach]), pair[tuple(places.T)]])
            taps[-1].append(np.pad(rows, [(0, -len(rows) % 4), (0, 0)]).astype(np.float32))
    return taps


@kernel
def _filtered(padded: Floats, margin: int, taps: Floats, weight: Floats) -> Floats:
    out = np.zeros(weight.shape, np.float32)
    starts = np.empty(len(taps), np.uint64)
    for index, (picture, down, across, _) in enumerate(taps):
        starts[index] = (
            (int(picture) * padded.shape[1] + margin + int(down)) * padded.shape[2] + margin + int(across)
        )
    _add_taps(padded.reshape(-1), padded.shape[2], starts, taps[:, 3].copy(), weight, out)
    return out


@lean_kernel
def _add_taps(
    values: Floats, stride: int, starts: Array, shares: Floats, weight: Floats, out: Floats
) -> None:
    """Four at a time, to spare loads and stores."""
    for y in range(len(out)):
        row, source, scale = out[y], values[y * stride :], weight[y]
        for tap in range(0, len(starts), 4):
            p, q, r, s = starts[tap], starts[tap + 1], starts[tap + 2], starts[tap + 3]
            a, b, c, d = shares[tap], shares[tap + 1], shares[tap + 2], shares[tap + 3]
            for x in range(np.uint64(len(row))):
                row[x] += a * source[p + x] + b * source[q + x] + c * source[r + x] + d * source[s + x]
        for x in range(len(row)):
            row[x] *= scale[x]


@lean_kernel
def _add_squared_difference(first: Array, second: Array, out: Floats) -> None:
    for y in range(len(out)):
        one, other, total = first[y], second[y], out[y]
        for x in range(len(total)):
            total[x] += (one[x] - other[x]) * (one[x] - other[x])


@lean_kernel
def _weigh(
    cost: Array,
    aside: Array,
    trust: Array,
    expected: Floats,
    pull: np.float32,
    disparity: np.float32,
    nearness: np.float32,
) -> None:
    """From the logarithms of one label's misfit to its cost, in place."""
    one, half, most, saturation = np.float32(1), np.float32(0.5), np.float32(3), np.float32(_SATURATION)
    for y in range(len(cost)):
        row, other, guess, weight = cost[y], aside[y], expected[y], trust[y]
        for x in range(len(row)):
            surprise = min(abs(disparity - guess[x]) / (one + half * abs(guess[x])), most)
            misfit = min(saturation * row[x], saturation * other[x] + np.float32(_ASIDE_COST))
            row[x] = (misfit + pull * surprise + nearness) * weight[x]
