"""Video, a frame at a time. It feeds the recorder and the preview, and waits for neither."""

from collections import deque
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from lfrig.capture.apparatus import Apparatus
from lfrig.capture.preview import Decoding, Preview
from lfrig.capture.snapshot import VideoStatus
from lfrig.core.process import return_free_memory
from lfrig.models.catalog import load_model
from lfrig.storage.conditions import Context, ModelChoice
from lfrig.storage.frames import Frame, Verdict
from lfrig.storage.verdicts import WindowCheck

RECENT_FRAMES = 36  # over which rates and verdicts are counted
MISMATCHED_FRAMES = 12
MOST_LEAK = 0.6
LEAST_LIGHT = 0.004  # of the sensor's range. In less, the leak cannot be measured


def leak_share(lead_in: list[Frame], context: Context) -> float:
    """The light in the black frame, as a share of the mean light of A and B."""
    black, first, second, again = (float(np.mean(frame.pixels - context.dark_level)) for frame in lead_in)
    lit = (first + again) / 4 + second / 2
    span = context.conditions.camera.saturation - context.conditions.offset
    return float(np.clip(black / lit, 0, MOST_LEAK)) if lit > LEAST_LIGHT * span else 0.0


class Stream:
    """Running video through one model's patterns. Making it takes the lead-in, and `close` stops it."""

    def __init__(self, apparatus: Apparatus, model: ModelChoice, preview: Preview) -> None:
        with ExitStack() as stack:
            stack.callback(return_free_memory)
            context, video = stack.enter_context(apparatus.video(load_model(model)))
            conditions = context.conditions.model_copy(update={"leak": leak_share(video.lead_in, context)})
            self.context = replace(context, conditions=conditions)
            self.black, self._last_of_lead_in = video.lead_in[0].pixels, video.lead_in[-1]
            self._frames = video.frames
            self._check = WindowCheck(self.context, video.lead_in[1:])
            stack.callback(preview.forget)
            self._cleanup = stack.pop_all()
        self._preview, self._decoding = preview, Decoding(self.context, model)
        self._lost = 0
        self._newest: deque[Frame] = deque(maxlen=3)
        self._verdicts: deque[Verdict] = deque(maxlen=RECENT_FRAMES)
        self._ticks: deque[tuple[float, int]] = deque(maxlen=RECENT_FRAMES)  # time, light fields so far

    @property
    def outdated(self) -> bool:
        """Whether to start again, because the light was bad during the lead-in and is good now."""
        return self._check.outdated

    def close(self) -> None:
        self._cleanup.close()

    def advance(self, previewed: bool) -> Frame | None:
        """Take the next frame, with its verdict, or None if it is lost. `previewed` has it decoded."""
        frame = next(self._frames)
        if frame is None:
            self._lost += 1
            return None
        frame = replace(frame, verdict=self._check.judge(frame))
        self._newest.append(frame)
        self._verdicts.append(frame.verdict)
        self._ticks.append((frame.time_s, self._decoding.count))
        if previewed and frame.verdict.decodable:
            self._preview.offer(self._decoding, tuple(self._newest))
        return frame

    def status(self) -> VideoStatus:
        none_decodable = not any(verdict.decodable for verdict in self._verdicts)
        return VideoStatus(
            self.context,
            self.black,
            frame=self._newest[-1] if self._newest else self._last_of_lead_in,
            frames_per_s=_rate([(time_s, count) for count, (time_s, _) in enumerate(self._ticks)]),
            # From the first light field on, since loading the decoder says nothing about its speed.
            fields_per_s=_rate([tick for tick in self._ticks if tick[1]]),
            lost=self._lost,
            mismatched=self._verdicts.count(Verdict.WRONG_PATTERN) > MISMATCHED_FRAMES,
            stalled=len(self._verdicts) == RECENT_FRAMES and none_decodable,
        )


def _rate(ticks: list[tuple[float, int]]) -> float:
    """How fast a count rises per second, from (time, count) pairs."""
    if len(ticks) < 2 or ticks[-1][0] <= ticks[0][0]:
        return 0.0
    return (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])
