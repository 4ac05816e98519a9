"""The guided calibration, its history, and checks of the rig."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFileDialog,
    QHBoxLayout,
    QProgressBar,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from lfrig.app.log import explain
from lfrig.app.window.glimpse_view import GlimpseView
from lfrig.app.window.grid_editor import GridEditor
from lfrig.app.window.outcome_view import OutcomeView, StepList
from lfrig.app.window.station import Station
from lfrig.app.window.widgets import button, having, row
from lfrig.app.window.workers import Callback
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.result import Calibration
from lfrig.calibration.steps import GEOMETRY, Step
from lfrig.capture import Apparatus, RigStatus, StillRequest
from lfrig.capture.board_file import write_board
from lfrig.capture.comparison import compare_captures
from lfrig.capture.measuring import possible_steps
from lfrig.core.errors import CancelledError, LfrigError
from lfrig.core.prompts import Prompt

MOST_CHOICES = 3


def _compare(apparatus: Apparatus) -> Outcome:
    return compare_captures(apparatus.capture(StillRequest()), apparatus.capture(StillRequest(pinholes=True)))


def _title_of(calibration: Calibration, in_use: bool) -> str:
    poor = len(calibration.remedies())
    parts = [
        f"{calibration.created:%Y-%m-%d %H:%M:%S}",
        f"{poor} poor {'step' if poor == 1 else 'steps'}" if poor else "",
        "in use" if in_use else "",
    ]
    return ", ".join(filter(None, parts))


class CalibrationDialog(QDialog):
    """Results gather in a draft. The rig's calibration changes only when the draft is whole."""

    def __init__(self, station: Station, rig: RigStatus, parent: QWidget) -> None:
        super().__init__(parent)
        having(self, windowTitle="Calibrate")
        self.resize(1040, 660)
        self._station, self._engine, self._has_panel = station, station.engine, rig.panel is not None
        self._whole_run = [step.name for step in possible_steps(rig.panel)]
        self._draft = self._shown = rig.calibration
        self._earlier: list[Calibration] = []
        self._todo: list[str] = []  # of a whole run, which may be carried on
        self._asked: list[str] = []  # of the running command
        self._running = False
        self.list, self.outcome, self.camera = (
            StepList(rig.panel),
            OutcomeView(),
            GlimpseView(),
        )
        self.history = QComboBox(placeholderText="No calibration yet")
        self.use = button("Use this one", self._use_chosen, "From now on, in place of the one in use")
        self._progress = having(QProgressBar(), visible=False)
        self.start = button("Calibrate", self._run_all, "Every step but Geometry, in one to two minutes")
        self.repeat = button("Repeat this step", self._run_step)
        self.board = button("Save the board…", self._save_board, "The page to print for this step")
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
        self.choices = [button("", partial(self._answer, index)) for index in range(MOST_CHOICES)]
        self.grid = GridEditor(station, rig)
        self.tabs = QTabWidget()
        self._lay_out()

        self.grid.saved.connect(self._applied)
        self.list.currentRowChanged.connect(self._show_step)
        self.list.itemClicked.connect(self._show_step)
        self.history.activated.connect(self._browse)
        station.measured.connect(self._note_outcome)
        station.progressed.connect(self._show_progress)
        station.prompted.connect(self._prompt)
        station.changed.connect(self.camera.show_snapshot)
        self._set_running(False)
        self._show(self._draft)
        self._list_history()
        if not self._draft.outcomes:
            self.outcome.display(
                "Press Calibrate to measure the rig.",
                remedy="You need the lens cap, a white card and a printed page. "
                "The present calibration stays until the run is complete.",
            )

    def done(self, result: int) -> None:
        self._engine.cancel()
        self.camera.worker.close()
        super().done(result)

    def _lay_out(self) -> None:
        page = QWidget()
        columns, right, buttons = QHBoxLayout(page), QVBoxLayout(), QHBoxLayout()
        columns.addWidget(self.list)
        columns.addLayout(right, 1)
        right.addLayout(row(self.history, self.use, stretched=self.history))
        right.addWidget(self.outcome, 1)
        right.addWidget(self._progress)
        right.addLayout(buttons)
        buttons.addLayout(row(self.quick, self.compare))
        buttons.addStretch()
        buttons.addLayout(row(*self.choices, self.cancel, self.board, self.repeat, self.start))
        self.outcome.beside.addWidget(self.camera, 1)
        self.tabs.addTab(page, "Guided run")
        self.tabs.addTab(self.grid, "Grid by hand")
        QVBoxLayout(self).addWidget(self.tabs)

    def _follow(self, command: Future[Any], done: Callback) -> None:
        self._station.follow(command, done, self._fail, owner=self)

    def _show(self, calibration: Calibration) -> None:
        self._shown = calibration
        self.list.show_verdicts(calibration)
        self._show_step()
        self._enable_history()

    def _save_board(self) -> None:
        name, _ = QFileDialog.getSaveFileName(
            self, "Save the board", "lfrig-board.pdf", "Pages (*.pdf *.png)"
        )
        if not name:
            return
        try:
            write_board(Path(name), overwrite=True)  # the file dialog has asked
        except (LfrigError, OSError) as error:
            self.outcome.remedy.setText(explain(error))
        else:
            self.outcome.remedy.setText(
                f"Wrote {name}. Print it at its true size, and fix it to something flat."
            )

    def _show_step(self) -> None:
        step = self.list.step
        self.board.setVisible(step is GEOMETRY and not self._running)
        self.repeat.setText("Repeat this step" if step.name in self._shown.outcomes else "Run this step")
        if not self.camera.isVisible():  # a prompt stays until it is answered
            self.outcome.display_step(step, self._shown)

    def _list_history(self) -> None:
        def listed(calibrations: list[Calibration]) -> None:
            self._earlier, in_use = calibrations, [self._is_in_use(each) for each in calibrations]
            self.history.clear()
            self.history.addItems(list(map(_title_of, calibrations, in_use)))
            self.history.setCurrentIndex(in_use.index(True) if any(in_use) else -1)
            self._enable_history()

        self._follow(self._engine.calibration_history(), listed)

    def _is_in_use(self, calibration: Calibration) -> bool:
        rig = self._engine.snapshot.rig
        return rig is not None and calibration.created == rig.stored_calibration.created

    def _browse(self, index: int) -> None:
        chosen = self._earlier[index]
        self._show(self._draft if self._is_in_use(chosen) else chosen)

    def _enable_history(self) -> None:
        browsing = self._shown is not self._draft
        self.history.setEnabled(not self._running and bool(self._earlier))
        self.use.setEnabled(browsing and not self._running)
        self.repeat.setEnabled(not browsing)

    def _use_chosen(self) -> None:
        def chosen(_: None) -> None:
            if rig := self._engine.snapshot.rig:
                self._applied(rig.calibration)

        self._follow(self._engine.choose_calibration(self._shown), chosen)

    def _run_all(self) -> None:
        if not self._todo:
            self._draft, self._todo = Calibration(), list(self._whole_run)
        self._run(list(self._todo))

    def _run_step(self) -> None:
        """Every other step needs a dark frame, so one is taken first if there is none for these settings."""
        name = self.list.step.name
        self._run([name] if self._draft.dark or name == "dark" else ["dark", name])

    def _run(self, names: list[str]) -> None:
        self._asked = list(names)
        self._set_running(True)
        self._show(self._draft)
        self._follow(self._engine.measure(self._draft, names), self._finish)

    def _note_outcome(self, step: Step, outcome: Outcome) -> None:
        self._draft = self._draft.with_outcome(step.name, outcome)
        self._todo, self._asked = (
            [name for name in names if name != step.name] for names in (self._todo, self._asked)
        )
        self.list.select(step.name)
        self._show(self._draft)

    def _finish(self, draft: Calibration) -> None:
        if self._todo:
            self._set_running(False)
        else:
            exposed = self.list.step.name == "exposure"
            self._follow(self._engine.use(lambda apparatus: apparatus.apply(draft, exposed)), self._applied)

    def _applied(self, calibration: Calibration) -> None:
        self._draft, self._todo = calibration, []
        self._set_running(False)
        self._show(calibration)
        self._list_history()
        when = f" of {calibration.created:%Y-%m-%d %H:%M}" if calibration.created else ""
        self.outcome.remedy.setText(
            f"{self.outcome.remedy.text()} The calibration{when} is now in use.".strip()
        )

    def _fail(self, error: BaseException) -> None:
        self._set_running(False)
        if isinstance(error, CancelledError):
            self.outcome.display("Cancelled. The rig's calibration is unchanged.")
            return
        if self._asked:
            self.list.mark(self._asked[0], "failed")
            self.list.select(self._asked[0])
        self.outcome.display("That did not work. The rig's calibration is unchanged.", remedy=explain(error))

    def _check(self, title: str, job: Callable[[Apparatus], Outcome]) -> None:
        def show(outcome: Outcome) -> None:
            self._set_running(False)
            self.outcome.display(outcome.headline(title), outcome)

        self._asked = []
        self._set_running(True)
        self.outcome.display(f"{title}…")
        self._follow(self._engine.use(job), show)

    def _show_progress(self, what: str, done: int, total: int) -> None:
        self._progress.setFormat(what)
        self._progress.setRange(0, max(total, 1))
        self._progress.setValue(done)

    def _prompt(self, prompt: Prompt) -> None:
        if self._asked:
            self.list.select(self._asked[0])
        self._show_progress("", 0, 0)
        self.board.setVisible(prompt.topic == "board")
        aside = "Its target leans towards you at the bottom." if prompt.places else "It does this for you."
        simulated = self._engine.snapshot.simulated
        self.outcome.display_prompt(
            prompt.text, prompt.picture, f"This is the simulated bench. {aside}" if simulated else ""
        )
        self.camera.present(None)
        self.camera.show()
        for choice, text in zip(self.choices, prompt.choices, strict=False):
            choice.setText(text)
            choice.show()
        self.choices[0].setDefault(len(prompt.choices) == 1)

    def _answer(self, index: int) -> None:
        self._set_running(True)
        self.outcome.display("Measuring…")
        self._engine.answer(index)

    def _set_running(self, running: bool) -> None:
        self._running = running
        for widget in (self.start, self.repeat):
            widget.setVisible(not running)
        for widget in (self.quick, self.compare):
            widget.setEnabled(not running and self._has_panel)
        for choice in self.choices:
            choice.hide()
        self.camera.hide()
        self.board.setVisible(self.list.step is GEOMETRY and not running)
        self.cancel.setVisible(running)
        self._progress.setVisible(running)
        self._show_progress("", 0, 0)
        self._enable_history()
        self.tabs.setTabEnabled(1, not running and self._has_panel)
        self.start.setText("Carry on" if self._todo else "Calibrate")
        self.start.setDefault(not running)
