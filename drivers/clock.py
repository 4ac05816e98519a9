"""Clocks. Devices are given one, so that simulations need not wait for real time."""

import ctypes
import sys
import time


class Clock:
    """Real time, in seconds."""

    def now(self) -> float:
        return time.perf_counter()

    def sleep_until(self, moment: float) -> None:
        if sys.platform == "win32" and sys.version_info < (3, 11):
            # There, sleeps come in steps of 15.6 ms unless a finer timer is asked for.
            ctypes.windll.winmm.timeBeginPeriod(1)
            try:
                time.sleep(max(0.0, moment - self.now()))
            finally:
                ctypes.windll.winmm.timeEndPeriod(1)
        else:
            time.sleep(max(0.0, moment - self.now()))


class VirtualClock(Clock):
    """Advances only in `sleep_until`, which returns at once. So runs are quick and repeat exactly."""

    def __init__(self) -> None:
        self._now = 0.0

    def now(self) -> float:
        return self._now

    def sleep_until(self, moment: float) -> None:
        self._now = max(self._now, float(moment))


class BenchClock(VirtualClock):
    """Virtual for still captures and calibration; keeps real time while video is watched or recorded."""

    def __init__(self) -> None:
        super().__init__()
        self._real_origin: float | None = None

    def keep_real_time(self, real: bool) -> None:
        self._now = self.now()
        self._real_origin = time.perf_counter() - self._now if real else None

    def now(self) -> float:
        origin = self._real_origin
        return self._now if origin is None else time.perf_counter() - origin

    def sleep_until(self, moment: float) -> None:
        if self._real_origin is None:
            super().sleep_until(moment)
        else:
            Clock.sleep_until(self, moment)
