"""The engine, as Qt sees it: its events become signals, delivered on the window's thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import shiboken6
from PySide6.QtCore import QObject, Qt, Signal

from lfrig.app.window.workers import Callback, Working
from lfrig.capture import Engine, State, events


class Station(Working):
    changed = Signal(object)  # the newest snapshot
    prompted = Signal(object)
    measured = Signal(object, object)
    recording_ended = Signal(object)
    _arrived = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._change_queued = threading.Event()
        self._arrived.connect(self._call, Qt.ConnectionType.QueuedConnection)
        self.engine = Engine(self._pass_on)

    @property
    def busy(self) -> bool:
        return self.engine.snapshot.state is State.MEASURING

    def cancel(self) -> None:
        self.engine.cancel()

    def follow(
        self,
        command: Future[Any],
        done: Callback | None = None,
        failed: Callback | None = None,
        owner: QObject | None = None,
    ) -> None:
        """Call `done` with the result, or `failed` with the error, unless `owner` is deleted by then.

        An error that nobody takes goes to the `failed` signal.
        """

        def deliver() -> None:
            alive, error = shiboken6.isValid(owner or self), command.exception()
            if error is not None:
                (failed if failed and alive else self.failed.emit)(error)
            elif done and alive:
                done(command.result())

        command.add_done_callback(lambda _: self._arrived.emit(deliver))

    def shut_down(self) -> None:
        self.blockSignals(True)
        self.engine.close("the window was closed")

    def _pass_on(self, event: events.Event) -> None:
        """On the engine's threads."""
        if isinstance(event, events.Changed):
            # Snapshots hold frames, so a window that is held up must not be left a queue of them.
            if self._change_queued.is_set():
                return
            self._change_queued.set()
            self._arrived.emit(self._emit_newest)
        else:
            self._arrived.emit(lambda: self._emit(event))

    def _call(self, delivery: Callable[[], None]) -> None:
        if not self.signalsBlocked():
            delivery()

    def _emit_newest(self) -> None:
        self._change_queued.clear()
        self.changed.emit(self.engine.snapshot)
        self.busy_changed.emit(self.busy)

    def _emit(self, event: events.Event) -> None:
        match event:
            case events.Progressed(what, done, total):
                self.progressed.emit(what, done, total)
            case events.Prompted(prompt):
                self.prompted.emit(prompt)
            case events.Measured(step, outcome):
                self.measured.emit(step, outcome)
            case events.RecordingEnded(take):
                self.recording_ended.emit(take)
            case events.VideoFailed(error):
                self.failed.emit(error)
