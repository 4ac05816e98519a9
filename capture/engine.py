"""The one owner of the rig: a thread that obeys commands in order, and takes video between them."""

import atexit
import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from lfrig.calibration.result import Calibration
from lfrig.capture.aligning import Opening
from lfrig.capture.apparatus import Apparatus
from lfrig.capture.dialogue import Dialogue
from lfrig.capture.events import Listener, Measured, Publisher
from lfrig.capture.machine import Machine
from lfrig.capture.requests import CameraChanges, NextIn, RecordingRequest, StillRequest
from lfrig.capture.site import Site
from lfrig.capture.snapshot import Snapshot
from lfrig.core.errors import LfrigError
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import CameraState
from lfrig.lightfield.portion import Portion
from lfrig.storage.conditions import ModelChoice

Result = TypeVar("Result")
RETRY_S = 2.0


@dataclass(frozen=True)
class _Command:
    number: int
    run: Callable[[], object]
    future: Future[Any]


class Engine:
    """Any thread may send a command. It returns at once, with a future for the result or the refusal.

    A command is judged by the state that those before it have left, so none can slip in behind `record`.

    Args:
        listener: Gets each event.
        retry_s: How often to look for lost devices. With None, only when a command needs them.
    """

    def __init__(self, listener: Listener = lambda event: None, retry_s: float | None = RETRY_S) -> None:
        self._publisher = Publisher(listener)
        self._dialogue = Dialogue(self._publisher.announce)
        self._machine = Machine(self._publisher, self._dialogue, retry_s)
        self._commands: queue.SimpleQueue[_Command] = queue.SimpleQueue()
        self._closed, self._sending = False, threading.RLock()
        self._thread = threading.Thread(target=self._run, name="lfrig-engine", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    @property
    def snapshot(self) -> Snapshot:
        return self._publisher.snapshot

    def wait_for(self, condition: Callable[[Snapshot], object], timeout_s: float) -> Snapshot | None:
        """A snapshot that meets the condition, or None once the time is up."""
        return self._publisher.wait_for(condition, timeout_s)

    def open(self, find_site: Callable[[], Site]) -> Future[None]:
        """Leave the present rig for another. `find_site` runs on the engine's thread, so it may be slow."""
        return self._send(partial(self._machine.open, find_site))

    def reconnect(self) -> Future[None]:
        """Open the devices again. Settings are kept."""
        return self._send(self._machine.reconnect)

    def set_live(self, model: ModelChoice | None) -> Future[None]:
        """Show video through `model` whenever the rig is free; None stops it. A recording goes on."""
        return self._send(partial(self._machine.set_live, model))

    def set_portion(self, portion: Portion | None) -> Future[None]:
        """From now on the live view decodes only that portion of the frames. None is all of them."""
        return self._send(partial(self._machine.set_portion, portion))

    def set_aligning(self, opening: Opening | None) -> Future[None]:
        """Publish raw frames through `opening` as `Snapshot.glimpse`, in place of the live view.

        None ends it, and so do `set_live` with a model, `capture` and `record`.
        """
        return self._send(partial(self._machine.set_aligning, opening))

    def auto_expose(self) -> Future[CameraState]:
        """Set and remember the exposure that suits align mode's opening, or else the brighter pattern."""
        return self.use(lambda apparatus: apparatus.auto_expose(self.snapshot.aligning))

    def use(self, job: Callable[[Apparatus], Result]) -> Future[Result]:
        """Lend the devices to `job`. The live view comes back afterwards."""
        return self._send(partial(self._machine.use, job))

    def configure(self, changes: CameraChanges, remember: bool = False) -> Future[CameraState]:
        """With `remember`, the next start has these settings too."""
        return self.use(lambda apparatus: apparatus.configure(changes, remember))

    def measure(self, start: Calibration, steps: Sequence[str] | None) -> Future[Calibration]:
        """Run calibration steps on top of `start`, without applying them. Each is announced as `Measured`."""
        announce = self._publisher.announce
        return self.use(
            lambda apparatus: apparatus.measure(start, steps, lambda *done: announce(Measured(*done)))
        )

    def calibration_history(self) -> Future[list[Calibration]]:
        """All that were kept, newest first. They may lack their dark frames. The live view goes on."""
        return self._send(self._machine.calibration_history)

    def choose_calibration(self, calibration: Calibration) -> Future[None]:
        """Use one from the history, also after a restart, until another is chosen or measured."""
        return self.use(lambda apparatus: apparatus.site.choose_calibration(calibration))

    def set_geometry(self, geometry: Geometry | None) -> Future[None]:
        """Keep it with the calibration, and so with every capture. None forgets it."""
        return self.use(lambda apparatus: apparatus.set_geometry(geometry))

    def capture(self, request: StillRequest, out: Path | NextIn) -> Future[Path]:
        """Take a still and save it. The live view then stays off."""
        return self._send(partial(self._machine.capture, request, out))

    def record(self, request: RecordingRequest, live: bool = False) -> Future[None]:
        """Done once it has started; `RecordingEnded` follows. `live` also turns the live view on."""
        return self._send(partial(self._machine.record, request, live))

    def stop_recording(self, reason: str = "stopped by the operator", complete: bool = True) -> Future[None]:
        """`reason` is stored in the file. Without a recording, nothing happens."""
        return self._send(partial(self._machine.stop_recording, reason, complete))

    def answer(self, choice: int) -> None:
        """To the last `Prompted`, by the index of a choice."""
        self._dialogue.answer(choice)

    def cancel(self) -> None:
        """End the captures, measurements and armings that were sent so far. A recording goes on."""
        self._dialogue.cancel()

    def close(self, reason: str = "lfrig was closed", wait: bool = True) -> None:
        """Cancel what is left, end a recording with `reason`, and let go of the devices."""
        with self._sending:
            if not self._closed and self._thread.is_alive():
                self.cancel()
                self._send(partial(self._machine.close, reason))
            self._closed = True
        if wait:
            self._thread.join()

    def _send(self, run: Callable[[], Result]) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()  # only `cancel` cancels, so that every command has an outcome
        with self._sending:
            if self._closed:
                future.set_exception(LfrigError("This rig is closed. Open it again."))
            elif not self._thread.is_alive():
                future.set_exception(
                    LfrigError("This rig is the parent process's. Open one in this process.")
                )
            else:
                self._commands.put(_Command(self._dialogue.issue_number(), run, future))
        return future

    def _run(self) -> None:
        while not self._machine.closed:
            if not self._obey_next():
                self._machine.carry_on()
        atexit.unregister(self.close)

    def _obey_next(self) -> bool:
        """False if no command came before the machine has something to do."""
        try:
            command = self._commands.get(timeout=self._machine.spare_s())
        except queue.Empty:
            return False
        self._dialogue.begin(command.number)
        try:
            result = command.run()
        except BaseException as error:
            command.future.set_exception(error)
        else:
            command.future.set_result(result)
        return True
