"""The status bar: rates, the pixel readout, and progress with a way to cancel."""

from PySide6.QtWidgets import QLabel, QProgressBar, QStatusBar

from lfrig.app.window.widgets import button, having
from lfrig.app.window.workers import Working


class Status(QStatusBar):
    def __init__(self, workers: list[Working]) -> None:
        super().__init__()
        self.rates = QLabel()
        self.readout = QLabel()
        self.progress = having(QProgressBar(), maximumWidth=260, visible=False)
        self._working: Working | None = None
        self.cancel = button("Cancel", lambda: self._working.cancel() if self._working else None)
        self.cancel.hide()
        for widget in (self.progress, self.cancel, self.readout, self.rates):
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
        self.progress.setFormat(f"{what} %v of %m" if total else what)
        self.progress.setRange(0, max(total, 1))
        self.progress.setValue(done)
        self._settle()

    def _settle(self) -> None:
        if self._working and not self._working.busy:
            self._working = None
        self.progress.setVisible(self._working is not None)
        self.cancel.setVisible(self._working is not None)
