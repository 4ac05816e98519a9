"""The guided calibration, and checks of the rig."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QLabel,
    QListWidget,
    QProgressBar,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from lfrig.app.log import explain
from lfrig.app.window import theme
from lfrig.app.window.grid_editor import GridEditor, throughput_pixmap
from lfrig.app.window.station import Station
from lfrig.app.window.widgets import button, having, pixmap, plain_label
from lfrig.app.window.workers import Callback
from lfrig.calibration.probe import Outcome
from lfrig.calibration.result import Calibration
from lfrig.calibration.steps import Step
from lfrig.capture import Apparatus, RigStatus, StillRequest
from lfrig.capture.comparison import compare_captures
from lfrig.capture.measuring import possible_steps
from lfrig.core.errors import CancelledError
from lfrig.core.prompts import Prompt

MARKS = {
    "good": ("check-circle", theme.GOOD),
    "poor": ("alert", theme.CAUTION),
    "failed": ("close-circle", theme.ALARM),
    "": ("circle-outline", theme.ICON),
}
PENS = {"red": "#e5484d", "green": "#30a46c", "edge found": "#f5a524"}


def _compare(apparatus: Apparatus) -> Outcome:
    return compare_captures(apparatus.capture(StillRequest()), apparatus.capture(StillRequest(pinholes=True)))


class OutcomeView(QWidget):
    """A headline, a plot or a picture, and a remedy."""

    def __init__(self) -> None:
        super().__init__()
        self.headline, self.remedy = plain_label(), plain_label()
        self.headline.setStyleSheet("font-size: 17px; font-weight: bold")
        self.remedy.setStyleSheet("font-size: 15px")
        self._plot = pg.PlotWidget(background=None, enableMenu=False)
        self._picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._picture.setMinimumSize(1, 1)
        self._stack = QStackedWidget()
        self._stack.addWidget(self._picture)
        self._stack.addWidget(self._plot)
        layout = QVBoxLayout(self)
        for widget in (self.headline, self.remedy, self._stack):
            layout.addWidget(widget, int(widget is self._stack))

    def display(self, headline: str, outcome: Outcome | None = None, remedy: str = "") -> None:
        self.headline.setText(headline)
        self.remedy.setText(remedy or (outcome.remedy if outcome else ""))
        self._plot.clear()
        self._picture.clear()
        self._stack.setCurrentIndex(int(bool(outcome and outcome.curves)))
        if outcome and outcome.picture is not None:
            size = self._stack.size()
            shown = (
                throughput_pixmap(outcome.picture, min(size.width(), size.height()))
                if outcome.picture.dtype.kind == "f"
                else pixmap(outcome.picture, size.width(), size.height())
            )
            self._picture.setPixmap(shown)
        elif outcome:
            on_panel = outcome.axes[0] == "panel x"
            self._plot.setLabels(bottom=outcome.axes[0], left=outcome.axes[1])
            for side in ("bottom", "left"):
                self._plot.getAxis(side).enableAutoSIPrefix(False)
            self._plot.setAspectLocked(on_panel)
            self._plot.invertY(on_panel)
            for name, (x, y) in outcome.curves.items():
                colour = PENS.get(name, theme.ACCENT)
                self._plot.plot(
                    x,
                    y,
                    pen=None if name == "edge found" else pg.mkPen(colour, width=2),
                    symbol="o" if len(x) < 40 else None,
                    symbolSize=6,
                    symbolBrush=colour,
                    symbolPen=None,
                )


class CalibrationDialog(QDialog):
    """Results gather in a draft. The rig's calibration changes only when the draft is whole."""

    def __init__(self, station: Station, rig: RigStatus, parent: QWidget) -> None:
        super().__init__(parent)
        having(self, windowTitle="Calibrate")
        self.resize(980, 620)
        self._station, self._engine, self._steps = station, station.engine, possible_steps(rig.panel)
        self._draft = rig.calibration
        self._outcomes: dict[str, Outcome] = {}
        self._todo: list[str] = []  # of a whole run, which may be carried on
        self._asked: list[str] = []  # of the running command
        self.list = QListWidget()
        self.outcome = OutcomeView()
        self._progress = having(QProgressBar(), visible=False)
        self.list.setFixedWidth(210)
        self.list.setSpacing(3)
        self.list.addItems([step.title for step in self._steps])
        self.list.currentRowChanged.connect(self._show_step)
        self.start = button("Calibrate", self._run_all, "Every step, in about a minute")
        self.repeat = button(
            "Repeat this step", lambda: self._run([self._steps[self.list.currentRow()].name])
        )
        self.quick = button(
            "Quick check",
            lambda: self._check("Quick check", Apparatus.quick_check),
            "Has the iris or the relay moved? Any lit, still scene will do",
        )
        self.compare = button(
            "Check the rig",
            lambda: self._check("Check the rig", _compare),
            "Compare a decoded capture with 25 pinholes",
        )
        self.cancel = button("Cancel", station.cancel)
        self.choices = [button("", partial(self._answer, index)) for index in range(2)]
        self.grid = GridEditor(station, rig)
        self.grid.saved.connect(self._applied)

        page = QWidget()
        columns, right, buttons = QHBoxLayout(page), QVBoxLayout(), QHBoxLayout()
        columns.addWidget(self.list)
        columns.addLayout(right, 1)
        right.addWidget(self.outcome, 1)
        right.addWidget(self._progress)
        right.addLayout(buttons)
        for widget in (self.quick, self.compare, None, *self.choices, self.cancel, self.repeat, self.start):
            buttons.addWidget(widget) if widget else buttons.addStretch()
        self.tabs = QTabWidget()
        self.tabs.addTab(page, "Guided run")
        self.tabs.addTab(self.grid, "Grid by hand")
        QVBoxLayout(self).addWidget(self.tabs)

        self._has_panel = rig.panel is not None
        station.measured.connect(self._note_outcome)
        station.progressed.connect(self._show_progress)
        station.prompted.connect(self._prompt)
        self._reset_marks()
        self.list.setCurrentRow(0)
        self._set_running(False)
        self.outcome.display(
            "Press Calibrate to measure the rig.",
            remedy=(
                "You need the lens cap, a white card and a printed page. "
                "The present calibration stays until the run is complete."
            ),
        )

    def done(self, result: int) -> None:
        self._engine.cancel()
        super().done(result)

    def _follow(self, command: Future[Any], done: Callback) -> None:
        self._station.follow(command, done, self._fail, owner=self)

    def _reset_marks(self) -> None:
        self._outcomes.clear()
        for step in self._steps:
            self._mark(step.name, "")

    def _mark(self, name: str, verdict: str) -> int:
        row = [step.name for step in self._steps].index(name)
        self.list.item(row).setIcon(theme.icon(*MARKS[verdict]))
        return row

    def _run_all(self) -> None:
        if not self._todo:
            self._draft, self._todo = Calibration(), [step.name for step in self._steps]
            self._reset_marks()
        self._run(list(self._todo))

    def _run(self, names: list[str]) -> None:
        self._asked = list(names)
        self._set_running(True)
        self._follow(self._engine.measure(self._draft, names), self._finish)

    def _note_outcome(self, step: Step, outcome: Outcome) -> None:
        self._draft, self._outcomes[step.name] = self._draft.updated(**outcome.changes), outcome
        self._todo, self._asked = (
            [name for name in names if name != step.name] for names in (self._todo, self._asked)
        )
        row = self._mark(step.name, outcome.verdict)
        self.list.setCurrentRow(row)
        self._show_step(row)

    def _finish(self, draft: Calibration) -> None:
        if self._todo:
            self._set_running(False)
        else:
            exposed = self._steps[self.list.currentRow()].name == "exposure"
            self._follow(self._engine.use(lambda apparatus: apparatus.apply(draft, exposed)), self._applied)

    def _applied(self, calibration: Calibration) -> None:
        self._draft, self._todo = calibration, []
        self._set_running(False)
        self.outcome.remedy.setText(
            f"{self.outcome.remedy.text()} The calibration of {calibration.created:%Y-%m-%d %H:%M} is now "
            "in use.".strip()
        )

    def _fail(self, error: BaseException) -> None:
        self._set_running(False)
        if isinstance(error, CancelledError):
            self.outcome.display("Cancelled. The rig's calibration is unchanged.")
            return
        if self._asked:
            self.list.setCurrentRow(self._mark(self._asked[0], "failed"))
        self.outcome.display("That did not work. The rig's calibration is unchanged.", remedy=explain(error))

    def _check(self, title: str, job: Callable[[Apparatus], Outcome]) -> None:
        def show(outcome: Outcome) -> None:
            self._set_running(False)
            self.outcome.display(outcome.headline(title), outcome)

        self._asked = []
        self._set_running(True)
        self.outcome.display(f"{title}…")
        self._follow(self._engine.use(job), show)

    def _show_step(self, row: int) -> None:
        step = self._steps[row]
        if outcome := self._outcomes.get(step.name):
            self.outcome.display(outcome.headline(step.title), outcome)
        else:
            self.outcome.display(step.title, remedy=step.target.text)

    def _show_progress(self, what: str, done: int, total: int) -> None:
        self._progress.setFormat(what)
        self._progress.setRange(0, max(total, 1))
        self._progress.setValue(done)

    def _prompt(self, prompt: Prompt) -> None:
        aside = "Its target leans towards you at the bottom." if prompt.places else "It does this for you."
        self.outcome.display(
            prompt.text,
            Outcome({}, "", picture=prompt.picture),
            f"This is the simulated bench. {aside}" if self._engine.snapshot.simulated else "",
        )
        for index, choice in enumerate(self.choices):
            choice.setVisible(index < len(prompt.choices))
            choice.setText(prompt.choices[index] if index < len(prompt.choices) else "")
        self.choices[0].setDefault(len(prompt.choices) == 1)

    def _answer(self, index: int) -> None:
        self._set_running(True)
        self.outcome.display("Measuring…")
        self._engine.answer(index)

    def _set_running(self, running: bool) -> None:
        for widget in (self.start, self.repeat):
            widget.setVisible(not running)
        for widget in (self.quick, self.compare):
            widget.setEnabled(not running and self._has_panel)
        for widget in self.choices:
            widget.hide()
        self.cancel.setVisible(running)
        self._progress.setVisible(running)
        self._show_progress("", 0, 0)
        self.tabs.setTabEnabled(1, not running and self._has_panel)
        self.start.setText("Carry on" if self._todo else "Calibrate")
        self.start.setDefault(not running)
