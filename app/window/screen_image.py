"""8-bit pixels, ready to be painted."""

import cv2
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter, QTransform

from lfrig.core.arrays import Array


class ScreenImage:
    """It keeps them in the screen's own format, which Qt scales several times faster than packed RGB.

    Args:
        pixels: Grey or RGB.
        place: The rectangle over which they are stretched.
        coarse: Whether they are larger than the sensor's pixels.
    """

    def __init__(self, pixels: Array, place: QRectF, coarse: bool = False) -> None:
        self.pixels, self.place, self._coarse = pixels, place, coarse
        self._words = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGRA if pixels.ndim == 3 else cv2.COLOR_GRAY2BGRA)
        self._image = QImage(self._words.data, pixels.shape[1], len(pixels), QImage.Format.Format_RGB32)

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        """Smooth when shrunk. When enlarged, the sensor's pixels are shown as the squares that they are."""
        shown, image = to_screen.mapRect(self.place), self._image
        enlarged = shown.width() >= 2 * image.width() and shown.height() >= 2 * image.height()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, self._coarse or not enlarged)
        painter.drawImage(shown, image)
