"""The engine's states, and how commands and faults move it between them. It all runs on one thread.

disconnected ⇄ idle ⇄ live or aligning
idle, live or aligning → measuring → idle
idle, live or aligning → arming → recording → idle or live
any, when a device is lost → disconnected
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from lfrig.calibration.result import Calibration
from lfrig.capture.aligning import Glimpse, Opening, Viewfinder
from lfrig.capture.apparatus import Apparatus
from lfrig.capture.dialogue import Dialogue
from lfrig.capture.events import Publisher, RecordingEnded, VideoFailed
from lfrig.capture.preview import Preview
from lfrig.capture.recorder import RESERVE_BYTES, Recorder
from lfrig.capture.requests import NextIn, RecordingRequest, StillRequest, claim
from lfrig.capture.site import Site
from lfrig.capture.snapshot import RigStatus, State, Take
from lfrig.capture.stills import keep_still
from lfrig.capture.stream import Stream
from lfrig.core.errors import LfrigError
from lfrig.core.files import require_space
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.portion import Portion
from lfrig.storage.conditions import ModelChoice

Result = TypeVar("Result")
_log = logging.getLogger(__name__)


class RecordingRunsError(LfrigError):
    """A command was refused because it would have ended a recording."""


class Machine:
    """The public methods are the commands that `Engine` documents, but for `spare_s` and `carry_on`."""

    def __init__(self, publisher: Publisher, dialogue: Dialogue, retry_s: float | None) -> None:
        self.closed = False
        self._publisher, self._update, self._dialogue = publisher, publisher.update, dialogue
        self._retry_s, self._tried_s = retry_s, 0.0
        self._preview = Preview(lambda result: publisher.update(preview=result))
        self._site: Site | None = None
        self._apparatus: Apparatus | None = None
        self._stream: Stream | None = None
        self._recorder: Recorder | None = None
        self._viewfinder: Viewfinder | None = None
        self._aligning = ExitStack()

    def spare_s(self) -> float | None:
        """How long to wait for a command before `carry_on`. None is for ever."""
        snapshot = self._publisher.snapshot
        if self._apparatus:
            busy = self._stream or snapshot.aligning or (self._watched and self._apparatus.has_video)
            return 0 if busy else None
        if snapshot.unreachable and self._retry_s is not None:
            return max(0, self._tried_s + self._retry_s - time.monotonic())
        return None

    def carry_on(self) -> None:
        """One step of what goes on between commands. Faults are published, never raised."""
        try:
            if self._apparatus is None:
                self._connect()
            elif self._stream is None and (opening := self._publisher.snapshot.aligning):
                self._align(self._apparatus, opening)
            elif self._stream is None:
                model = self._publisher.snapshot.live_model
                assert model is not None
                self._update(state=State.LIVE)
                self._start_stream(self._apparatus, model)
            else:
                self._advance(self._stream)
        except Exception as error:
            if self._apparatus is None or isinstance(error, DeviceLostError):
                self._lose(error)
            else:
                self._fail_video(error)

    def open(self, find_site: Callable[[], Site]) -> None:
        self._refuse_while_recording()
        self._disconnect()
        self._site = None
        self._update(connecting=True, unreachable="", simulated=None, rig=None)
        try:
            self._site = find_site()
            self._update(simulated=self._site.simulated)
            with self._noticing_loss():
                self._connect()
        finally:
            self._update(connecting=False)

    def reconnect(self) -> None:
        self._refuse_while_recording()
        self._disconnect()
        with self._noticing_loss():
            self._connect()

    def set_live(self, model: ModelChoice | None) -> None:
        self._update(live_model=model)
        if model is not None:
            self._update(aligning=None)
        if (self._stream and not self._recorder) or (self._viewfinder and model is not None):
            self._rest()

    def set_portion(self, portion: Portion | None) -> None:
        self._preview.set_portion(portion)

    def set_aligning(self, opening: Opening | None) -> None:
        if opening:
            self._refuse_while_recording()
        self._update(aligning=opening)
        if self._viewfinder or (opening and self._stream):
            self._rest()

    def calibration_history(self) -> list[Calibration]:
        self._refuse_while_recording()
        return self._site.calibration_history() if self._site else []

    def use(self, job: Callable[[Apparatus], Result]) -> Result:
        with self._alone(State.MEASURING) as apparatus:
            return job(apparatus)

    def capture(self, request: StillRequest, out: Path | NextIn) -> Path:
        with self._alone(State.MEASURING) as apparatus, claim(out, "capture") as output:
            keep_still(apparatus.capture(request), output)
            self._update(live_model=None, aligning=None)
        return output.path

    def record(self, request: RecordingRequest, live: bool) -> None:
        with self._alone(State.ARMING) as apparatus:
            self._dialogue.stop_if_cancelled()
            output = claim(request.out, "recording", request.overwrite)
            try:
                frames = apparatus.status().expected_frames(request.seconds, request.frames)
                require_space(output.path, frames * apparatus.camera.frame_bytes + RESERVE_BYTES)
                stream = self._start_stream(apparatus, request.model)  # so its black is of this scene
                self._dialogue.stop_if_cancelled()
            except BaseException:
                output.release()
                raise
            conditions = stream.context.conditions.model_copy(
                update={"note": request.note, "created": datetime.now().astimezone()}
            )
            context = replace(stream.context, conditions=conditions)
            self._recorder = Recorder(output, context, stream.black[None], request.seconds, request.frames)
            model = request.model if live else self._publisher.snapshot.live_model
            self._update(state=State.RECORDING, take=_take(self._recorder), live_model=model, aligning=None)

    def stop_recording(self, reason: str, complete: bool) -> None:
        if self._recorder:
            self._recorder.stop(reason, complete)

    def close(self, reason: str) -> None:
        self.closed = True
        self._end_recording(reason)
        self._disconnect()
        self._preview.close()

    @property
    def _watched(self) -> bool:
        return self._publisher.snapshot.live_model is not None

    def _refuse_while_recording(self) -> None:
        if self._recorder and not self._recorder.reason:
            raise RecordingRunsError("That cannot be done during a recording, which goes on. Stop it first.")
        if self._recorder:  # it was stopped, and is still closing its file
            self._leave_recording()

    @contextmanager
    def _alone(self, state: State) -> Iterator[Apparatus]:
        """The devices without video, opened again if they were lost."""
        self._refuse_while_recording()
        with self._noticing_loss():
            apparatus = self._apparatus or self._connect()
            self._stop_stream()
            self._update(state=state)
            try:
                yield apparatus
            except DeviceLostError:
                raise  # the camera may be left with borrowed settings, which must not be taken for the user's
            except BaseException:
                self._rest(apparatus.status())
                raise
            if not self._recorder:
                self._rest(apparatus.status())

    @contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except DeviceLostError as error:
            self._lose(error)
            raise

    def _connect(self) -> Apparatus:
        if self._site is None:
            raise LfrigError("No rig is connected. Choose one in the Rig menu.")
        before = self._publisher.snapshot.rig
        self._apparatus = Apparatus(
            self._site, self._dialogue, self._show, before.settings if before else None
        )
        self._update(state=State.IDLE, unreachable="", rig=self._apparatus.status())
        return self._apparatus

    def _disconnect(self, why: str = "") -> None:
        self._stop_stream()
        apparatus, self._apparatus = self._apparatus, None
        if apparatus:
            with _logged("Closing the devices"):
                apparatus.close()
        self._update(state=State.DISCONNECTED, unreachable=why)

    def _lose(self, error: Exception) -> None:
        if str(error) != self._publisher.snapshot.unreachable:
            _log.error("The rig is out of reach", exc_info=error)
        self._end_recording(str(error))
        self._disconnect(str(error) or repr(error))
        self._tried_s = time.monotonic()

    def _fail_video(self, error: Exception) -> None:
        if self._recorder:
            _log.error("Video stopped", exc_info=error)
            self._end_recording(str(error) or repr(error))
        else:
            self._publisher.announce(VideoFailed(error))
        self._update(live_model=None, aligning=None)
        self._rest()

    def _rest(self, changed: RigStatus | None = None) -> None:
        self._stop_stream()
        self._update(state=State.IDLE, rig=changed or self._publisher.snapshot.rig)

    def _start_stream(self, apparatus: Apparatus, model: ModelChoice) -> Stream:
        self._stream = Stream(apparatus, model, self._preview)
        self._update(video=self._stream.status())
        return self._stream

    def _align(self, apparatus: Apparatus, opening: Opening) -> None:
        if self._viewfinder is None:
            self._update(state=State.ALIGNING)
            self._viewfinder = self._aligning.enter_context(apparatus.aligning(opening))
        self._show(self._viewfinder.glimpse())

    def _show(self, glimpse: Glimpse | None) -> None:
        self._update(glimpse=glimpse)

    def _stop_stream(self) -> None:
        """Of video, or of glimpses."""
        if self._viewfinder:
            self._viewfinder = None
            with _logged("Leaving align mode"):
                self._aligning.close()
            self._show(None)
        stream, self._stream = self._stream, None
        if stream:
            with _logged("Stopping the camera"):
                stream.close()
            self._update(video=None, preview=None)

    def _advance(self, stream: Stream) -> None:
        recorder = self._recorder
        if recorder is None and stream.outdated:
            self._rest()
        elif recorder is None:
            stream.advance(previewed=True)
            self._update(video=stream.status())
        elif recorder.reason and (recorder.finished or not self._watched):
            # Only while somebody watches does video go on beside a file that is being closed.
            self._leave_recording()
        else:
            recorder.offer(stream.advance(previewed=self._watched))
            self._update(video=stream.status(), take=_take(recorder))

    def _leave_recording(self) -> None:
        self._end_recording("the camera was stopped")
        if self._watched:
            self._update(state=State.LIVE)
        else:
            self._rest()

    def _end_recording(self, fault: str) -> None:
        """Wait for the file to be closed. `fault` counts only if the recording has no other end yet."""
        recorder, self._recorder = self._recorder, None
        if recorder:
            recorder.stop(fault, complete=False)
            recorder.wait()
            failure = None if recorder.complete else recorder.failure()
            take = replace(
                _take(recorder), ended=True, reason=recorder.reason, notice=recorder.notice, failure=failure
            )
            self._publisher.announce(RecordingEnded(take))
            self._update(take=take)


def _take(recorder: Recorder) -> Take:
    return Take(recorder.path, recorder.captured, recorder.written, recorder.lost, recorder.elapsed_s)


@contextmanager
def _logged(what: str) -> Iterator[None]:
    """For letting go of devices, which may fail in any way once they are gone."""
    try:
        yield
    except Exception:
        _log.warning("%s failed", what, exc_info=True)
