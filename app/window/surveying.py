"""Inspecting every frame of the open recording in the background, for the timeline."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from lfrig.app.window.workers import Worker
from lfrig.core.findings import Finding
from lfrig.storage.recording import Recording
from lfrig.storage.sources import Source

BATCH_FRAMES = 6


def _inspect(recording: Recording, frames: list[int]) -> list[Finding]:
    return [finding for frame in frames for finding in recording.findings_at(frame)]


class Surveyor(QObject):
    """A quick survey comes first, and then each frame in turn."""

    found = Signal(object)  # findings

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker("survey", self)
        self._own: Source | None = None  # with a handle that the viewer does not close
        self._left: list[int] = []
        self._generation, self._held = 0, False

    @property
    def finished(self) -> bool:
        return not self._left and not self.worker.busy

    def start(self, source: Source | None) -> None:
        self._generation += 1
        self._left = []
        if self._own:
            self.worker.run(self._own.close)
            self._own = None
        if source and source.is_video and source.recording is not None:
            # A file that cannot be opened again fails in the viewer too, which says why.
            self.worker.run(source.reopened, partial(self._opened, self._generation), lambda error: None)

    def hold(self, held: bool) -> None:
        """Wait while the user waits for a decode, and during a recording, since those need the processor."""
        self._held = held
        self._carry_on()

    def close(self) -> None:
        self.worker.close()
        if self._own:
            self._own.close()

    def _opened(self, generation: int, own: Source) -> None:
        if generation != self._generation or own.recording is None:
            own.close()
            return
        self._own, self._left = own, own.recording.decodable.tolist()
        self.worker.run(partial(own.recording.survey, BATCH_FRAMES), partial(self._report, generation))

    def _carry_on(self) -> None:
        recording = self._own.recording if self._own else None
        if recording is not None and self._left and not self._held and not self.worker.busy:
            batch, self._left = self._left[:BATCH_FRAMES], self._left[BATCH_FRAMES:]
            self.worker.run(partial(_inspect, recording, batch), partial(self._report, self._generation))

    def _report(self, generation: int, findings: list[Finding]) -> None:
        if generation == self._generation:
            self.found.emit(findings)
        self._carry_on()
