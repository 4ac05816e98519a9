"""Every action, with its icon, shortcut and place in the menus and the toolbar."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from PySide6.QtCore import QObject, QSize, Qt, QUrl, Signal
from PySide6.QtGui import QAction, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QMessageBox, QToolBar, QWidget

from lfrig.app.log import log_path
from lfrig.app.window import theme
from lfrig.app.window.browsing import Browser
from lfrig.app.window.controller import Controller
from lfrig.app.window.library import Library
from lfrig.app.window.outputs import Outputs
from lfrig.app.window.pages import Pages
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.viewer import MODES
from lfrig.app.window.widgets import having, open_once
from lfrig.capture import Snapshot, State

MOUSE = [
    ("Drag", "Move the viewpoint; in Align, draw the sensor area"),
    ("Click", "Place the crosshair; in Refocus, focus there"),
    ("Wheel", "Zoom"),
    ("Right-drag", "Pan"),
]


class Menus(QObject):
    """Makes `bar` and `toolbar`, and fills the viewer's own row of tools."""

    quit_wanted = Signal()

    def __init__(
        self,
        parent: QWidget,
        *,
        controller: Controller,
        browser: Browser,
        outputs: Outputs,
        pages: Pages,
        review: Review,
        library: Library,
        preferences: Preferences,
        toggle_library: QAction,
        toggle_panel: QAction,
    ) -> None:
        super().__init__(parent)
        self._parent, self._preferences = parent, preferences
        self._controller, self._browser, self._pages = controller, browser, pages
        self._all: list[QAction] = [toggle_library]
        self.bar, self.library = QMenuBar(), toggle_library
        self.library.setShortcut("B")
        self.library.setIcon(theme.icon("view-list-outline"))
        self.library.setToolTip("Search the capture folder (B)")
        self._fill_file(self.bar.addMenu("&File"), outputs, library)
        self._fill_rig(self.bar.addMenu("&Rig"))
        self._fill_view(self.bar.addMenu("&View"), toggle_panel)
        self._fill_timeline(self.bar.addMenu("&Timeline"), review, outputs)
        help_menu = self.bar.addMenu("&Help")
        self.shortcuts = self._add(help_menu, "Shortcuts", self._list_shortcuts, "F1")
        self._add(help_menu, "Open the log", self._open_log)

        self.toolbar = having(QToolBar("Tools", movable=False, iconSize=QSize(24, 24)), objectName="tools")
        self.toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        self.toolbar.toggleViewAction().setVisible(False)
        for actions in (
            [self.live, self.align, self.capture, self.record],
            [self.open, self.library, self.compare, self.export],
            [self.calibrate, self.setup],
        ):
            self.toolbar.addActions(actions)
            self.toolbar.addSeparator()
        pages.viewer.tools.addActions(
            [self.orbit, self.focus_aid, self.crosshair, self.save_picture, self.save_movie]
        )

    def refresh(self, snapshot: Snapshot) -> None:
        source, pages, lapse = self._browser.source, self._pages, self._controller.time_lapse.running
        connected, free = snapshot.state is not State.DISCONNECTED, not snapshot.recording and not lapse
        viewing = pages.currentWidget() is pages.viewer
        for action in (self.align, self.capture, self.calibrate, self.lens):
            action.setEnabled(connected and free)
        for action in (self.setup, *self.rigs):
            action.setEnabled(free)
        self.live.setChecked(snapshot.live_model is not None and source is None and not snapshot.aligning)
        self.align.setChecked(snapshot.aligning is not None)
        self.record.setEnabled(
            connected and not lapse and snapshot.rig is not None and snapshot.rig.has_video
        )
        self.record.setChecked(snapshot.recording)
        self.record.setIconText("Stop" if snapshot.recording else "Record")
        self.time_lapse.setEnabled(lapse or (connected and free))
        self.time_lapse.setChecked(lapse)
        self.compare.setEnabled(source is not None)
        self.compare.setChecked(pages.compare.first is not None)
        self.export.setEnabled(source is not None or (viewing and pages.viewer.subject.field is not None))
        self.save_picture.setEnabled(bool(pages.shown()))
        self.save_movie.setEnabled(viewing and bool(pages.shown()))
        for action in self._timeline_actions:
            action.setEnabled(source is not None and source.is_video)

    def _fill_file(self, menu: QMenu, outputs: Outputs, library: Library) -> None:
        add, browser = partial(self._add, menu), self._browser
        tip = "Open a capture, a recording or a light field"
        self.open = add("Open…", browser.choose_file, "Ctrl+O", "folder-open-outline", tip)
        add("Open a folder of views…", browser.choose_folder, "Ctrl+Shift+O")
        self.recent = menu.addMenu("Recent files")
        self.recent.aboutToShow.connect(self._list_recent)
        menu.addAction(self.library)
        self.previous_file = add("Previous file", partial(library.step, -1), "PgUp")
        self.next_file = add("Next file", partial(library.step, 1), "PgDown")
        tip = "The open file beside another, or beside another decoder's result"
        self.compare = add("Compare", browser.toggle_compare, "D", "compare", tip, checkable=True)
        menu.addSeparator()
        tip = "Write views, arrays, depth, figures or movies"
        self.export = add("Export…", outputs.export, "Ctrl+E", "export-variant", tip)
        self.save_picture = add("Save what you see…", outputs.save_picture, "Ctrl+S", "image-outline")
        self.save_movie = add(
            "Save a movie of this tab…", outputs.save_movie, "Ctrl+Shift+S", "movie-outline"
        )
        menu.addSeparator()
        add("Quit", self.quit_wanted.emit, "Ctrl+Q")

    def _fill_rig(self, menu: QMenu) -> None:
        add, rig = partial(self._add, menu), self._controller
        self.live = add("Live", rig.toggle_live, "L", "video-outline", "Watch the camera", checkable=True)
        tip = "Focus, expose and frame by the camera's own picture"
        self.align = add("Align", rig.toggle_aligning, "A", "crosshairs-gps", tip, checkable=True)
        self.capture = add("Capture", rig.capture, "C", "camera-outline", "Capture and save a still scene")
        self.record = add("Record", rig.toggle_recording, "R", tip="Start or stop recording", checkable=True)
        self.record.setIcon(theme.icon("record-circle", theme.RED))
        self.time_lapse = add("Time lapse", rig.toggle_time_lapse, "T", "timelapse", checkable=True)
        menu.addSeparator()
        self.calibrate = add(
            "Calibrate…", rig.calibrate, "Ctrl+K", "tune-variant", "Measure and check the rig"
        )
        self.lens = add("Lens…", rig.describe_lens)
        self.setup = add("Setup…", rig.set_up, "Ctrl+,", "cog-outline", "Choose the camera and the aperture")
        menu.addSeparator()
        self.rigs = [
            add("Use the real rig", rig.use_real_rig),
            add("Use the simulated bench", rig.use_bench),
            add("Practise on a misaligned bench", rig.practise),
        ]

    def _fill_view(self, menu: QMenu, toggle_panel: QAction) -> None:
        add, viewer = partial(self._add, menu), self._pages.viewer
        for number, mode in enumerate(MODES):
            add(mode, partial(self._pages.show_tab, number), str(number + 1))
        menu.addSeparator()
        self.orbit: QAction = add(
            "Orbit",
            lambda: viewer.set_orbit(self.orbit.isChecked()),
            "O",
            "orbit-variant",
            "Orbit: circle the viewpoint",
            checkable=True,
        )
        tip = "Focus aid: mark in green the edges that the lens is focused on"
        self.focus_aid: QAction = add(
            "Focus aid", self._toggle_focus_aid, "F", "focus-field", tip, checkable=True
        )
        self.crosshair: QAction = add("Crosshair", self._toggle_crosshair, "X", "crosshairs", checkable=True)
        self.crosshair.setChecked(True)
        add("Fit and centre", self._pages.recentre, "0")
        self.full_video: QAction = add(
            "Video at full resolution",
            lambda: setattr(self._preferences, "full_video", self.full_video.isChecked()),
            checkable=True,
        )
        self.full_video.setChecked(self._preferences.full_video)
        menu.addSeparator()
        menu.addAction(toggle_panel)
        self.light: QAction = add(
            "Light theme",
            lambda: self._set_theme("light" if self.light.isChecked() else "dark"),
            "Ctrl+T",
            checkable=True,
        )
        self.light.setChecked(self._preferences.theme == "light")

    def _fill_timeline(self, menu: QMenu, review: Review, outputs: Outputs) -> None:
        add = partial(self._add, menu)
        self._timeline_actions = [
            add("Play or pause", review.toggle_play, "Space"),
            add("Previous frame", partial(review.step, -1), ","),
            add("Next frame", partial(review.step, 1), "."),
            add("Next finding", review.go_to_finding, "N"),
            add("Mark in", review.timeline.mark_in, "["),
            add("Mark out", review.timeline.mark_out, "]"),
            add("Clear the marks", review.timeline.clear_marks),
            add("Trim…", outputs.trim),
        ]

    def _toggle_focus_aid(self) -> None:
        self._pages.viewer.change(focus_aid=self.focus_aid.isChecked())
        if not self.focus_aid.isChecked() and self._browser.source is None:
            self._controller.question_lens()

    def _toggle_crosshair(self) -> None:
        for page in (self._pages.viewer, self._pages.compare):
            page.change(show_crosshair=self.crosshair.isChecked())

    def _set_theme(self, name: Literal["dark", "light"]) -> None:
        self._preferences.theme = name
        theme.apply_theme(name)

    def _add(
        self,
        menu: QMenu,
        text: str,
        run: Callable[[], object],
        keys: str = "",
        icon: str = "",
        tip: str = "",
        checkable: bool = False,
    ) -> QAction:
        action = QAction(text, self, checkable=checkable, shortcut=QKeySequence(keys))
        action.setToolTip(f"{tip or action.iconText()} ({keys})")
        if icon:
            action.setIcon(theme.icon(icon))
        action.triggered.connect(lambda: run())
        menu.addAction(action)
        self._all.append(action)
        return action

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._preferences.recent:
            self.recent.addAction(str(path).replace("&", "&&"), partial(self._browser.open, path))

    def _list_shortcuts(self) -> None:
        keys = [
            (action.shortcut().toString(), action.iconText())
            for action in self._all
            if not action.shortcut().isEmpty()
        ]
        rows = "".join(
            f"<tr><td><b>{key}</b>&nbsp;&nbsp;</td><td>{meaning}</td></tr>" for key, meaning in MOUSE + keys
        )
        open_once(
            QMessageBox(QMessageBox.Icon.NoIcon, "Shortcuts", f"<table>{rows}</table>", parent=self._parent)
        )

    def _open_log(self) -> None:
        log_path().touch()
        QDesktopServices.openUrl(QUrl.fromLocalFile(log_path()))
