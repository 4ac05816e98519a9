"""The one viewer for live video, captures and files."""

from dataclasses import replace
from functools import partial
from typing import Any, get_args

from PySide6.QtCore import QSize, QTimer, Signal
from PySide6.QtWidgets import QSizePolicy, QTabBar, QToolBar, QVBoxLayout, QWidget

from lfrig.app.window import readouts, wording
from lfrig.app.window.canvas import Canvas
from lfrig.app.window.colour_bar import ticks_for
from lfrig.app.window.drawing import Drawing, Mode, Subject, ViewState, draw
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.view_bar import ViewBar
from lfrig.app.window.widgets import ElidedLabel, having, row
from lfrig.app.window.workers import Worker
from lfrig.lightfield.formats.pictures import orbit_viewpoint

MODES: tuple[Mode, ...] = get_args(Mode)
RANGING_MS = 250  # between readings of the distance under the pointer
ORBIT_TICK_MS, ORBIT_TICKS = 33, 60
HINTS = {
    "View": "Drag to look around. Click to place the EPIs. Wheel zooms; right-drag pans.",
    "Refocus": "Click on something to focus on it.",
    "Disparity": "Point at something to read its disparity and its distance.",
    "Mosaic": "All views, the top left one first.",
    "Raw": "Zoom in for the counts as the sensor gave them. Red is saturated.",
}
STILL_DRAWING = "Working on this tab…"  # the disparity of a large capture takes half a minute


class Viewer(QWidget):
    drawn = Signal(object)
    pointed = Signal(str)

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.state, self.subject = ViewState(), Subject(None, {})
        self.drawing: Drawing | None = None
        self.worker, self.focuser = Worker("drawing", self), Worker("focus", self)
        self.ranger, self.completer = Worker("distance", self), Worker("complete", self)
        self.canvas, self.bar = Canvas(), ViewBar(preferences.epi_px)
        self.tools = QToolBar(iconSize=QSize(20, 20))
        self.tabs = QTabBar(drawBase=False, usesScrollButtons=False)
        for number, mode in enumerate(MODES):
            self.tabs.addTab(mode)
            self.tabs.setTabToolTip(number, f"{HINTS[mode]} ({number + 1})")
        for widget in (self.tabs, self.tools):
            widget.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self._hint = having(ElidedLabel(), enabled=False)
        self._preferences = preferences
        self._pointer: tuple[int, int] | None = None
        self._measured = ("", "")  # the value and the distance under the pointer
        self._focus_fitted = False

        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 0, 6, 0)
        layout.setSpacing(2)
        layout.addLayout(top := row(self.tabs, self._hint, self.tools, stretched=self._hint))
        layout.addWidget(self.bar)
        layout.addWidget(self.canvas, 1)
        top.setSpacing(12)

        self._orbit, self._orbit_tick = QTimer(self, interval=ORBIT_TICK_MS), 0
        self._orbit.timeout.connect(self._circle)
        self._ranging = QTimer(self, singleShot=True, interval=RANGING_MS)
        self._ranging.timeout.connect(self._range)
        self.tabs.currentChanged.connect(self._switch)
        self._connect_bar()
        self.canvas.dragged.connect(self._look_around)
        self.canvas.crosshair_moved.connect(self._point)
        self.canvas.hovered.connect(lambda x, y: self._hover((x, y)))
        self.canvas.left.connect(lambda: self._hover(None))
        self.canvas.epis_pulled.connect(self.bar.epi_size.set_value)
        self.canvas.set_epi_size(preferences.epi_px)
        self._switch(0)

    def show_subject(self, subject: Subject) -> None:
        if list(subject.raw) != list(self.subject.raw):
            self.bar.raw.clear()
            self.bar.raw.addItems(list(subject.raw))
            self.bar.raw.setCurrentText(self.state.raw)
        self.tabs.setTabEnabled(MODES.index("Raw"), bool(subject.raw))
        self.subject = subject
        self.change()
        self._fit_focus()

    def complete(self) -> None:
        """Replace a preview of a portion by the whole light field at full resolution."""
        preview = self.subject

        def show(whole: Subject) -> None:
            if self.subject is preview:
                self.show_subject(whole)

        if preview.portion:
            self.completer.run_latest(preview.in_full, show)

    def expect_another_scene(self) -> None:
        """The Focus slider's range is then fitted to the next subject."""
        self._focus_fitted = False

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
        for worker in (self.worker, self.focuser, self.ranger, self.completer):
            worker.close()

    def _connect_bar(self) -> None:
        bar = self.bar
        bar.focus.changed.connect(lambda value: self.change(focus_px=value))
        bar.aperture.changed.connect(lambda value: self.change(aperture=value))
        bar.brightness.changed.connect(lambda value: self.change(brightness=2**value))
        bar.epi_size.changed.connect(self._resize_epis)
        bar.raw.textActivated.connect(lambda name: self.change(raw=name))
        bar.unit.textActivated.connect(lambda unit: self.change(in_mm=unit == "mm"))
        bar.fade.toggled.connect(lambda on: self.change(fade_unsure=on))
        bar.hold.toggled.connect(
            lambda on: self.change(held_span_px=self.drawing.span_px if on and self.drawing else None)
        )

    def _resize_epis(self, thickness_px: float) -> None:
        self._preferences.epi_px = round(thickness_px)
        self.canvas.set_epi_size(thickness_px)

    def _present(self, drawing: Drawing | None) -> None:
        if drawing is None:
            return
        self.canvas.present(drawing)
        self.drawing = drawing
        if drawing.span_px:
            field = drawing.subject.field
            self.bar.colour_bar.display(ticks_for(drawing.span_px, drawing.bar_geometry))
            self.bar.unit.setEnabled(field is not None and field.geometry is not None)
            self.bar.unit.setCurrentText("mm" if drawing.bar_geometry else "px")
        self._describe()
        if self._pointer:
            self._hover(self._pointer)
        self.drawn.emit(drawing)

    def _describe(self) -> None:
        field, state, where = self.subject.field, self.state, ""
        if field and state.mode == "View":
            where = "Row {:.1f}, column {:.1f}. ".format(*state.steps(field))
        elif field and field.geometry and state.mode == "Refocus":
            where = f"Sharp at {wording.distance(float(field.geometry.distance_mm(state.focus_px)))}. "
        is_behind = self.drawing is not None and self.drawing.state.mode != state.mode
        self._hint.setText(STILL_DRAWING if is_behind and self.worker.busy else where + HINTS[state.mode])

    def _switch(self, index: int) -> None:
        self.bar.show_mode(MODES[index])
        self.change(mode=MODES[index])
        self._describe()
        self._focus_fitted = False
        self._fit_focus()

    def _fit_focus(self) -> None:
        if self.state.mode == "Refocus" and not self._focus_fitted and self.subject.field:
            self._focus_fitted = True
            self.ranger.run(partial(readouts.depths_of, self.subject), lambda span: self.bar.fit_focus(*span))

    def _look_around(self, right_px: float, down_px: float) -> None:
        if self.state.mode == "View":
            self.change(viewpoint=self.state.dragged_viewpoint(right_px, down_px))

    def _circle(self) -> None:
        self._orbit_tick += 1
        self.change(viewpoint=orbit_viewpoint(self._orbit_tick / ORBIT_TICKS))

    def _point(self, x: float, y: float) -> None:
        self.change(crosshair=(x, y))
        if self.state.mode == "Refocus" and self.subject.field:
            pixel = self.state.pixel(self.subject.shape)
            self.focuser.run_latest(partial(readouts.disparity_at, self.subject, *pixel), self._focus_at)

    def _focus_at(self, disparity: float) -> None:
        slider = self.bar.focus
        slider.set_span(min(slider.span[0], disparity), max(slider.span[1], disparity))
        slider.set_value(disparity)

    def _hover(self, pointer: tuple[int, int] | None) -> None:
        moved = pointer != self._pointer
        if moved:
            self._pointer, self._measured = pointer, ("", "")
        self._read_out()
        # Measuring a coarse preview takes a decode, so that waits until the pointer rests.
        if not self._ranging.isActive() or (moved and self.subject.portion):
            self._ranging.start()

    def _read_out(self) -> None:
        drawing, pointer, (value, distance) = self.drawing, self._pointer, self._measured
        if drawing and pointer and (place := readouts.place_readout(drawing, *pointer)):
            value = readouts.value_readout(drawing, *pointer) or value
            self.pointed.emit(f"{place}   {value}   {distance}".strip())
        else:
            self.pointed.emit("")

    def _range(self) -> None:
        drawing, pointer = self.drawing, self._pointer
        if drawing and pointer and readouts.place_readout(drawing, *pointer):
            self.ranger.run_latest(
                partial(readouts.measure, drawing, *pointer), partial(self._ranged, pointer)
            )

    def _ranged(self, pointer: tuple[int, int], measured: tuple[str, str]) -> None:
        if pointer == self._pointer:
            self._measured = measured
            self._read_out()
