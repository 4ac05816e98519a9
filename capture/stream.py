"""The scheduler's thread during video. It feeds the recorder and the preview, and waits for neither."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from lfrig.capture.recorder import Recorder
from lfrig.capture.scheduler import Video
from lfrig.core.errors import LfrigError
from lfrig.storage.conditions import Context
from lfrig.storage.frames import Frame, Verdict, WindowCheck


@dataclass(frozen=True)
class Window:
    frames: tuple[Frame, ...]
    context: Context


def leak_share(lead_in: list[Frame], context: Context) -> float:
    """Black's light, as a share of the mean of A's and B's."""
    black, first, second, again = (float(np.mean(frame.pixels - context.dark_level)) for frame in lead_in)
    lit = (first + again) / 4 + second / 2
    span = context.conditions.camera.saturation - context.conditions.offset
    return float(np.clip(black / lit, 0, 0.6)) if lit > 0.004 * span else 0.0


class Stream:
    def __init__(self, start: Callable[[], tuple[Context, Video]], finish: Callable[[], None]) -> None:
        """Both callbacks run in the new thread, so nobody waits for the lead-in."""
        self.newest_frame: Frame | None = None
        self.newest_window: Window | None = None
        self.context: Context | None = None
        self.recorder: Recorder | None = None
        self.error: Exception | None = None
        self.lost = 0
        self.outdated = False  # starting again would now measure the leak and the contrast properly
        self.recent_verdicts: deque[Verdict] = deque(maxlen=24)
        self.changed = threading.Condition()
        self._times: deque[float] = deque(maxlen=25)
        self._ready, self._playing, self._stopping = threading.Event(), threading.Event(), threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(start, finish), name="lfrig-scheduler", daemon=True
        )
        self._thread.start()

    def play(self) -> "Stream":
        """Go on from the lead-in. Recording does this too, so that it can begin with the first frame."""
        self._playing.set()
        return self

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def frames_per_s(self) -> float:
        times = list(self._times)
        return (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0

    def record(
        self,
        path: Path,
        seconds: float | None = None,
        frames: int | None = None,
        note: str = "",
        overwrite: bool = False,
    ) -> Recorder:
        """Start writing at the next frame."""
        self._ready.wait()
        if self.error or not self.context:
            raise self.error or LfrigError("The camera has stopped. Start it again.")
        conditions = self.context.conditions.model_copy(
            update={"note": note, "created": datetime.now().astimezone()}
        )
        recorder = Recorder(
            path, replace(self.context, conditions=conditions), self.black, seconds, frames, overwrite
        )
        self.recorder = recorder
        self.play()
        if self._stopping.is_set():
            recorder.stop(str(self.error or "the camera was stopped"), complete=False)
        return recorder

    def stop(self, reason: str = "the camera was stopped") -> None:
        if self.recorder:
            self.recorder.stop(reason, complete=False)
        self._stopping.set()
        self.play()
        self._thread.join()
        if self.recorder:
            self.recorder.wait()

    def _run(self, start: Callable[[], tuple[Context, Video]], finish: Callable[[], None]) -> None:
        try:
            try:
                self._pump(*start())
            finally:
                finish()
        except Exception as error:
            logging.getLogger(__name__).exception("Video stopped")
            self.error = error
        self._stopping.set()
        self._ready.set()
        if self.recorder:
            self.recorder.stop(str(self.error or "the camera was stopped"), complete=False)

    def _pump(self, context: Context, video: Video) -> None:
        conditions = context.conditions
        check = WindowCheck(conditions.offset, conditions.camera.saturation, video.lead_in[1:])
        changes = {
            "leak": leak_share(video.lead_in, context),
            "warnings": (*conditions.warnings, _BLIND) if check.blind else conditions.warnings,
        }
        self.context = context = replace(context, conditions=conditions.model_copy(update=changes))
        self.black = video.lead_in[0].pixels[None]
        self._ready.set()
        self._playing.wait()
        recent: deque[Frame] = deque(maxlen=3)
        for frame in video.frames:
            if frame is None:
                self.lost += 1
            else:
                frame = self.newest_frame = replace(frame, verdict=check.judge(frame))
                self.outdated = check.outdated
                recent.append(frame)
                self._times.append(frame.time_s)
                self.recent_verdicts.append(frame.verdict)
                if frame.verdict.decodable:
                    with self.changed:
                        self.newest_window = Window(tuple(recent), context)
                        self.changed.notify_all()
            if self.recorder:
                self.recorder.offer(frame)
            if self._stopping.is_set():
                return


_BLIND = (
    "A and B look equally bright, so frames cannot be checked against their patterns. "
    "Check the light and the panel, then calibrate."
)
