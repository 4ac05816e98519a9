"""The one viewer for live video, captures and files."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QLabel, QTabBar, QVBoxLayout, QWidget
from superqt import QDoubleSlider, QElidingLabel

from lfrig.app.window.canvas import Canvas
from lfrig.app.window.drawing import Drawing, Mode, Subject, ViewState, draw, readout
from lfrig.app.window.widgets import having
from lfrig.app.window.workers import Worker
from lfrig.lightfield.formats.pictures import DISPARITY_RANGE_PX, orbit_viewpoint

MODES: tuple[Mode, ...] = get_args(Mode)
DRAG_PX = 300  # from one side of the aperture to the other
ORBIT_TICK_MS, ORBIT_TICKS = 33, 60
HINTS = {
    "View": "Drag to look around. Click to place the EPIs. Wheel zooms; right-drag pans.",
    "Refocus": "Click on something to focus on it.",
    "Disparity": (
        f"Blue is {-DISPARITY_RANGE_PX:g} px per view (far), green is in focus, red is "
        f"+{DISPARITY_RANGE_PX:g} (near)."
    ),
    "Mosaic": "All views, the top left one first.",
    "Raw": "Counts as the sensor gave them. Red is saturated.",
}


class Viewer(QWidget):
    drawn = Signal(object)
    pointed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.state, self.subject = ViewState(), Subject(None, {})
        self.drawing: Drawing | None = None
        self.worker, self._focuser = Worker("drawing", self), Worker("focus", self)
        self.canvas = Canvas()
        self.tabs = QTabBar(drawBase=False)
        self._hint = having(QElidingLabel(), enabled=False)
        self._hint.setMinimumWidth(1)
        self._raw = having(QComboBox(), toolTip="Which raw frame to show")
        self._raw.textActivated.connect(lambda name: self.change(raw=name))
        for number, mode in enumerate(MODES):
            self.tabs.addTab(mode)
            self.tabs.setTabToolTip(number, f"{HINTS[mode]} ({number + 1})")
        self.focus = _Slider("Focus", -4, 4, 0, "{:+.2f} px", "The disparity that is sharp")
        self.aperture = _Slider("Aperture", 0, 1, 1, "{:.0%}", "Smaller keeps more depth sharp")
        self.brightness = _Slider(
            "Brightness",
            -3,
            5,
            0,
            "{:+.1f} EV",
            "For all views and exported pictures. The data is not changed",
        )
        self.focus.slider.valueChanged.connect(lambda value: self.change(focus_px=value))
        self.aperture.slider.valueChanged.connect(lambda value: self.change(aperture=value))
        self.brightness.slider.valueChanged.connect(lambda value: self.change(brightness=2**value))

        bar = QHBoxLayout()
        for widget in (self.tabs, self._raw, self.focus, self.aperture, self._hint, self.brightness):
            bar.addWidget(widget, int(widget is self._hint))
        bar.setSpacing(12)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 0, 6, 0)
        layout.setSpacing(2)
        layout.addLayout(bar)
        layout.addWidget(self.canvas, 1)

        self._orbit, self._orbit_tick = QTimer(self, interval=ORBIT_TICK_MS), 0
        self._orbit.timeout.connect(self._circle)
        self.tabs.currentChanged.connect(self._switch)
        self.canvas.box.dragged.connect(self._look_around)
        self.canvas.crosshair_moved.connect(self._point)
        self.canvas.hovered.connect(
            lambda x, y: self.drawing and self.pointed.emit(readout(self.drawing, x, y))
        )
        self._switch(0)

    def show_subject(self, subject: Subject) -> None:
        if list(subject.raw) != list(self.subject.raw):
            self._raw.clear()
            self._raw.addItems(list(subject.raw))
            self._raw.setCurrentText(self.state.raw)
        self.tabs.setTabEnabled(MODES.index("Raw"), bool(subject.raw))
        self.subject = subject
        self.change()

    def change(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
        subject, state = self.subject, self.state
        self.worker.run_latest(lambda: draw(subject, state, self.drawing), self._present)

    def set_orbit(self, on: bool) -> None:
        if on:
            self.tabs.setCurrentIndex(0)
            self._orbit.start()
        else:
            self._orbit.stop()

    def recentre(self) -> None:
        self.canvas.fit()
        self.change(viewpoint=(0.5, 0.5))

    def shut_down(self) -> None:
        self._orbit.stop()
        self.worker.close()
        self._focuser.close()

    def _present(self, drawing: Drawing | None) -> None:
        if drawing:
            self.canvas.present(drawing, self.drawing is not None and drawing.picture is self.drawing.picture)
            self.drawing = drawing
            self._describe()
            self.drawn.emit(drawing)

    def _describe(self) -> None:
        field, mode = self.subject.field, self.state.mode
        where = (
            "Row {:.1f}, column {:.1f}. ".format(*self.state.steps(field)) if field and mode == "View" else ""
        )
        self._hint.setText(where + HINTS[mode])

    def _switch(self, index: int) -> None:
        mode = MODES[index]
        for widget, modes in (
            (self._raw, ["Raw"]),
            (self.focus, ["Refocus"]),
            (self.aperture, ["Refocus"]),
            (self.brightness, ["View", "Refocus", "Mosaic"]),
        ):
            widget.setVisible(mode in modes)
        self.change(mode=mode)
        self._describe()

    def _look_around(self, right_px: float, down_px: float) -> None:
        """Near things follow the pointer."""
        if self.state.mode == "View":
            row, column = np.clip(
                np.subtract(self.state.viewpoint, (down_px / DRAG_PX, right_px / DRAG_PX)), 0, 1
            )
            self.change(viewpoint=(float(row), float(column)))

    def _circle(self) -> None:
        self._orbit_tick += 1
        self.change(viewpoint=orbit_viewpoint(self._orbit_tick / ORBIT_TICKS))

    def _point(self, x: float, y: float) -> None:
        self.change(crosshair=(x, y))
        if self.state.mode == "Refocus" and (field := self.subject.field):
            pixel = self.state.pixel((field.height, field.width))
            self._focuser.run_latest(lambda: field.disparity_at(*pixel), self.focus.slider.setValue)


class _Slider(QWidget):
    def __init__(self, name: str, low: float, high: float, value: float, form: str, tip: str) -> None:
        super().__init__()
        having(self, toolTip=tip)
        self.slider, number = QDoubleSlider(Qt.Orientation.Horizontal), QLabel(form.format(value))
        self.slider.setRange(low, high)
        self.slider.setValue(value)
        self.slider.setSingleStep((high - low) / 80)
        self.slider.setFixedWidth(110)
        self.slider.valueChanged.connect(lambda changed: number.setText(form.format(changed)))
        number.setMinimumWidth(number.fontMetrics().horizontalAdvance(form.format(high)))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (QLabel(name), self.slider, number):
            layout.addWidget(widget)
