"""Every action, with its icon, shortcut and place in the menus and the toolbar."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QToolBar

from lfrig.app.log import log_path
from lfrig.app.window import theme
from lfrig.app.window.controller import Controller
from lfrig.app.window.files import Files
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.viewer import MODES, Viewer
from lfrig.app.window.widgets import having, open_once
from lfrig.capture import Snapshot, State

MOUSE = [
    ("Drag", "Move the viewpoint"),
    ("Click", "Place the crosshair; in Refocus, focus there"),
    ("Wheel", "Zoom"),
    ("Right-drag", "Pan"),
]


class Menus:
    def __init__(
        self,
        window: QMainWindow,
        *,
        controller: Controller,
        files: Files,
        viewer: Viewer,
        review: Review,
        preferences: Preferences,
        toggle_panel: QAction,
    ) -> None:
        """Fills the menu bar of `window`, and makes `toolbar`."""
        self._window, self._files, self._preferences = window, files, preferences
        self._all: list[QAction] = []
        file, rig, view, help_ = (
            window.menuBar().addMenu(name) for name in ("&File", "&Rig", "&View", "&Help")
        )
        add = self._add

        self.open = add(
            file,
            "Open…",
            files.choose_file,
            "Ctrl+O",
            "folder-open-outline",
            "Open a capture, a recording or a light field",
        )
        add(file, "Open a folder of views…", files.choose_folder, "Ctrl+Shift+O")
        self.recent = file.addMenu("Recent files")
        self.recent.aboutToShow.connect(self._list_recent)
        self.export = add(
            file,
            "Export…",
            files.export,
            "Ctrl+E",
            "export-variant",
            "Write views, arrays, figures or movies",
        )
        file.addSeparator()
        add(file, "Quit", window.close, "Ctrl+Q")

        self.live = add(
            rig, "Live", controller.toggle_live, "L", "video-outline", "Watch the camera", checkable=True
        )
        self.capture = add(
            rig, "Capture", controller.capture, "C", "camera-outline", "Capture and save a still scene"
        )
        self.record = add(
            rig,
            "Record",
            controller.toggle_recording,
            "R",
            "record-circle",
            "Start or stop recording",
            checkable=True,
        )
        self.record.setIcon(theme.icon("record-circle", "#e5484d"))
        rig.addSeparator()
        self.calibrate = add(
            rig, "Calibrate…", controller.calibrate, "Ctrl+K", "target", "Measure and check the rig"
        )
        self.setup = add(
            rig, "Setup…", controller.set_up, "Ctrl+,", "cog-outline", "Choose the camera and the aperture"
        )
        rig.addSeparator()
        self.rigs = [
            add(rig, "Use the real rig", controller.use_real_rig),
            add(rig, "Use the simulated bench", controller.use_bench),
            add(rig, "Practise on a misaligned bench", controller.practise),
        ]

        for number, mode in enumerate(MODES):
            add(view, mode, partial(viewer.tabs.setCurrentIndex, number), str(number + 1))
        view.addSeparator()
        self.orbit = add(
            view,
            "Orbit",
            lambda: viewer.set_orbit(self.orbit.isChecked()),
            "O",
            "orbit-variant",
            "Circle the viewpoint",
            checkable=True,
        )
        self.focus_aid = add(
            view,
            "Focus aid",
            lambda: viewer.change(focus_aid=self.focus_aid.isChecked()),
            "F",
            "focus-field",
            "Mark in green the edges that the lens is focused on",
            checkable=True,
        )
        add(view, "Fit and centre", viewer.recentre, "0")
        view.addSeparator()
        add(view, "Play or pause", review.toggle_play, "Space")
        add(view, "Previous frame", lambda: review.step(-1), ",")
        add(view, "Next frame", lambda: review.step(1), ".")
        view.addSeparator()
        view.addAction(toggle_panel)
        self.light = add(
            view,
            "Light theme",
            lambda: self._set_theme("light" if self.light.isChecked() else "dark"),
            "Ctrl+T",
            checkable=True,
        )
        self.light.setChecked(preferences.theme == "light")

        self.shortcuts = add(help_, "Shortcuts", self._list_shortcuts, "F1")
        add(help_, "Open the log", self._open_log)

        bar = having(QToolBar("Tools", movable=False, iconSize=QSize(24, 24)), objectName="tools")
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
        bar.toggleViewAction().setVisible(False)
        for group in (
            [self.live, self.capture, self.record],
            [self.open, self.export],
            [self.orbit, self.focus_aid],
            [self.calibrate, self.setup],
        ):
            bar.addActions(group)
            bar.addSeparator()
        self.toolbar = bar

    def refresh(self, snapshot: Snapshot, shows_file: bool, has_field: bool) -> None:
        recording, connected = snapshot.recording, snapshot.state is not State.DISCONNECTED
        for action in (self.capture, self.calibrate):
            action.setEnabled(connected and not recording)
        for action in (self.setup, *self.rigs):
            action.setEnabled(not recording)
        self.live.setChecked(snapshot.live_model is not None and not shows_file)
        self.record.setEnabled(connected and snapshot.rig is not None and snapshot.rig.has_video)
        self.record.setChecked(recording)
        self.record.setIconText("Stop" if recording else "Record")
        self.export.setEnabled(shows_file or has_field)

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
        action = QAction(
            text, self._window, checkable=checkable, shortcut=QKeySequence(keys), toolTip=f"{tip} ({keys})"
        )
        if icon:
            action.setIcon(theme.icon(icon))
        action.triggered.connect(lambda: run())
        menu.addAction(action)
        self._all.append(action)
        return action

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._preferences.recent:
            self.recent.addAction(str(path).replace("&", "&&"), partial(self._files.open, path))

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
            QMessageBox(QMessageBox.Icon.NoIcon, "Shortcuts", f"<table>{rows}</table>", parent=self._window)
        )

    def _open_log(self) -> None:
        log_path().touch()
        QDesktopServices.openUrl(QUrl.fromLocalFile(log_path()))
