"""The status bar: rates, the pixel readout, and progress with a way to cancel."""

from PySide6.QtWidgets import QLabel, QProgressBar, QStatusBar

from lfrig.app.window.widgets import button, having
from lfrig.app.window.workers import Working


class Status(QStatusBar):
    def __init__(self, workers: list[Working]) -> None:
        super().__init__()
        self.rates = QLabel()
        self.readout = QLabel()
        self.readout.setContentsMargins(8, 0, 24, 0)
        self.progress = having(QProgressBar(), maximumWidth=140, textVisible=False, visible=False)
        self.task = having(QLabel(), visible=False)
        self._working: Working | None = None
        self.cancel = button("Cancel", lambda: self._working.cancel() if self._working else None)
        self.cancel.hide()
        for widget in (self.task, self.progress, self.cancel, self.readout, self.rates):
            self.addPermanentWidget(widget)
        self.setContentsMargins(0, 0, 6, 0)
        self.setMinimumHeight(self.cancel.sizeHint().height() + 6)
        for worker in workers:
            worker.progressed.connect(self._advance)
            worker.busy_changed.connect(self._settle)

    def _advance(self, what: str, done: int, total: int) -> None:
        sender = self.sender()
        assert isinstance(sender, Working)
        self._working = sender
        self.task.setText(f"{what}: {done} of {total}" if total else f"{what}…")
        self.progress.setRange(0, total)  # with no total, it runs to and fro
        self.progress.setValue(done)
        self._settle()

    def _settle(self) -> None:
        if self._working and not self._working.busy:
            self._working = None
        for widget in (self.task, self.progress, self.cancel):
            widget.setVisible(self._working is not None)
