"""Whether three frames of video may be decoded together."""

from collections.abc import Sequence

from lfrig.storage import frames
from lfrig.storage.conditions import Context


class WindowCheck(frames.WindowCheck):
    def __init__(self, context: Context, lead_in: Sequence[frames.Frame] = ()) -> None:
        """`lead_in` is A, B, A, taken slowly before the video."""
        conditions = context.conditions
        super().__init__(conditions.offset, conditions.camera.saturation, list(lead_in))
