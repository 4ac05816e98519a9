"""Colours, icons, and the dark and light themes."""

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QIcon, QImage, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from lfrig.core.array_cache import kept_array
from lfrig.core.arrays import Array

GOOD, CAUTION, ALARM, NEUTRAL, ACCENT = "#1f7a45", "#a35c00", "#c0262d", "#4b5563", "#2f7de1"
ICON, RED, ORANGE = "#8a94a3", "#e5484d", "#cf7a0b"  # legible on both themes
AMBER, BACKDROP = "#f5a524", "#111317"  # for marks, and behind pictures
ICON_PX = 96  # enough for a screen that is scaled four times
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


def icon(name: str, colour: str = ICON) -> QIcon:
    """One of the Material Design Icons. qtawesome is slow to import, so its drawings are kept."""

    def draw() -> Array:
        import qtawesome

        pixmap = qtawesome.icon(f"mdi6.{name}", color=colour).pixmap(QSize(ICON_PX, ICON_PX), 1)
        image = pixmap.toImage().convertToFormat(QImage.Format.Format_RGBA8888)
        return np.frombuffer(image.constBits(), np.uint8).reshape(image.height(), image.width(), 4).copy()

    rgba = kept_array(f"icon-{name}-{colour[1:]}", ICON_PX, draw)
    image = QImage(rgba.data, rgba.shape[1], len(rgba), QImage.Format.Format_RGBA8888)
    return QIcon(QPixmap.fromImage(image.copy()))
