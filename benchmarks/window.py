"""The real window on the simulated bench. It needs a display; Xvfb will do.

Usage: window.py [files[=HOW_MANY_SIZES] | soak[=MINUTES]]
"""

import time

STARTED = time.perf_counter()

import os
import signal
import sys
import threading
from functools import partial
from itertools import cycle

from common import memory_mb, row, scratch, table

# isort: split
import numpy as np
from inputs import LENGTHS, SHAPES, capture_file, recording_file
from PySide6.QtCore import QEventLoop, Qt, QTimer

from lfrig.app.rigs import RigChoice
from lfrig.app.window.launch import open_window
from lfrig.core.findings import Finding


def spin(seconds, tick=None, interval_ms=5):
    loop, timer = QEventLoop(), QTimer(interval=interval_ms, timerType=Qt.TimerType.PreciseTimer)
    if tick:
        timer.timeout.connect(tick)
        timer.start()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    if loop.exec():  # every later loop would return at once, and its timer would be left in memory
        sys.exit("The application has ended, or lost its display.")
    timer.stop()


def drawings(window, seconds, tick=None):
    seen = []
    connection = window.viewer.drawn.connect(lambda drawing: seen.append(drawing.state))
    spin(seconds, tick)
    window.viewer.drawn.disconnect(connection)
    return len(seen) / seconds


def glimpses(window, seconds):
    seen = []
    window.controller.toggle_aligning()
    spin(1.5)
    connection = window.pages.align.view.presented.connect(lambda glimpse: seen.append(None))
    spin(seconds)
    window.pages.align.view.presented.disconnect(connection)
    window.controller.toggle_aligning()
    return len(seen) / seconds


def interact(window):
    for what, ready in (
        ("picture", lambda drawing: drawing),
        ("light field", lambda drawing: drawing and drawing.epis),
    ):
        while not ready(window.viewer.drawing):
            spin(0.01)
        row(f"start to first {what}, s", time.perf_counter() - STARTED)
    clock = window.station.engine.use(lambda apparatus: apparatus.site.bench.clock).result()
    spin(3)
    engine, viewer, ticks, delays, ends = window.station.engine, window.viewer, [], [], {}

    def watch():
        ticks.append(time.perf_counter())
        frame = engine.snapshot.video.frame
        ends[id(frame.pixels)] = frame.time_s + engine.snapshot.rig.camera.exposure_ms / 1000

    def arrived(drawing):
        end = max(ends.get(id(pixels), 0) for pixels in drawing.subject.raw.values())
        QTimer.singleShot(0, lambda: delays.append(clock.now() - end))  # after the repaint

    connection = viewer.drawn.connect(arrived)
    row("live updates/s", drawings(window, 12, watch))
    viewer.drawn.disconnect(connection)
    row("capture, frames/s", engine.snapshot.video.frames_per_s)
    row("exposure to screen, ms: median, 95%", *(1000 * np.percentile(delays[3:], [50, 95])).round())
    row("longest stall, ms", round(1000 * np.diff(ticks).max()))
    row("status", window.status.rates.text())
    for mode in ("Disparity", "Refocus", "Mosaic", "Raw"):
        viewer.change(mode=mode)
        spin(2)
        row(f"live updates/s, {mode} tab", drawings(window, 4))
    viewer.change(mode="View")
    viewer.canvas.zoom_by(3)
    spin(2)
    row("live updates/s, zoomed three times", drawings(window, 4))
    viewer.recentre()
    spin(1)
    pause = partial(engine.set_live, None)
    if viewer.subject.portion:
        row("pause to full resolution, s", until_drawn(window, pause, lambda new: new.portion is None))
    engine.set_live("dynamic-live")
    row("align mode, updates/s", glimpses(window, 4))
    sweep = cycle(np.linspace(0, 1, 37))
    moves = {
        "viewpoint": lambda: viewer.change(viewpoint=(next(sweep), 0.3)),
        "crosshair": lambda: viewer.change(crosshair=(next(sweep), next(sweep))),
        "refocus": lambda: viewer.change(mode="Refocus", focus_px=next(sweep)),
    }
    for live in (True, False):
        engine.set_live("dynamic-live" if live else None)
        viewer.change(mode="View")
        spin(1.5)
        for name, move in moves.items():
            row(f"{name}, {'live' if live else 'paused'}, frames/s", drawings(window, 3, move))
    row("time lapse, s for each still", time_lapse(window))


def until_drawn(window, action, ready=lambda drawing: True):
    """Seconds from `action` to the next drawing that is `ready`."""
    start, before = time.perf_counter(), window.viewer.drawing
    action()
    while window.viewer.drawing is before or not ready(window.viewer.drawing):
        spin(0.002)
    return time.perf_counter() - start


def open_file(window, path):
    shown = window.viewer.subject

    def refined(drawing):
        return "-live" not in drawing.subject.field.provenance["decoder"]

    first = until_drawn(window, lambda: window.browser.open(path), lambda new: new.subject is not shown)
    return {"open, first picture": first, "open, best decoder": first + until_drawn(window, list, refined)}


def until_done(action, done):
    """Seconds from `action` until `done`."""
    start = time.perf_counter()
    action()
    while not done():
        spin(0.002)
    return time.perf_counter() - start


def export_views(window):
    dialog = window.outputs.export()
    dialog.path.setText(str(scratch(f"views-{window.viewer.subject.shape[0]}")))
    dialog.accept()


def compare_with_itself(window, path):
    page = window.pages.compare
    first = until_done(partial(window.browser.compare_with, path), lambda: page.shown)
    scored = first + until_done(list, lambda: page.result)
    window.browser.toggle_compare()
    return {"compare, first picture": first, "compare, PSNR and SSIM": scored}


class Stalls:
    """How long the window's thread is kept from its timers, from now on."""

    def __init__(self):
        self._ticks, self._timer = [time.perf_counter()], QTimer(interval=5)
        self._timer.timeout.connect(lambda: self._ticks.append(time.perf_counter()))
        self._timer.start()

    def longest(self):
        self._timer.stop()
        return np.diff(self._ticks).max()


def look_at_capture(window, shape):
    window.viewer.change(mode="View")
    spin(0.5)
    path = capture_file(shape)
    stalls = Stalls()
    taken = open_file(window, path)
    taken |= compare_with_itself(window, path)
    taken["export the views"] = until_done(
        partial(export_views, window), lambda: not window.outputs.worker.busy
    )
    taken["move the viewpoint"] = until_drawn(window, lambda: window.viewer.change(viewpoint=(0.2, 0.7)))
    for mode in ("Refocus", "Mosaic", "Disparity", "Raw"):
        taken[f"the {mode} tab"] = until_drawn(window, partial(window.viewer.change, mode=mode))
    return taken | {"longest stall": stalls.longest()}


def look_at_recording(window, frames):
    window.viewer.change(mode="View")
    spin(0.5)
    path = recording_file(frames)
    stalls = Stalls()
    taken = open_file(window, path)
    taken["seek"] = until_drawn(window, lambda: window.review.timeline.setValue(frames - 3))
    window.review.timeline.add_findings(
        [Finding("noise", "doubtful", "Noisy.", frames=tuple(range(1, frames, 2)))]
    )
    places = cycle(np.linspace(1, frames - 2, 97).astype(int).tolist())
    scrubbing = drawings(window, 2, lambda: window.review.timeline.setValue(next(places)))
    return taken | {"scrubbing, each picture": 1 / scrubbing, "longest stall": stalls.longest()}


def list_files(window, count):
    """Seconds until the library shows `count` captures."""
    window.preferences.folder = folder = scratch("library")
    folder.mkdir()
    original = capture_file((96, 128))
    for number in range(count):
        os.link(original, folder / f"capture-{number:04d}.h5")
    return until_done(window.menus.library.trigger, lambda: window.library.files.rowCount() >= count)


def time_lapse(window):
    """Seconds for each still of a time lapse, if they follow each other as fast as they can."""
    window.preferences.folder, lapse = scratch("lapse"), window.controller.time_lapse
    start = partial(lapse.start, window.controls.still_request(), window.preferences.folder, 0.01, 5)
    return until_done(start, lambda: not lapse.running) / 5


def soak(window, minutes):
    """200 stops, starts and decoder changes."""
    engine, models, samples = window.station.engine, cycle(["static-live", "dynamic-live"]), []
    for change in range(200):
        if change % 4 == 3:
            window.controls.live_model.textActivated.emit(next(models))
        else:
            engine.set_live(window.preferences.live_model if change % 4 else None)
        spin(minutes * 60 / 200 * (0.25 if change % 4 == 0 else 1.25))
        if change % 4:
            samples.append((change / 200 * minutes, memory_mb(), threading.active_count()))
        if change % 10 == 9:
            row("minute, MB", samples[-1][0], round(np.median([sample[1] for sample in samples[-8:]])))
    times, memory, threads = np.array(samples).T
    for name, chosen in (("minute two", (times >= 1) & (times < 2)), ("last minute", times >= minutes - 1)):
        row(name, f"{np.median(memory[chosen]):.0f} MB", f"{threads[chosen].max():.0f} threads")
    row("errors", window.notices.error.text() or "none")


if __name__ == "__main__":
    part, _, number = "".join(sys.argv[1:]).partition("=")
    application, main = open_window(None if part == "files" else RigChoice(simulate=True))
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # the window's own handler would only close the window
    if part == "files":
        row("library of 1000 files, s", list_files(main, 1000))
        main.menus.library.trigger()
        look_at_capture(main, (64, 64))
        table(
            {name: look_at_capture(main, shape) for name, shape in list(SHAPES.items())[: int(number or 3)]}
        )
        table({name: look_at_recording(main, frames) for name, frames in LENGTHS.items()})
    elif part == "soak":
        soak(main, float(number or 30))
    else:
        interact(main)
    main.close()
