"""How the running command reports, asks and is cancelled, across threads."""

import threading
from collections.abc import Callable

from lfrig.capture.events import Event, Progressed, Prompted
from lfrig.core.errors import CancelledError
from lfrig.core.prompts import Prompt

_PAUSE_S = 0.05


class Dialogue:
    """Carries progress, prompts, answers and cancelling between the engine's thread and the others.

    Commands are numbered, so that cancelling reaches those already sent and never a later one.
    """

    def __init__(self, announce: Callable[[Event], None]) -> None:
        self._announce = announce
        self._changed = threading.Condition()
        self._issued = self._running = self._cancelled = 0
        self._choice: int | None = None

    def issue_number(self) -> int:
        """The number for a command that is being sent."""
        with self._changed:
            self._issued += 1
            return self._issued

    def begin(self, number: int) -> None:
        """The command of that number starts to run."""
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

    def ask(self, prompt: Prompt, meanwhile: Callable[[], None] | None = None) -> int:
        """Announce a prompt, and wait for its answer. `meanwhile` is called repeatedly until then."""
        self.stop_if_cancelled()
        self._choice = None
        self._announce(Prompted(prompt))
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._choice is not None or self._running <= self._cancelled,
                    _PAUSE_S if meanwhile else None,
                )
                if self._choice is not None:
                    return self._choice
            self.stop_if_cancelled()
            if meanwhile:
                meanwhile()
