"""Matching the frames that a camera delivers to the triggers that asked for them.

Cameras repeat frames, add frames of their own and deliver late, and their ids wrap. So a frame is matched
to its trigger by its timestamp, once the camera's clock has been seen to keep time with the computer's.
Without such a clock, the queue is emptied before the trigger, and exactly one new frame must then arrive.
"""

from collections import deque
from dataclasses import dataclass

from lfrig.drivers.clock import Clock
from lfrig.drivers.protocols import Camera, Exposure, FrameError, IncompleteFrameError

MOST_READS = 64  # in a row; no SDK queues so many by default
REMEMBERED_IDS = 32
CLOCK_JITTER_S = 0.004
CLOCK_DRIFT = 2e-4
EARLY_S = 0.004  # a frame that comes this much before it is due may be another one


class MixUpError(FrameError):
    """Frames arrived, but none that is surely the trigger's."""


@dataclass(frozen=True)
class Trigger:
    """The times between which a trigger took effect."""

    called_s: float
    returned_s: float


@dataclass(frozen=True)
class Delivery:
    """A frame, and when it arrived by the computer's clock."""

    exposure: Exposure
    arrived_s: float


class Deliveries:
    """Reads a camera's frames from one start to the next stop.

    Attributes:
        clocked: Whether the camera's timestamps can be trusted.
        queues: False for a source that has a new frame whenever it is asked, so that it cannot be emptied.
    """

    def __init__(self, camera: Camera, clock: Clock) -> None:
        self._camera, self._clock = camera, clock
        self._seen: deque[int] = deque(maxlen=REMEMBERED_IDS)
        self._last: tuple[Trigger, float] | None = None  # with its frame's timestamp
        self.clocked = False
        self.queues = True

    def flush(self) -> None:
        """Throw away whatever has arrived."""
        if not self.queues:
            return
        for _ in range(MOST_READS):
            try:
                self.next_new(self._clock.now())
            except IncompleteFrameError:
                continue
            except FrameError:
                return
        self.queues = False

    def next_new(self, deadline_s: float) -> Delivery:
        """The next frame that is not a repeat."""
        for _ in range(MOST_READS):
            exposure = self._camera.read(max(0.0, deadline_s - self._clock.now()))
            if exposure.frame_id not in self._seen:
                self._seen.append(exposure.frame_id)
                return Delivery(exposure, self._clock.now())
        raise FrameError("only old frames arrived")

    def answer_to(self, trigger: Trigger, due_s: float, deadline_s: float) -> Delivery:
        """The frame of `trigger`. The queue must have been flushed before it. Raises FrameError if lost."""
        delivery = self._by_clock(trigger, deadline_s) if self.clocked else self._by_queue(due_s, deadline_s)
        self.tie(trigger, delivery.exposure)
        return delivery

    def tie(self, trigger: Trigger, exposure: Exposure) -> None:
        """Learn the camera's clock from a frame that is known to be the trigger's."""
        self.clocked = self._misfit_s(trigger, exposure) == 0
        self._last = None if exposure.timestamp_s is None else (trigger, exposure.timestamp_s)

    def forget_all_but(self, exposure: Exposure) -> None:
        """Forget the ids of leftover frames. A camera that counts from each start will use them again."""
        self._seen = deque([exposure.frame_id], maxlen=REMEMBERED_IDS)

    def _by_clock(self, trigger: Trigger, deadline_s: float) -> Delivery:
        for _ in range(MOST_READS):
            delivery = self.next_new(deadline_s)
            misfit_s = self._misfit_s(trigger, delivery.exposure)
            if misfit_s == 0:
                return delivery
            if misfit_s is None or misfit_s > 0:
                break
        raise MixUpError("the frame was exposed at another time than it was triggered")

    def _by_queue(self, due_s: float, deadline_s: float) -> Delivery:
        first = self.next_new(deadline_s)
        if not self.queues:
            return first
        # One that comes early may be an older frame, with the right one still on its way.
        early = first.arrived_s < due_s - EARLY_S
        try:
            self.next_new(deadline_s if early else first.arrived_s)
        except IncompleteFrameError:
            pass
        except FrameError:
            return first
        raise MixUpError("two frames arrived for one trigger")

    def _misfit_s(self, trigger: Trigger, exposure: Exposure) -> float | None:
        """How late the timestamp is for the trigger. Negative if it is early, and None if unknown."""
        if self._last is None or exposure.timestamp_s is None:
            return None
        before, stamp_s = self._last
        elapsed_s = exposure.timestamp_s - stamp_s
        slack_s = CLOCK_JITTER_S + CLOCK_DRIFT * (trigger.returned_s - before.called_s)
        least_s = trigger.called_s - before.returned_s - slack_s
        most_s = trigger.returned_s - before.called_s + slack_s
        return elapsed_s - min(max(elapsed_s, least_s), most_s)
