"""A thread that writes frames as they come. It never skips one without saying so."""

import math
import queue
import threading
import time
from dataclasses import replace
from pathlib import Path

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import free_bytes, refuse_existing, require_space
from lfrig.storage.conditions import Context
from lfrig.storage.container import FrameWriter
from lfrig.storage.frames import Frame, Verdict

QUEUE_BYTES = 1_000_000_000
# Left free, so that the file can always be closed properly.
RESERVE_BYTES = 50_000_000
SYNC_S = 1.0


class Recorder:
    """Ends by itself after `seconds` or `frames`, when the disk is full or too slow, or at `stop`."""

    def __init__(
        self,
        path: Path,
        context: Context,
        black: Array,
        seconds: float | None = None,
        frames: int | None = None,
        overwrite: bool = False,
    ) -> None:
        self.path, self.captured = path, 0
        self.reason, self.complete = "", False
        self._seconds, self._limit = seconds or math.inf, frames or math.inf
        self._frame_bytes = context.conditions.camera.frame_bytes
        self._first: Frame | None = None
        self.elapsed_s = 0.0
        refuse_existing(path, overwrite)
        require_space(path, RESERVE_BYTES + 12 * self._frame_bytes)
        path.parent.mkdir(parents=True, exist_ok=True)
        self._writer = FrameWriter(path, "recording", context, black)
        self._queue: queue.SimpleQueue[Frame | None] = queue.SimpleQueue()
        self._lock = threading.RLock()
        self._thread = threading.Thread(target=self._write, name="lfrig-recorder")
        self._thread.start()

    @property
    def written(self) -> int:
        return self._writer.written

    @property
    def lost(self) -> int:
        return self._writer.lost

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    def offer(self, frame: Frame | None) -> None:
        """Take a frame, or None for a lost one. Never waits."""
        with self._lock:
            if self.reason:
                return
            if frame is None:
                self._writer.lost += 1
                return
            self._first = self._first or frame
            self.elapsed_s = frame.time_s - self._first.time_s
            if self.elapsed_s >= self._seconds - 1e-6:
                self.stop("finished")
            elif (self.captured - self.written) * self._frame_bytes > QUEUE_BYTES:
                self._writer.lost += 1
                self.stop(
                    "the disk is too slow for these frames; use a faster one, 8 bits or a smaller ROI", False
                )
            else:
                verdict = frame.verdict if self.captured >= 2 else Verdict.GAP
                self._queue.put(
                    replace(frame, slot=frame.slot - self._first.slot, time_s=self.elapsed_s, verdict=verdict)
                )
                self.captured += 1
                if self.captured >= self._limit:
                    self.stop("finished")

    def stop(self, reason: str = "stopped by the operator", complete: bool = True) -> None:
        """Frames that are queued still get written. The first reason stands."""
        with self._lock:
            if not self.reason:
                self.reason, self.complete = reason, complete
                self._queue.put(None)

    def failure(self) -> LfrigError:
        return LfrigError(
            f"The recording ended early, with {self.written} frames kept in {self.path}: {self.reason}"
        )

    def wait(self, timeout_s: float | None = None) -> bool:
        self._thread.join(timeout_s)
        return self.finished

    def _write(self) -> None:
        synced = time.monotonic()
        try:
            while (frame := self._queue.get()) is not None:
                if free_bytes(self.path) < RESERVE_BYTES + self._frame_bytes:
                    raise LfrigError("the disk is full")
                self._writer.append(frame)
                if time.monotonic() - synced > SYNC_S:
                    synced = time.monotonic()
                    self._writer.sync()
        except (LfrigError, OSError, RuntimeError) as error:
            self._fail(error)
        try:
            self._writer.close(self.reason, self.complete)
        except (OSError, RuntimeError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        with self._lock:
            cause = (
                str(error)
                if isinstance(error, LfrigError)
                else f"writing failed: {str(error).splitlines()[0]}"
            )
            self.reason, self.complete = cause, False
            self._writer.lost += self.captured - self.written
            self.captured = self.written
