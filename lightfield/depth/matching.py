"""Disparity from the views themselves.

A small copy of them finds the scene's range, and the depth of its plain areas. The full size is then matched
in tiles, within that range.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import lean_kernel
from lfrig.lightfield.depth import surfaces
from lfrig.lightfield.depth.areas import Areas, unevenness
from lfrig.lightfield.depth.arms import WHITE, Arms, ViewAt, Views
from lfrig.lightfield.depth.behind import colour_behind
from lfrig.lightfield.depth.costs import PER_NAT, PHASES, Costs, match_costs
from lfrig.lightfield.depth.paths import Smoothness, aggregate
from lfrig.lightfield.depth.tiles import Tile, in_tiles

SEARCHED_PX = 12
_SHRINK = 4
_SMALLEST_SURVEY = 24  # cells a side. A smaller picture is searched over the whole range
_MOST_FINE_LABELS = 36  # a deeper scene gets labels twice as far apart
_THIN_PX, _LABELS_WITH_THIN = 4, 28
_FAINT_PRECISION = 40  # 1 / px²
_SURVEY_SMOOTHNESS = Smoothness(step=1, jump=20, edge_jump=1, edge=0.02)
_SMOOTHNESS = _SURVEY_SMOOTHNESS._replace(step=2)
_CAP = 0.034  # of white: a view that differs by more shows something else
_SHARE_OF_V = 0.7
_PULL = 0.35  # nats per pixel, towards the survey's disparity
_FAR_BIAS = 3.0  # an outline belongs to its near side, so a plain area takes after its farthest surroundings


class Match(NamedTuple):
    """What matching found at each pixel. All are float32 (y, x), but for the two pictures."""

    guide: Array  # (3, y, x): the view in opponent colours, with white at about 1
    behind: Array  # likewise, with what lies behind each outline in place of the outline
    survey_disparity: Array  # from the small copy, and carried across plain areas
    survey_precision: Array
    disparity: Array
    spread_px: Array  # of the disparities that are likely
    precision: Array  # 1 / px², from the costs nearby
    own_cost: Array  # in nats, of its disparity
    far_cost: Array  # of the farthest disparity nearby
    near_cost: Array  # of the nearest


class _Survey(NamedTuple):
    """At full size."""

    disparity: Array
    pull: Array
    precision: Array


def match_views(view_at: ViewAt, grid: int, linear: bool = False, inside_out: bool = False) -> Match:
    """As the view at `grid // 2` sees it.

    Args:
        view_at: Gives the view at an offset from that one.
        grid: The number of views a side, which is two or more.
        linear: The views are linear light. Their roots are then matched, whose equal steps look about equal.
        inside_out: Take both axes of views to be reversed, which negates every disparity.
    """
    views = Views(view_at, grid, linear, inside_out)
    arms = views.arms(1)
    height, width = arms.planes[0, 0].shape[1:]
    noise = _noise(arms.planes[0, 0][0])
    survey, (far, near) = _survey(arms, noise)
    if (near - far) * PHASES * views.widest_stride <= _MOST_FINE_LABELS:
        arms = views.arms(views.widest_stride)
    small = min(height, width) < _SMALLEST_SURVEY * _SHRINK
    gap = 1 if small or (near - far) * PHASES <= _MOST_FINE_LABELS else 2
    labels = _labels(far, near, PHASES * arms.stride // gap, small) * gap
    guide = arms.guide()
    planes = in_tiles(lambda tile: _match_tile(arms, labels, tile, guide, noise, survey), 9, height, width)
    return Match(guide, planes[:3], survey.disparity, survey.precision, *planes[3:])


def _labels(far: float, near: float, per_px: int, every: bool) -> Array:
    """Whole numbers, `per_px` to a pixel of disparity. Beyond what the survey saw, every second one."""
    first, last = math.floor(far * per_px), math.ceil(near * per_px)
    # Thin things are too small for the survey, and stand in front of what it saw.
    spare = min(
        _THIN_PX * per_px, 2 * (_LABELS_WITH_THIN - last + first + per_px), SEARCHED_PX * per_px - last
    )
    labels = np.arange(first, last + max(0, spare) + 1)
    seen = (labels >= first + 0.75 * per_px) & (labels <= last)
    return np.asarray(labels[seen | every | (labels % 2 == 0)])


def _survey(arms: Arms, noise: float) -> tuple[_Survey, tuple[float, float]]:
    """Also the (far, near) disparities to search."""
    height, width = arms.planes[0, 0].shape[1:]
    rows, columns = max(1, height // _SHRINK), max(1, width // _SHRINK)
    small, whole = arms.quartered(rows, columns), (slice(0, rows), slice(0, columns))
    labels, guide = np.arange(-SEARCHED_PX - 1, SEARCHED_PX + 2), small.guide()
    disparities = (labels * _SHRINK / PHASES).astype(np.float32)
    costs = match_costs(small, labels, whole, _CAP, unit=max(0.0005, 1.5 * noise / _SHRINK))
    # Where no disparity fits well, all count less.
    misfit = np.maximum(cv2.blur(costs.min(axis=1) / np.float32(PER_NAT), (3, 3)), 1)
    costs = (costs / misfit[:, None]).astype(np.int16)
    best = surfaces.choose(aggregate(costs, guide, _SURVEY_SMOOTHNESS), disparities, temperature=2 * PER_NAT)
    disparity, precision = surfaces.polish(costs, disparities, best, radius=4, gate_px=1)
    disparity = _between_labels(disparity)

    areas = Areas(guide, reach=30, texture=0.5)
    # Noise alone gives some precision, which must not count.
    weights = (
        1 / (1 + np.square(np.square(_FAINT_PRECISION / (precision + 1)))) + 1e-6
    ) * areas.share_of_detail(5, 0.004)
    farness = (disparity.mean() - disparity) * (_FAR_BIAS / max(1, disparity.std()))
    farthest = areas.mean(disparity, weights * np.exp(farness.clip(-15, 15)))
    # That has chosen the surface. Its cells then count alike, or print would stand out from its page.
    agreeing = weights / (1 + np.square((disparity - farthest) / 0.4) ** 3) + 1e-14
    filled = areas.slanted_mean(disparity, agreeing, stiffness_px=4).clip(disparity.min(), disparity.max())
    pull = _PULL / (1 + np.square(unevenness(filled) / 0.4))
    survey = _Survey(*(cv2.resize(part, (width, height)) for part in (filled, pull, precision)))

    seen, end = cv2.medianBlur(disparity, 3)[best.spread_px < 1], SEARCHED_PX + 0.5
    if min(rows, columns) < _SMALLEST_SURVEY or not len(seen):
        return survey, (-end, end)
    return survey, (max(-end, min(seen.min(), end) - 1), min(end, max(seen.max(), -end) + 1))


def _between_labels(disparity: Floats) -> Floats:
    """Costs rise much like a V, so the vertex of a parabola through them keeps too close to a label."""
    label = np.rint(disparity)
    aside = disparity - label
    return np.asarray(label + aside * (1 + _SHARE_OF_V) / (1 + 2 * _SHARE_OF_V * np.abs(aside)))


def _match_tile(
    arms: Arms, labels: Array, tile: Tile, guide: Floats, noise: float, survey: _Survey
) -> list[Array]:
    """The planes of `Match.behind`, and those from `Match.disparity` on."""
    disparities = (labels / PHASES / arms.stride).astype(np.float32)
    unit = max(0.0035, 1.5 * noise)
    costs = match_costs(arms, labels, tile, max(_CAP, 4 * unit), unit)
    _add_pull(costs, disparities, survey.disparity[tile].copy(), survey.pull[tile] * np.float32(PER_NAT))
    totals = aggregate(costs, guide[:, tile[0], tile[1]], _SMOOTHNESS)
    best = surfaces.choose(totals, disparities, temperature=1.2 * PER_NAT)
    disparity, precision = surfaces.polish(costs, disparities, best, radius=3, gate_px=0.5)
    behind = colour_behind(arms, tile, disparity)
    return [*behind, disparity, best.spread_px, precision, *surfaces.rival_costs(costs, best)]


def _noise(brightness: Array) -> float:
    """σ as a share of white, from the finest detail of the plainer parts."""
    detail = cv2.sepFilter2D(brightness, cv2.CV_32F, *[np.array([1, -2, 1]) / 6**0.5] * 2)
    return float(np.percentile(cv2.blur(np.abs(detail), (5, 5))[::4, ::4], 30)) / 0.7 / WHITE


@lean_kernel
def _add_pull(costs: Costs, disparities: Floats, expected: Floats, weights: Floats) -> None:
    for y in range(len(costs)):
        row, weight = expected[y], weights[y]
        for label in range(len(disparities)):
            cost, disparity = costs[y, label], disparities[label]
            for x in range(len(cost)):
                cost[x] += np.int32(weight[x] * min(abs(disparity - row[x]), np.float32(1)))
