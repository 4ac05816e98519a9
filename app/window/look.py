"""Themes, icons and small shared widgets."""

import html
from collections.abc import Callable
from typing import TypeVar

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPalette, QPixmap
from PySide6.QtWidgets import QApplication, QDialog, QLabel, QPushButton, QWidget

from lfrig.core.arrays import Array

Widget = TypeVar("Widget", bound=QWidget)
Dialog = TypeVar("Dialog", bound=QDialog)
GOOD, CAUTION, ALARM, NEUTRAL, ACCENT = "#1f7a45", "#a35c00", "#c0262d", "#4b5563", "#2f7de1"
ICON = "#8a94a3"  # legible on both themes
_THEMES = {"dark": ("#2c3038", "#202329", "#16181d"), "light": ("#e9ebef", "#f3f4f6", "#ffffff")}


def apply_theme(name: str) -> None:
    button, window, base = map(QColor, _THEMES[name])
    palette = QPalette(button, window)
    for role, colour in (
        (QPalette.ColorRole.Base, base),
        (QPalette.ColorRole.Highlight, QColor(ACCENT)),
        (QPalette.ColorRole.PlaceholderText, QColor(ICON)),
    ):
        palette.setColor(role, colour)
    for role in (QPalette.ColorRole.WindowText, QPalette.ColorRole.Text, QPalette.ColorRole.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor("#7f8894"))
    QApplication.setStyle("Fusion")
    QApplication.setPalette(palette)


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


def icon(name: str, colour: str = ICON) -> QIcon:
    return QIcon(qtawesome.icon(f"mdi6.{name}", color=colour))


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
