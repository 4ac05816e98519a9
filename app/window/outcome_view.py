"""What calibration steps found: the list of their verdicts, and each one's numbers and plot."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QDialog, QLabel, QListWidget, QStackedWidget, QVBoxLayout, QWidget

from lfrig.app.window import theme
from lfrig.app.window.grid_editor import throughput_pixmap
from lfrig.app.window.widgets import having, pixmap, plain_label, row
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.result import Calibration
from lfrig.calibration.steps import GEOMETRY, Step
from lfrig.capture.measuring import possible_steps
from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import PanelInfo

MARKS = {
    "good": ("check-circle", theme.GOOD),
    "poor": ("alert", theme.CAUTION),
    "failed": ("close-circle", theme.ALARM),
    "": ("circle-outline", theme.ICON),
}
PENS = {"red": theme.RED, "green": "#30a46c", "closes": theme.AMBER}
MEASURED_POINTS = ("edge found", "corners")  # beside the curve that was fitted to them


class OutcomeView(QWidget):
    """A headline, a remedy, and a plot or a picture. More can be put `beside` that."""

    def __init__(self) -> None:
        super().__init__()
        self.headline, self.remedy = plain_label(), plain_label()
        self.date = having(plain_label(), enabled=False)
        self.headline.setStyleSheet("font-size: 17px; font-weight: bold")
        self.remedy.setStyleSheet("font-size: 15px")
        self.plot = pg.PlotWidget(background=theme.BACKDROP, enableMenu=False)
        for side in ("bottom", "left"):
            # Before there is any label or range: an axis keeps the scale that it had when this is called.
            self.plot.getAxis(side).enableAutoSIPrefix(False)
        self._legend = self.plot.addLegend(offset=(-10, -10))
        self._picture = _ScaledLabel()
        self._stack = QStackedWidget()
        self._stack.addWidget(self._picture)
        self._stack.addWidget(self.plot)
        self.beside = row(self._stack, stretched=self._stack)
        layout = QVBoxLayout(self)
        for widget in (self.headline, self.date, self.remedy):
            layout.addWidget(widget)
        layout.addLayout(self.beside, 1)

    def display(self, headline: str, outcome: Outcome | None = None, remedy: str = "") -> None:
        measured = outcome.measured if outcome else None
        self.headline.setText(headline)
        self.date.setText(f"Measured {measured:%Y-%m-%d %H:%M}" if measured else "")
        self.date.setVisible(measured is not None)
        self.remedy.setText(remedy or (outcome.remedy if outcome else ""))
        self.plot.clear()
        self._picture.display(outcome.picture if outcome else None)
        plotted = outcome is not None and outcome.picture is None and bool(outcome.curves)
        self._stack.setCurrentWidget(self.plot if plotted else self._picture)
        self._stack.show()
        if outcome and plotted:
            self._plot(outcome)

    def display_prompt(self, text: str, picture: Array | None, aside: str) -> None:
        """Without a picture of its own, it leaves all the room to what is beside it."""
        self.display(text, Outcome({}, "", picture=picture), aside)
        self._stack.setVisible(picture is not None)

    def display_step(self, step: Step, calibration: Calibration) -> None:
        if outcome := calibration.outcomes.get(step.name):
            self.display(outcome.headline(step.title), outcome)
        elif calibration.created and not calibration.outcomes:
            self.display(step.title, remedy="This calibration holds no record of its steps.")
        else:
            self.display(step.title, remedy=f"Not measured. {step.target.text}")

    def _plot(self, outcome: Outcome) -> None:
        on_panel = outcome.axes[0] == "panel x"
        self.plot.setLabels(bottom=outcome.axes[0], left=outcome.axes[1])
        self.plot.setAspectLocked(on_panel)
        self.plot.invertY(on_panel)
        self._legend.setVisible(len(outcome.curves) > 1)
        first = next(iter(outcome.curves.values()))[1]
        ends_low = not on_panel and first[-1] < first[0]
        self._legend.setOffset((-10, 10 if ends_low else -10))  # in the corner that the curve leaves free
        for name, (x, y) in outcome.curves.items():
            points = name in MEASURED_POINTS
            colour = theme.AMBER if points else PENS.get(name, theme.ACCENT)
            self.plot.plot(
                x,
                y,
                pen=None if points else pg.mkPen(colour, width=2),
                symbol="o" if points or len(x) < 40 else None,
                symbolSize=6,
                symbolBrush=colour,
                symbolPen=None,
                name=name,
            )
        self.plot.enableAutoRange()  # the last plot may have been zoomed


class _ScaledLabel(QLabel):
    """8-bit pixels, or a map of shares, at whatever size there is room for."""

    def __init__(self) -> None:
        super().__init__(alignment=Qt.AlignmentFlag.AlignCenter)
        self.setMinimumSize(1, 1)
        self._values: Array | None = None

    def display(self, values: Array | None) -> None:
        self._values = values
        if values is None:
            self.clear()
        elif values.dtype.kind == "f":
            self.setPixmap(throughput_pixmap(values, min(self.width(), self.height())))
        else:
            self.setPixmap(pixmap(values, self.width(), self.height()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.display(self._values)


class StepList(QListWidget):
    """Those of the whole run that a rig with that panel allows, and then the geometry."""

    def __init__(self, panel: PanelInfo | None) -> None:
        super().__init__()
        self.steps = steps = [*possible_steps(panel), *([GEOMETRY] if panel else [])]
        self.verdicts = dict.fromkeys((step.name for step in steps), "")
        self.setFixedWidth(210)
        self.setSpacing(3)
        self.addItems([step.title for step in steps])
        self.setCurrentRow(0)

    @property
    def step(self) -> Step:
        return self.steps[self.currentRow()]

    def show_verdicts(self, calibration: Calibration) -> None:
        for name in self.verdicts:
            outcome = calibration.outcomes.get(name)
            self.mark(name, outcome.verdict if outcome else "")

    def mark(self, name: str, verdict: str) -> None:
        self.verdicts[name] = verdict
        self.item(list(self.verdicts).index(name)).setIcon(theme.icon(*MARKS[verdict]))

    def select(self, name: str) -> None:
        self.setCurrentRow(list(self.verdicts).index(name))


class StoredCalibrationDialog(QDialog):
    """The calibration that a file was taken with."""

    def __init__(self, calibration: Calibration, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"This file's calibration, of {calibration.created:%Y-%m-%d %H:%M}")
        self.resize(900, 520)
        self.list, self.outcome = StepList(calibration.panel), OutcomeView()
        self.setLayout(row(self.list, self.outcome, stretched=self.outcome))
        self.list.show_verdicts(calibration)
        self.list.currentRowChanged.connect(lambda: self.outcome.display_step(self.list.step, calibration))
        self.outcome.display_step(self.list.step, calibration)
