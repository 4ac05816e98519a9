"""The display process: a pixel-exact, full-screen window that answers once each pattern is swapped in."""

import contextlib
import os
import pickle
import signal
import sys
import threading
import traceback
from typing import Any

from PySide6.QtCore import QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import (
    QFont,
    QGuiApplication,
    QImage,
    QOpenGLContext,
    QPainter,
    QPaintEvent,
    QRasterWindow,
    QScreen,
    QWindow,
)
from PySide6.QtOpenGL import QOpenGLWindow

from lfrig.drivers.display.screens import Screen
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.instrument import PanelInfo

FLAGS = (
    Qt.WindowType.FramelessWindowHint
    | Qt.WindowType.WindowStaysOnTopHint
    | Qt.WindowType.WindowDoesNotAcceptFocus
)
GL_COLOR_BUFFER_BIT = 0x4000
PLACING_MS = 200  # for the desktop to give a new window its final scale


def _draw(window: "SyncedWindow | PlainWindow") -> None:
    with QPainter(window) as painter:
        painter.fillRect(0, 0, window.width() + 1, window.height() + 1, Qt.GlobalColor.black)
        painter.drawImage(QPoint(), window.image)
    window.drawn = window.image.cacheKey()


class SyncedWindow(QOpenGLWindow):
    """An OpenGL window, whose image changes at the panel's refresh."""

    image, drawn = QImage(), 0

    def paintGL(self) -> None:
        _draw(self)

    def await_retrace(self) -> None:
        """Wait until the swap has happened. It may only be queued, but then further drawing waits for it."""
        self.makeCurrent()
        functions = self.context().functions()
        functions.glClear(GL_COLOR_BUFFER_BIT)
        functions.glFinish()


class PlainWindow(QRasterWindow):
    """For desktops without OpenGL."""

    frameSwapped = Signal()
    image, drawn = QImage(), 0

    def paintEvent(self, event: QPaintEvent) -> None:
        _draw(self)
        QTimer.singleShot(0, self.frameSwapped.emit)

    def await_retrace(self) -> None:
        """This window cannot wait for one. Calibration notices that, and allows a whole refresh more."""


def describe(screen: QScreen, window: QWindow | None = None) -> Screen:
    """The screen in device pixels. Wayland rounds a screen's scale up, so a window's is used if given."""
    scale = (window or screen).devicePixelRatio()
    return Screen(
        name=screen.name(),
        model=screen.model(),
        serial=screen.serialNumber(),
        width=int(screen.geometry().width() * scale + 0.5),
        height=int(screen.geometry().height() * scale + 0.5),
        refresh_hz=screen.refreshRate() or 60.0,
        primary=screen == QGuiApplication.primaryScreen(),
    )


class Server(QObject):
    """Reads requests from standard input, and answers each. A request names one of its methods."""

    requested = Signal(object)

    def __init__(self, application: QGuiApplication) -> None:
        super().__init__()
        self._window: SyncedWindow | PlainWindow | None = None
        self._screen: QScreen | None = None
        self._panel: PanelInfo | None = None  # as it was opened
        self._labels: list[QWindow] = []
        self._waiting = False
        self._lost: DeviceLostError | None = None
        # Graphics drivers may print, so answers get the pipe to themselves.
        self._pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self.requested.connect(self._handle)
        application.screenRemoved.connect(self._screen_removed)
        self._answer(None)  # it has started

    def listen(self) -> None:
        with contextlib.suppress(EOFError):
            while True:
                self.requested.emit(pickle.load(sys.stdin.buffer))
        os._exit(0)  # the window must never outlive its owner

    def _answer(self, value: object) -> None:
        self._waiting = False
        pickle.dump(value, self._pipe)
        self._pipe.flush()

    def _handle(self, request: tuple[Any, ...]) -> None:
        if self._lost:
            self._answer(self._lost)
        else:
            try:
                getattr(self, request[0])(*request[1:])
            except Exception as error:  # Qt would swallow it, and lfrig would wait for an answer
                traceback.print_exc()
                self._answer(DeviceLostError(f"The pattern window failed ({error}). Reconnect."))

    def screens(self) -> None:
        self._answer([describe(screen) for screen in QGuiApplication.screens()])

    def identify(self, seconds: float) -> None:
        for screen in QGuiApplication.screens():
            label = PlainWindow()
            label.setFlags(FLAGS)
            label.image = QImage(640, 200, QImage.Format.Format_RGB32)
            label.image.fill(Qt.GlobalColor.white)
            with QPainter(label.image) as painter:
                painter.setFont(QFont(painter.font().family(), 28))
                painter.drawText(label.image.rect(), Qt.AlignmentFlag.AlignCenter, describe(screen).label)
            label.setGeometry(
                label.image.rect().translated(screen.geometry().center() - label.image.rect().center())
            )
            label.show()
            self._labels.append(label)
        QTimer.singleShot(int(seconds * 1000), lambda: self._answer(None))

    def open(self, wanted: Screen) -> None:
        screens = QGuiApplication.screens()
        index = wanted.find_in([describe(screen) for screen in screens])
        if index is None:
            self._answer(
                DeviceLostError(
                    f"The LCoS display {wanted.name} is not connected. "
                    "Plug it in, or choose it again in Setup."
                )
            )
            return
        screen = self._screen = screens[index]
        if all(other.geometry().intersects(screen.geometry()) for other in screens):
            self._answer(
                DeviceLostError(
                    f"{wanted.name} is the only screen, and patterns would cover it. "
                    "Extend the desktop to the LCoS."
                )
            )
            return
        window = self._window = SyncedWindow() if QOpenGLContext().create() else PlainWindow()
        window.setFlags(FLAGS)
        window.setTitle("lfrig aperture")
        window.setCursor(Qt.CursorShape.BlankCursor)
        window.setScreen(screen)
        window.setGeometry(screen.geometry())
        window.frameSwapped.connect(self._swapped)
        window.setWindowState(Qt.WindowState.WindowFullScreen)
        window.setVisible(True)  # `showFullScreen` would also ask for the focus
        QTimer.singleShot(PLACING_MS, self._placed)

    def _placed(self) -> None:
        if self._window and self._screen:
            self._panel = _present_panel(self._screen, self._window)
        self._answer(self._lost or self._panel)

    def show(self, pixels: bytes, width: int, height: int) -> None:
        assert self._window and self._screen and self._panel
        before, now = map(_mode, (self._panel, _present_panel(self._screen, self._window)))
        if now != before:
            self._lose(
                f"The LCoS changed from {before} to {now}. Set it back, or reconnect and calibrate again."
            )
            self._answer(self._lost)
            return
        grey = QImage(pixels, width, height, width, QImage.Format.Format_Grayscale8)
        image = grey.convertToFormat(QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(self._window.devicePixelRatio())  # macOS and Wayland still scale
        self._window.image = image
        self._waiting = True
        self._window.update()

    def _swapped(self) -> None:
        if self._waiting and self._window and self._window.drawn == self._window.image.cacheKey():
            self._window.await_retrace()
            self._answer(None)

    def _screen_removed(self, screen: QScreen) -> None:
        """Close the window, which Qt would otherwise move to the operator's screen."""
        if self._window and (screen == self._screen or len(QGuiApplication.screens()) < 2):
            self._lose(f"The display {screen.name()} was disconnected. Plug it back in.")
            if self._waiting:
                self._answer(self._lost)

    def _lose(self, why: str) -> None:
        assert self._window
        self._window.close()
        self._window, self._lost = None, DeviceLostError(why)


def _present_panel(screen: QScreen, window: QWindow) -> PanelInfo:
    panel = describe(screen, window).panel
    if QGuiApplication.platformName() == "xcb":
        # There a QScreen may keep its old size, though a grab of one line of it has the new one.
        width, height = screen.grabWindow(0, 0, 0, -1, 1).width(), screen.grabWindow(0, 0, 0, 1, -1).height()
        return panel.model_copy(update={"width": width or panel.width, "height": height or panel.height})
    return panel


def _mode(panel: PanelInfo) -> str:
    return f"{panel.width}×{panel.height} at {panel.refresh_hz:.0f} Hz"


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it ends when lfrig closes its input
    # One pixel here is one pixel on the panel, whatever the desktop's scaling.
    for name in ("QT_SCALE_FACTOR", "QT_SCREEN_SCALE_FACTORS", "QT_FONT_DPI"):
        os.environ.pop(name, None)
    os.environ["QT_ENABLE_HIGHDPI_SCALING"] = "0"
    application = QGuiApplication([])
    application.setQuitOnLastWindowClosed(False)
    server = Server(application)
    threading.Thread(target=server.listen, daemon=True).start()
    application.exec()
