"""Every action, with its icon, shortcut and place in the menus and the toolbar."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, Qt, QUrl
from PySide6.QtGui import QAction, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QMenu, QMessageBox, QSizePolicy, QToolBar

from lfrig.app.log import log_path
from lfrig.app.rigs import RigChoice
from lfrig.app.window import look
from lfrig.app.window.viewer import MODES

if TYPE_CHECKING:
    from lfrig.app.window.main import MainWindow

MOUSE = [
    ("Drag", "Move the viewpoint"),
    ("Click", "Place the crosshair; in Refocus, focus there"),
    ("Wheel", "Zoom"),
    ("Right-drag", "Pan"),
]


class Menus:
    def __init__(self, window: "MainWindow") -> None:
        self._window, self._all = window, list[QAction]()
        file, rig, view, help_ = (
            window.menuBar().addMenu(name) for name in ("&File", "&Rig", "&View", "&Help")
        )
        add, viewer, review, files = self._add, window.viewer, window.review, window.files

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
            rig, "Live", window.toggle_live, "L", "video-outline", "Watch the camera", checkable=True
        )
        self.capture = add(
            rig, "Capture", window.capture, "C", "camera-outline", "Capture and save a still scene"
        )
        self.record = add(
            rig,
            "Record",
            window.toggle_recording,
            "R",
            "record-circle",
            "Start or stop recording",
            checkable=True,
        )
        self.record.setIcon(look.icon("record-circle", "#e5484d"))
        rig.addSeparator()
        self.calibrate = add(
            rig, "Calibrate…", window.calibrate, "Ctrl+K", "target", "Measure and check the rig"
        )
        self.setup = add(
            rig, "Setup…", window.set_up, "Ctrl+,", "cog-outline", "Choose the camera and the aperture"
        )
        rig.addSeparator()
        self.rigs = [
            add(rig, "Use the real rig", window.use_real_rig),
            add(rig, "Use the simulated bench", lambda: window.use_rig(RigChoice(simulate=True))),
            add(rig, "Practise on a misaligned bench", window.practise),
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
        view.addAction(window.dock.toggleViewAction())
        self.light = add(
            view,
            "Light theme",
            lambda: window.set_theme("light" if self.light.isChecked() else "dark"),
            "Ctrl+T",
            checkable=True,
        )
        self.light.setChecked(window.preferences.theme == "light")

        self.shortcuts = add(help_, "Shortcuts", self._list_shortcuts, "F1")
        add(help_, "Open the log", self._open_log)

        bar = look.having(QToolBar("Tools", movable=False, iconSize=QSize(24, 24)), objectName="tools")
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
        window.chips.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        bar.addWidget(window.chips)
        window.addToolBar(bar)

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
            action.setIcon(look.icon(icon))
        action.triggered.connect(lambda: run())
        menu.addAction(action)
        self._all.append(action)
        return action

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._window.preferences.recent:
            self.recent.addAction(str(path).replace("&", "&&"), partial(self._window.files.open, path))

    def _list_shortcuts(self) -> None:
        keys = [
            (action.shortcut().toString(), action.iconText())
            for action in self._all
            if not action.shortcut().isEmpty()
        ]
        rows = "".join(
            f"<tr><td><b>{key}</b>&nbsp;&nbsp;</td><td>{meaning}</td></tr>" for key, meaning in MOUSE + keys
        )
        QMessageBox(
            QMessageBox.Icon.NoIcon, "Shortcuts", f"<table>{rows}</table>", parent=self._window
        ).open()

    def _open_log(self) -> None:
        log_path().touch()
        QDesktopServices.openUrl(QUrl.fromLocalFile(log_path()))
