"""Brings the engine's events to the thread of a script that waits for a command."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from numbers import Integral
from typing import TypeVar

from lfrig.capture.events import Event, Measured, Progressed, Prompted, VideoFailed
from lfrig.capture.measuring import StepReport
from lfrig.core.arguments import require_callable
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Ask, Progress, Prompt

Result = TypeVar("Result")
POLL_S = 0.1  # on Windows, Ctrl-C cannot interrupt a wait that has no timeout


class Relay:
    """Hands each event to the script's thread. The engine waits until it has been handled."""

    def __init__(self) -> None:
        self._events: queue.SimpleQueue[tuple[Event, threading.Event] | None] = queue.SimpleQueue()
        self._served = True
        self.video_failure: Exception | None = None

    def pass_on(self, event: Event) -> None:
        """The engine's listener."""
        if isinstance(event, VideoFailed):
            self.video_failure = event.error
        elif isinstance(event, Progressed | Prompted | Measured):
            handled = threading.Event()
            self._events.put((event, handled))
            while self._served and not handled.wait(POLL_S):
                pass

    def abandon(self) -> None:
        """Stop making the engine wait for its events to be handled."""
        self._served = False

    def serve(
        self, send: Callable[[], Future[Result]], handle: Callable[[Event], None], cancel: Callable[[], None]
    ) -> Result:
        """Send a command and handle its events until it ends. If that raises, the command is cancelled."""
        events = self._events = queue.SimpleQueue()
        self._served, future = True, None
        try:
            future = send()
            future.add_done_callback(lambda _: events.put(None))
            while True:
                try:
                    waiting = events.get(timeout=POLL_S)
                except queue.Empty:
                    continue
                if waiting is None:
                    break
                event, handled = waiting
                handle(event)
                handled.set()
        except BaseException:
            cancel()
            self.abandon()
            if future:
                future.exception()  # waits, so that the next command finds the rig at rest
            raise
        return future.result()


def calling_back(
    answer: Callable[[int], None], ask: Ask, progress: Progress, report: StepReport
) -> Callable[[Event], None]:
    """Turns events into calls of a script's own functions. `answer` gets what `ask` chose."""
    for name, callback in (("ask", ask), ("progress", progress), ("report", report)):
        require_callable(name, callback)

    def handle(event: Event) -> None:
        if isinstance(event, Progressed):
            progress(event.what, event.done, event.total)
        elif isinstance(event, Measured):
            report(event.step, event.outcome)
        elif isinstance(event, Prompted):
            answer(_chosen(event.prompt, ask(event.prompt)))

    return handle


def _chosen(prompt: Prompt, answer: object) -> int:
    """The index of the choice. For a prompt with only one, `ask` may return anything."""
    if len(prompt.choices) == 1:
        return 0
    if not isinstance(answer, Integral) or not 0 <= int(answer) < len(prompt.choices):
        raise LfrigError(f"`ask` must return the index of one of {prompt.choices}, not {answer!r}.")
    return int(answer)
