"""The main window: it lays the parts out and keeps them in step."""

import logging
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QSizePolicy, QVBoxLayout, QWidget

from lfrig.app.log import explain
from lfrig.app.rigs import RigChoice
from lfrig.app.takes import TakeReport
from lfrig.app.window import summary, theme
from lfrig.app.window.banner import Chips, Notices
from lfrig.app.window.controller import Controller, open_rig
from lfrig.app.window.controls import Controls
from lfrig.app.window.files import Files
from lfrig.app.window.menus import Menus
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.station import Station
from lfrig.app.window.status import Status
from lfrig.app.window.viewer import Viewer
from lfrig.app.window.widgets import having
from lfrig.core.errors import CancelledError, LfrigError
from lfrig.core.findings import any_spoiled, sentences
from lfrig.core.home import home
from lfrig.storage.sources import Source

REFRESH_MS = 250
MESSAGE_MS = 15_000


class MainWindow(QMainWindow):
    def __init__(self, choice: RigChoice | None, source: Source | None = None) -> None:
        super().__init__()
        having(self, windowTitle="lfrig", acceptDrops=True)
        self.preferences, complaint = Preferences.load()
        self.station = Station(self)
        if choice:  # first, so that it connects while the rest is built
            open_rig(self.station, choice, self.preferences)
        theme.apply_theme(self.preferences.theme)
        self.setWindowIcon(theme.icon("camera-iris", theme.ACCENT))
        self.viewer, self.review = Viewer(), Review()
        self.chips, self.notices = Chips(), Notices()
        self.files = Files(self, self.preferences, self.viewer, self.review)
        self.controls = Controls(self.station, self.preferences)
        self.status = Status([self.station, self.files.opener, self.files.exporter])
        self.controller = Controller(
            self,
            choice,
            station=self.station,
            preferences=self.preferences,
            controls=self.controls,
            viewer=self.viewer,
            review=self.review,
            files=self.files,
        )

        self.setCentralWidget(centre := QWidget())
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for widget in (self.notices, self.viewer, self.review):
            layout.addWidget(widget, int(widget is self.viewer))
        self.dock = having(QDockWidget("Rig"), objectName="rig")
        self.dock.setWidget(self.controls)
        self.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
        self.setStatusBar(self.status)
        self.menus = Menus(
            self,
            controller=self.controller,
            files=self.files,
            viewer=self.viewer,
            review=self.review,
            preferences=self.preferences,
            toggle_panel=self.dock.toggleViewAction(),
        )
        self.chips.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.menus.toolbar.addWidget(self.chips)
        self.addToolBar(self.menus.toolbar)
        self.resize(self.screen().availableSize() * 0.9)
        self.resizeDocks([self.dock], [270], Qt.Orientation.Horizontal)
        self._layout = QSettings(str(home() / "layout.ini"), QSettings.Format.IniFormat, self)
        if all(isinstance(self._layout.value(key), QByteArray) for key in ("geometry", "docks")):
            self.restoreGeometry(self._layout.value("geometry"))
            self.restoreState(self._layout.value("docks"))
        self.dock.setVisible(choice is not None)
        self.viewer.canvas.setFocus()

        review = self.review
        for part in (
            self.station,
            self.controller,
            self.files,
            self.viewer.worker,
            review.quick,
            review.best,
        ):
            part.failed.connect(self.report)
        self.controller.said.connect(self.say)
        self.controller.rig_chosen.connect(self.dock.show)
        self.controller.source_shown.connect(self._show_title)
        self.controller.take_reported.connect(self._show_take)
        self.files.wrote.connect(self._show_export)
        self.viewer.pointed.connect(self.status.readout.setText)
        self._timer = QTimer(self, interval=REFRESH_MS)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()
        if source:
            self.controller.show_source(source)
        self.notices.show_error(complaint)
        self.refresh()

    def report(self, error: BaseException) -> None:
        if isinstance(error, CancelledError):
            self.say("Cancelled.")
        else:
            self.notices.show_error(explain(error))

    def say(self, text: str) -> None:
        self.status.showMessage(text, MESSAGE_MS)

    def refresh(self) -> None:
        snapshot, source, subject = self.station.engine.snapshot, self.review.source, self.viewer.subject
        if source:
            findings = (*source.findings, *(subject.field.findings if subject.field else ()))
            self.notices.show_warnings(sentences(findings))
        else:
            findings = summary.live_findings(snapshot)
            self.notices.show_warnings(summary.rig_warnings(snapshot))
        self.chips.display(summary.chips(snapshot, source, findings))
        self.menus.refresh(snapshot, source is not None, subject.field is not None)
        self.controls.refresh(snapshot, subject)
        self.status.rates.setText(summary.activity(snapshot, self.review, self.viewer))

    def _show_title(self, source: Source | None) -> None:
        if source:
            self.notices.show_error("")
        self.setWindowTitle(f"{source.title} – lfrig" if source else "lfrig")

    def _show_take(self, report: TakeReport) -> None:
        if report.take.notice or report.unusable or any_spoiled(report.findings):
            self.notices.show_error("\n".join((f"{report.summary}.", *sentences(report.findings))))

    def _show_export(self, out: Path, warnings: tuple[str, ...]) -> None:
        self.say(f"Wrote {out}. {' '.join(warnings)}" if warnings else f"Wrote {out}")

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.files.open(next(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        self.station.shut_down()
        self.controller.shut_down()
        for worker in (self.files.opener, self.files.exporter):
            worker.close()
        self.review.shut_down()
        self.viewer.shut_down()
        self._layout.setValue("geometry", self.saveGeometry())
        self._layout.setValue("docks", self.saveState())
        self._layout.sync()
        try:
            self.preferences.save()
        except (LfrigError, OSError) as error:  # a home that cannot be written must not keep the window open
            logging.getLogger(__name__).warning("The settings are not kept: %s", error)
