"""The window, opened and worked as a user would. PYTEST_DONT_REWRITE"""

import numpy as np
import pytest
from helpers import layered_views, save_views
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QFileDialog

from lfrig.app.rigs import RigChoice
from lfrig.app.window.main import MainWindow
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.widgets import pixels_of

VIEWS = np.rint(layered_views(96, 128) * 255).astype(np.uint8)
LEFT = Qt.MouseButton.LeftButton


def now(window):
    return window.station.engine.snapshot


def bench_of(window):
    return window.station.engine.use(lambda apparatus: apparatus.site.bench).result()


def on_screen(canvas, x, y):
    """Where a place in the picture is on the canvas."""
    return canvas.framing.to_screen.map(QPointF(x, y)).toPoint()


def screenshot(widget):
    return pixels_of(widget.grab().toImage())


def choose(box, text):
    """From a combo box, with the signals of a click."""
    box.setCurrentIndex(index := box.findText(text, Qt.MatchFlag.MatchContains))
    assert index >= 0, text
    box.activated.emit(index)
    box.textActivated.emit(box.currentText())


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=120_000)


@pytest.fixture
def drag(qtbot):
    def drag_between(widget, start, end):
        qtbot.mousePress(widget, LEFT, pos=start)
        for step in range(1, 5):
            qtbot.mouseMove(widget, start + (end - start) * step / 4)
        qtbot.mouseRelease(widget, LEFT, pos=end)

    return drag_between


@pytest.fixture
def name_file(monkeypatch):
    """Sets what the next file dialog answers."""

    def answer(path):
        for dialog in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, dialog, lambda *given, **_: (str(path), given[3].split(";;")[0]))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    return answer


@pytest.fixture
def launch(qtbot, tmp_path):
    Preferences(folder=tmp_path / "data").save()
    scene, windows = save_views(tmp_path / "scene", VIEWS), []

    def open_window(rig=True, **choice):
        windows.append(MainWindow(RigChoice(scene=scene, **choice) if rig else None))
        qtbot.addWidget(windows[-1])
        windows[-1].resize(1200, 700)
        windows[-1].show()
        return windows[-1]

    yield open_window
    for window in windows:
        window.close()


@pytest.fixture
def window(launch, until):
    opened = launch()
    until(lambda: opened.viewer.drawing and opened.viewer.drawing.epis)
    opened.refresh()
    return opened


@pytest.fixture
def view(launch, until):
    """Opens a window on a file, without a rig."""

    def open_on(path):
        opened = launch(rig=False)
        opened.browser.open(path)
        until(lambda: opened.viewer.drawing)
        opened.refresh()
        return opened

    return open_on
