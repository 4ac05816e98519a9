"""The picture with its two EPIs, which share its zoom and pan."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter

from lfrig.app.window.drawing import Drawing
from lfrig.core.arrays import Array

EPI_PX = 50
GAP_PX = 4
CROSSHAIR = (255, 210, 0, 170)


class _PictureBox(pg.ViewBox):  # type: ignore[misc]
    """The left button belongs to the viewpoint and the crosshair, so the others pan."""

    dragged = Signal(float, float)
    clicked = Signal(QPointF)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton and not event.modifiers():
            step = event.pos() - event.lastPos()
            self.dragged.emit(step.x(), step.y())
        else:
            self.sigRangeChangedManually.emit([True, True])
            self.translateBy(self.mapToView(event.lastPos()) - self.mapToView(event.pos()))

    def mouseClickEvent(self, event: Any) -> None:
        event.accept()
        if event.button() == Qt.MouseButton.LeftButton:
            self.clicked.emit(self.mapToView(event.pos()))


class _Picture(pg.ImageItem):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(axisOrder="row-major")

    def present(self, pixels: Array, width: float, height: float) -> None:
        self.setImage(pixels, autoLevels=False, levels=None)
        self.setRect(QRectF(0, 0, width, height))

    def paint(self, painter: QPainter, *rest: Any) -> None:
        # Smooth when shrunk; honest square pixels when enlarged.
        scale = painter.transform()
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, min(abs(scale.m11()), abs(scale.m22())) < 2
        )
        super().paint(painter, *rest)


class Canvas(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    crosshair_moved = Signal(float, float)  # as shares of the picture
    hovered = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(False)  # so that files dropped here reach the window
        self.setBackground("#111317")
        self.ci.setSpacing(GAP_PX)
        self.box = _PictureBox(lockAspect=True, invertY=True, enableMenu=False)
        self._below, self._beside = (
            pg.ViewBox(invertY=True, enableMenu=False, enableMouse=False) for _ in range(2)
        )
        self._pictures = [_Picture() for _ in range(3)]
        self._shape: tuple[int, ...] = (1, 1)
        self._fitted = True
        for box, picture, place in zip(
            (self.box, self._below, self._beside), self._pictures, ((0, 0), (1, 0), (0, 1)), strict=True
        ):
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
            line.sigDragged.connect(
                lambda: self._point(QPointF(self._lines[0].value(), self._lines[1].value()))
            )
        self._show_epis(False)
        self.box.clicked.connect(self._point)
        self.box.sigRangeChanged.connect(self._follow)
        self.box.sigResized.connect(self._fill)
        self.box.sigRangeChangedManually.connect(self._leave_fit)
        self.scene().sigMouseMoved.connect(self._hover)

    def present(self, drawing: Drawing, same_picture: bool) -> None:
        height, width = drawing.shape
        if not same_picture:
            self._pictures[0].present(drawing.picture, width, height)
        if bool(drawing.epis) != self._below.isVisible():
            self._show_epis(bool(drawing.epis))
        if drawing.epis:
            self._pictures[1].present(drawing.epis[0], width, 1)
            self._pictures[2].present(drawing.epis[1], 1, height)
            for line, mark, at in zip(
                self._lines, self._marks, np.add(drawing.state.pixel(drawing.shape), 0.5), strict=True
            ):
                mark.setValue(at)
                if not line.moving:
                    line.setValue(at)
        if drawing.shape != self._shape:
            self._shape = drawing.shape
            self.fit()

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
        room = np.array([self.height(), self.width()]) - 3 * GAP_PX - EPI_PX * self._below.isVisible()
        spare = (room - np.multiply(self._shape, np.min(room / self._shape))) / 2 * self._fitted + GAP_PX
        self.ci.setContentsMargins(spare[1], spare[0], spare[1], spare[0])

    def _leave_fit(self) -> None:
        self._fitted = False
        self._hug()

    def _show_epis(self, shown: bool) -> None:
        self._below.setFixedHeight(EPI_PX * shown)
        self._beside.setFixedWidth(EPI_PX * shown)
        for item in (self._below, self._beside, *self._lines):
            item.setVisible(shown)
        self._hug()

    def _follow(self) -> None:
        across, down = self.box.viewRange()
        self._below.setRange(xRange=across, yRange=(0, 1), padding=0)
        self._beside.setRange(xRange=(0, 1), yRange=down, padding=0)

    def _point(self, at: QPointF) -> None:
        self.crosshair_moved.emit(at.x() / self._shape[1], at.y() / self._shape[0])

    def _hover(self, at: QPointF) -> None:
        point = self.box.mapSceneToView(at)
        self.hovered.emit(int(point.x() // 1), int(point.y() // 1))
