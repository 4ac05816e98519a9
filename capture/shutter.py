"""Triggering the camera, and collecting the frame of each trigger."""

import statistics
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lfrig.capture.deliveries import EARLY_S, Deliveries, Delivery, MixUpError, Trigger
from lfrig.drivers.clock import Clock
from lfrig.drivers.protocols import Camera, DeviceLostError, FrameError, IncompleteFrameError
from lfrig.lightfield.instrument import CameraSettings, CameraState
from lfrig.storage.frames import Frame

MOST_FAILURES = 8
PATIENCE_S = 0.04  # how long a frame is awaited after it is due. It trebles with each failure in a row
SLOWEST_BYTES_PER_S = 4e6  # of a link that is still worth waiting for
TIMED_FRAMES = 5
_TIMING_EXPOSURE_MS = 0.5
_SPARE_S = 0.002
LINK_REMEDY = (
    "Plug the camera straight into a USB 3 or gigabit port that it has to itself, "
    "or save bandwidth with 8 bits or a smaller ROI."
)


def longest_transfer_s(camera: CameraState) -> float:
    """How long to wait for a frame while the link has not been timed."""
    return 1 + camera.frame_bytes / SLOWEST_BYTES_PER_S


class Shutter:
    """Starts, triggers and stops a camera, and measures how long its frames take to arrive.

    Args:
        camera: It must be open and stopped.
        clock: All moments are on this clock, in seconds.
        settings: They are applied at once.
    """

    def __init__(self, camera: Camera, clock: Clock, settings: CameraSettings) -> None:
        self.camera, self.clock, self.settings = camera, clock, settings
        self._deliveries: Deliveries | None = None  # while the camera runs
        self._trigger = Trigger(0, 0)
        self._transfers_s: deque[float] = deque(maxlen=TIMED_FRAMES)
        self._triggerings_s: deque[float] = deque([0.0], maxlen=TIMED_FRAMES)
        self._failures = 0
        self._loses_first_trigger = False
        self._queues = True  # `Deliveries.queues`, kept from one start to the next
        self._ignores_exposure = False  # as emulators do
        camera.configure(settings)

    @property
    def state(self) -> CameraState:
        return self.camera.state

    @property
    def transfer_s(self) -> float:
        """From the nominal end of an exposure until its frame is here. No row can close later than that."""
        return statistics.median(self._transfers_s or [0.0])

    @property
    def triggering_s(self) -> float:
        """How long it takes to send a trigger."""
        return statistics.median(self._triggerings_s)

    def configure(self, settings: CameraSettings) -> None:
        """Apply other settings. If the camera refuses them, it keeps the old ones."""
        if settings != self.settings:
            self.rest()
            before = self.state.frame_bytes
            try:
                self.camera.configure(settings)
            except ValueError:
                self.camera.configure(self.settings)
                raise
            self.settings = settings
            if self._transfers_s and self.state.frame_bytes != before:
                guess_s = self.transfer_s * max(1, self.state.frame_bytes / before)
                self._transfers_s = deque([guess_s], maxlen=TIMED_FRAMES)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Restore the present settings at the end of a `with` block."""
        settings = self.settings
        try:
            yield
        finally:
            self.configure(settings)

    def expose_for(self, exposure_ms: float) -> None:
        self.configure(self.settings.model_copy(update={"exposure_ms": exposure_ms}))

    def time_link(self) -> None:
        """Measure `transfer_s` on a few short exposures, unless it is known for frames of this size."""
        if len(self._transfers_s) < TIMED_FRAMES // 2 + 1:
            with self.borrowed():
                self.expose_for(_TIMING_EXPOSURE_MS)
                for _ in range(TIMED_FRAMES // 2):
                    self.trigger(self.clock.now())
                    self._receive()

    def arm(self) -> Deliveries:
        """Start the camera, unless it runs. With software triggers, take one frame and throw it away."""
        while self._deliveries is None:
            self.camera.start()
            self._deliveries = deliveries = Deliveries(self.camera, self.clock)
            deliveries.queues = self._queues
            if self.settings.trigger == "Software":
                try:
                    self._prime(deliveries)
                except FrameError as error:
                    self.rest()
                    self._count_failure(error)
                self._queues = deliveries.queues
        return self._deliveries

    def rest(self) -> None:
        """Stop the camera, if it runs."""
        if self._deliveries:
            self._deliveries = None
            self.camera.stop()

    def trigger(self, moment: float) -> float:
        """Start an exposure at `moment`, and return its true time."""
        deliveries = self.arm()
        self.clock.sleep_until(moment)
        return self._fire(deliveries).returned_s

    def wait(self, moment: float) -> None:
        """Sleep until `moment` of an exposure. Without timestamps, drop frames that come too soon for it."""
        deliveries, too_soon_s = self._deliveries, self._too_soon_s
        if deliveries and not deliveries.clocked and not self._ignores_exposure:
            self.clock.sleep_until(min(moment, too_soon_s))
            if self.clock.now() < too_soon_s + EARLY_S:
                deliveries.flush()
        self.clock.sleep_until(moment)

    def collect_on_time(self, pattern: int, slot: int) -> Frame | None:
        """`wait` until the frame could arrive, and then `collect` it. For frames in quick succession."""
        self.wait(self._too_soon_s)
        return self.collect(pattern, slot)

    def collect(self, pattern: int, slot: int) -> Frame | None:
        """The frame of the last trigger, or None if it was lost."""
        delivery = self._receive()
        if delivery is None:
            return None
        exposure = delivery.exposure
        return Frame(exposure.pixels, pattern, slot, self._trigger.returned_s, exposure.frame_id)

    def take(self, moment: float, pattern: int = 0) -> Frame:
        """Trigger at `moment`, and again if the frame is lost. The aperture must not be changing."""
        while True:
            self.trigger(moment)
            if frame := self.collect(pattern, 0):
                return frame

    def _fire(self, deliveries: Deliveries) -> Trigger:
        began_s = self.clock.now()
        deliveries.flush()
        called_s = self.clock.now()
        self.camera.trigger()
        self._trigger = Trigger(called_s, self.clock.now())
        self._triggerings_s.append(self._trigger.returned_s - began_s)
        return self._trigger

    @property
    def _end_s(self) -> float:
        """When the last trigger's exposure ends."""
        return self._trigger.returned_s + self.state.busy_s

    @property
    def _due_s(self) -> float:
        """When its frame should arrive."""
        return self._end_s + self.transfer_s

    @property
    def _too_soon_s(self) -> float:
        """A frame that arrives before this is another one."""
        return self._due_s - self.state.busy_s / 2 - EARLY_S

    @property
    def _deadline_s(self) -> float:
        """When its frame counts as lost."""
        wait_s = longest_transfer_s(self.state)
        if self._transfers_s:
            wait_s = min(wait_s, 0.2 * self.transfer_s + PATIENCE_S * 3**self._failures)
        return self._due_s + wait_s

    def _receive(self) -> Delivery | None:
        assert self._deliveries
        on_time = self.clock.now() <= self._due_s
        try:
            delivery = self._deliveries.answer_to(self._trigger, self._due_s, self._deadline_s)
        except FrameError as error:
            if not isinstance(error, IncompleteFrameError):
                self.rest()  # it may yet arrive, and hold up the next ones. Restarting throws it away
            self._count_failure(error)
            return None
        if on_time:  # otherwise it may have lain waiting
            self._transfers_s.append(max(0.0, delivery.arrived_s - self._end_s))
        self._failures = 0
        return delivery

    def _prime(self, deliveries: Deliveries) -> None:
        """Take a frame to throw away, since some cameras lose the first trigger after every start."""
        trigger, due_s = self._fire(deliveries), self._due_s
        try:
            # Where it is known to be lost, it is not waited for any longer than it would take.
            deadline_s = due_s + _SPARE_S if self._loses_first_trigger else self._deadline_s
            delivery = deliveries.answer_to(trigger, due_s, deadline_s)
            self._loses_first_trigger = False
        except (MixUpError, IncompleteFrameError):
            raise
        except FrameError:
            delivery = self._prime_again(deliveries, trigger)
        deliveries.forget_all_but(delivery.exposure)
        if delivery.arrived_s < self._trigger.called_s + 0.9 * self.state.busy_s:
            self._ignores_exposure = True
        transfer_s = max(0.0, delivery.arrived_s - self._end_s)
        if self._failures > 1 and abs(transfer_s - self.transfer_s) > EARLY_S:  # the link has changed
            self._transfers_s.clear()
        self._transfers_s.append(transfer_s)

    def _prime_again(self, deliveries: Deliveries, first: Trigger) -> Delivery:
        """Trigger again after the first trigger gave no frame, and learn whether that one was lost."""
        second = self._fire(deliveries)
        delivery = deliveries.next_new(self._deadline_s)
        if not self._loses_first_trigger or self._failures > 1:
            # This may be the first trigger's frame, late. Then the second's follows as the triggers did.
            self._loses_first_trigger = True
            with suppress(FrameError):
                gap_s = second.returned_s - first.called_s
                delivery = deliveries.next_new(delivery.arrived_s + gap_s + PATIENCE_S)
                self._loses_first_trigger = False
        deliveries.tie(second, delivery.exposure)
        return delivery

    def _count_failure(self, error: FrameError) -> None:
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            self._failures = 0
            raise DeviceLostError(
                f"The camera lost {MOST_FAILURES} frames in a row ({error}). "
                f"Check its cable, and run `lfrig doctor`. {LINK_REMEDY}"
            ) from None
