"""Seconds from starting Python to the window's first picture and first light field, and to a command's end.

`first` is the very first start, with no kernel on the disk. The window needs a display; Xvfb will do.
`--beside` takes the `src` folder of another version, whose window is started in turn with this one's.
Python must have byte code for all packages, as it has after `pip install`.

Usage: start.py [window] [commands] [first] [first-decode] [--runs N] [--beside SRC]
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
import uuid
from functools import partial

from common import row, scratch

WINDOW = """
import sys, time
import lfrig.app.cli
from lfrig.app.window import launch

def run(*arguments):
    application, window = launch.open_window(*arguments)
    times = {}

    def note(drawing):
        times.setdefault("picture", time.time())
        if drawing.epis and "light field" not in times:
            times["light field"] = time.time()
            print(*times.values(), flush=True)
            window.close()

    window.viewer.drawn.connect(note)
    application.exec()

lfrig.app.window.run = run
sys.argv = ["lfrig", "--simulate"]
lfrig.app.cli.main()
"""
COMPILE_ALL = """
from lfrig.app.first_start import KERNEL_LIST
from lfrig.core.kernel_list import compile_missing
compile_missing(KERNEL_LIST, ["bench", "picture", "live"])
"""
SMALL_STILL = """
import sys, lfrig
from lfrig.drivers.simulated import Scene
with lfrig.Rig.simulated(Scene.procedural((240, 320))) as rig:
    rig.capture().save(sys.argv[1], overwrite=True)
"""


def python(*arguments, cold=False, source=None):
    """When it started, when it ended, and what it printed."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(scratch(uuid.uuid4().hex))} if cold else {})
    if source:
        environment["PYTHONPATH"] = source
    started = time.time()
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, env=environment
    )
    return started, time.time(), done.stdout


def start_window(**how):
    """Seconds to the first picture, and to the first light field."""
    started, _, printed = python("-c", WINDOW, **how)
    return [float(moment) - started for moment in printed.split()]


def report_starts(label, starts):
    medians = map(statistics.median, zip(*starts, strict=True))
    row(f"{label}, to the first picture; the first light field", *medians)


def time_command(label, runs, *words, cold=False):
    results = [python("-m", "lfrig", *words, cold=cold) for _ in range(runs)]
    row(label, statistics.median(ended - started for started, ended, _ in results))


def decoding_a_small_still():
    python("-c", SMALL_STILL, scratch("small.h5"))
    return "decode", scratch("small.h5"), "--out", scratch("views"), "--overwrite"


def window(runs, beside=None):
    sources = {"A later start": None} | ({beside: beside} if beside else {})
    python("-c", COMPILE_ALL)  # a window that closes at once would leave some for a stand-in
    for source in sources.values():
        start_window(source=source)
    taken = [[start_window(source=source) for source in sources.values()] for _ in range(runs)]
    for label, starts in zip(sources, zip(*taken, strict=True), strict=True):
        report_starts(label, starts)


def first(runs):
    report_starts("The very first start", [start_window(cold=True) for _ in range(runs)])


def commands(runs):
    time_command("`--help`", runs, "--help")
    time_command("`models`", runs, "models")
    time_command("`capture --simulate`", runs, "capture", scratch("still.h5"), "--simulate", "--overwrite")
    time_command("`info`", runs, "info", scratch("still.h5"))
    time_command("`decode` at 320×240", runs, *decoding_a_small_still())


def first_decode(runs):
    time_command("The very first `decode` at 320×240", runs, *decoding_a_small_still(), cold=True)


if __name__ == "__main__":
    parts = {"window": window, "commands": commands, "first": first, "first-decode": first_decode}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--beside")
    chosen = parser.parse_args()
    parts["window"] = partial(window, beside=chosen.beside)
    for name in chosen.parts:
        parts[name](chosen.runs)
