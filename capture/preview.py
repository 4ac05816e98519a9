"""The decoder's thread during video: always the newest window, skipping whatever it has no time for."""

import logging
import threading
import time
from collections import deque
from dataclasses import dataclass

from lfrig.capture.stream import Stream, Window
from lfrig.core.arrays import Array
from lfrig.lightfield.field import LightField
from lfrig.models.decoder import Decoder
from lfrig.models.limits import beyond_limits

INSPECTION_S = 1.0


@dataclass(frozen=True)
class Decoded:
    field: LightField
    window: Window
    corrected: tuple[Array, ...]


class Preview:
    def __init__(self, stream: Stream, decoder: Decoder) -> None:
        self.decoder = decoder
        self.newest: Decoded | None = None
        self.warnings: list[str] = []
        self._inspected = 0.0
        self.error: Exception | None = None
        self._stream, self._stopping = stream, False
        self._times: deque[float] = deque(maxlen=13)
        self._thread = threading.Thread(target=self._run, name="lfrig-preview", daemon=True)
        self._thread.start()

    @property
    def fields_per_s(self) -> float:
        times = list(self._times)
        return (len(times) - 1) / (times[-1] - times[0]) if len(times) > 3 else 0.0

    def stop(self) -> None:
        with self._stream.changed:
            self._stopping = True
            self._stream.changed.notify_all()
        self._thread.join()

    def _run(self) -> None:
        stream, window = self._stream, None
        try:
            while True:
                with stream.changed:
                    while stream.newest_window is window and not self._stopping:
                        stream.changed.wait()
                    window = stream.newest_window
                if self._stopping or window is None:
                    return
                if (
                    window.frames[0].pattern in self.decoder.recipe.phases
                    or self.decoder.recipe.timing != "v-shape"
                ):
                    self._decode(window)
        except Exception as error:
            logging.getLogger(__name__).exception("The preview stopped")
            self.error = error

    def _decode(self, window: Window) -> None:
        last, correct = self.newest, window.context.corrector()
        known = (
            dict(zip((frame.slot for frame in last.window.frames), last.corrected, strict=True))
            if last
            else {}
        )
        corrected = tuple(
            known[frame.slot] if frame.slot in known else correct(frame.pixels) for frame in window.frames
        )
        field = window.context.decode_window(corrected, window.frames[0].pattern, self.decoder)
        self.newest = Decoded(field, window, corrected)
        self._times.append(time.perf_counter())
        if self._times[-1] - self._inspected > INSPECTION_S:
            self._inspected = self._times[-1]
            saturated = window.context.saturation_warning([frame.pixels for frame in window.frames[:2]])
            patterns = self.decoder.card.distinct_patterns[[frame.pattern for frame in window.frames]]
            self.warnings = saturated + beyond_limits(self.decoder.recipe, patterns, corrected, video=True)
