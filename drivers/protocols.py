"""What the rest of lfrig needs from a device."""

from dataclasses import dataclass
from typing import Protocol

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import CameraSettings, CameraState, PanelInfo


class DeviceLostError(LfrigError):
    """A device was unplugged or stopped answering."""


class FrameError(Exception):
    """One frame did not arrive whole. The camera is still there."""


class IncompleteFrameError(FrameError):
    """A frame arrived, and has left the queue, but part of it is missing."""

    def __init__(self) -> None:
        super().__init__("the frame arrived incomplete")


@dataclass(frozen=True)
class Exposure:
    """One frame as a camera delivers it, before its pattern is known."""

    pixels: Array  # uint8 or uint16 (y, x), owned by the caller
    frame_id: int  # counts exposures, and may wrap
    timestamp_s: float | None  # on the camera's own clock, if it has one


class Camera(Protocol):
    """A camera that takes one raw frame for each trigger."""

    @property
    def state(self) -> CameraState: ...

    def configure(self, settings: CameraSettings) -> CameraState:
        """Apply the nearest settings that the camera has, and read them back. Only while stopped."""

    def start(self) -> None:
        """Get ready for triggers. The first may yet be lost, and an older frame may still be delivered."""

    def stop(self) -> None: ...

    def trigger(self) -> None: ...

    def read(self, timeout_s: float) -> Exposure:
        """The oldest undelivered frame; the timeout may be zero. Raises FrameError or DeviceLostError."""

    def close(self) -> None: ...


class Aperture(Protocol):
    """A panel that shows the images that it is sent."""

    @property
    def info(self) -> PanelInfo: ...

    def show(self, image: Array) -> None:
        """Return once uint8 (height, width) has been handed over, at a refresh if that can be known.

        The panel lights up some time later.
        """

    def close(self) -> None: ...


class Mount(Protocol):
    """Something that turns a printed mask."""

    def turn_to(self, degrees: int) -> None:
        """Return once the mask is there. 90 turns pattern A into `numpy.rot90(A)`."""

    def close(self) -> None: ...
