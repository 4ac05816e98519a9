"""For panels that loop a stored sequence and trigger the camera themselves.

The sequence is a black marker, then the patterns over and over. The marker gives the phase.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lfrig.calibration.correction import tile_means
from lfrig.calibration.result import Calibration
from lfrig.capture.scheduler import Video
from lfrig.capture.shutter import MOST_FAILURES, Shutter
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.drivers.protocols import DeviceLostError, FrameError
from lfrig.storage.frames import BLACK, Frame

CYCLE = 49  # a marker and 48 patterns, which suits one to four of them
MARKER_SHARE = 0.5  # of a pattern's light, at most


def stored_order(patterns: int) -> list[int]:
    return [BLACK] + [index % patterns for index in range(CYCLE - 1)]


class SequenceScheduler:
    def __init__(self, shutter: Shutter) -> None:
        self._shutter = shutter

    def stills(self, patterns: Array, order: Sequence[int], calibration: Calibration) -> Iterator[Frame]:
        frames = (frame for frame in self._labelled(len(patterns)) if frame)
        for pattern in order:
            yield next(frame for frame in frames if frame.pattern == pattern)

    def video(self, patterns: Array, calibration: Calibration) -> Video:
        frames, lead_in = self._labelled(2), list[Frame]()
        while [frame.pattern for frame in lead_in] != [BLACK, 0, 1, 0]:
            frame = next(frames)
            lead_in = [*lead_in[-3:], frame] if frame else []
        return Video(lead_in, (frame for frame in frames if frame is None or frame.pattern != BLACK))

    def take_through(self, image: Array, wait_ms: float) -> Frame:
        return next(self._numbered())

    def _numbered(self) -> Iterator[Frame]:
        """Frames whose slots count the panel's triggers, as well as the camera's ids and clock can tell."""
        shutter, previous, failures = self._shutter, None, 0
        intervals: list[float] = []
        shutter.rest()
        shutter.arm()
        while failures < MOST_FAILURES:
            try:
                exposure = shutter.camera.read(0.5 + shutter.state.exposure_ms / 1000)
            except FrameError:
                failures += 1
                continue
            if previous and exposure.frame_id <= previous.camera_id:
                continue
            clocked, slot, failures = exposure.timestamp_s is not None, 0, 0
            time_s = exposure.timestamp_s if exposure.timestamp_s is not None else shutter.clock.now()
            if previous:
                steps = exposure.frame_id - previous.camera_id
                intervals = [*intervals[-8:], (time_s - previous.time_s) / steps]
                if clocked:  # a trigger that the camera missed leaves no gap in its ids
                    steps = max(steps, round((time_s - previous.time_s) / float(np.median(intervals))))
                slot = previous.slot + steps
            previous = Frame(exposure.pixels, BLACK, slot, time_s, exposure.frame_id)
            yield previous
        raise DeviceLostError(
            "No triggers come from the panel. "
            "Start its sequence, and check the trigger cable and the line chosen in Setup."
        )

    def _labelled(self, patterns: int) -> Iterator[Frame | None]:
        """From the first marker on, with None for each slot that is lost or of unknown phase."""
        order, marker, last_slot = stored_order(patterns), None, None
        levels: list[float] = []
        unmarked = 0
        for frame in self._numbered():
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
                yield from [None] * (0 if last_slot is None else frame.slot - last_slot - 1)
                last_slot = frame.slot
                yield replace(frame, pattern=order[(frame.slot - marker) % CYCLE])
