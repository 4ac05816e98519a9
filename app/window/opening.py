"""Opening files, without holding up the window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal, SignalInstance
from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget
from typing_extensions import Unpack

from lfrig.app.window.widgets import open_once
from lfrig.app.window.workers import Worker, Working
from lfrig.core.errors import AmbiguousError, CancelledError
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.sources import ImportOptions, Source, open_source

OPENABLE = (
    "Light fields (*.h5 *.hdf5 *.npy *.mat *.png *.tif *.tiff *.jpg *.ppm *.pgm *.bmp *.webp);;All files (*)"
)


class Opener(Working):
    """Each file is read on a thread of its own, so that neither Cancel nor the next file waits for it."""

    opened = Signal(object)  # a Source
    reopened = Signal(object)  # the same file, with another decoder

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._parent = parent
        self._current: Worker | None = None

    @property
    def busy(self) -> bool:
        return self._current is not None

    def choose_file(self, folder: Path) -> None:
        name, _ = QFileDialog.getOpenFileName(self._parent, "Open", str(folder), OPENABLE)
        if name:
            self.open(Path(name))

    def choose_folder(self, folder: Path) -> None:
        if name := QFileDialog.getExistingDirectory(self._parent, "Open a folder of views", str(folder)):
            self.open(Path(name))

    def open(self, path: Path, **options: Unpack[ImportOptions]) -> None:
        """In place of any that is still being read."""

        def again(**answer: Unpack[ImportOptions]) -> None:
            self.open(path, **options | answer)

        worker = self._begin()
        worker.run(
            lambda: open_source(path, progress=worker.progress, **options),
            partial(self._succeed, worker, self.opened),
            partial(self._fail, worker, again),
        )

    def reopen(self, source: Source, model: ModelChoice | None) -> None:
        worker = self._begin()
        worker.run(
            partial(source.with_model, model),
            partial(self._succeed, worker, self.reopened),
            partial(self._fail, worker, None),
        )

    def cancel(self) -> None:
        if self.busy:
            self.abandon()
            self.failed.emit(CancelledError("Cancelled."))

    def close(self) -> None:
        self.abandon()
        for worker in self.findChildren(Worker):
            worker.close()

    def abandon(self) -> None:
        """Cancel without a word."""
        if self._current:
            self._current.cancel()
        self._current = None
        self.busy_changed.emit(False)

    def _begin(self) -> Worker:
        self.abandon()
        self._current = worker = Worker("open", self)
        worker.progressed.connect(self.progressed)
        self.progressed.emit("Opening", 0, 0)
        return worker

    def _retire(self, worker: Worker) -> bool:
        """True if its result is still wanted."""
        worker.close()
        worker.deleteLater()
        wanted = worker is self._current
        if wanted:
            self.abandon()
        return wanted

    def _succeed(self, worker: Worker, announce: SignalInstance, source: Source) -> None:
        if self._retire(worker):
            announce.emit(source)
        else:
            source.close()

    def _fail(self, worker: Worker, again: Callable[..., None] | None, error: BaseException) -> None:
        if not self._retire(worker):
            return
        if again is None or not isinstance(error, AmbiguousError):
            self.failed.emit(error)
            return
        question = QInputDialog(self._parent)
        question.setWindowTitle("Open")
        question.setLabelText(error.question)
        question.setComboBoxItems(list(error.choices))
        question.textValueSelected.connect(lambda text: again(**{error.option: error.choices[text]}))
        open_once(question)
