"""The row of controls under the viewer's tabs. It has one height, whichever tab is shown."""

import math
from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QWidget

from lfrig.app.window.canvas import EPI_RANGE_PX
from lfrig.app.window.colour_bar import ColourBar
from lfrig.app.window.drawing import Mode
from lfrig.app.window.widgets import JumpingSlider, check_box, having
from lfrig.app.window.wording import signed

SLIDER_PLACES = 800


class NamedSlider(QWidget):
    """A slider for fractions, between its name and its value."""

    changed = Signal(float)

    def __init__(
        self, name: str, span: tuple[float, float], value: float, write: Callable[[float], str], tip: str
    ) -> None:
        super().__init__()
        having(self, toolTip=tip, maximumWidth=380)
        self.span, self.value, self._write = span, value, write
        self.slider = having(
            JumpingSlider(), maximum=SLIDER_PLACES, singleStep=10, pageStep=100, minimumWidth=40
        )
        self.slider.valueChanged.connect(self._slide)
        self.number = QLabel()
        self.number.setMinimumWidth(self.fontMetrics().horizontalAdvance(write(span[1])))
        self._show_value()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (QLabel(name), self.slider, self.number):
            layout.addWidget(widget, int(widget is self.slider))

    def set_span(self, low: float, high: float) -> None:
        self.span = low, high
        self.set_value(self.value)

    def set_value(self, value: float) -> None:
        """It is kept exactly, also where it lies between the slider's places."""
        before, self.value = self.value, min(max(value, self.span[0]), self.span[1])
        self._show_value()
        if self.value != before:
            self.changed.emit(self.value)

    def _slide(self, place: int) -> None:
        low, high = self.span
        self.set_value(low + (high - low) * place / SLIDER_PLACES)

    def _show_value(self) -> None:
        low, high = self.span
        self.number.setText(self._write(self.value))
        with QSignalBlocker(self.slider):
            self.slider.setValue(round((self.value - low) / (high - low) * SLIDER_PLACES))


def brightness_slider() -> NamedSlider:
    """In stops."""
    tip = "For all views and exported pictures. The data is not changed"
    return NamedSlider("Brightness", (-3, 5), 0, lambda stops: f"{signed(stops, 1)} EV", tip)


class ViewBar(QWidget):
    def __init__(self, epi_px: int) -> None:
        super().__init__()
        self.focus = NamedSlider(
            "Focus", (-4, 4), 0, lambda value: f"{signed(value, 2)} px", "The disparity that is sharp"
        )
        self.aperture = NamedSlider("Aperture", (0, 1), 1, "{:.0%}".format, "Smaller keeps more depth sharp")
        self.brightness = brightness_slider()
        self.epi_size = NamedSlider(
            "EPIs", EPI_RANGE_PX, epi_px, "{:.0f} px".format, "Their thickness. You can also drag them"
        )
        self.raw = having(QComboBox(), toolTip="Which raw frame to show")
        self.raw.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.colour_bar = ColourBar()
        self.unit = having(QComboBox(), toolTip="Millimetres need the lens's figures")
        self.unit.addItems(["mm", "px"])
        self.hold = check_box("Hold range", tip="Keep these colours for other frames and files")
        self.fade = check_box("Fade unsure", True, "Grey is a guess")
        self._modes: dict[QWidget, tuple[Mode, ...]] = {
            self.focus: ("Refocus",),
            self.aperture: ("Refocus",),
            self.brightness: ("View", "Refocus", "Mosaic"),
            self.epi_size: ("View",),
            self.raw: ("Raw",),
            **dict.fromkeys((self.colour_bar, self.unit, self.hold, self.fade), ("Disparity",)),
        }
        layout = QHBoxLayout(self)
        layout.setContentsMargins(2, 0, 2, 0)
        layout.setSpacing(14)
        for widget in self._modes:
            layout.addWidget(widget, 100 if isinstance(widget, NamedSlider | ColourBar) else 0)
        layout.addStretch(1)
        self.setFixedHeight(max(self.unit.sizeHint().height(), self.colour_bar.minimumHeight()) + 2)

    def show_mode(self, mode: Mode) -> None:
        for widget, modes in self._modes.items():
            widget.setVisible(mode in modes)

    def fit_focus(self, *disparities: float) -> None:
        """Let the Focus slider reach these, and where it stands, in whole pixels."""
        reached = (*disparities, self.focus.value)
        self.focus.set_span(math.floor(min(reached) - 0.25), math.ceil(max(reached) + 0.25))
