"""Where a picture and its two EPIs lie on the screen, at some zoom and pan."""

from dataclasses import dataclass, replace

from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QTransform

GAP_PX = 4
MOST_ZOOM = 64


@dataclass(frozen=True)
class Framing:
    """Its methods give changed copies.

    Attributes:
        room: The size of the widget.
        shape: The picture's (height, width).
        epi_px: How thick the EPIs are on the screen. Zero if there are none.
        chosen_zoom: Screen pixels for each of the picture's. None fits the whole picture in.
        centre: The point of the picture that is in the middle, unless it is fitted.
    """

    room: QSizeF
    shape: tuple[int, ...] = (1, 1)
    epi_px: float = 0
    chosen_zoom: float | None = None
    centre: tuple[float, float] = (0, 0)

    @property
    def whole(self) -> QRectF:
        """The picture, in its own pixels."""
        return QRectF(0, 0, self.shape[1], self.shape[0])

    @property
    def zoom(self) -> float:
        return self.chosen_zoom or self._fitting_zoom

    @property
    def picture_box(self) -> QRectF:
        """On the screen. Around a fitted picture it shrinks, which keeps the EPIs against the picture."""
        return self.to_screen.mapRect(self.whole) if self.chosen_zoom is None else self._largest_box

    @property
    def below_box(self) -> QRectF:
        box = self.picture_box
        return QRectF(box.left(), box.bottom() + GAP_PX, box.width(), self._thickness)

    @property
    def beside_box(self) -> QRectF:
        box = self.picture_box
        return QRectF(box.right() + GAP_PX, box.top(), self._thickness, box.height())

    @property
    def to_screen(self) -> QTransform:
        """From the picture's pixels."""
        centre = self.whole.center() if self.chosen_zoom is None else QPointF(*self.centre)
        origin = self._largest_box.center() - centre * self.zoom
        return QTransform(self.zoom, 0, 0, self.zoom, origin.x(), origin.y())

    @property
    def to_picture(self) -> QTransform:
        """From the screen's pixels."""
        inverse: QTransform = self.to_screen.inverted()[0]
        return inverse

    @property
    def below_to_screen(self) -> QTransform:
        """From the picture's x, and from a y of 0 to 1."""
        return QTransform(self.zoom, 0, 0, self._thickness, self.to_screen.dx(), self.below_box.top())

    @property
    def beside_to_screen(self) -> QTransform:
        """From an x of 0 to 1, and from the picture's y."""
        return QTransform(self._thickness, 0, 0, self.zoom, self.beside_box.left(), self.to_screen.dy())

    @property
    def in_sight(self) -> QRectF:
        """In the picture's pixels. It may reach beyond the picture."""
        return self.to_picture.mapRect(self.picture_box)

    def fitted(self) -> "Framing":
        return replace(self, chosen_zoom=None)

    def zoomed(self, factor: float, about: QPointF) -> "Framing":
        """What is at `about` on the screen stays there. Zooming out ends at the fitted picture."""
        zoom = min(self.zoom * factor, max(MOST_ZOOM, self._fitting_zoom))
        if zoom <= self._fitting_zoom * 1.001:
            return self.fitted()
        return self._centred(zoom, self.to_picture.map(about) - (about - self._largest_box.center()) / zoom)

    def panned(self, step: QPointF) -> "Framing":
        """The picture moves by `step` on the screen."""
        return self._centred(self.zoom, self.in_sight.center() - step / self.zoom)

    def _centred(self, zoom: float, centre: QPointF) -> "Framing":
        """The middle stays within the picture, so that it cannot get lost."""
        x, y = min(max(centre.x(), 0), self.shape[1]), min(max(centre.y(), 0), self.shape[0])
        return replace(self, chosen_zoom=zoom, centre=(x, y))

    @property
    def _thickness(self) -> float:
        return min(self.epi_px, self.room.width() / 2, self.room.height() / 2)

    @property
    def _largest_box(self) -> QRectF:
        taken = 2 * GAP_PX + (GAP_PX + self._thickness if self.epi_px else 0)
        return QRectF(GAP_PX, GAP_PX, max(1, self.room.width() - taken), max(1, self.room.height() - taken))

    @property
    def _fitting_zoom(self) -> float:
        box = self._largest_box
        return min(box.width() / self.shape[1], box.height() / self.shape[0])
