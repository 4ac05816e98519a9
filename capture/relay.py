"""Brings the engine's events to the thread of a script that waits for a command."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from lfrig.capture.events import Event, Measured, Progressed, Prompted, VideoFailed

Result = TypeVar("Result")
POLL_S = 0.1  # on Windows a wait without an end is deaf to Ctrl-C


class Relay:
    """The engine stands still while an event is handled, just as if the script had called the devices."""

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
        """Let the engine go on, whatever becomes of its events."""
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
                handle(waiting[0])
                waiting[1].set()
        except BaseException:
            cancel()
            self.abandon()
            if future:
                future.exception()  # waits, so that the next command finds the rig at rest
            raise
        return future.result()
