"""A thread that writes a recording's frames as they come. Any that it cannot write are counted as lost."""

import math
import os
import queue
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import free_bytes, numbered, require_space
from lfrig.core.output import Output, rename
from lfrig.storage.conditions import Context
from lfrig.storage.container import FrameWriter
from lfrig.storage.frames import Frame, Verdict
from lfrig.storage.summarising import store_summary

QUEUE_BYTES = 1_000_000_000
# Left free, so that the file can always be closed properly.
RESERVE_BYTES = 50_000_000
SYNC_S = 1.0
_TOO_SLOW = "the disk is too slow for these frames; use a faster one, 8 bits or a smaller ROI"


class Recorder:
    """Writes one recording. It ends at its limit, at `stop`, or when the disk is full or too slow.

    A file that is to be overwritten stays until the new one holds a light field. If that never happens, or
    the old one cannot be replaced, the frames go under a numbered name. `path` and `notice` then say so.

    Args:
        path: The file, or an `Output` that is claimed already, which the recorder then releases.
        context: How the frames are taken.
        black: (n, y, x) counts through the shut aperture.
        seconds: A limit on its length.
        frames: A limit on its frames.
        overwrite: Whether an existing file may be replaced.
    """

    def __init__(
        self,
        path: Path | Output,
        context: Context,
        black: Array,
        seconds: float | None = None,
        frames: int | None = None,
        overwrite: bool = False,
    ) -> None:
        self.captured = 0
        self.light_fields = 0  # among the written frames, by their verdicts
        self.notice = ""
        self.reason, self.complete = "", False
        self._seconds, self._limit = seconds or math.inf, frames or math.inf
        self._frame_bytes = context.conditions.camera.frame_bytes
        self._first: Frame | None = None
        self.elapsed_s = 0.0
        with ExitStack() as claimed:
            output = path if isinstance(path, Output) else Output(path, overwrite)
            self._output = claimed.enter_context(output)
            self.path, self._placed = self._output.path, False
            require_space(self.path, RESERVE_BYTES + 12 * self._frame_bytes)
            self._writer = FrameWriter(self._output.draft, "recording", context, black)
            if not self._output.target.exists():
                self._writer.move(self._place)
            claimed.pop_all()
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
                self.stop(_TOO_SLOW, complete=False)
            else:
                # A verdict is on a frame and the two before it, which the file's first two lack.
                verdict = frame.verdict if self.captured >= 2 else Verdict.GAP
                slot = frame.slot - self._first.slot
                self._queue.put(replace(frame, slot=slot, time_s=self.elapsed_s, verdict=verdict))
                self.captured += 1
                if self.captured >= self._limit:
                    self.stop("finished")

    def stop(self, reason: str = "stopped by the operator", complete: bool = True) -> None:
        """Take no more frames. Those in the queue are still written. Only the first reason is kept."""
        with self._lock:
            if not self.reason:
                self.reason, self.complete = reason, complete
                self._queue.put(None)

    def failure(self) -> LfrigError:
        """The error for a recording that is not `complete`."""
        return LfrigError(
            f"The recording ended early, with {self.written} frames kept in {self.path}: {self.reason}"
        )

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait for the file to be closed, and return whether it is."""
        self._thread.join(timeout_s)
        return self.finished

    def _write(self) -> None:
        synced = time.monotonic()
        try:
            while (frame := self._queue.get()) is not None:
                if free_bytes(self.path) < RESERVE_BYTES + self._frame_bytes:
                    raise LfrigError("the disk is full")
                self._writer.append(frame)
                if frame.verdict.decodable:
                    self.light_fields += 1
                if self.light_fields and not self._placed:
                    self._writer.move(self._place)
                if time.monotonic() - synced > SYNC_S:
                    synced = time.monotonic()
                    self._writer.sync()
        except Exception as error:  # whatever it is, the file must be closed and its name released
            self._fail(error)
        try:
            self._writer.close(self.reason, self.complete)
        except Exception as error:
            self._fail(error)
        try:
            with self._output:
                if self.written and not self._placed:
                    self._set_beside("the new recording holds no light field")
                if self.written:
                    store_summary(self.path)
        except LfrigError as error:
            self._fail(error)

    def _place(self) -> Path:
        try:
            self._output.publish()
        except LfrigError:
            self._set_beside("it could not be replaced")
        self._placed = True
        return self.path

    def _set_beside(self, why: str) -> None:
        wanted, free = self.path, numbered(self._output.target.parent, self.path.stem, self.path.suffix)
        rename(self._output.draft, free)
        self.path, self.notice = free, f"{wanted} was kept, since {why}. The new frames are in {free}."

    def _fail(self, error: Exception) -> None:
        with self._lock:
            cause = str(error)
            if not isinstance(error, LfrigError):
                # HDF5's own text names the draft.
                number = getattr(error, "errno", None)
                cause = f"writing failed: {os.strerror(number) if number else type(error).__name__}"
            self.reason, self.complete = cause, False
            self._writer.lost += self.captured - self.written
            self.captured = self.written
