"""Starting the application."""

import importlib
import os
import signal
import sys
from typing import TYPE_CHECKING

from lfrig.app.first_start import help_window
from lfrig.core.errors import LfrigError
from lfrig.core.process import share_one_heap, starting_for_video

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

    from lfrig.app.rigs import RigChoice
    from lfrig.app.window.main import MainWindow
    from lfrig.storage.sources import Source


def run(choice: "RigChoice | None", source: "Source | None" = None) -> None:
    """Show the window until it is closed. The arguments are those of `open_window`."""
    application, _window = open_window(choice, source)
    application.exec()
    sys.excepthook = sys.__excepthook__  # the window is gone
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def open_window(
    choice: "RigChoice | None", source: "Source | None" = None
) -> "tuple[QApplication, MainWindow]":
    """Make the application and show its window.

    Args:
        choice: The rig to open, or None to look at files alone.
        source: A file to show.
    """
    _require_display()
    share_one_heap()
    with starting_for_video():
        help_window(simulated=choice is not None and choice.simulated)
        if choice:
            choice.start_building()
        # PySide reads the source of every module that is imported after it, so the engine's come first.
        importlib.import_module("lfrig.capture.engine")
        importlib.import_module("lfrig.storage.sources")
        # Only now, so that the work above goes on beside these slow imports.
        from PySide6.QtWidgets import QApplication

        from lfrig.app.window.garbage import GarbageCollector
        from lfrig.app.window.main import MainWindow

        application = QApplication(["lfrig"])
        window = MainWindow(choice, source)
    GarbageCollector(application)
    sys.excepthook = lambda kind, error, trace: window.report(error)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: window.close())
    window.show()
    return application, window


def _require_display() -> None:
    """Without one, Qt would abort the process."""
    has_display = any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    if sys.platform == "linux" and not has_display:
        raise LfrigError(
            "There is no display for the window. Use a desktop, or a command from `lfrig --help`."
        )
