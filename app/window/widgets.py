"""Small widgets that all parts of the window share."""

import html
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPixmap, QResizeEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QCheckBox,
    QDialog,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QSizePolicy,
    QSlider,
    QStyle,
    QToolButton,
    QWidget,
)

from lfrig.app.window import theme
from lfrig.core.arrays import Array

Widget = TypeVar("Widget", bound=QWidget)
FormRows = Sequence[tuple[str, QWidget | QLayout]]
Dialog = TypeVar("Dialog", bound=QDialog)


def having(widget: Widget, **properties: object) -> Widget:
    """Set inherited Qt properties, which PySide's type stubs refuse in a constructor."""
    for name, value in properties.items():
        # By its setter, since older versions of PySide refuse an enumeration in `setProperty`.
        getattr(widget, f"set{name[0].upper()}{name[1:]}")(value)
    return widget


def open_once(dialog: Dialog) -> Dialog:
    """Open it, and free it once it is closed. Its parent would otherwise keep it for ever."""
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()
    return dialog


def button(text: str, clicked: Callable[[], object], tip: str = "") -> QPushButton:
    made = having(QPushButton(text, autoDefault=False), toolTip=tip)
    made.clicked.connect(lambda: clicked())
    return made


def plain_label(text: str = "") -> QLabel:
    """File names and notes must never be read as markup."""
    return QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)


def plain_tip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>"


def choice_button(text: str, among: QButtonGroup, checked: bool = False) -> QPushButton:
    """One of several, of which the chosen one is lit."""
    made = having(QPushButton(text, autoDefault=False), checkable=True, checked=checked)
    made.setStyleSheet(f":checked {{ background: {theme.ACCENT}; color: white }}")
    among.addButton(made, len(among.buttons()))
    return made


def check_box(text: str, checked: bool = False, tip: str = "") -> QCheckBox:
    made = having(QCheckBox(text), checked=checked, toolTip=tip)
    # The dark theme would draw an empty one without any outline.
    made.setStyleSheet(f"QCheckBox::indicator:unchecked {{ border: 1px solid {theme.ICON} }}")
    return made


def tool(name: str, clicked: Callable[[], object], tip: str) -> QToolButton:
    """A small button with the icon `name`, which never takes the keyboard."""
    made = having(QToolButton(autoRaise=True), icon=theme.icon(name), toolTip=tip, accessibleName=tip)
    made.setIconSize(QSize(20, 20))
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.clicked.connect(lambda: clicked())
    return made


def row(*widgets: QWidget, stretched: QWidget | None = None) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretched))
    return layout


def group(title: str, rows: FormRows) -> QGroupBox:
    """A titled form. A row without a name takes the whole width."""
    box = QGroupBox(title)
    form = QFormLayout(box)
    form.setVerticalSpacing(4)
    form.setContentsMargins(8, 6, 8, 6)
    for name, field in rows:
        if name:
            form.addRow(name, field)
        else:
            form.addRow(field)
    return box


class Message(QLabel):
    """Plain text that makes its dialog grow, where a label would be cut off."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def setText(self, text: str) -> None:
        super().setText(text)
        self._claim_height()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._claim_height()

    def _claim_height(self) -> None:
        self.setMinimumHeight(0)  # the answer is never less than the minimum
        self.setMinimumHeight(max(0, self.heightForWidth(self.width())))


class ElidedLabel(QLabel):
    """One line of plain text, which ends in an ellipsis where there is no room for it."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), shown)


class JumpingSlider(QSlider):
    """A click moves its handle to the pointer, and not by a page."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        handle_px = self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, self)
        along_px, length_px = round(event.position().x() - handle_px / 2), self.width() - handle_px
        self.setValue(QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), along_px, length_px))
        super().mousePressEvent(event)


def image_of(pixels: Array) -> QImage:
    """From 8-bit grey or RGB."""
    form = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    data = pixels.tobytes()
    return QImage(data, pixels.shape[1], len(pixels), len(data) // len(pixels), form).copy()


def pixels_of(image: QImage) -> Array:
    """Uint8 (y, x, rgb)."""
    rgb = image.convertToFormat(QImage.Format.Format_RGB888)
    lines = np.frombuffer(rgb.constBits(), np.uint8).reshape(rgb.height(), -1)
    return lines[:, : 3 * rgb.width()].reshape(rgb.height(), -1, 3).copy()


def pixmap(pixels: Array, width: int, height: int, smooth: bool = True) -> QPixmap:
    quality = (
        Qt.TransformationMode.SmoothTransformation if smooth else Qt.TransformationMode.FastTransformation
    )
    return QPixmap.fromImage(
        image_of(pixels).scaled(width, height, Qt.AspectRatioMode.KeepAspectRatio, quality)
    )
