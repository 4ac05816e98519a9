"""Talks to the display process over its standard streams."""

import contextlib
import logging
import pickle
import queue
import subprocess
import threading
from collections import deque
from typing import Any

from lfrig.core.arrays import Array
from lfrig.core.child_python import python_command
from lfrig.drivers.display.screens import Screen
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.instrument import PanelInfo

START_TIMEOUT_S = 120.0  # the first start may wait for a virus scanner to read all of Qt
ANSWER_TIMEOUT_S = 20.0
_ENDED = object()


class _Process:
    """The display process. Requests and answers are pickled, and any failure closes it."""

    def __init__(self) -> None:
        # multiprocessing would import a user's script a second time. The child gets its own process group,
        # so that Ctrl-C reaches only lfrig, which needs the window until its recording is closed.
        self._child = subprocess.Popen(
            python_command("from lfrig.drivers.display.server import main; main()"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._error_lines: deque[str] = deque(maxlen=6)
        self._threads = [
            threading.Thread(target=target, name="lfrig-display", daemon=True)
            for target in (self._listen, self._log_errors)
        ]
        for thread in self._threads:
            thread.start()
        self._await(
            START_TIMEOUT_S,
            f"The pattern window's program did not start in {START_TIMEOUT_S:.0f} s. The computer is "
            "busy, or a virus scanner holds it up; the LCoS has no part in it. Try again.",
        )

    def call(self, *request: object) -> Any:
        """Call a method of the `Server`: its name, and then its arguments."""
        assert self._child.stdin
        if self._child.stdin.closed:
            raise DeviceLostError("The pattern window is closed. Reconnect.")
        with contextlib.suppress(OSError):  # then it has ended, and the answer says so
            pickle.dump(request, self._child.stdin)
            self._child.stdin.flush()
        return self._await(
            ANSWER_TIMEOUT_S,
            "The pattern window stopped answering. Check that the LCoS is on, then reconnect.",
        )

    def close(self) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.close()
        try:
            self._child.wait(3)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        for thread in self._threads:
            thread.join(3)

    def _await(self, timeout_s: float, timeout_message: str) -> Any:
        try:
            answer = self._answers.get(timeout=timeout_s)
        except queue.Empty:
            answer = DeviceLostError(timeout_message)
        except BaseException:
            self.close()
            raise
        if answer is not _ENDED and not isinstance(answer, Exception):
            return answer
        self.close()
        if isinstance(answer, Exception):
            raise answer
        said = " ".join(self._error_lines)[-500:] or f"exit code {self._child.returncode}"
        raise DeviceLostError(
            f"The pattern window could not run ({said}). "
            "It needs a desktop with the LCoS as a second display."
        )

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as stream, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._answers.put(pickle.load(stream))
        self._answers.put(_ENDED)

    def _log_errors(self) -> None:
        assert self._child.stderr
        with self._child.stderr as stream:
            for line in stream:
                if (text := line.decode(errors="replace").strip()) and text not in self._error_lines:
                    self._error_lines.append(text)
                    logging.getLogger(__name__).warning("The pattern window says: %s", text)


def list_screens() -> list[Screen]:
    with contextlib.closing(_Process()) as process:
        return list(process.call("screens"))


def identify_screens(seconds: float = 3.0) -> None:
    """Show each screen's name on it for a moment."""
    with contextlib.closing(_Process()) as process:
        process.call("identify", seconds)


class DisplayAperture:
    """An `Aperture` that is a full-screen window on one screen."""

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
