"""The camera's own picture, without a decoder."""

from functools import partial

from PySide6.QtCore import Signal

from lfrig.app.window.canvas import Canvas
from lfrig.app.window.drawing import Drawing, ViewState, draw
from lfrig.app.window.subjects import camera_subject
from lfrig.app.window.workers import Worker
from lfrig.capture import Glimpse, Snapshot


def _draw(glimpse: Glimpse, brightness: float) -> tuple[Drawing | None, float, float]:
    """With the sharpness and the fill, so that they too are worked out off the window's thread."""
    subject = camera_subject(None, {"Camera": glimpse.counts}, glimpse.camera)
    return draw(subject, ViewState("Raw", raw_brightness=brightness), None), glimpse.sharpness, glimpse.fill


class GlimpseView(Canvas):
    """Whoever makes one closes its `worker`."""

    presented = Signal(object)  # the Glimpse, whose figures are worked out by now

    def __init__(self) -> None:
        super().__init__()
        self.worker, self.brightness = Worker("glimpse", self), 1.0
        self.glimpse: Glimpse | None = None  # the one on show
        self._newest: Glimpse | None = None

    def show_snapshot(self, snapshot: Snapshot) -> None:
        if (glimpse := snapshot.glimpse) and glimpse is not self._newest and self.isVisible():
            self._newest = glimpse
            self.worker.run_latest(partial(_draw, glimpse, self.brightness), partial(self._show, glimpse))

    def _show(self, glimpse: Glimpse, drawn: tuple[Drawing, float, float]) -> None:
        self.glimpse = glimpse
        self.present(drawn[0])
        self.presented.emit(glimpse)
