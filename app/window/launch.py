"""Starting the application."""

import os
import signal
import sys

from PySide6.QtWidgets import QApplication

from lfrig.app.rigs import RigChoice
from lfrig.app.window.main import MainWindow
from lfrig.core.errors import LfrigError
from lfrig.core.process import share_one_heap, tune_for_video
from lfrig.storage.sources import Source


def run(choice: RigChoice | None, source: Source | None = None) -> None:
    application, _window = open_window(choice, source)
    application.exec()


def open_window(choice: RigChoice | None, source: Source | None = None) -> tuple[QApplication, MainWindow]:
    """On a rig, or with None on a file alone."""
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise LfrigError(
            "There is no display for the window. Use a desktop, or a command from `lfrig --help`."
        )
    share_one_heap()
    application = QApplication(["lfrig"])
    window = MainWindow(choice, source)
    sys.excepthook = lambda kind, error, trace: window.report(error)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: window.close())
    tune_for_video()
    window.show()
    return application, window
