"""How raw frames fill the sensor's range."""

import numpy as np
import pyqtgraph as pg

from lfrig.app.window import theme
from lfrig.app.window.drawing import Subject

BINS = 64


class Histogram(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(background=theme.BACKDROP, enableMenu=False)
        self.setToolTip("Raw counts from zero to saturation, on a log scale")
        self.setFixedHeight(64)
        self.setMinimumWidth(100)
        self.hideButtons()
        self.setMouseEnabled(False, False)
        for axis in ("left", "bottom"):
            self.hideAxis(axis)
        self._bins = self.plot(pen=theme.ACCENT, fillLevel=0, brush=theme.ACCENT)
        self.addLine(x=BINS - 1, pen=theme.ALARM)

    def display(self, subject: Subject) -> None:
        lit = [counts[::7, ::7].ravel() for name, counts in subject.raw.items() if name != "Black"][:2]
        if lit and self.isVisible():
            bins = np.concatenate(lit).astype(np.int64) * (BINS - 1) // subject.saturation
            self._bins.setData(np.log1p(np.bincount(bins, minlength=BINS)))
