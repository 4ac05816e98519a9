"""The picture with its two EPIs, which share its zoom and pan."""

import math
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from lfrig.app.window import theme
from lfrig.app.window.drawing import Drawing
from lfrig.app.window.framing import Framing
from lfrig.app.window.on_screen import OnScreen
from lfrig.app.window.screen_image import ScreenImage

Drag = Callable[[QPointF, QPointF], None]  # gets the pointer's last place on the screen, and its new one

EPI_RANGE_PX = (20, 300)
MOSAIC_SHOWN_FROM = 4  # screen pixels for each of the sensor's
REACH_PX = 5  # from which the pointer takes hold of a line. Moving it less than this is a click
ZOOM_PER_NOTCH, WHEEL_NOTCH = 1.3, 120
CROSSHAIR = QColor(255, 210, 0, 170)


def _place_of(drawing: Drawing) -> QRectF:
    """Of its picture, in the sensor's pixels. A coarse picture's last pixels may reach beyond the frames."""
    covered = drawing.covered
    width, height = (covered.step * math.ceil(len(span) / covered.step) for span in (covered.xs, covered.ys))
    return QRectF(covered.xs.start, covered.ys.start, width, height)


class Canvas(QWidget):
    """The left button moves the viewpoint and the crosshair, the other buttons pan, and the wheel zooms."""

    dragged = Signal(float, float)  # right and down, on the screen
    crosshair_moved = Signal(float, float)  # as shares of the picture
    hovered = Signal(int, int)
    left = Signal()
    epis_pulled = Signal(float)  # to this thickness
    reframed = Signal()  # by zooming or panning

    def __init__(self) -> None:
        super().__init__()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.drawing: Drawing | None = None
        self._framing, self._epi_px = Framing(QSizeF()), float(EPI_RANGE_PX[0])
        self._picture: ScreenImage | None = None
        # The last whole picture fills in around a cropped one, until decoding catches up with a pan.
        self._surroundings: ScreenImage | None = None
        self._drag: Drag | None = None
        self._pointer, self._has_moved = QPointF(), False  # since a button was pressed

    @property
    def framing(self) -> Framing:
        has_epis = self.drawing is not None and self.drawing.epis is not None
        return replace(self._framing, room=QSizeF(self.size()), epi_px=self._epi_px if has_epis else 0)

    def present(self, drawing: Drawing | None) -> None:
        """None leaves it blank."""
        self.drawing = drawing
        if drawing and drawing.shape != self._framing.shape:
            self._framing = Framing(QSizeF(), drawing.shape)
            self._picture = self._surroundings = None
        self.update()

    def on_screen(self, shape: tuple[int, ...]) -> OnScreen:
        """What would be on the screen of a picture whose (height, width) is `shape`."""
        framing = (
            self.framing if shape == self._framing.shape else replace(self.framing, shape=shape).fitted()
        )
        seen = framing.whole if framing.chosen_zoom is None else framing.in_sight
        zoom = framing.zoom * self.devicePixelRatioF()
        return OnScreen(seen.top(), seen.bottom(), seen.left(), seen.right(), zoom)

    def set_epi_size(self, thickness_px: float) -> None:
        self._epi_px = min(max(thickness_px, EPI_RANGE_PX[0]), EPI_RANGE_PX[1])
        self.update()

    def fit(self) -> None:
        self._framing = self._framing.fitted()
        self.update()

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        """`about` is a place on the screen, by default the picture's middle."""
        middle = self.framing.picture_box.center()
        self._reframe(self.framing.zoomed(factor, middle if about is None else about))

    def follow(self, leader: "Canvas") -> None:
        """Take on the zoom and the pan of another canvas."""
        leading = leader.framing
        self._framing = replace(self._framing, chosen_zoom=leading.chosen_zoom, centre=leading.centre)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BACKDROP))
            if self.drawing:
                self._paint_picture(painter, self.drawing)
                self._paint_epis(painter, self.drawing)
                self._paint_marks(painter)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_PER_NOTCH ** (event.angleDelta().y() / WHEEL_NOTCH), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer, self._has_moved = event.position(), False
        if event.button() == Qt.MouseButton.LeftButton and not event.modifiers():
            self._drag, _ = self._grip_at(event.position())
        else:
            self._drag = lambda last, now: self._reframe(self.framing.panned(now - last))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        now = event.position()
        if self._drag is None:
            self.setCursor(self._grip_at(now)[1])
        elif self._has_moved or (now - self._pointer).manhattanLength() >= REACH_PX:
            last, self._pointer, self._has_moved = self._pointer, now, True
            self._drag(last, now)
        if self.framing.picture_box.contains(now):
            point = self.framing.to_picture.map(now)
            self.hovered.emit(math.floor(point.x()), math.floor(point.y()))
        else:
            self.left.emit()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._drag is not None and not self._has_moved
        self._drag = None
        on_picture = self.framing.picture_box.contains(event.position())
        if is_click and on_picture and event.button() == Qt.MouseButton.LeftButton:
            self._move_crosshair(event.position())

    def leaveEvent(self, event: QEvent) -> None:
        self.left.emit()

    def _grip_at(self, start: QPointF) -> tuple[Drag, Qt.CursorShape]:
        """What dragging with the left button does from that place, and the cursor that says so."""
        framing, crosshair, epi_px = self.framing, self._crosshair(), self._epi_px
        cursors = Qt.CursorShape
        if framing.below_box.contains(start):
            return lambda _, now: self.epis_pulled.emit(epi_px + start.y() - now.y()), cursors.SplitVCursor
        if framing.beside_box.contains(start):
            return lambda _, now: self.epis_pulled.emit(epi_px + start.x() - now.x()), cursors.SplitHCursor
        if crosshair is not None and abs(start.x() - crosshair.x()) < REACH_PX:
            return lambda _, now: self._move_crosshair(QPointF(now.x(), crosshair.y())), cursors.SizeHorCursor
        if crosshair is not None and abs(start.y() - crosshair.y()) < REACH_PX:
            return lambda _, now: self._move_crosshair(QPointF(crosshair.x(), now.y())), cursors.SizeVerCursor
        return lambda last, now: self.dragged.emit(
            now.x() - last.x(), now.y() - last.y()
        ), cursors.ArrowCursor

    def _crosshair(self) -> QPointF | None:
        """Its place on the screen, if it is shown."""
        drawing = self.drawing
        if not (drawing and drawing.epis and drawing.state.show_crosshair):
            return None
        x, y = drawing.state.pixel(drawing.shape)
        return self.framing.to_screen.map(QPointF(x + 0.5, y + 0.5))

    def _move_crosshair(self, on_screen: QPointF) -> None:
        point, (height, width) = self.framing.to_picture.map(on_screen), self._framing.shape
        self.crosshair_moved.emit(point.x() / width, point.y() / height)

    def _reframe(self, framing: Framing) -> None:
        self._framing = framing
        self.update()
        self.reframed.emit()

    def _paint_picture(self, painter: QPainter, drawing: Drawing) -> None:
        framing, place = self.framing, _place_of(drawing)
        enlarged = framing.zoom >= MOSAIC_SHOWN_FROM
        pixels = drawing.picture if enlarged or drawing.overview is None else drawing.overview
        if self._picture is None or pixels is not self._picture.pixels:
            self._picture = ScreenImage(pixels, place, coarse=drawing.covered.step > 1)
        painter.setClipRect(framing.picture_box)
        if place.contains(framing.whole):
            self._surroundings = self._picture
        elif self._surroundings and not place.contains(framing.in_sight.intersected(framing.whole)):
            self._surroundings.paint(painter, framing.to_screen)
        self._picture.paint(painter, framing.to_screen)

    def _paint_epis(self, painter: QPainter, drawing: Drawing) -> None:
        if drawing.epis is None:
            return
        framing, place, (below, beside) = self.framing, _place_of(drawing), drawing.epis
        painter.setClipRect(framing.below_box)
        ScreenImage(below, QRectF(place.x(), 0, place.width(), 1)).paint(painter, framing.below_to_screen)
        painter.setClipRect(framing.beside_box)
        ScreenImage(beside, QRectF(0, place.y(), 1, place.height())).paint(painter, framing.beside_to_screen)

    def _paint_marks(self, painter: QPainter) -> None:
        """The crosshair, whose lines run on through the EPIs."""
        if (crosshair := self._crosshair()) is None:
            return
        framing = self.framing
        painter.setPen(CROSSHAIR)
        for box in (framing.picture_box, framing.below_box, framing.beside_box):
            painter.setClipRect(box)
            painter.drawLine(QLineF(crosshair.x(), box.top(), crosshair.x(), box.bottom()))
            painter.drawLine(QLineF(box.left(), crosshair.y(), box.right(), crosshair.y()))
