"""The picture with its two EPIs, which share its zoom and pan."""

import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal

from lfrig.app.window import theme
from lfrig.app.window.drawing import Drawing
from lfrig.app.window.on_screen import OnScreen
from lfrig.app.window.picture_item import PictureItem
from lfrig.core.arrays import Array

EPI_RANGE_PX = (20, 300)
MOSAIC_SHOWN_FROM = 4  # screen pixels for each of the sensor's
GAP_PX = 4
CROSSHAIR = (255, 210, 0, 170)


class _PictureBox(pg.ViewBox):  # type: ignore[misc]
    """The left button belongs to the viewpoint and the crosshair, so the others pan."""

    dragged = Signal(float, float)
    swept = Signal(QRectF)  # from where the drag began, in the picture's pixels
    clicked = Signal(QPointF)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton and not event.modifiers():
            step = event.pos() - event.lastPos()
            self.dragged.emit(step.x(), step.y())
            ends = self.mapToView(event.buttonDownPos()), self.mapToView(event.pos())
            self.swept.emit(QRectF(*ends).normalized())
        else:
            self.sigRangeChangedManually.emit([True, True])
            self.translateBy(self.mapToView(event.lastPos()) - self.mapToView(event.pos()))

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.mapToView(event.pos()))


class _EpiBox(pg.ViewBox):  # type: ignore[misc]
    """Dragging it towards the picture makes the EPIs thicker."""

    pulled = Signal(float)

    def __init__(self, below: bool) -> None:
        super().__init__(invertY=True, enableMenu=False, enableMouse=False)
        self._below = below
        self.setCursor(Qt.CursorShape.SplitVCursor if below else Qt.CursorShape.SplitHCursor)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        step = event.lastScenePos() - event.scenePos()
        self.pulled.emit(step.y() if self._below else step.x())


def _place_of(drawing: Drawing) -> QRectF:
    """Of its picture, in the sensor's pixels. A coarse picture's last pixels may reach beyond the frames."""
    covered = drawing.covered
    width, height = (covered.step * math.ceil(len(span) / covered.step) for span in (covered.xs, covered.ys))
    return QRectF(covered.xs.start, covered.ys.start, width, height)


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    crosshair_moved = Signal(float, float)  # as shares of the picture
    hovered = Signal(int, int)
    left = Signal()
    epis_pulled = Signal(float)  # to this thickness

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(False)  # so that files dropped here reach the window
        self.setBackground(theme.BACKDROP)
        self.ci.setSpacing(GAP_PX)
        self.box = _PictureBox(lockAspect=True, invertY=True, enableMenu=False)
        self._below, self._beside = _EpiBox(below=True), _EpiBox(below=False)
        self._epi_px = float(EPI_RANGE_PX[0])
        self.drawing: Drawing | None = None
        self._pixels: Array | None = None  # those of the drawing that are on the screen
        self._pictures = [PictureItem() for _ in range(3)]
        # The last whole picture fills in around a cropped one, until decoding catches up with a pan.
        self._surroundings = PictureItem()
        self.box.addItem(self._surroundings)
        self._whole: Array | None = None
        self._shape: tuple[int, ...] = (1, 1)
        self._fitted = True
        boxes: list[pg.ViewBox] = [self.box, self._below, self._beside]
        for box, picture, place in zip(boxes, self._pictures, ((0, 0), (1, 0), (0, 1)), strict=True):
            self.addItem(box, *place)
            box.addItem(picture)
            box.disableAutoRange()
        self._lines = [
            pg.InfiniteLine(angle=angle, movable=True, pen=pg.mkPen(CROSSHAIR)) for angle in (90, 0)
        ]
        self._marks = [pg.InfiniteLine(angle=angle, pen=pg.mkPen(CROSSHAIR)) for angle in (90, 0)]
        for line, mark, box in zip(self._lines, self._marks, (self._below, self._beside), strict=True):
            self.box.addItem(line, ignoreBounds=True)
            box.addItem(mark, ignoreBounds=True)
            box.pulled.connect(lambda step: self.epis_pulled.emit(self._epi_px + step))
            line.sigDragged.connect(
                lambda: self._point(QPointF(self._lines[0].value(), self._lines[1].value()))
            )
        self._show_epis(False)
        self.box.clicked.connect(self._point)
        self.box.sigRangeChanged.connect(self._zoomed)
        self.box.sigResized.connect(self._fill)
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.scene().sigMouseMoved.connect(self._hover)

    def present(self, drawing: Drawing | None) -> None:
        """None leaves it blank."""
        self.drawing = drawing
        self._pictures[0].setVisible(drawing is not None)
        if drawing is None:
            self._surroundings.hide()
            self._show_epis(False)
            return
        if bool(drawing.epis) != self._below.isVisible():
            self._show_epis(bool(drawing.epis))
        if drawing.epis:
            place = _place_of(drawing)
            self._pictures[1].present(drawing.epis[0], QRectF(place.x(), 0, place.width(), 1))
            self._pictures[2].present(drawing.epis[1], QRectF(0, place.y(), 1, place.height()))
            for line, mark, at in zip(
                self._lines, self._marks, np.add(drawing.state.pixel(drawing.shape), 0.5), strict=True
            ):
                for item in (line, mark):
                    item.setVisible(drawing.state.show_crosshair)
                mark.setValue(at)
                if not line.moving:
                    line.setValue(at)
        if drawing.shape != self._shape:
            self._shape = drawing.shape
            self._pixels = self._whole = None
            self.fit()
        self._show_pixels()

    def on_screen(self, shape: tuple[int, ...]) -> OnScreen:
        """What would be on the screen of a picture whose (height, width) is `shape`."""
        width, height = (
            self.devicePixelRatioF() * extent for extent in (self.box.width(), self.box.height())
        )
        if self._fitted or shape != self._shape:
            return OnScreen(0, shape[0], 0, shape[1], min(width / shape[1], height / shape[0]))
        (left, right), (top, bottom) = self.box.viewRange()
        return OnScreen(top, bottom, left, right, width / (right - left))

    def set_epi_size(self, thickness_px: float) -> None:
        self._epi_px = float(np.clip(thickness_px, *EPI_RANGE_PX))
        self._show_epis(self._below.isVisible())

    def follow(self, leader: "Canvas") -> None:
        """Take on the zoom and the pan of another canvas."""
        if leader._fitted:
            self.fit()
        else:
            self._leave_fit()
            self.box.setRange(leader.box.viewRect(), padding=0)

    def leaveEvent(self, event: Any) -> None:
        super().leaveEvent(event)
        self.left.emit()

    def _show_pixels(self) -> None:
        if (drawing := self.drawing) is None:
            return
        enlarged = self.box.width() >= MOSAIC_SHOWN_FROM * self.box.viewRect().width()
        pixels = drawing.picture if enlarged or drawing.overview is None else drawing.overview
        if pixels is not self._pixels:
            self._pixels = pixels
            self._pictures[0].present(pixels, _place_of(drawing), coarse=drawing.covered.step > 1)
        self._show_surroundings(drawing, pixels)

    def _show_surroundings(self, drawing: Drawing, pixels: Array) -> None:
        whole = QRectF(0, 0, drawing.shape[1], drawing.shape[0])
        place = _place_of(drawing)
        if place.contains(whole):
            self._whole = pixels
        elif self._whole is not None:
            self._surroundings.present(self._whole, whole, coarse=True)
            self._whole = None
        self._surroundings.setVisible(not place.contains(self.box.viewRect().intersected(whole)))

    def fit(self) -> None:
        self._fitted = True
        self._hug()
        self._fill()

    def _fill(self) -> None:
        if self._fitted:
            self.box.setRange(QRectF(0, 0, self._shape[1], self._shape[0]), padding=0)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        if hasattr(self, "_lines") and self._fitted:
            self.fit()

    def _hug(self) -> None:
        """Margins that keep the EPIs against the fitted picture. Zooming in takes the room back."""
        thickness = min(self._epi_px, self.height() / 2, self.width() / 2) if self._below.isVisible() else 0
        self._below.setFixedHeight(thickness)
        self._beside.setFixedWidth(thickness)
        room = np.array([self.height(), self.width()]) - 3 * GAP_PX - thickness
        used = np.multiply(self._shape, np.min(room / self._shape)) if self._fitted else room
        above, beside = (room - used) / 2 + GAP_PX
        self.ci.setContentsMargins(beside, above, beside, above)

    def _leave_fit(self) -> None:
        self._fitted = False
        self._hug()

    def _show_epis(self, shown: bool) -> None:
        for item in (self._below, self._beside, *self._lines):
            item.setVisible(shown)
        self._hug()

    def _zoomed(self) -> None:
        self._show_pixels()
        across, down = self.box.viewRange()
        self._below.setRange(xRange=across, yRange=(0, 1), padding=0)
        self._beside.setRange(xRange=(0, 1), yRange=down, padding=0)

    def _point(self, at: QPointF) -> None:
        self.crosshair_moved.emit(at.x() / self._shape[1], at.y() / self._shape[0])

    def _hover(self, at: QPointF) -> None:
        point = self.box.mapSceneToView(at)
        self.hovered.emit(int(point.x() // 1), int(point.y() // 1))
