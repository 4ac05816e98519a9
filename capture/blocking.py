"""The engine as a script uses it: one command at a time, each awaited in the script's own thread."""

import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from lfrig.capture.apparatus import Apparatus
from lfrig.capture.engine import Engine
from lfrig.capture.measuring import StepReport, no_report
from lfrig.capture.relay import POLL_S, Relay, calling_back
from lfrig.capture.requests import RecordingRequest
from lfrig.capture.scheduler import NO_VIDEO
from lfrig.capture.snapshot import Decoded, Snapshot, State, Take
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Ask, Progress, no_progress
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.field import LightField
from lfrig.storage.conditions import ModelChoice

Result = TypeVar("Result")
Send = Callable[[Engine], Future[Result]]


class BlockingEngine:
    """Sends commands to an engine of its own, and waits for them. It refuses a second while one runs.

    Args:
        ask: Answers the prompts of commands that bring no `ask` of their own.
    """

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._relay = Relay()
        self._in_use = threading.Lock()
        self._is_looping = False
        self._engine = Engine(self._relay.pass_on, retry_s=None)
        weakref.finalize(self, self._engine.close, wait=False)

    @property
    def snapshot(self) -> Snapshot:
        return self._engine.snapshot

    def close(self) -> None:
        self._relay.abandon()
        self._engine.close()

    def run(
        self,
        send: Send[Result],
        ask: Ask | None = None,
        progress: Progress = no_progress,
        report: StepReport = no_report,
    ) -> Result:
        """Send a command with `send`, pass its events to the callbacks, and return its result."""
        with self._alone():
            handle = calling_back(self._engine.answer, self._ask if ask is None else ask, progress, report)
            return self._relay.serve(lambda: send(self._engine), handle, self._engine.cancel)

    def use(self, job: Callable[[Apparatus], Result], progress: Progress = no_progress) -> Result:
        """Lend the devices to `job`, on the engine's thread."""
        return self.run(lambda engine: engine.use(job), progress=progress)

    def record(self, request: RecordingRequest, watch: Callable[[Take], object]) -> Take:
        """Record until the file is closed. Whatever interrupts the wait also stops the recording."""
        engine = self._engine
        with self._alone():
            earlier = engine.snapshot.take
            try:
                handle = calling_back(engine.answer, self._ask, no_progress, no_report)
                self._relay.serve(lambda: engine.record(request), handle, engine.cancel)
                return self._await_ended_take(watch)
            except BaseException as error:
                is_endless = request.seconds is None and request.frames is None
                is_usual_end = is_endless and isinstance(error, KeyboardInterrupt)
                reason = "stopped by the operator" if is_usual_end else "interrupted"
                engine.stop_recording(reason, complete=is_usual_end).exception()  # this waits
                if engine.snapshot.take is earlier:  # it never started
                    raise
                take = self._await_ended_take(lambda take: None)
                if not is_usual_end:
                    raise
                return take

    def live(self, model: ModelChoice) -> Iterator[LightField]:
        """Run the live view until the loop over it is left."""
        if self._is_looping:
            raise LfrigError("Another loop over `live()` is running. Leave it, or close it, first.")
        if not self.use(lambda apparatus: apparatus.has_video):  # this also opens lost devices again
            raise LfrigError(NO_VIDEO)
        self._is_looping = True
        try:
            self.run(lambda engine: engine.set_live(model))
            yield from self._newest_fields()
        finally:
            self._is_looping = False
            self._engine.set_live(None)  # not awaited, since garbage collection may do this on any thread

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._in_use.acquire(blocking=False):
            raise LfrigError("The rig is busy with another call. Wait for that to return.")
        try:
            yield
        finally:
            self._in_use.release()

    def _await_ended_take(self, watch: Callable[[Take], object]) -> Take:
        while True:
            self._engine.wait_for(lambda snapshot: not snapshot.recording, POLL_S)
            snapshot = self.snapshot
            assert snapshot.take
            if not snapshot.recording:
                return snapshot.take
            if snapshot.take.captured:
                watch(snapshot.take)

    def _newest_fields(self) -> Iterator[LightField]:
        """Once no more light fields can come, this raises and does not wait for ever."""
        seen: Decoded | None = None

        def has_news(snapshot: Snapshot) -> bool:
            return snapshot.preview is not None and snapshot.preview is not seen

        while True:
            snapshot = self._engine.wait_for(has_news, POLL_S) or self.snapshot
            if snapshot.state is State.DISCONNECTED:
                if snapshot.unreachable:
                    raise DeviceLostError(snapshot.unreachable)
                raise LfrigError("This rig is closed. Open it again.")
            if snapshot.live_model is None:
                raise self._relay.video_failure or LfrigError("The live view was stopped.")
            if isinstance(snapshot.preview, Exception):
                raise snapshot.preview
            if snapshot.preview and has_news(snapshot):
                seen = snapshot.preview
                yield seen.field
            elif snapshot.video and snapshot.video.stalled:
                raise LfrigError(
                    "The frames do not match their patterns, so none can be decoded. "
                    "Check that the panel is on, and calibrate again."
                )
