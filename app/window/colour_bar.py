"""The key to the Disparity tab's colours, on the screen and under saved pictures."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from lfrig.app.window import wording
from lfrig.app.window.widgets import image_of, pixels_of
from lfrig.core.arrays import Array
from lfrig.lightfield.depth_picture import DISPARITY_COLOURS
from lfrig.lightfield.geometry import Geometry

Tick = tuple[float, str]  # its share of the way from far to near, and its label
TICKS = 5


def ticks_for(span_px: tuple[float, float], geometry: Geometry | None) -> list[Tick]:
    """In millimetres with a geometry, and otherwise in pixels per view."""
    shares = np.linspace(0, 1, TICKS).tolist()
    disparities = np.linspace(*span_px, TICKS).tolist()
    if geometry:
        labels = [wording.distance(float(geometry.distance_mm(value))) for value in disparities]
    else:
        labels = [f"{wording.signed(value, 2)} px" for value in disparities]
    return list(zip(shares, labels, strict=True))


def with_colour_bar(picture: Array, ticks: list[Tick]) -> Array:
    """The RGB picture untouched, above a white strip that holds the bar."""
    width = picture.shape[1]
    strip = QImage(width, max(24, width // 24), QImage.Format.Format_RGB888)
    strip.fill(Qt.GlobalColor.white)
    with QPainter(strip) as painter:
        font = painter.font()
        font.setPixelSize(max(6, width // 60))
        painter.setFont(font)
        _paint(painter, QRectF(strip.rect()).adjusted(0, strip.height() / 10, 0, 0), ticks, QColor("black"))
    return np.vstack([picture, pixels_of(strip)])


def _paint(painter: QPainter, room: QRectF, ticks: list[Tick], ink: QColor) -> None:
    bar = room.adjusted(0, 0, 0, -painter.fontMetrics().height())
    painter.drawImage(bar, image_of(DISPARITY_COLOURS[None]))
    painter.setPen(ink)
    for share, label in ticks:
        x = room.left() + share * (room.width() - 1)
        painter.fillRect(QRectF(x, bar.center().y(), 1, bar.height() / 2 + 2), ink)
        width = painter.fontMetrics().horizontalAdvance(label) + 1
        left = min(max(x - width / 2, room.left()), room.right() - width)
        painter.drawText(QRectF(left, bar.bottom(), width, room.height()), Qt.AlignmentFlag.AlignTop, label)


class ColourBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.ticks: list[Tick] = []
        self.setMinimumSize(280, 28)
        self.setMaximumWidth(700)
        self.setToolTip("From far to near. Disparity is in pixels per view")

    def display(self, ticks: list[Tick]) -> None:
        if ticks != self.ticks:
            self.ticks = ticks
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            _paint(painter, QRectF(self.rect()), self.ticks, self.palette().windowText().color())
