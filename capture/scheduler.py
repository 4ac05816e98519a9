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
PATIENCE_MS = 90.0  # beyond the settle time, for frames that must be right whatever the desktop is doing


@dataclass(frozen=True)
class Video:
    """A running alternation."""

    lead_in: list[Frame]  # black, then A, B, A
    frames: Iterator[Frame | None]  # None for each loss


class Scheduler(Protocol):
    def stills(self, patterns: Array, order: Sequence[int], calibration: Calibration) -> Iterator[Frame]:
        """One frame for each pattern number in `order`. Black is skipped by apertures that have none."""

    def video(self, patterns: Array, calibration: Calibration) -> Video: ...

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
            yield self.take_through(image, calibration.safe_settle_ms + PATIENCE_MS, pattern)
            for _ in list(repeats)[1:]:
                yield self._shutter.take(self._clock.now(), pattern)

    def video(self, patterns: Array, calibration: Calibration) -> Video:
        lead_in = list(self.stills(patterns, [BLACK, 0, 1, 0], calibration))
        images = list(map(PatternWriter(self.aperture.info, calibration).image, patterns))
        return Video(lead_in, self._alternate(images, calibration))

    def _alternate(self, images: list[Array], calibration: Calibration) -> Iterator[Frame | None]:
        """Each frame is read out while the next pattern settles."""
        planned = pace(self._shutter, self.aperture.info, calibration)
        self.aperture.show(images[0])
        shown = self._clock.now()
        for slot in itertools.count():
            start = self._shutter.trigger(shown + calibration.safe_settle_ms / 1000)
            # On time for its refresh if that can be, but never so early that any row could see the change.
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
        if len(patterns) > 2 or not np.allclose(
            patterns[-1], np.rot90(patterns[0], len(patterns) - 1), atol=1e-4
        ):
            raise LfrigError("A printed mask holds one pattern and turns it. Use the decoder `rotated`.")
        for pattern, repeats in itertools.groupby(pattern for pattern in order if pattern != BLACK):
            self._mount.turn_to(90 * pattern)
            for _ in repeats:
                yield self._shutter.take(self._shutter.clock.now(), pattern)

    def video(self, patterns: Array, calibration: Calibration) -> Video:
        raise LfrigError(NO_VIDEO)

    def take_through(self, image: Array, wait_ms: float) -> Frame:
        return self._shutter.take(self._shutter.clock.now())
