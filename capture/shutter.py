"""One triggered frame at a time, never confused with another."""

from collections.abc import Iterator
from contextlib import contextmanager

from lfrig.drivers.clock import Clock
from lfrig.drivers.protocols import Camera, DeviceLostError, FrameError
from lfrig.lightfield.instrument import CameraSettings, CameraState
from lfrig.storage.frames import Frame

TRANSFER_TIMEOUT_S = 0.5
MOST_FAILURES = 8


class Shutter:
    """Owns the camera's start and stop."""

    def __init__(self, camera: Camera, clock: Clock, settings: CameraSettings) -> None:
        self.camera, self.clock, self.settings = camera, clock, settings
        self._running = False
        self._last_id = -1
        self._failures = 0
        camera.configure(settings)

    @property
    def state(self) -> CameraState:
        return self.camera.state

    def configure(self, settings: CameraSettings) -> None:
        if settings != self.settings:
            self.rest()
            try:
                self.camera.configure(settings)
            except ValueError:
                self.camera.configure(self.settings)
                raise
            self.settings = settings

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Put the settings back afterwards."""
        settings = self.settings
        try:
            yield
        finally:
            self.configure(settings)

    def expose_for(self, exposure_ms: float) -> None:
        self.configure(self.settings.model_copy(update={"exposure_ms": exposure_ms}))

    def arm(self) -> None:
        if not self._running:
            self.camera.start()
            self._running, self._last_id = True, -1

    def rest(self) -> None:
        if self._running:
            self._running = False
            self.camera.stop()

    def trigger(self, moment: float) -> float:
        """Start an exposure at `moment`, and return its true time."""
        self.arm()
        self.clock.sleep_until(moment)
        self.camera.trigger()
        return self.clock.now()

    def collect(self, pattern: int, slot: int, time_s: float) -> Frame | None:
        """The frame of the last trigger, or None if it was lost."""
        self.clock.sleep_until(time_s + self.state.busy_s)
        try:
            # A stale buffer shows by its id. The frame that is due waits behind it.
            for _ in range(MOST_FAILURES):
                exposure = self.camera.read(TRANSFER_TIMEOUT_S)
                if exposure.frame_id > self._last_id:
                    self._last_id, self._failures = exposure.frame_id, 0
                    return Frame(exposure.pixels, pattern, slot, time_s, exposure.frame_id)
            raise FrameError("only old frames arrived")
        except FrameError as error:
            # It may yet arrive, and would pass for the next one. Restarting throws it away.
            self.rest()
            self._failures += 1
            if self._failures >= MOST_FAILURES:
                self._failures = 0
                raise DeviceLostError(
                    f"The camera lost {MOST_FAILURES} frames in a row ({error}). "
                    "Check its cable, and run `lfrig doctor`."
                ) from None
            return None

    def take(self, moment: float, pattern: int = 0) -> Frame:
        """A frame of an aperture that is not changing, tried until one arrives."""
        while (frame := self.collect(pattern, 0, self.trigger(moment))) is None:
            pass
        return frame
