"""The real window on the simulated bench. It needs a display; Xvfb will do.

Usage: window.py [soak[=MINUTES]]
"""

import time

STARTED = time.perf_counter()

import sys
import threading
from itertools import cycle

from common import memory_mb, row

# isort: split
import numpy as np
from PySide6.QtCore import QEventLoop, Qt, QTimer

from lfrig.app.rigs import RigChoice
from lfrig.app.window.launch import open_window


def spin(seconds, tick=None, interval_ms=5):
    loop, timer = QEventLoop(), QTimer(interval=interval_ms, timerType=Qt.TimerType.PreciseTimer)
    if tick:
        timer.timeout.connect(tick)
        timer.start()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()
    timer.stop()


def drawings(window, seconds, tick=None):
    seen = []
    connection = window.viewer.drawn.connect(lambda drawing: seen.append(drawing.state))
    spin(seconds, tick)
    window.viewer.drawn.disconnect(connection)
    return len(seen) / seconds


def interact(window):
    for what, ready in (
        ("picture", lambda drawing: drawing),
        ("light field", lambda drawing: drawing and drawing.epis),
    ):
        while not ready(window.viewer.drawing):
            spin(0.01)
        row(f"start to first {what}, s", time.perf_counter() - STARTED)
    spin(2)
    station, viewer, ticks, delays, ends = window.station, window.viewer, [], [], {}

    def watch():
        ticks.append(time.perf_counter())
        frame = station.stream.newest_frame
        ends[id(frame.pixels)] = frame.time_s + station.rig.camera.exposure_ms / 1000

    def arrived(drawing):
        end = max(ends.get(id(pixels), 0) for pixels in drawing.subject.raw.values())
        QTimer.singleShot(0, lambda: delays.append(station.rig.bench.clock.now() - end))  # after the repaint

    connection = viewer.drawn.connect(arrived)
    row("live updates/s", drawings(window, 12, watch))
    viewer.drawn.disconnect(connection)
    row("capture, frames/s", station.stream.frames_per_s)
    row("exposure to screen, ms: median, 95%", *(1000 * np.percentile(delays[3:], [50, 95])).round())
    row("longest stall, ms", round(1000 * np.diff(ticks).max()))
    sweep = cycle(np.linspace(0, 1, 37))
    moves = {
        "viewpoint": lambda: viewer.change(viewpoint=(next(sweep), 0.3)),
        "crosshair": lambda: viewer.change(crosshair=(next(sweep), next(sweep))),
        "refocus": lambda: viewer.change(mode="Refocus", focus_px=next(sweep)),
    }
    for live in (True, False):
        station.set_live(live)
        viewer.change(mode="View")
        spin(1.5)
        for name, move in moves.items():
            row(f"{name}, {'live' if live else 'paused'}, frames/s", drawings(window, 3, move))


def soak(window, minutes):
    """200 stops, starts and decoder changes."""
    station, models, samples = window.station, cycle(["static-live", "dynamic-live"]), []
    for change in range(200):
        if change % 4 == 3:
            window.controls.live_model.textActivated.emit(next(models))
        else:
            station.set_live(change % 4 != 0)
        spin(minutes * 60 / 200 * (0.25 if change % 4 == 0 else 1.25))
        if change % 4:
            samples.append((change / 200 * minutes, memory_mb(), threading.active_count()))
        if change % 10 == 9:
            row("minute, MB", *samples[-1][:2])
    times, memory, threads = np.array(samples).T
    for name, chosen in (("minute two", (times >= 1) & (times < 2)), ("last minute", times >= minutes - 1)):
        row(name, f"{np.median(memory[chosen]):.0f} MB", f"{threads[chosen].max():.0f} threads")
    row("errors", window.notices.error.text() or "none")


if __name__ == "__main__":
    application, main = open_window(RigChoice(simulate=True))
    if sys.argv[1:]:
        soak(main, float(sys.argv[1].partition("=")[2] or 30))
    else:
        interact(main)
    main.close()
