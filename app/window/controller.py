"""Between the engine and the views: what each action does, and what the viewer is given to show."""

import random
from concurrent.futures import Future
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from lfrig.app.rigs import RigChoice
from lfrig.app.takes import TakeReport, report_on
from lfrig.app.window.calibrating import CalibrationDialog
from lfrig.app.window.controls import Controls
from lfrig.app.window.drawing import Subject
from lfrig.app.window.files import Files
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.setup import SetupDialog
from lfrig.app.window.station import Station
from lfrig.app.window.viewer import Viewer
from lfrig.app.window.widgets import open_once
from lfrig.app.window.workers import Worker
from lfrig.capture import Decoded, NextIn, Profile, Snapshot, Take
from lfrig.core.prompts import Prompt
from lfrig.drivers.protocols import DeviceLostError
from lfrig.storage.sources import Source


def open_rig(station: Station, choice: RigChoice, preferences: Preferences) -> None:
    """Connect and go live. Devices that are out of reach show in the snapshot, and are no error."""

    def failed(error: BaseException) -> None:
        if not isinstance(error, DeviceLostError):
            station.failed.emit(error)

    station.follow(station.engine.open(choice.site), failed=failed)
    station.follow(station.engine.set_live(preferences.live_model))


class Controller(QObject):
    said = Signal(str)
    failed = Signal(object)
    source_shown = Signal(object)  # None for the camera
    rig_chosen = Signal()
    take_reported = Signal(object)

    def __init__(
        self,
        parent: QWidget,
        choice: RigChoice | None,
        *,
        station: Station,
        preferences: Preferences,
        controls: Controls,
        viewer: Viewer,
        review: Review,
        files: Files,
    ) -> None:
        """`choice` is the rig that `station` is opening, if any."""
        super().__init__(parent)
        self._parent, self._choice, self._preferences = parent, choice, preferences
        self._station, self._engine = station, station.engine
        self._controls, self._viewer, self._review, self._files = controls, viewer, review, files
        self._surveyor = Worker("survey", self)
        self._shown: object = None
        self._calibrating = False
        station.changed.connect(self._show_video)
        station.prompted.connect(self._prompt)
        station.recording_ended.connect(self._recorded)
        files.opened.connect(self.show_source)
        review.subject_ready.connect(viewer.show_subject)
        self._surveyor.failed.connect(self.failed)

    def show_source(self, source: Source | None) -> None:
        """A file, or with None the camera. A recording goes on meanwhile."""
        if source is not None:
            self._set_live(False)
        self._review.show_source(source)
        self.source_shown.emit(source)

    def use_rig(self, choice: RigChoice) -> None:
        self._choice = choice
        self.show_source(None)
        self.rig_chosen.emit()
        open_rig(self._station, choice, self._preferences)

    def use_real_rig(self) -> None:
        if Profile.path().exists():
            self.use_rig(RigChoice())
        else:
            self.set_up()

    def use_bench(self) -> None:
        self.use_rig(RigChoice(simulate=True))

    def practise(self) -> None:
        self.use_rig(RigChoice(misaligned=random.randrange(10**6)))

    def toggle_live(self) -> None:
        snapshot = self._engine.snapshot
        if snapshot.rig is None:
            self.use_rig(self._choice or RigChoice())
            return
        live = self._review.source is not None or snapshot.live_model is None
        self.show_source(None)
        self._set_live(live)

    def capture(self) -> None:
        command = self._engine.capture(self._controls.still_request(), NextIn(self._preferences.folder))
        self._station.follow(command, self._captured)

    def toggle_recording(self) -> None:
        command: Future[None]
        if self._engine.snapshot.recording:
            command = self._engine.stop_recording()
        else:
            self.show_source(None)
            command = self._engine.record(self._controls.recording_request(), live=True)
        self._station.follow(command)

    def calibrate(self) -> CalibrationDialog | None:
        def finished() -> None:
            self._calibrating = False
            self.show_source(None)
            self._set_live(True)

        if (rig := self._engine.snapshot.rig) is None:
            return None
        self._calibrating = True
        self._set_live(False)
        dialog = CalibrationDialog(self._station, rig, self._parent)
        dialog.finished.connect(finished)
        return open_once(dialog)

    def set_up(self) -> SetupDialog:
        dialog = SetupDialog(self._preferences.folder, self._parent)
        dialog.accepted.connect(lambda: self.use_rig(RigChoice()))
        return open_once(dialog)

    def shut_down(self) -> None:
        self._surveyor.close()

    def _set_live(self, live: bool) -> None:
        self._station.follow(self._engine.set_live(self._preferences.live_model if live else None))

    def _show_video(self, snapshot: Snapshot) -> None:
        """The newest light field, or while there is none the newest raw frame."""
        video, preview = snapshot.video, snapshot.preview
        if not (video and video.frame) or snapshot.live_model is None or self._review.source is not None:
            return
        decoded = preview if isinstance(preview, Decoded) else None
        if (newest := decoded or video.frame) is not self._shown:
            self._shown = newest
            field, frames = (decoded.field, decoded.frames) if decoded else (None, (video.frame,))
            raw = dict(sorted({"AB"[frame.pattern]: frame.pixels for frame in frames}.items()))
            saturation = video.context.conditions.camera.saturation
            self._viewer.show_subject(Subject(field, raw | {"Black": video.black}, saturation))

    def _captured(self, path: Path) -> None:
        self.said.emit(f"Saved {path}")
        self._preferences.remember(path)
        self._files.open(path)

    def _recorded(self, take: Take) -> None:
        def reported(report: TakeReport) -> None:
            self.said.emit(report.summary)
            self.take_reported.emit(report)

        self._preferences.remember(take.path)
        if take.failure:
            self.failed.emit(take.failure)
        else:
            self._surveyor.run(lambda: report_on(take), reported)

    def _prompt(self, prompt: Prompt) -> None:
        if self._station.busy and not self._calibrating:
            buttons = QMessageBox.StandardButton.Ok | QMessageBox.StandardButton.Cancel
            box = QMessageBox(QMessageBox.Icon.Information, "lfrig", prompt.text, buttons, self._parent)
            box.accepted.connect(lambda: self._engine.answer(0))
            box.rejected.connect(self._station.cancel)
            open_once(box)
