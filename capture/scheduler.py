"""Putting each pattern in the aperture at the right time, for each kind of aperture."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.calibration.writer import PatternWriter
from lfrig.capture.pacing import pace
from lfrig.capture.shutter import Shutter
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.drivers.protocols import Aperture, Mount
from lfrig.storage.frames import BLACK, Frame

NO_VIDEO = "A printed mask turns too slowly for video. Use Capture, or an LCoS."
STILL_MARGIN_MS = 90.0  # added to the settle time of stills, in case the desktop is late with a pattern


@dataclass(frozen=True)
class RunningVideo:
    """Video through A and B in turn.

    Attributes:
        lead_in: The frames that were taken slowly before it: black, A, B, A.
        frames: Takes each frame when it is asked for. It gives None for one that is lost.
    """

    lead_in: list[Frame]
    frames: Iterator[Frame | None]


class Scheduler(Protocol):
    """Takes frames through the patterns of one kind of aperture."""

    def stills(self, patterns: Array, order: Sequence[int], calibration: Calibration) -> Iterator[Frame]:
        """One frame for each pattern number in `order`. Black is skipped by apertures that have none."""

    def video(self, patterns: Array, calibration: Calibration) -> RunningVideo:
        """Start to alternate two patterns."""

    def take_through(self, image: Array, wait_ms: float) -> Frame:
        """One frame through a panel image. Apertures that cannot show it keep what they have."""


class PanelScheduler:
    """For a panel that shows what it is sent."""

    def __init__(self, shutter: Shutter, aperture: Aperture) -> None:
        self._shutter, self.aperture, self._clock = shutter, aperture, shutter.clock

    def stills(self, patterns: Array, order: Sequence[int], calibration: Calibration) -> Iterator[Frame]:
        writer = PatternWriter(self.aperture.info, calibration)
        for pattern, repeats in itertools.groupby(order):
            image = writer.masked(False) if pattern == BLACK else writer.image(patterns[pattern])
            yield self.take_through(image, calibration.safe_settle_ms + STILL_MARGIN_MS, pattern)
            for _ in list(repeats)[1:]:
                yield self._shutter.take(self._clock.now(), pattern)

    def video(self, patterns: Array, calibration: Calibration) -> RunningVideo:
        lead_in = list(self.stills(patterns, [BLACK, 0, 1, 0], calibration))
        writer = PatternWriter(self.aperture.info, calibration)
        images = [writer.image(pattern) for pattern in patterns]
        return RunningVideo(lead_in, self._alternate(images, calibration))

    def _alternate(self, images: list[Array], calibration: Calibration) -> Iterator[Frame | None]:
        """Take frames without end. Each is read out while the next pattern settles."""
        planned = pace(self._shutter, self.aperture.info, calibration)
        self.aperture.show(images[0])
        shown = self._clock.now()
        for slot in itertools.count():
            start = self._shutter.trigger(shown + calibration.safe_settle_ms / 1000)
            # Send the next pattern in time for its refresh, but never so early that a row could see it.
            self._shutter.wait(max(shown + planned.send_s, start + planned.clear_s))
            self.aperture.show(images[(slot + 1) % 2])
            shown = self._clock.now()
            yield self._shutter.collect_on_time(slot % 2, slot)

    def take_through(self, image: Array, wait_ms: float, pattern: int = 0) -> Frame:
        self._shutter.arm()
        self.aperture.show(image)
        return self._shutter.take(self._clock.now() + wait_ms / 1000, pattern)


class MaskScheduler:
    """For one printed pattern that is turned by a quarter."""

    def __init__(self, shutter: Shutter, mount: Mount) -> None:
        self._shutter, self._mount = shutter, mount

    def stills(self, patterns: Array, order: Sequence[int], calibration: Calibration) -> Iterator[Frame]:
        is_turned_pair = len(patterns) == 2 and np.allclose(patterns[1], np.rot90(patterns[0]), atol=1e-4)
        if not (len(patterns) == 1 or is_turned_pair):
            raise LfrigError("A printed mask holds one pattern and turns it. Use the decoder `rotated`.")
        for pattern, repeats in itertools.groupby(pattern for pattern in order if pattern != BLACK):
            self._mount.turn_to(90 * pattern)
            for _ in repeats:
                yield self._shutter.take(self._shutter.clock.now(), pattern)

    def video(self, patterns: Array, calibration: Calibration) -> RunningVideo:
        raise LfrigError(NO_VIDEO)

    def take_through(self, image: Array, wait_ms: float) -> Frame:
        return self._shutter.take(self._shutter.clock.now())
