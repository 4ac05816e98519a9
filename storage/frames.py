"""Raw frames, with their labels."""

from dataclasses import dataclass
from enum import IntEnum

from lfrig.core.arrays import Array

BLACK = -1  # the pattern number of the shut aperture


class Verdict(IntEnum):
    """On a frame together with the two before it."""

    GOOD = 0
    GAP = 1  # it would span a lost frame, or the start
    WRONG_PATTERN = 2
    UNEVEN = 3  # decodable, but motion is less well undone
    LEFT_OUT = 4  # it was not among those chosen when the file was trimmed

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
