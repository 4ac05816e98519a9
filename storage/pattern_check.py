"""Whether frames show one scene through a decoder's patterns, and in which order."""

import itertools

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.models import limits
from lfrig.models.card import Card
from lfrig.models.crossblur import Fit, Tiles, fit_whole
from lfrig.storage.brightness import LEAST_CONTRAST, Blocks
from lfrig.storage.inspection_report import ImpossibleError, Report, remedy_on_the_rig
from lfrig.storage.labelling import LARGE, Evidence, Order, Rival
from lfrig.storage.pattern_traits import give_one_picture, viewpoint_span
from lfrig.storage.shots import Greys

Pair = tuple[int, int]  # of shots
PARTLY_CHANGED, UNRELATED = 0.03, 0.25  # shares of the picture
LEAST_REACH_PX = 2.0  # how far parallax may move things from frame to frame, even where none is seen
_TOO_SMALL_FOR_DEEP_TILES_PX = range(64, 768)
_STILL_TILES, _VIDEO_TILES = 8, 6  # along a side, at each size
# How many times more the next pair of pictures must differ, for the closest pair to be one pattern.
_LIKENESS_IF_EQUALLY_BRIGHT, _LIKENESS_ALONE = 1.5, 4


class PatternCheck:
    """Checks equally bright pictures, one for each pattern.

    Args:
        report: Takes the findings.
        card: The decoder's.
        patterns: (pattern, V, V), as they pass light.
        even: The pictures.
    """

    def __init__(self, report: Report, card: Card, patterns: Array, even: Greys) -> None:
        self._report, self._card, self._patterns, self._even = report, card, patterns, even

    def run(self, given: Order, levels: Array, alike: list[Pair], moving: bool) -> Order:
        """Return the pattern that each picture really shows.

        Args:
            given: The pattern that each is said to show.
            levels: The log of each one's brightness, before they were evened out.
            alike: The pairs that were equally bright, although their patterns are not.
            moving: Whether motion was undone in them.
        """
        report, even, patterns = self._report, self._even, self._patterns
        most_tiles = _VIDEO_TILES if report.is_video else _STILL_TILES
        evidence = Evidence(Tiles(even.pictures, even.clipped, even.sample_px, most_tiles), levels)
        order, fit = evidence.choose_order(patterns, given, not report.foreign, moving)
        fits = [fit]
        if min(even.clipped.shape) * even.sample_px in _TOO_SMALL_FOR_DEEP_TILES_PX:
            fits.append(fit_whole(even.pictures[0], even.pictures[1], patterns[list(order)], even.sample_px))
        too_deep = limits.excess_disparity(self._card.recipe, fits)
        report.findings += too_deep
        self._check_change(fits)
        rival = evidence.find_rival(patterns, order, given, fit, among_shipped=report.foreign)
        if rival and (rival.brightness_agrees or not too_deep):
            deeper_than_tiles = bool(fits[-1].explained.sum() > fit.coherent.sum())
            self._report_rival(rival, excusable=moving or deeper_than_tiles)
        elif not report.is_video:
            self._refuse_repeats(alike, fit)
        return order

    def _check_change(self, fits: list[Fit]) -> None:
        depths_px = [np.abs(fit.best_px[fit.explained]) for fit in fits if fit.explained.sum() > 2]
        reach_px = max([LEAST_REACH_PX, *(float(np.quantile(depths, 0.9)) for depths in depths_px)])
        reach_px *= viewpoint_span(self._patterns)
        blocks = Blocks(self._even)
        share = max(blocks.changed_share(index, 0, reach_px) for index in range(1, len(self._even.pictures)))
        if share > UNRELATED:
            raise ImpossibleError(
                "change", "The frames do not show one scene in one light, or it is far out of focus."
            )
        if share > PARTLY_CHANGED:
            cause = (
                f"The light changed or something moved in {share:.0%} of the picture, which reads as depth."
            )
            self._report.note("change", "spoiled", cause, remedy_on_the_rig("change"))

    def _report_rival(self, rival: Rival, excusable: bool) -> None:
        """`excusable`: uneven motion or great depth may be what makes the patterns fit badly."""
        report, name = self._report, self._card.name
        certain = rival.brightness_agrees or (rival.lead > LARGE and not excusable)
        if certain and rival.decoder:
            cause = f"The frames fit the patterns of {rival.decoder}, not those of {name}."
            raise ImpossibleError(
                "pattern", cause, "Choose the decoder that they were taken for, with --model."
            )
        cause = (
            f"The frames' parallax does not fit the patterns of {name}: other ones were shown, "
            f"they were turned or mirrored, or the scene moved{' unevenly' if report.is_video else ''}."
        )
        remedy = (
            "Check --model, and the panel's orientation." if report.foreign else remedy_on_the_rig("pattern")
        )
        if certain:
            raise ImpossibleError("pattern", cause, remedy)
        report.note("parallax", "doubtful", cause, remedy)

    def _refuse_repeats(self, alike: list[Pair], fit: Fit) -> None:
        if any(give_one_picture(*pair) for pair in itertools.combinations(self._patterns, 2)):
            return
        has_parallax = fit.explained.any()
        if len(self._even.pictures) > 2:
            pair, likeness = _most_alike(self._even)
            if pair in alike and likeness > _LIKENESS_IF_EQUALLY_BRIGHT:
                raise self._report.same_pattern(*pair)
            if has_parallax and likeness > _LIKENESS_ALONE:
                raise self._report.same_pattern(*pair)
        elif not has_parallax:
            if alike:
                raise self._report.same_pattern(*alike[0])
            first, second = self._patterns.mean(axis=(1, 2))
            if abs(np.log(second / first)) < LEAST_CONTRAST and fit.coherent.any():
                self._doubt_mask()

    def _doubt_mask(self) -> None:
        """A mask that was not turned looks just like a scene that is all in focus."""
        report = self._report
        cause = "The frames show no parallax: they are of one pattern, or the whole scene is in focus."
        if not report.foreign:
            report.note("parallax", "doubtful", cause, "Check that the mask was turned.")
        elif np.array_equal(report.shots[0].grey, report.shots[1].grey):
            report.note("parallax", "doubtful", cause, "Check that no frame is given twice.")


def _most_alike(even: Greys) -> tuple[Pair, float]:
    """The pair of pictures that differs least, and how many times more the next pair differs."""
    unclipped = (cv2.blur(even.clipped, (9, 9)) < 1e-4).view(np.uint8)
    smooth = [cv2.blur(picture, (5, 5)) for picture in even.pictures]
    (least, pair), (next_least, _), *_ = sorted(
        (cv2.norm(smooth[a], smooth[b], cv2.NORM_L2, unclipped), (a, b))
        for a, b in itertools.combinations(range(len(smooth)), 2)
    )
    return pair, next_least / (least + 1e-3)
