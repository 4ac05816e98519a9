"""The main window: it lays the parts out and keeps them in step."""

import random
from pathlib import Path
from typing import Literal

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QMessageBox, QVBoxLayout, QWidget

from lfrig.app.log import explain
from lfrig.app.rigs import RigChoice
from lfrig.app.window import look, summary
from lfrig.app.window.banner import Chips, Notices
from lfrig.app.window.calibrating import CalibrationDialog
from lfrig.app.window.controls import Controls
from lfrig.app.window.files import Files
from lfrig.app.window.menus import Menus
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.setup import SetupDialog
from lfrig.app.window.station import Station
from lfrig.app.window.status import Status
from lfrig.app.window.viewer import Viewer
from lfrig.capture.profile import Profile
from lfrig.core.errors import CancelledError
from lfrig.core.home import home
from lfrig.core.prompts import Prompt
from lfrig.storage.sources import Source

REFRESH_MS = 250
MESSAGE_MS = 15_000


class MainWindow(QMainWindow):
    def __init__(self, choice: RigChoice | None, source: Source | None = None) -> None:
        super().__init__()
        look.having(self, windowTitle="lfrig", acceptDrops=True)
        self.preferences, complaint = Preferences.load()
        self.station = Station(self.preferences, self)
        if choice:
            self.station.open(choice)
        look.apply_theme(self.preferences.theme)
        self.setWindowIcon(look.icon("camera-iris", look.ACCENT))
        self.viewer, self.review, self.files = Viewer(), Review(), Files(self)
        self.chips, self.notices, self.controls = Chips(), Notices(), Controls(self.station)
        self.status = Status([self.station.worker, self.files.opener, self.files.exporter])
        self._calibrating = False

        self.setCentralWidget(centre := QWidget())
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for widget in (self.notices, self.viewer, self.review):
            layout.addWidget(widget, int(widget is self.viewer))
        self.dock = look.having(QDockWidget("Rig"), objectName="rig")
        self.dock.setWidget(self.controls)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.setStatusBar(self.status)
        self.menus = Menus(self)
        self.resize(self.screen().availableSize() * 0.9)
        self.resizeDocks([self.dock], [270], Qt.Orientation.Horizontal)
        self._layout = QSettings(str(home() / "layout.ini"), QSettings.Format.IniFormat, self)
        if all(isinstance(self._layout.value(key), QByteArray) for key in ("geometry", "docks")):
            self.restoreGeometry(self._layout.value("geometry"))
            self.restoreState(self._layout.value("docks"))
        self.dock.setVisible(choice is not None)
        self.viewer.canvas.setFocus()

        for signal in (self.station.subject_ready, self.review.subject_ready):
            signal.connect(self.viewer.show_subject)
        for signal in (
            self.station.failed,
            self.viewer.worker.failed,
            self.review.quick.failed,
            self.review.best.failed,
        ):
            signal.connect(self.report)
        self.station.saved.connect(self._saved)
        self.station.worker.prompted.connect(self._prompt)
        self.viewer.pointed.connect(self.status.readout.setText)
        self._timer = QTimer(self, interval=REFRESH_MS)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()
        if source:
            self.show_source(source)
        self.notices.show_error(complaint)
        self.refresh()

    def report(self, error: BaseException) -> None:
        if isinstance(error, CancelledError):
            self.say("Cancelled.")
        else:
            self.notices.show_error(explain(error))

    def say(self, text: str) -> None:
        self.status.showMessage(text, MESSAGE_MS)

    def show_source(self, source: Source | None) -> None:
        """A file, or with None the camera. A recording goes on meanwhile."""
        if source:
            self.notices.show_error("")
        self.station.watched = source is None
        if source and self.station.wants_live and not self.station.recorder:
            self.station.set_live(False)
        self.review.show_source(source)
        self.setWindowTitle(f"{source.title} – lfrig" if source else "lfrig")

    def use_rig(self, choice: RigChoice) -> None:
        self.show_source(None)
        self.dock.show()
        self.station.open(choice)

    def use_real_rig(self) -> None:
        if Profile.path().exists():
            self.use_rig(RigChoice())
        else:
            self.set_up()

    def practise(self) -> None:
        self.use_rig(RigChoice(misaligned=random.randrange(10**6)))

    def toggle_live(self) -> None:
        if self.station.rig is None:
            self.use_rig(self.station.choice or RigChoice())
            return
        live = self.review.source is not None or not self.station.wants_live
        self.show_source(None)
        if not self.station.recorder:
            self.station.set_live(live)

    def capture(self) -> None:
        self.station.capture(self.controls.note.text())

    def toggle_recording(self) -> None:
        if self.station.recorder:
            self.station.stop_recording()
        else:
            self.show_source(None)
            self.station.record(*self.controls.limits, self.controls.note.text())

    def calibrate(self) -> CalibrationDialog:
        def finished() -> None:
            self._calibrating = False
            self.show_source(None)
            self.station.set_live(True)

        assert self.station.rig
        self._calibrating = True
        self.station.set_live(False)
        dialog = CalibrationDialog(self.station, self.station.rig, self)
        dialog.finished.connect(finished)
        dialog.open()
        return dialog

    def set_up(self) -> SetupDialog:
        dialog = SetupDialog(self.preferences.folder, self)
        dialog.accepted.connect(lambda: self.use_rig(RigChoice()))
        dialog.open()
        return dialog

    def set_theme(self, theme: Literal["dark", "light"]) -> None:
        self.preferences.theme = theme
        look.apply_theme(theme)

    def refresh(self) -> None:
        station = self.station
        menus = self.menus
        source = self.review.source
        field = self.viewer.subject.field
        rig = station.rig
        recording = station.recorder is not None
        usable = rig is not None and not station.lost
        for action in (menus.capture, menus.calibrate):
            action.setEnabled(usable and not recording)
        for action in (menus.setup, *menus.rigs):
            action.setEnabled(not recording)
        menus.live.setChecked(station.wants_live and source is None)
        menus.record.setEnabled(recording or (usable and rig is not None and rig.has_video))
        menus.record.setChecked(recording)
        menus.record.setIconText("Stop" if recording else "Record")
        menus.export.setEnabled(source is not None or field is not None)
        warnings = [*source.warnings, *(field.warnings if field else ())] if source else station.warnings()
        self.notices.show_warnings(warnings)
        self.chips.display(summary.chips(station, source, warnings))
        self.controls.refresh(self.viewer.subject)
        self.status.rates.setText(summary.activity(station, self.review, self.viewer))

    def _saved(self, path: Path) -> None:
        self.say(f"Saved {path}")
        self.preferences.remember(path)
        if not self.station.wants_live:
            self.files.open(path)

    def _prompt(self, prompt: Prompt) -> None:
        if not self._calibrating:
            buttons = QMessageBox.StandardButton.Ok | QMessageBox.StandardButton.Cancel
            box = QMessageBox(QMessageBox.Icon.Information, "lfrig", prompt.text, buttons, self)
            box.accepted.connect(lambda: self.station.worker.answer(0))
            box.rejected.connect(self.station.worker.cancel)
            box.open()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open(next(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        self.station.shut_down()
        for worker in (self.files.opener, self.files.exporter):
            worker.close()
        self.review.shut_down()
        self.viewer.shut_down()
        self._layout.setValue("geometry", self.saveGeometry())
        self._layout.setValue("docks", self.saveState())
        self._layout.sync()
        self.preferences.save()
