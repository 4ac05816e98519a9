"""Frames, and the check that three of them may be decoded together."""

from collections import deque
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from lfrig.calibration.correction import tile_means
from lfrig.core.arrays import Array

BLACK = -1  # the pattern number of the shut aperture
UNEVEN = 0.15
# Of the contrast between A and B. A wrong outer frame halves it, and a wrong middle one cancels it.
CONTRAST_TOLERANCE = 0.25
LEAST_CONTRAST = 0.02
_DIM = 0.01  # of the range: tiles darker than this say nothing


class Verdict(IntEnum):
    """On the window of three frames that ends with a frame."""

    GOOD = 0
    GAP = 1  # it would span a lost frame, or the start
    WRONG_PATTERN = 2
    UNEVEN = 3  # decodable, but motion is less well undone

    @property
    def decodable(self) -> bool:
        return self in (Verdict.GOOD, Verdict.UNEVEN)


@dataclass(frozen=True)
class Frame:
    pixels: Array  # raw counts
    pattern: int  # which one was shown for it
    slot: int = 0  # counts attempts, so a jump is a loss
    time_s: float = 0.0
    camera_id: int = 0
    verdict: Verdict = Verdict.GAP


class WindowCheck:
    """Checks each frame's label against its pixels, using the difference in brightness of A and B.

    Comparing a frame with the mean of its neighbours cancels steady changes in the scene or the lamp.
    The median over tiles ignores things that move.
    """

    def __init__(self, offset: float, saturation: int, trusted: list[Frame]) -> None:
        """`trusted` is A, B, A taken slowly enough to be sure of."""
        self._offset, self._span = offset, saturation - offset
        self._recent: deque[tuple[Frame, Array]] = deque(maxlen=3)
        self.outdated = False  # the start was too dark or too bright to learn from, and the light is now good
        self._expected = self._contrast([(frame, self._levels(frame)) for frame in trusted])

    @property
    def blind(self) -> bool:
        """A and B look alike, so labels cannot be checked."""
        return self._expected is None or abs(self._expected) < LEAST_CONTRAST

    def judge(self, frame: Frame) -> Verdict:
        self._recent.append((frame, self._levels(frame)))
        first, last = self._recent[0][0], frame
        if len(self._recent) < 3 or last.slot - first.slot != 2:
            return Verdict.GAP
        middle = self._recent[1][0]
        if first.pattern != last.pattern:
            return Verdict.GAP
        contrast = self._contrast(list(self._recent))
        self.outdated = self._expected is None and contrast is not None
        if contrast is not None and self._expected and not self.blind:
            if abs(contrast / self._expected - 1) > CONTRAST_TOLERANCE:
                return Verdict.WRONG_PATTERN
            self._expected += 0.05 * (contrast - self._expected)  # it depends a little on the scene
        before, after = middle.time_s - first.time_s, last.time_s - middle.time_s
        return Verdict.UNEVEN if abs(after - before) > UNEVEN * min(before, after) else Verdict.GOOD

    def _levels(self, frame: Frame) -> Array:
        return (tile_means(frame.pixels) - self._offset) / self._span

    @staticmethod
    def _contrast(window: list[tuple[Frame, Array]]) -> float | None:
        """The log of B's brightness over A's."""
        levels = np.stack([tiles for _, tiles in window])
        usable = ((levels > _DIM) & (levels < 0.9)).all(axis=0)
        if usable.sum() < 8:
            return None
        first, middle, last = np.log(levels[:, usable])
        return float(np.median(middle - (first + last) / 2)) * (1 if window[1][0].pattern else -1)
