"""Choosing the portion of each frame of video to decode, from the zoom and from the decoder's speed."""

import statistics
from collections import deque

from lfrig.app.window.drawing import Subject
from lfrig.app.window.on_screen import choose_portion
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.viewer import Viewer
from lfrig.lightfield.portion import Portion
from lfrig.storage.conditions import Context

TIMED_DECODES = 7
# Of the time between frames. The decoder keeps a step while it needs less than the first, and takes a finer
# one if that would need less than the second. The gap keeps the picture from changing to and fro.
SHARE_TO_KEEP, SHARE_TO_REFINE = 1.0, 0.7


class Steering:
    def __init__(self, viewer: Viewer, preferences: Preferences) -> None:
        self._viewer, self._preferences = viewer, preferences
        self._pixels_per_s: deque[float] = deque(maxlen=TIMED_DECODES)
        self._coarse = False

    def note(self, subject: Subject) -> None:
        """Learn the decoder's speed from one that it has just made."""
        if subject.field and subject.took_s:
            self._pixels_per_s.append(subject.covered.decoded_px / subject.took_s)
            self._coarse = subject.covered.step > 1

    def portion(self, context: Context, frames_per_s: float) -> Portion | None:
        """For video that is taken in that context. None is the whole at full resolution."""
        if self._preferences.full_video:
            return None
        shape, grid, viewer = context.conditions.camera.shape, context.patterns.shape[-1], self._viewer
        affordable_px = self._affordable_px(frames_per_s)
        return choose_portion(viewer.canvas.on_screen(shape), viewer.state, shape, grid, affordable_px)

    def _affordable_px(self, frames_per_s: float) -> float:
        """Zero until there are enough timings, so that the first pictures come soon."""
        if len(self._pixels_per_s) < TIMED_DECODES or not frames_per_s:
            return 0
        share = SHARE_TO_REFINE if self._coarse else SHARE_TO_KEEP
        return share * statistics.median(self._pixels_per_s) / frames_per_s
