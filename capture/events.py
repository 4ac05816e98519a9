"""What the engine announces, and the one place where its snapshot changes."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.steps import Step
from lfrig.capture.snapshot import Snapshot, Take
from lfrig.core.prompts import Prompt


@dataclass(frozen=True)
class Changed:
    snapshot: Snapshot


@dataclass(frozen=True)
class Progressed:
    what: str
    done: int
    total: int


@dataclass(frozen=True)
class Prompted:
    """The engine waits for `answer` or `cancel`."""

    prompt: Prompt


@dataclass(frozen=True)
class Measured:
    step: Step
    outcome: Outcome


@dataclass(frozen=True)
class RecordingEnded:
    take: Take


@dataclass(frozen=True)
class VideoFailed:
    """For another reason than a lost device. The live view stays off until it is asked for again."""

    error: Exception


Event = Changed | Progressed | Prompted | Measured | RecordingEnded | VideoFailed
# Called on the engine's thread, and for `Changed` also on the preview's. The engine waits for it.
Listener = Callable[[Event], None]


class Publisher:
    def __init__(self, listener: Listener) -> None:
        self.snapshot = Snapshot()
        self._listener = listener
        self._changed = threading.Condition()

    def announce(self, event: Event) -> None:
        try:
            self._listener(event)
        except Exception:  # a fault in whatever watches must never end a recording
            logging.getLogger(__name__).exception("A listener failed")

    def update(self, **changes: Any) -> None:
        with self._changed:  # also keeps the announcements of two threads in order
            self.snapshot = replace(self.snapshot, **changes)
            self.announce(Changed(self.snapshot))
            self._changed.notify_all()

    def wait_for(self, condition: Callable[[Snapshot], object], timeout_s: float) -> Snapshot | None:
        with self._changed:
            met = self._changed.wait_for(lambda: condition(self.snapshot), timeout_s)
            return self.snapshot if met else None
