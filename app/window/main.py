"""The main window: it lays the parts out and keeps them in step."""

import logging
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QDialog, QDockWidget, QMainWindow, QSizePolicy, QVBoxLayout, QWidget

from lfrig.app.log import explain
from lfrig.app.rigs import RigChoice
from lfrig.app.takes import TakeReport
from lfrig.app.window import summary, theme
from lfrig.app.window.aligning import AlignPage
from lfrig.app.window.banner import Chips, Notices
from lfrig.app.window.browsing import Browser
from lfrig.app.window.comparing import ComparePage
from lfrig.app.window.controller import Controller, open_rig
from lfrig.app.window.controls import Controls
from lfrig.app.window.drawing import Subject
from lfrig.app.window.facts import FileFacts
from lfrig.app.window.library import Library
from lfrig.app.window.live_view import LiveView
from lfrig.app.window.menus import Menus
from lfrig.app.window.outputs import Outputs
from lfrig.app.window.pages import Pages
from lfrig.app.window.panel import SidePanel
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.station import Station
from lfrig.app.window.status import Status
from lfrig.app.window.steering import Steering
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
        self._make_parts(choice)
        self._lay_out()
        self._connect()
        self.dock.show()
        self.viewer.canvas.setFocus()
        self._timer = QTimer(self, interval=REFRESH_MS)
        self._timer.timeout.connect(self.refresh)
        self._timer.start()
        if source:
            self.browser.show_source(source)
        self.notices.show_error(complaint)
        self.refresh()

    def _make_parts(self, choice: RigChoice | None) -> None:
        preferences, station = self.preferences, self.station
        self.viewer = Viewer(preferences)
        self.review = Review(Steering(self.viewer, preferences))
        self.pages = pages = Pages(self.viewer, AlignPage(station), ComparePage(preferences))
        self.chips, self.notices = Chips(), Notices()
        self.controls, self.facts = Controls(station, preferences), FileFacts()
        self.library, self.panel = Library(preferences), SidePanel(self.controls, self.facts)
        self.library_dock = self._dock(
            "Library", "library", self.library, Qt.DockWidgetArea.LeftDockWidgetArea
        )
        self.dock = self._dock("Side panel", "rig", self.panel, Qt.DockWidgetArea.RightDockWidgetArea)
        self.outputs = Outputs(self, preferences, pages, self.review)
        self.browser = Browser(
            self,
            preferences=preferences,
            pages=pages,
            review=self.review,
            library=self.library,
            facts=self.facts,
        )
        self.controller = Controller(
            self,
            choice,
            station=station,
            preferences=preferences,
            controls=self.controls,
            pages=pages,
            browser=self.browser,
        )
        steering = Steering(self.viewer, preferences)
        self.live_view = LiveView(
            self, station=station, steering=steering, viewer=self.viewer, browser=self.browser
        )
        self.status = Status([station, self.browser.opener, pages.compare.opener, self.outputs.worker])
        self.menus = Menus(
            self,
            controller=self.controller,
            browser=self.browser,
            outputs=self.outputs,
            pages=pages,
            review=self.review,
            library=self.library,
            preferences=preferences,
            toggle_library=self.library_dock.toggleViewAction(),
            toggle_panel=self.dock.toggleViewAction(),
        )

    def _dock(self, title: str, stored_as: str, widget: QWidget, area: Qt.DockWidgetArea) -> QDockWidget:
        dock = having(QDockWidget(title), objectName=stored_as)
        dock.setWidget(widget)
        dock.setTitleBarWidget(QWidget())  # none: small screens need the room
        self.addDockWidget(area, dock)
        return dock

    def _lay_out(self) -> None:
        self.setCentralWidget(centre := QWidget())
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        # Notices come and go, so they take their room from the picture, and move no control.
        for widget in (self.pages, self.notices, self.review):
            layout.addWidget(widget, int(widget is self.pages))
        self.setMenuBar(self.menus.bar)
        self.setStatusBar(self.status)
        self.chips.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.menus.toolbar.addWidget(self.chips)
        self.addToolBar(self.menus.toolbar)
        self.resize(self.screen().availableSize() * 0.9)
        self.resizeDocks([self.library_dock, self.dock], [290, 280], Qt.Orientation.Horizontal)
        self.library_dock.hide()
        self._layout = QSettings(str(home() / "layout.ini"), QSettings.Format.IniFormat, self)
        if all(isinstance(self._layout.value(key), QByteArray) for key in ("geometry", "docks")):
            self.restoreGeometry(self._layout.value("geometry"))
            self.restoreState(self._layout.value("docks"))
        self.dock.setFloating(False)  # an earlier release allowed that, and it has no title to be moved by

    def _connect(self) -> None:
        viewer, review, compare, controller = self.viewer, self.review, self.pages.compare, self.controller
        for part in (
            *(self.station, controller, self.browser.opener, self.outputs, self.library.worker),
            *(viewer.worker, viewer.focuser, viewer.ranger, viewer.completer, self.pages.align.view.worker),
            *(review.quick, review.best, review.surveyor.worker, compare.worker, compare.opener),
        ):
            part.failed.connect(self.report)
        controller.said.connect(self.say)
        controller.asked.connect(self.notices.ask)
        controller.rig_chosen.connect(self.dock.show)
        controller.take_reported.connect(self._show_take)
        self.browser.source_shown.connect(self._show_source)
        self.outputs.wrote.connect(self._show_export)
        review.trim.clicked.connect(self.outputs.trim)
        self.controls.folder_changed.connect(self.library.relist)
        self.library.folder_wanted.connect(self.controls.choose_folder)
        controller.saved.connect(self.library.relist)
        for page in (viewer, self.pages.align):
            page.pointed.connect(self.status.readout.setText)
        self.menus.quit_wanted.connect(self.close)

    def report(self, error: BaseException) -> None:
        if isinstance(error, CancelledError):
            self.say("Cancelled.")
        else:
            self.notices.show_error(explain(error))

    def say(self, text: str) -> None:
        self.status.showMessage(text, MESSAGE_MS)

    def refresh(self) -> None:
        snapshot, source, subject = self.station.engine.snapshot, self.review.source, self.viewer.subject
        lapse = self.controller.time_lapse
        if source:
            shown = self.pages.compare.findings or (subject.field.findings if subject.field else ())
            findings = (*source.findings, *shown)
            self.notices.show_warnings(sentences(findings))
            self.facts.refresh(subject)
        else:
            findings = summary.live_findings(snapshot)
            self.notices.show_warnings(summary.rig_warnings(snapshot))
        self.chips.display(summary.chips(snapshot, source, findings, lapse.running))
        self.menus.refresh(snapshot)
        self.controls.refresh(snapshot, self._camera_subject(), lapse.report if lapse.running else "")
        self.status.rates.setText(summary.activity(snapshot, self.review, self.viewer))
        self.library.hold(snapshot.recording)
        self.review.surveyor.hold(snapshot.recording or self.review.decoding)

    def _camera_subject(self) -> Subject | None:
        """What is on show, if the rig has just taken it."""
        shown, browser = self.pages.shown(), self.browser
        from_rig = browser.source is None or (browser.path and browser.path == self.controller.last_capture)
        return shown[0].subject if shown and from_rig else None

    def _show_source(self, source: Source | None) -> None:
        # After a capture the rig's controls stay in view, ready for the next.
        just_captured = self.browser.path is not None and self.browser.path == self.controller.last_capture
        self.panel.offer_file(source is not None, in_front=not just_captured)
        if source and not just_captured:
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
        self.browser.open(
            next(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
        )

    def closeEvent(self, event: QCloseEvent) -> None:
        self._timer.stop()
        self.station.shut_down()
        for dialog in self.findChildren(QDialog):  # some have threads of their own
            dialog.reject()
        self.controller.shut_down()
        self.browser.opener.close()
        self.outputs.worker.close()
        self.library.shut_down()
        self.pages.shut_down()
        self.review.shut_down()
        self._layout.setValue("geometry", self.saveGeometry())
        self._layout.setValue("docks", self.saveState())
        self._layout.sync()
        try:
            self.preferences.save()
        except (LfrigError, OSError) as error:  # a home that cannot be written must not keep the window open
            logging.getLogger(__name__).warning("The settings are not kept: %s", error)
