"""Work off the window's thread, with results delivered back on it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from lfrig.core.errors import CancelledError

Callback = Callable[[Any], object]


class Working(QObject):
    """Something whose progress the status bar can show, and cancel."""

    failed = Signal(object)
    progressed = Signal(str, int, int)
    busy_changed = Signal(bool)

    @property
    def busy(self) -> bool:
        raise NotImplementedError

    def cancel(self) -> None:
        raise NotImplementedError


class Worker(Working):
    """One thread that runs jobs in order."""

    _finished = Signal(object)

    def __init__(self, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, f"lfrig-{name}")
        self._jobs, self._closed = 0, False
        self._waiting: tuple[Callable[[], Any], Callback | None, Callback | None] | None = None
        self._cancelled = threading.Event()
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._jobs > 0

    def run(
        self, job: Callable[[], Any], done: Callback | None = None, failed: Callback | None = None
    ) -> None:
        if self._closed:
            return
        if not self._jobs:
            self._cancelled.clear()
        self._jobs += 1
        self._pool.submit(job).add_done_callback(lambda future: self._finished.emit((future, done, failed)))
        self.busy_changed.emit(True)

    def run_latest(
        self, job: Callable[[], Any], done: Callback | None = None, failed: Callback | None = None
    ) -> None:
        """While busy, each such job takes the place of the one that was waiting."""
        if self.busy:
            self._waiting = job, done, failed
        else:
            self.run(job, done, failed)

    def progress(self, what: str, done: int, total: int) -> None:
        """For jobs to call."""
        if self._cancelled.is_set():
            raise CancelledError("Cancelled.")
        self.progressed.emit(what, done, total)

    def cancel(self) -> None:
        self._cancelled.set()
        self._waiting = None

    def close(self) -> None:
        self._closed = True
        self.cancel()
        self._pool.shutdown()

    def _deliver(self, result: tuple[Future[Any], Callback | None, Callback | None]) -> None:
        future, done, failed = result
        self._jobs -= 1
        if self._closed:
            return
        waiting, self._waiting = self._waiting, None
        if waiting:
            self.run_latest(*waiting)
        if (error := future.exception()) is not None:
            (failed or self.failed.emit)(error)
        elif done:
            done(future.result())
        self.busy_changed.emit(self.busy)
