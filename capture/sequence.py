"""For panels that loop a stored sequence and trigger the camera themselves.

The sequence is one black plane, the marker, and then the patterns over and over. A frame's pattern follows
from how many frames it comes after the marker.
"""

import itertools
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lfrig.calibration.correction import tile_means
from lfrig.calibration.result import Calibration
from lfrig.capture.scheduler import RunningVideo
from lfrig.capture.shutter import MOST_FAILURES, Shutter, longest_transfer_s
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.drivers.protocols import DeviceLostError, FrameError
from lfrig.storage.frames import BLACK, Frame

MOST_STORED_PATTERNS = 48  # planes after each marker: a multiple of one to four patterns
CYCLE = 1 + MOST_STORED_PATTERNS
MARKER_SHARE = 0.5  # the marker is darker than this share of the frames before it
OFF_BEAT = 0.25  # of the time between triggers. A frame that is further off had no trigger


def stored_order(patterns: int) -> list[int]:
    """The pattern number of each plane of the sequence, for a decoder with so many patterns."""
    if patterns > MOST_STORED_PATTERNS:
        raise LfrigError(
            f"A stored sequence holds up to {MOST_STORED_PATTERNS} patterns, not {patterns}. "
            "Use an LCoS that lfrig drives as a display."
        )
    return [BLACK] + [index % patterns for index in range(MOST_STORED_PATTERNS)]


def _id_steps(before: int, after: int) -> int | None:
    """How many exposures lie between two frame ids. None where a wrap leaves that in doubt."""
    if after > before:
        return after - before
    # Counters wrap at a power of two, some to 0 and some to 1.
    was_highest = (before + 1).bit_count() == 1
    return 1 if was_highest and after <= 1 else None


class SequenceScheduler:
    """For a panel that plays its own sequence. lfrig only follows it, and labels the frames."""

    def __init__(self, shutter: Shutter) -> None:
        self._shutter = shutter

    def stills(self, patterns: Array, order: Sequence[int], calibration: Calibration) -> Iterator[Frame]:
        frames = (frame for frame in self._labelled(len(patterns)) if frame)
        for pattern in order:
            yield next(frame for frame in frames if frame.pattern == pattern)

    def video(self, patterns: Array, calibration: Calibration) -> RunningVideo:
        frames, lead_in = self._labelled(2), list[Frame]()
        while [frame.pattern for frame in lead_in] != [BLACK, 0, 1, 0]:
            frame = next(frames)
            lead_in = [*lead_in[-3:], frame] if frame else []
        return RunningVideo(lead_in, (frame for frame in frames if frame is None or frame.pattern != BLACK))

    def take_through(self, image: Array, wait_ms: float) -> Frame:
        frames = self._numbered()
        next(frames)  # it may be left over from before the start
        frame, _ = next(frames)
        return frame

    def _numbered(self) -> Iterator[tuple[Frame, bool]]:
        """Frames whose slots count the panel's triggers, each with whether that count is sure."""
        shutter, previous, failures = self._shutter, None, 0
        intervals: deque[float] = deque(maxlen=9)
        shutter.rest()
        deliveries = shutter.arm()
        while failures < MOST_FAILURES:
            try:
                wait_s = shutter.state.busy_s + longest_transfer_s(shutter.state)
                delivery = deliveries.next_new(shutter.clock.now() + wait_s)
            except FrameError:
                failures += 1
                continue
            exposure, slot, sure = delivery.exposure, 0, True
            time_s = delivery.arrived_s if exposure.timestamp_s is None else exposure.timestamp_s
            if previous:
                steps, elapsed_s = _id_steps(previous.camera_id, exposure.frame_id), time_s - previous.time_s
                intervals.append(elapsed_s / (steps or 1))
                period_s = statistics.median(intervals)
                if exposure.timestamp_s is not None and len(intervals) > 2 and period_s > 0:
                    # A missed trigger leaves no gap in the ids, and a frame without one has an id too.
                    steps = round(elapsed_s / period_s)
                    if steps < 1 or abs(elapsed_s / period_s - steps) > OFF_BEAT:
                        failures += 1
                        continue
                slot, sure = previous.slot + (steps or 1), steps is not None
            previous, failures = Frame(exposure.pixels, BLACK, slot, time_s, exposure.frame_id), 0
            yield previous, sure
        raise DeviceLostError(
            "No triggers come from the panel at a steady beat. "
            "Start its sequence, and check the trigger cable and the line chosen in Setup."
        )

    def _labelled(self, patterns: int) -> Iterator[Frame | None]:
        """Frames with their patterns, from the first marker on. None stands for one lost or unknown."""
        order, marker, last_slot = stored_order(patterns), None, None
        levels: list[float] = []
        unmarked = 0
        for frame, sure in self._numbered():
            marker = marker if sure else None
            levels = [*levels[-4:], float(tile_means(frame.pixels).mean())]
            dark = len(levels) > 2 and levels[-1] < MARKER_SHARE * np.median(levels[:-1])
            due = marker is not None and (frame.slot - marker) % CYCLE == 0
            if dark != due:
                # A dark frame out of turn is the marker after a slip, or a hand before the lens.
                marker = frame.slot if dark else None
            unmarked = 0 if dark else unmarked + 1
            if unmarked > 5 * CYCLE:
                raise LfrigError(
                    "The panel's sequence shows no black marker. "
                    "Load the planes from `lfrig patterns`, and light the scene."
                )
            if marker is not None:
                if last_slot is not None:
                    yield from itertools.repeat(None, frame.slot - last_slot - 1)
                last_slot = frame.slot
                yield replace(frame, pattern=order[(frame.slot - marker) % CYCLE])
