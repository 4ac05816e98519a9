"""Which pattern each frame was really taken through, going by brightness and by the physical check."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import reorient
from lfrig.models.catalog import same_patterns, shipped_model, shipped_names
from lfrig.models.crossblur import Fit, Tiles

Order = tuple[int, ...]  # the pattern of each frame
EVEN = 0.025  # glossy scenes make frames differ from their patterns' means by up to this, as a log
# Leads in the physical check. Near focus, opposite orders differ by little more than SLIGHT.
SLIGHT, CLEAR, LARGE = 0.02, 0.1, 0.25
_MOST_PERMUTED = 4


@dataclass(frozen=True)
class Rival:
    """Other patterns, which fit the frames better."""

    lead: float
    decoder: str  # the shipped one that they belong to, if brightness allows that too
    brightness_agrees: bool  # it fits them, and not the decoder's own


@dataclass(frozen=True)
class Evidence:
    tiles: Tiles
    levels: Array  # the log of each frame's brightness

    def unevenness(self, patterns: Array) -> float:
        """How far the exposures would have to differ, had the frames been taken through these patterns."""
        return float(np.ptp(self.levels - np.log(patterns.mean(axis=(1, 2)))))

    def choose_order(self, patterns: Array, given: Order, trusted: bool, moving: bool) -> tuple[Order, Fit]:
        """The likeliest order, and its fit.

        Args:
            patterns: The decoder's distinct ones.
            given: The order that the frames came in.
            trusted: lfrig showed the patterns itself, so odd brightness is more likely the lamp's doing.
            moving: Motion was undone, which blurs a frame a little as another pattern would.
        """
        orders = _likely_orders(given)
        uneven = {order: self.unevenness(patterns[list(order)]) for order in orders}
        fits = {order: self.tiles.fit(patterns[list(order)]) for order in orders}
        chosen = min(orders, key=uneven.__getitem__)
        if trusted or uneven[given] < max(EVEN, 2 * uneven[chosen]):
            chosen = given
        best = min(orders, key=lambda order: float(np.log(fits[order].least).sum()))
        against_brightness = uneven[chosen] < EVEN < uneven[best] and (chosen == given or moving)
        needed = LARGE if against_brightness else CLEAR if trusted or moving else SLIGHT
        if fits[best].lead_over(fits[chosen], standard_errors=3) > needed:
            chosen = best
        return chosen, fits[chosen]

    def find_rival(
        self, patterns: Array, chosen: Order, given: Order, fit: Fit, among_shipped: bool
    ) -> Rival | None:
        """What beats the `fit` of the `chosen` order: `patterns` turned or mirrored, or other shipped ones.

        Between them these shift a picture in every direction, so one of them also stands in for unknown
        patterns, and for a scene that moved.
        """
        # A half turn only reverses depth, so these three are all that can be told apart.
        candidates = [
            ("", np.array([reorient(patterns[index], turn) for index in order]))
            for order in {chosen, given}
            for turn in (1, 4, 5)
        ]
        if among_shipped:
            candidates += _other_shipped(patterns)
        lit_otherwise = self.unevenness(patterns[list(chosen)]) > EVEN
        rivals = []
        for name, others in candidates:
            lead = self.tiles.fit(others).lead_over(fit)
            even = self.unevenness(others) < EVEN
            if lead > (SLIGHT if even and lit_otherwise else CLEAR):
                rivals.append(Rival(lead, name if even else "", even and lit_otherwise))
        # Of two that fit about as well, the one that can be named is the more useful.
        return max(rivals, key=lambda rival: rival.lead * (1 + bool(rival.decoder)), default=None)


def _likely_orders(given: Order) -> list[Order]:
    """All of them, for a few frames. For many: as given, reversed, and begun one frame early or late."""
    if len(given) <= _MOST_PERMUTED:
        return list(itertools.permutations(given))
    return [given, given[::-1], given[1:] + given[:1], given[-1:] + given[:-1]]


def _other_shipped(patterns: Array) -> Iterator[tuple[str, Array]]:
    for name, family in _shipped_families():
        if not any(same_patterns(patterns[0], each) for each in family):
            for order in itertools.permutations(range(len(family)), len(patterns)):
                yield name, family[list(order)]


@functools.cache
def _shipped_families() -> list[tuple[str, Array]]:
    """Each shipped set of patterns once, under the shortest name that has it."""
    families: list[tuple[str, Array]] = []
    for name in sorted(shipped_names(), key=len):
        patterns = shipped_model(name).card.distinct_patterns
        if not any(same_patterns(patterns, known) for _, known in families):
            families.append((name, patterns))
    return families
