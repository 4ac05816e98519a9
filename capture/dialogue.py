"""How the running command reports, asks and is cancelled, across threads."""

import threading
from collections.abc import Callable

from lfrig.capture.events import Event, Progressed, Prompted
from lfrig.core.errors import CancelledError
from lfrig.core.prompts import Prompt


class Dialogue:
    """Commands are numbered, so that cancelling reaches those already sent and never a later one."""

    def __init__(self, announce: Callable[[Event], None]) -> None:
        self._announce = announce
        self._changed = threading.Condition()
        self._issued = self._running = self._cancelled = 0
        self._choice: int | None = None

    def issue_number(self) -> int:
        with self._changed:
            self._issued += 1
            return self._issued

    def begin(self, number: int) -> None:
        self._running = number

    def cancel(self) -> None:
        with self._changed:
            self._cancelled = self._issued
            self._changed.notify_all()

    def answer(self, choice: int) -> None:
        with self._changed:
            self._choice = choice
            self._changed.notify_all()

    def stop_if_cancelled(self) -> None:
        if self._running <= self._cancelled:
            raise CancelledError("Cancelled.")

    def progress(self, what: str, done: int, total: int) -> None:
        self.stop_if_cancelled()
        self._announce(Progressed(what, done, total))
        self.stop_if_cancelled()

    def ask(self, prompt: Prompt) -> int:
        self.stop_if_cancelled()
        self._choice = None
        self._announce(Prompted(prompt))
        with self._changed:
            while self._choice is None:
                self.stop_if_cancelled()
                self._changed.wait()
            return self._choice
