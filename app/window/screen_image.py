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
        self._shrunk_by, self._words = (0, 0), pixels

    def paint(self, painter: QPainter, to_screen: QTransform) -> None:
        """Averaged when shrunk. When enlarged, the sensor's pixels are shown as the squares that they are."""
        shown, density = to_screen.mapRect(self.place), painter.device().devicePixelRatio()
        if shown.isEmpty():
            return
        height, width = self.pixels.shape[:2]
        zoom_x, zoom_y = density * shown.width() / width, density * shown.height() / height
        across, down = max(1, min(int(1 / zoom_x), width)), max(1, min(int(1 / zoom_y), height))
        words = self._shrunk(across, down)
        image = QImage(words.data, words.shape[1], len(words), QImage.Format.Format_RGB32)
        shown.setWidth(shown.width() * image.width() * across / width)
        shown.setHeight(shown.height() * image.height() * down / height)
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, self._coarse or min(zoom_x, zoom_y) < 2
        )
        painter.drawImage(shown, image)

    def _shrunk(self, across: int, down: int) -> Array:
        """The means of whole blocks, as BGRA. Qt itself would skip pixels, which gives moiré."""
        if (across, down) != self._shrunk_by:
            height, width = len(self.pixels) // down, self.pixels.shape[1] // across
            means = self.pixels[: height * down, : width * across]
            if across * down > 1:
                means = cv2.resize(means, (width, height), interpolation=cv2.INTER_AREA)
            self._words = cv2.cvtColor(means, cv2.COLOR_RGB2BGRA if means.ndim == 3 else cv2.COLOR_GRAY2BGRA)
            self._shrunk_by = across, down
        return self._words
