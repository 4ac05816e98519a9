"""Align mode: a large camera picture through a plain opening, to focus, expose and frame by."""

from collections import deque
from functools import partial

import numpy as np
from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QButtonGroup, QGridLayout, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from lfrig.app.window.area_view import AreaView
from lfrig.app.window.curves import Curve
from lfrig.app.window.readouts import readout
from lfrig.app.window.station import Station
from lfrig.app.window.view_bar import brightness_slider
from lfrig.app.window.widgets import button, choice_button, group, having, plain_label, row
from lfrig.calibration.placement import REGIONS
from lfrig.capture import Glimpse, Opening, Snapshot
from lfrig.lightfield.instrument import CameraState, Roi

TRACE_FRAMES = 150
SMALLEST_AREA_PX = 16
DRAW_AN_AREA = "Drag on the picture to draw a smaller area."


class AlignPage(QWidget):
    pointed = Signal(str)

    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station, self._engine = station, station.engine
        self.opening, self.view = Opening(), AreaView()
        self._trace: deque[float] = deque(maxlen=TRACE_FRAMES)
        self._best = 0.0
        self._seen: tuple[Opening, CameraState] | None = None
        self.openings = QButtonGroup(self)
        self.sharpness, self.best, self.fill = QLabel("–"), QLabel(), QLabel()
        self.sharpness.setStyleSheet("font-size: 30px; font-weight: bold")
        self.auto_exposure = button(
            "Auto exposure", lambda: station.follow(self._engine.auto_expose()), "For this opening"
        )
        self.area_text = plain_label()
        self.use_area = button("Use area", lambda: self._set_roi(self.drawn_roi()), "Read out only this")
        self.whole_sensor = button("Whole", lambda: self._set_roi(None), "Read out the whole sensor")
        self.brightness = brightness_slider()
        self.brightness.setToolTip("Of the picture on the screen alone")
        self._lay_out()

        station.changed.connect(self._show_snapshot)
        self.view.presented.connect(self._show_figures)
        self.view.hovered.connect(self._read_out)
        self.view.area_changed.connect(self._describe_area)
        self.brightness.changed.connect(lambda stops: setattr(self.view, "brightness", 2**stops))
        self._describe_area()

    def drawn_roi(self) -> Roi | None:
        """In the sensor's pixels. None unless enough of the picture is marked."""
        if self.view.glimpse is None or self.view.area is None:
            return None
        left, top, width, height = self.view.glimpse.camera.roi
        marked = self.view.area.intersected(QRectF(0, 0, width, height)).toRect()
        if min(marked.width(), marked.height()) < SMALLEST_AREA_PX:
            return None
        return left + marked.x(), top + marked.y(), marked.width(), marked.height()

    def _lay_out(self) -> None:
        apertures = QGridLayout()
        apertures.setSpacing(1)
        for number, opening in enumerate((Opening("open"), Opening("shut"))):
            apertures.addWidget(self._opener(opening.kind.title(), opening), 2 * number, 0, 2, 1)
        for down, across in np.ndindex(REGIONS, REGIONS):
            cell = self._opener("", Opening("region", down, across))
            cell.setFixedSize(20, 20)
            cell.setToolTip(f"Only the region of row {down}, column {across}")
            apertures.addWidget(cell, down, 2 + across)
        apertures.setColumnMinimumWidth(1, 6)
        self._apertures = group("Aperture", [("", apertures)])
        self._curve = having(Curve(TRACE_FRAMES), maximumHeight=110, minimumHeight=30)
        sharpness = group("Sharpness", [("", row(self.sharpness, self.best)), ("", self._curve)])
        sharpness.setToolTip("Turn the focus ring until this peaks")
        side = having(QWidget(), maximumWidth=230)
        column = QVBoxLayout(side)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self._apertures)
        column.addWidget(sharpness)
        column.addWidget(group("Exposure", [("", self.fill), ("", self.auto_exposure)]))
        column.addWidget(
            group("Sensor area", [("", self.area_text), ("", row(self.use_area, self.whole_sensor))])
        )
        column.addStretch()
        picture = QVBoxLayout()
        picture.addWidget(self.brightness)
        picture.addWidget(self.view, 1)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 0)
        layout.addWidget(side)
        layout.addLayout(picture, 1)

    def _opener(self, text: str, opening: Opening) -> QWidget:
        made = choice_button(text, self.openings, checked=opening == self.opening)
        made.clicked.connect(partial(self._choose, opening))
        return made

    def _choose(self, opening: Opening) -> None:
        self.opening = opening
        self._station.follow(self._engine.set_aligning(opening))

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        if snapshot.aligning:
            self._apertures.setEnabled(snapshot.rig is not None and snapshot.rig.panel is not None)
            self.view.show_snapshot(snapshot)

    def _show_figures(self, glimpse: Glimpse) -> None:
        if self._seen != (glimpse.opening, glimpse.camera):  # readings from before do not compare
            self._seen, self._best = (glimpse.opening, glimpse.camera), 0.0
            self._trace.clear()
            self._describe_area()
        self._trace.append(glimpse.sharpness)
        self._best = max(self._best, glimpse.sharpness)
        self._curve.set_values(self._trace, self._best)
        self.sharpness.setText(f"{glimpse.sharpness:.1f}")
        self.best.setText(f"best {self._best:.1f}")
        self.fill.setText(f"Highlights at {glimpse.fill:.0%}")

    def _read_out(self, x: int, y: int) -> None:
        self.pointed.emit(readout(self.view.drawing, x, y) if self.view.drawing else "")

    def _describe_area(self) -> None:
        roi, glimpse = self.drawn_roi(), self.view.glimpse
        self.use_area.setEnabled(roi is not None)
        if roi:
            self.area_text.setText("Drawn: {2}×{3} px, from x {0}, y {1}.".format(*roi))
        elif glimpse:
            self.area_text.setText("{2}×{3} px. ".format(*glimpse.camera.roi) + DRAW_AN_AREA)

    def _set_roi(self, roi: Roi | None) -> None:
        self.view.set_area(None)
        self._station.follow(self._engine.configure({"roi": roi}, remember=True))
