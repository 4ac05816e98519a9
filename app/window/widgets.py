"""Small widgets that all parts of the window share."""

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QPushButton, QWidget

from lfrig.core.arrays import Array

Widget = TypeVar("Widget", bound=QWidget)
Dialog = TypeVar("Dialog", bound=QDialog)


def having(widget: Widget, **properties: object) -> Widget:
    """Set inherited Qt properties, which PySide's type stubs refuse in a constructor."""
    for name, value in properties.items():
        if not widget.setProperty(name, value):
            raise AttributeError(name)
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


def pixmap(pixels: Array, width: int, height: int, smooth: bool = True) -> QPixmap:
    form = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    data = pixels.tobytes()
    image = QImage(data, pixels.shape[1], len(pixels), len(data) // len(pixels), form).copy()
    quality = (
        Qt.TransformationMode.SmoothTransformation if smooth else Qt.TransformationMode.FastTransformation
    )
    return QPixmap.fromImage(image.scaled(width, height, Qt.AspectRatioMode.KeepAspectRatio, quality))
