"""The rig as the window drives it. Everything that touches a device runs on one worker thread."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from lfrig.app.rigs import RigChoice
from lfrig.app.window.drawing import Subject
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.workers import Callback, Worker
from lfrig.capture.preview import Decoded, Preview
from lfrig.capture.recorder import Recorder
from lfrig.capture.rig import Rig
from lfrig.capture.stream import Stream
from lfrig.core.errors import LfrigError
from lfrig.core.files import numbered
from lfrig.core.process import return_free_memory
from lfrig.drivers.protocols import DeviceLostError
from lfrig.models.catalog import load_decoder
from lfrig.storage.frames import Verdict

POLL_MS = 10
RETRY_S = 2.0
PINHOLES = "25 pinholes"
SLOW_PREVIEW_PER_S = 3


class Station(QObject):
    subject_ready = Signal(object)
    connected = Signal()
    saved = Signal(object)
    failed = Signal(object)

    def __init__(self, preferences: Preferences, parent: QObject) -> None:
        super().__init__(parent)
        self.preferences, self.worker = preferences, Worker("rig", self)
        self.choice: RigChoice | None = None
        self.rig: Rig | None = None
        self.stream: Stream | None = None
        self.preview: Preview | None = None
        self.recorder: Recorder | None = None
        self.wants_live = False
        self.watched = True  # false while the viewer shows a file
        self.lost = ""  # why the rig cannot be reached, while it cannot
        self._shown: object = None
        self._retry_at = 0.0
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        self.worker.failed.connect(self._failed)

    def open(self, choice: RigChoice) -> None:
        def job() -> None:
            self._close_rig()
            self.rig = choice.open(ask=self.worker.ask)

        self.choice, self.wants_live, self.lost = choice, True, ""
        self.worker.run(job, self._connected)

    def set_live(self, live: bool) -> None:
        """Also restarts video, to take up a new decoder."""
        self.wants_live = live
        self.worker.run(self._start if live else self._halt)

    def use(
        self, job: Callable[[Rig], Any], done: Callback | None = None, failed: Callback | None = None
    ) -> None:
        """Run something that needs the rig to itself. Video comes back afterwards, if it is wanted."""

        def alone() -> Any:
            self._halt()
            if self.rig is None:
                raise LfrigError("No rig is connected. Choose one in the Rig menu.")
            try:
                return job(self.rig)
            finally:
                if self.wants_live:
                    self._start()

        self.worker.run(alone, done, failed)

    def configure(self, **changes: float) -> None:
        def job(rig: Rig) -> None:
            rig.configure(**changes)
            rig.remember_settings()

        self.use(job, lambda _: self.connected.emit())

    def capture(self, note: str) -> None:
        model = self.preferences.still_model
        average = self.preferences.average
        folder = self.preferences.folder

        def job(rig: Rig) -> Path:
            if model == PINHOLES:
                taken = rig.capture_pinholes(average, note, self.worker.progress)
            else:
                taken = rig.capture(
                    model if rig.has_video or model != "static" else None, average, note, self.worker.progress
                )
            return taken.save(numbered(folder, "capture", ".h5"))

        self.wants_live = False
        self.use(job, self.saved.emit)

    def record(self, seconds: float | None, frames: int | None, note: str) -> None:
        def job() -> None:
            if self.recorder:  # pressed twice before the first press took effect
                return
            path = numbered(self.preferences.folder, "recording", ".h5")
            self._start()  # afresh, so that the black frame is of this scene
            if not (self.rig and self.stream):
                raise LfrigError("Recording needs a connected rig with an LCoS. Choose one in the Rig menu.")
            self.rig.check_recording(path, seconds, frames)
            self.recorder = self.stream.record(path, seconds, frames, note)

        self.wants_live = True
        self.worker.run(job)

    def stop_recording(self) -> None:
        if self.recorder:
            self.recorder.stop()

    def warnings(self) -> list[str]:
        stream, preview = self.stream, self.preview
        found = (
            [f"{self.lost} lfrig keeps trying to reconnect."]
            if self.lost
            else list(self.rig.calibration_problems if self.rig else ())
        )
        if stream and preview:
            found += [*(stream.context.conditions.warnings if stream.context else ()), *preview.warnings]
            if list(stream.recent_verdicts).count(Verdict.WRONG_PATTERN) > 8:
                found.append(
                    "Frames do not match their patterns, and are not decoded. "
                    "Steady the light, or measure the settle time again."
                )
            if 0 < preview.fields_per_s < min(SLOW_PREVIEW_PER_S, stream.frames_per_s / 2):
                found.append(
                    "The preview skips most frames; recordings keep them all. "
                    "A live decoder or a smaller ROI is faster."
                )
        return found

    def shut_down(self) -> None:
        self._timer.stop()
        self.wants_live = False
        self.worker.close()
        self._close_rig()

    def _connected(self, _: object) -> None:
        self.lost = ""
        self.connected.emit()
        if self.wants_live:
            self.set_live(True)

    def _start(self) -> None:
        self._halt()
        if self.rig and self.rig.has_video:
            self.stream = self.rig.stream(self.preferences.live_model)
            self.preview = Preview(self.stream, load_decoder(self.preferences.live_model))

    def _halt(self, reason: str = "the camera was stopped") -> None:
        preview, self.preview, self.stream = self.preview, None, None
        if self.rig:
            self.rig.stop(reason)
        if preview:
            preview.stop()
            return_free_memory()

    def _close_rig(self) -> None:
        self._halt("the window was closed")
        rig, self.rig = self.rig, None
        if rig:
            rig.close()

    def _failed(self, error: BaseException) -> None:
        if isinstance(error, DeviceLostError):
            self.lost, self._retry_at = str(error), time.monotonic() + RETRY_S
        else:
            self.failed.emit(error)

    def _poll(self) -> None:
        stream, preview, recorder = self.stream, self.preview, self.recorder
        if recorder and recorder.finished:
            self.recorder = None
            self.saved.emit(recorder.path)
            if not recorder.complete:
                self.failed.emit(recorder.failure())
        if self.lost and self.choice and not self.worker.busy and time.monotonic() > self._retry_at:
            self._reconnect(self.choice)
        if not (stream and preview and self.wants_live):
            return
        if (error := stream.error or preview.error) and not self.worker.busy:
            # A failed preview must never end a recording.
            preview.error = None
            if stream.error:
                self.wants_live = isinstance(error, DeviceLostError)
                self.worker.run(self._halt)
            self._failed(error)
        if stream.outdated and not recorder and not self.worker.busy:
            self.set_live(True)
        newest = preview.newest or stream.newest_frame
        if newest is not None and newest is not self._shown and stream.context and self.watched:
            self._shown = newest
            frames = newest.window.frames if isinstance(newest, Decoded) else (newest,)
            raw = dict(sorted({"AB"[frame.pattern]: frame.pixels for frame in frames}.items())) | {
                "Black": stream.black[0]
            }
            self.subject_ready.emit(
                Subject(
                    newest.field if isinstance(newest, Decoded) else None,
                    raw,
                    stream.context.conditions.camera.saturation,
                )
            )

    def _reconnect(self, choice: RigChoice) -> None:
        def job() -> None:
            self._halt()
            if self.rig:
                self.rig.reconnect()
            else:
                self.rig = choice.open(ask=self.worker.ask)

        self._retry_at = time.monotonic() + RETRY_S
        self.worker.run(job, self._connected, lambda error: setattr(self, "lost", str(error)))
