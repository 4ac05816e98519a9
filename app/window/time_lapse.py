"""Stills at even intervals."""

import math
import time
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from lfrig.app.window.station import Station
from lfrig.capture import NextIn, StillRequest
from lfrig.core.errors import CancelledError


class TimeLapse(QObject):
    """A still that fails is reported, and the next is taken all the same."""

    captured = Signal(object)  # the path
    ended = Signal(str)  # what came of it

    def __init__(self, station: Station) -> None:
        super().__init__(station)
        self.running = False
        self.taken = self.missed = 0
        self._station, self._run = station, 0
        self._timer = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._capture)

    @property
    def report(self) -> str:
        count = f"{self.taken} of {self._stills}" if self._stills else f"{self.taken}"
        missed = f", {self.missed} missed" if self.missed else ""
        wait = f"; next in {self._timer.remainingTime() / 1000:.0f} s" if self._timer.isActive() else ""
        return f"{count} taken{missed}{wait}"

    def start(self, request: StillRequest, folder: Path, interval_s: float, stills: int) -> None:
        """The first is taken at once. With no number of `stills`, it goes on until it is stopped."""
        self._request, self._folder, self._interval_s, self._stills = request, folder, interval_s, stills
        self.running, self.taken, self.missed = True, 0, 0
        self._started_s, self._slot = time.monotonic(), 0
        self._run += 1
        self._capture()

    def stop(self) -> None:
        """A still that is being taken is finished and kept."""
        if self.running:
            self.running = False
            self._timer.stop()
            self.ended.emit(f"The time lapse has ended: {self.report}.")

    def _capture(self) -> None:
        run = self._run

        def captured(path: Path) -> None:
            self.captured.emit(path)
            if run == self._run:
                self.taken += 1
                self._wait_for_next()

        def failed(error: BaseException) -> None:
            self._station.failed.emit(error)
            if run == self._run and isinstance(error, CancelledError):
                self.stop()
            elif run == self._run:
                self.missed += 1
                self._wait_for_next()

        command = self._station.engine.capture(self._request, NextIn(self._folder))
        self._station.follow(command, captured, failed)

    def _wait_for_next(self) -> None:
        """Times count from the start, so delays do not add up. One that is already past counts as missed."""
        if self._stills and self.taken >= self._stills:
            self.stop()
        elif self.running:
            elapsed_s = time.monotonic() - self._started_s
            slot = max(self._slot + 1, math.ceil(elapsed_s / self._interval_s))
            self.missed += slot - self._slot - 1
            self._slot = slot
            self._timer.start(max(0, round(1000 * (slot * self._interval_s - elapsed_s))))
