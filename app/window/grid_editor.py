"""Placing the grid by hand, while watching what each region passes."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QHideEvent, QPainter, QPixmap, QShortcut, QShowEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QDoubleSpinBox,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QVBoxLayout,
    QWidget,
)

from lfrig.app.log import explain
from lfrig.app.window import theme
from lfrig.app.window.station import Station
from lfrig.app.window.widgets import button, choice_button, having, pixmap, plain_label
from lfrig.calibration.placement import REGIONS, Grid
from lfrig.calibration.result import Calibration
from lfrig.calibration.writer import PatternWriter
from lfrig.capture import RigStatus, State
from lfrig.capture.aiming import APERTURES, Aiming, GridTrial
from lfrig.capture.measuring import NO_PANEL
from lfrig.core.arrays import Array

UNMEASURED = np.full((REGIONS, REGIONS), np.nan)
NUDGES = {"Left": (0, -1), "Right": (0, 1), "Up": (1, -1), "Down": (1, 1), "-": (2, -2), "+": (2, 2)}


def throughput_pixmap(gains: Array, side_px: int) -> QPixmap:
    made, cell = QPixmap(side_px, side_px), side_px / len(gains)
    made.fill(Qt.GlobalColor.transparent)
    with QPainter(made) as painter:
        painter.setPen(Qt.GlobalColor.white)
        for (row, column), gain in np.ndenumerate(gains):
            box = QRectF(column * cell, row * cell, cell - 1, cell - 1)
            if np.isnan(gain):  # not measured yet
                painter.fillRect(box, QColor(theme.NEUTRAL))
                continue
            painter.fillRect(box, QColor.fromHsvF(float(np.clip((gain - 0.5) * 0.75, 0, 0.38)), 0.8, 0.5))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"{gain:.0%}")
    return made


class GridEditor(QWidget):
    saved = Signal(object)

    def __init__(self, station: Station, rig: RigStatus) -> None:
        super().__init__()
        self._station, self._aiming = station, Aiming()
        self._region = REGIONS**2 // 2 - 1  # the first press of Region then opens the central one
        self._trying, self.throughput = False, UNMEASURED
        panel = rig.panel or NO_PANEL
        view = pg.PlotWidget(background=theme.BACKDROP, enableMenu=False)
        view.setAspectLocked(True)
        view.invertY(True)
        view.plot([0, panel.width, panel.width, 0, 0], [0, 0, panel.height, panel.height, 0], pen=theme.ICON)
        self._pupil = view.plot(pen=pg.mkPen(theme.AMBER, width=2))
        self._lines = view.plot(pen=theme.ACCENT, connect="pairs")
        self.square = pg.ROI((0, 0), (100, 100), pen=pg.mkPen(theme.ACCENT, width=2), aspectLocked=True)
        self.square.addScaleHandle((1, 1), (0.5, 0.5), lockAspect=True)
        view.addItem(self.square)
        self.numbers = [
            having(
                QDoubleSpinBox(decimals=1, minimum=20, maximum=limit, suffix=" px"), keyboardTracking=False
            )
            for limit in (panel.width, panel.height, panel.height)
        ]
        self._map = QLabel()
        self._picture = QLabel()
        self.message = plain_label()
        self._map.setFixedSize(220, 220)
        self._picture.setFixedSize(220, 130)
        side, form, keys = QVBoxLayout(), QFormLayout(), QGridLayout()
        for name, box in zip(("Centre x", "Centre y", "Side"), self.numbers, strict=True):
            form.addRow(name, box)
            box.valueChanged.connect(self._typed)
        self.apertures = QButtonGroup(self)
        for index, (name, key) in enumerate(APERTURES.items()):
            choice = having(choice_button(name, self.apertures, checked=index == 0), toolTip=f"Key {key}")
            choice.setShortcut(key)
            keys.addWidget(choice, index // 3, index % 3)
        self.apertures.idClicked.connect(self._choose)
        for key, (index, step) in NUDGES.items():
            QShortcut(f"Ctrl+{key}", self).activated.connect(
                lambda box=self.numbers[index], step=step: box.setValue(box.value() + step)
            )
        side.addLayout(form)
        side.addLayout(keys)
        for widget in (self._map, self._picture):
            side.addWidget(widget, 0, Qt.AlignmentFlag.AlignHCenter)
        side.addStretch()
        side.addWidget(button("Use this grid", self.save, "Region gains must then be measured again"))
        layout, left = QHBoxLayout(self), QVBoxLayout()
        left.addWidget(view, 1)
        left.addWidget(self.message)
        layout.addLayout(left, 1)
        layout.addLayout(side)
        self.square.sigRegionChanged.connect(self._dragged)
        self._timer = QTimer(self, interval=40)
        self._timer.timeout.connect(self._try_grid)

    @property
    def grid(self) -> Grid:
        x, y, side = (box.value() for box in self.numbers)
        return Grid(centre_px=(x, y), side_px=side)

    def save(self) -> None:
        grid = self.grid
        command = self._station.engine.use(
            lambda apparatus: apparatus.apply(apparatus.calibration.updated(grid=grid))
        )
        self._station.follow(command, self._saved, self._fail, owner=self)

    def showEvent(self, event: QShowEvent) -> None:
        if (rig := self._station.engine.snapshot.rig) is None:
            return
        if pupil := rig.calibration.pupil:
            self._pupil.setData(*pupil.outline())
            advice = "Drag the grid over the pupil (orange)."
        else:
            self._pupil.clear()
            advice = "The pupil has not been measured. Drag the grid until the map is evenly green."
        self.message.setText(f"{advice} Ctrl with the arrows, + and − nudges it.")
        grid = PatternWriter(rig.panel or NO_PANEL, rig.calibration).grid
        self._place([*grid.centre_px, grid.side_px])
        self._timer.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self._timer.stop()

    def _place(self, values: list[float]) -> None:
        for item in (self.square, *self.numbers):
            item.blockSignals(True)
        for box, value in zip(self.numbers, values, strict=True):
            box.setValue(value)
        (x, y), side = self.grid.centre_px, self.grid.side_px
        self.square.setPos((x - side / 2, y - side / 2))
        self.square.setSize((side, side))
        for item in (self.square, *self.numbers):
            item.blockSignals(False)
        self._show_map(UNMEASURED)
        steps, ends = np.repeat(np.linspace(-0.3, 0.3, 4), 2) * side, np.tile([-0.5, 0.5], 4) * side
        self._lines.setData(x + np.r_[steps, ends], y + np.r_[ends, steps])

    def _typed(self) -> None:
        self._place([box.value() for box in self.numbers])

    def _dragged(self) -> None:
        corner, side = self.square.pos(), self.square.size()[0]
        self._place([corner[0] + side / 2, corner[1] + side / 2, side])

    def _choose(self, index: int) -> None:
        """Pressing Region again moves on to the next one."""
        if list(APERTURES)[index] == "Region":
            self._region = (self._region + 1) % REGIONS**2

    def _saved(self, calibration: Calibration) -> None:
        self.message.setText("This grid is in use. Now repeat the step Region gains.")
        self.saved.emit(calibration)

    def _try_grid(self) -> None:
        engine, aiming = self._station.engine, self._aiming
        if not self._trying and engine.snapshot.state is State.IDLE:
            grid, name, region = self.grid, list(APERTURES)[self.apertures.checkedId()], self._region
            self._trying = True
            command = engine.use(lambda apparatus: aiming.sight(apparatus, grid, name, region))
            self._station.follow(command, partial(self._show, grid), self._fail, owner=self)

    def _fail(self, error: BaseException) -> None:
        self._trying = False
        self.message.setText(explain(error))

    def _show(self, grid: Grid, trial: GridTrial) -> None:
        self._trying = False
        self._picture.setPixmap(pixmap(trial.picture, 220, 130))
        if grid == self.grid:  # it may have moved during the exposure
            self._show_map(trial.throughput)

    def _show_map(self, throughput: Array) -> None:
        self.throughput = throughput
        self._map.setPixmap(throughput_pixmap(throughput, 220))
