"""Talks to the display process over its standard streams."""

import contextlib
import pickle
import queue
import subprocess
import sys
import threading
from typing import Any

from lfrig.core.arrays import Array
from lfrig.drivers.display.screens import Screen
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.instrument import PanelInfo

_ANSWER_TIMEOUT_S = 20.0


class _Process:
    def __init__(self) -> None:
        # Not multiprocessing, which would import a user's script a second time.
        command = [sys.executable, "-m", "lfrig.drivers.display.server"]
        self._child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._listener = threading.Thread(target=self._listen, name="lfrig-display", daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._answers.put(pickle.load(stream))
        self._answers.put(
            DeviceLostError(
                "The pattern window could not run. It needs a desktop with the LCoS as a second display."
            )
        )

    def call(self, *request: object) -> Any:
        assert self._child.stdin
        try:
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
            answer = self._answers.get(timeout=_ANSWER_TIMEOUT_S)
        except (OSError, ValueError, queue.Empty):
            answer = DeviceLostError(
                "The pattern window stopped answering. Check that the LCoS is on, then reconnect."
            )
        if isinstance(answer, Exception):
            self.close()
            raise answer
        return answer

    def close(self) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.close()
        try:
            self._child.wait(3)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        self._listener.join()


def list_screens() -> list[Screen]:
    with contextlib.closing(_Process()) as process:
        return list(process.call("screens"))


def identify_screens(seconds: float = 3.0) -> None:
    """Show each screen's name on it for a moment."""
    with contextlib.closing(_Process()) as process:
        process.call("identify", seconds)


class DisplayAperture:
    def __init__(self, screen: Screen) -> None:
        self._process = _Process()
        self._info: PanelInfo = self._process.call("open", screen)

    @property
    def info(self) -> PanelInfo:
        return self._info

    def show(self, image: Array) -> None:
        self._process.call("show", image.tobytes(), image.shape[1], image.shape[0])

    def close(self) -> None:
        self._process.close()
