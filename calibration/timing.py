"""The timing of the camera's rows and of the panel, as the settle step measured it."""

from pydantic import Field

from lfrig.lightfield.instrument import CameraState, FrozenModel


class Timing(FrozenModel):
    """Times in milliseconds, for frames of one size.

    Attributes:
        rows: The height of the frames that were timed.
        bits: Their bits per pixel.
        late_ms: How long after the nominal end of an exposure the next pattern must wait.
        rolling_ms: How much later the last row closes than the first.
        stretch_ms: How much longer the last row is open than the first, as with a global reset.
        transfer_ms: From the end of an exposure until its frame arrived.
        swap_waits: Whether showing a pattern waits for the panel's next refresh.
        show_ms: How long showing a pattern takes, if it does not wait.
    """

    rows: int
    bits: int
    late_ms: float = Field(ge=0)
    rolling_ms: float = 0
    stretch_ms: float = 0
    transfer_ms: float = 0
    swap_waits: bool = True
    show_ms: float = Field(default=0, ge=0)

    def holds_for(self, camera: CameraState) -> bool:
        """False for frames with more rows or more bits, which take longer to read out."""
        return camera.shape[0] <= self.rows and camera.bits <= self.bits
