"""Whether three frames of video show the patterns that they are labelled with.

B is brighter or darker than A by a known contrast, and a frame of the wrong pattern lowers it. So does an
unsteady lamp, which spoils nothing that cannot be set right; the two are told apart here.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np

from lfrig.calibration.correction import tile_means
from lfrig.core.arrays import Array
from lfrig.core.errors import DamagedError
from lfrig.storage.brightness import LEAST_CONTRAST, LEAST_STEP, only_the_middle_differs
from lfrig.storage.conditions import Context
from lfrig.storage.frames import Frame, Verdict

UNEVEN = 0.15  # of the time between frames
TOLERANCE = 0.25  # of the contrast. A wrong outer frame halves it, and a wrong middle one cancels it
REMEMBERED_WINDOWS = 25
_WOBBLE_DEVIATIONS = 6  # median absolute ones, which for normal scatter is four standard ones
_LIT = (0.01, 0.9)  # of the range: tiles outside it say nothing
_LEAST_TILES = 8


@dataclass(frozen=True)
class _MeasuredFrame:
    frame: Frame
    offset: float
    span: float

    @cached_property
    def levels(self) -> Array:
        return (tile_means(self.frame.pixels) - self.offset) / self.span

    @cached_property
    def picture(self) -> Array:
        """Small, and of unit brightness. Empty of colour, since each block holds whole cells of a mosaic."""
        small = cv2.resize(self.frame.pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        light = small.astype(np.float32) - np.float32(self.offset)
        return np.asarray(light / light.mean())


class WindowCheck:
    """Judges windows of three frames, learning the rig's contrast and the lamp's wobble as it goes.

    Attributes:
        outdated: The lead-in was too dark or too bright to learn from, and the light is now good.
    """

    def __init__(self, context: Context, lead_in: Sequence[Frame] = ()) -> None:
        """`lead_in` is A, B, A, taken slowly before the video. It is only the first of many samples."""
        conditions = context.conditions
        self._offset, self._span = conditions.offset, conditions.camera.saturation - conditions.offset
        first, second = context.passed_shares[:2]
        self._nominal = float(np.log(second / first))
        self._recent: deque[_MeasuredFrame] = deque(maxlen=3)
        self._contrasts: deque[float] = deque(maxlen=REMEMBERED_WINDOWS)
        steps = _steps([self._measure(frame) for frame in lead_in]) if lead_in else None
        self._learn(steps, trusted=True)
        self._began_unlit, self.outdated = steps is None, False

    def judge(self, frame: Frame) -> Verdict:
        """The verdict on the window that ends with `frame`. Call it with every frame, in order."""
        self._recent.append(self._measure(frame))
        window = list(self._recent)
        first = window[0].frame
        if len(window) < 3 or frame.slot - first.slot != 2 or frame.pattern != first.pattern:
            return Verdict.GAP
        steps = _steps(window)
        self.outdated = self._began_unlit and steps is not None
        self._learn(steps)
        return self._verdict(window, steps)

    def judge_again(self, stored: Array, read: Callable[[int], Frame]) -> Array:
        """A recording's verdicts, with every "wrong pattern" judged anew in the light of the whole take.

        Args:
            stored: The verdict on the window that ends with each frame.
            read: Gives a frame by its number.
        """
        verdicts, doubted = stored.copy(), np.flatnonzero(stored == Verdict.WRONG_PATTERN)
        if not len(doubted):
            return verdicts
        measured = lru_cache(3)(lambda number: self._measure(read(number)))

        def window_ending(last: int) -> list[_MeasuredFrame]:
            return [measured(number) for number in range(last - 2, last + 1)]

        whole = np.flatnonzero(~np.isin(stored, (Verdict.GAP, Verdict.LEFT_OUT)))
        for last in whole[:: len(whole) // REMEMBERED_WINDOWS + 1].tolist():
            with suppress(DamagedError):
                self._learn(_steps(window_ending(last)), trusted=stored[last] != Verdict.WRONG_PATTERN)
        for last in doubted.tolist():
            with suppress(DamagedError):
                window = window_ending(last)
                verdicts[last] = self._verdict(window, _steps(window))
        return verdicts

    def _measure(self, frame: Frame) -> _MeasuredFrame:
        return _MeasuredFrame(frame, self._offset, self._span)

    @property
    def _expected(self) -> float:
        return float(np.median(self._contrasts)) if self._contrasts else self._nominal

    def _learn(self, steps: Array | None, trusted: bool = False) -> None:
        if steps is not None and (trusted or _rises(steps, self._nominal) or _rises(steps, self._expected)):
            self._contrasts.append(float(steps.mean()))

    def _verdict(self, window: Sequence[_MeasuredFrame], steps: Array | None) -> Verdict:
        if steps is not None and not self._fits_labels(window, steps):
            return Verdict.WRONG_PATTERN
        before, after = np.diff([each.frame.time_s for each in window])
        return Verdict.UNEVEN if abs(after - before) > UNEVEN * min(before, after) else Verdict.GOOD

    def _fits_labels(self, window: Sequence[_MeasuredFrame], steps: Array) -> bool:
        expected = self._expected
        if abs(expected) < LEAST_CONTRAST:  # brightness says nothing, but a camera may still repeat a picture
            return bool(steps.all())
        shortfall = 1 - steps.mean() / expected
        if shortfall < TOLERANCE and _rises(steps, expected):
            return True
        deviations = np.abs(np.array(self._contrasts or [expected]) / expected - 1)
        within_wobble = shortfall < _WOBBLE_DEVIATIONS * np.median(deviations)
        if within_wobble and _rises(steps, expected):
            return True
        # Outer frames that differ in brightness alone prove that it is the light that changed.
        outer_frames_differ = abs(steps[0] - steps[1]) > TOLERANCE * abs(expected)
        return bool(within_wobble or outer_frames_differ) and only_the_middle_differs(
            *(each.picture for each in window)
        )


def _steps(window: Sequence[_MeasuredFrame]) -> Array | None:
    """The log of B's brightness over A's, from the middle frame to each outer one.

    Their mean cancels steady changes in the scene or the lamp. The median ignores things that move.
    """
    levels = np.stack([each.levels for each in window])
    usable = ((levels > _LIT[0]) & (levels < _LIT[1])).all(axis=0)
    if usable.sum() < _LEAST_TILES:
        return None
    first, middle, last = np.log(levels[:, usable])
    rises = np.median([middle - first, middle - last], axis=1)
    return np.asarray(rises if window[1].frame.pattern else -rises)


def _rises(steps: Array, contrast: float) -> bool:
    return abs(contrast) >= LEAST_CONTRAST and bool(np.all(steps / contrast > LEAST_STEP))
