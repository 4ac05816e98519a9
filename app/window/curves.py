"""Small curves without axes."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from lfrig.app.window import theme
from lfrig.app.window.drawing import Subject

BINS = 64
_MARGIN_PX = 4


class Curve(QWidget):
    """Values from left to right, with room for `length` of them."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self._length = length
        self._shares: list[float] = []  # of the height

    def set_values(self, values: Sequence[float], top: float) -> None:
        self._shares = [value / (top or 1) for value in values]
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(200, self.maximumHeight())

    def paintEvent(self, event: QPaintEvent) -> None:
        box = QRectF(self.rect()).adjusted(_MARGIN_PX, _MARGIN_PX, -_MARGIN_PX, -_MARGIN_PX)
        points = [
            QPointF(
                box.left() + box.width() * place / (self._length - 1), box.bottom() - box.height() * share
            )
            for place, share in enumerate(self._shares)
        ]
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BACKDROP))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint(painter, box, points)

    def _paint(self, painter: QPainter, box: QRectF, points: list[QPointF]) -> None:
        painter.setPen(QPen(QColor(theme.ACCENT), 2))
        painter.drawPolyline(points)


class Histogram(Curve):
    """How raw frames fill the sensor's range."""

    def __init__(self) -> None:
        super().__init__(BINS)
        self.setToolTip("Raw counts from zero to saturation, on a log scale")
        self.setFixedHeight(64)
        self.setMinimumWidth(100)

    def display(self, subject: Subject) -> None:
        lit = [counts[::7, ::7].ravel() for name, counts in subject.raw.items() if name != "Black"][:2]
        if lit and self.isVisible():
            bins = np.concatenate(lit).astype(np.int64) * (BINS - 1) // subject.saturation
            heights = np.log1p(np.bincount(bins.clip(max=BINS - 1), minlength=BINS))
            self.set_values(heights.tolist(), heights.max())

    def _paint(self, painter: QPainter, box: QRectF, points: list[QPointF]) -> None:
        painter.setPen(QColor(theme.ACCENT))
        painter.setBrush(QColor(theme.ACCENT))
        painter.drawPolygon([box.bottomLeft(), *points, box.bottomRight()])
        painter.setPen(QColor(theme.ALARM))
        painter.drawLine(QLineF(box.topRight(), box.bottomRight()))
