"""8-bit pixels in a pyqtgraph view."""

import cv2
import pyqtgraph as pg
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from lfrig.core.arrays import Array


class PictureItem(pg.GraphicsObject):  # type: ignore[misc]
    """It keeps them in the screen's own format, which Qt scales several times faster than packed RGB."""

    def __init__(self) -> None:
        super().__init__()
        self._place, self._image, self._coarse = QRectF(), QImage(), False
        self._words: Array | None = None  # the image's memory

    def present(self, pixels: Array, place: QRectF, coarse: bool = False) -> None:
        """Grey or RGB, stretched over `place`. A `coarse` picture's pixels are not the sensor's."""
        self._words = words = cv2.cvtColor(
            pixels, cv2.COLOR_RGB2BGRA if pixels.ndim == 3 else cv2.COLOR_GRAY2BGRA
        )
        self._image = QImage(words.data, words.shape[1], len(words), QImage.Format.Format_RGB32)
        self._coarse = coarse
        if place != self._place:
            self.prepareGeometryChange()
            self._place = place
        self.update()

    def boundingRect(self) -> QRectF:
        return self._place

    def paint(self, painter: QPainter, *_: object) -> None:
        # Smooth when shrunk. When enlarged, the sensor's pixels are shown as the squares that they are.
        shown, image = painter.transform().mapRect(self._place), self._image
        enlarged = shown.width() >= 2 * image.width() and shown.height() >= 2 * image.height()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self._coarse or not enlarged)
        painter.drawImage(self._place, image)
