"""The camera's picture, on which a rectangle can be drawn, moved and resized."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from lfrig.app.window import theme
from lfrig.app.window.canvas import REACH_PX, Drag
from lfrig.app.window.glimpse_view import GlimpseView


def _corners(rectangle: QRectF) -> list[QPointF]:
    return [rectangle.topLeft(), rectangle.topRight(), rectangle.bottomRight(), rectangle.bottomLeft()]


class AreaView(GlimpseView):
    area_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.area: QRectF | None = None  # in the picture's pixels

    def set_area(self, area: QRectF | None) -> None:
        self.area = area
        self.update()
        self.area_changed.emit()

    def _grip_at(self, start: QPointF) -> tuple[Drag, Qt.CursorShape]:
        if self.area is not None:
            shown = self.framing.to_screen.mapRect(self.area)
            for corner in _corners(shown):
                if (start - corner).manhattanLength() < 3 * REACH_PX:
                    return self._drawing_from(shown.center() * 2 - corner), Qt.CursorShape.CrossCursor
            if shown.contains(start):
                return self._move_area, Qt.CursorShape.SizeAllCursor
        return self._drawing_from(start), Qt.CursorShape.CrossCursor

    def _drawing_from(self, corner: QPointF) -> Drag:
        return lambda _, now: self.set_area(self.framing.to_picture.mapRect(QRectF(corner, now).normalized()))

    def _move_area(self, last: QPointF, now: QPointF) -> None:
        if self.area is not None:
            self.set_area(self.area.translated((now - last) / self.framing.zoom))

    def _paint_marks(self, painter: QPainter) -> None:
        if self.area is None:
            return
        shown, colour = self.framing.to_screen.mapRect(self.area), QColor(theme.AMBER)
        painter.setClipping(False)
        painter.setPen(QPen(colour, 2))
        painter.drawRect(shown)
        reach = QPointF(REACH_PX, REACH_PX)
        for corner in _corners(shown):
            painter.fillRect(QRectF(corner - reach, corner + reach), colour)
