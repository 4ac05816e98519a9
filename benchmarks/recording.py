"""The scheduler's rate, the recorder's, a long recording, and kills.

Usage: recording.py [rates] [long[=MINUTES]] [kills]
"""

import sys
from itertools import count

from common import memory_mb, row, scratch, seconds

# isort: split
import numpy as np
from inputs import write_quickly
from kill_recorder import kill_and_check

import lfrig
from lfrig.capture.preview import Preview
from lfrig.drivers.simulated import Faults


def rates():
    for exposure_ms, delay in ((40, 2), (10, 1), (25, 3), (50, 2), (100, 5)):
        with lfrig.Rig.simulated(faults=Faults(delay_refreshes=delay)) as rig:
            rig.configure(exposure_ms=exposure_ms)
            recorder = rig.record(scratch("rate.h5"), 4, overwrite=True)
            with lfrig.open_recording(recorder.path) as recording:
                rate = recording.info()["frames_per_s"]
            row(
                f"{exposure_ms} ms, delay {delay}",
                float(rate),
                f"{rate / rig.expected_frames_per_s:.1%} of {rig.expected_frames_per_s:.2f}",
            )
    with lfrig.Rig.simulated() as rig:
        row("recorder alone, frames/s", write_quickly(rig, 900, scratch("fast.h5")))


def long(minutes=10):
    path, memory = scratch("long.h5"), []
    with lfrig.Rig.simulated() as rig:
        stream = rig.stream("dynamic-live")
        preview = Preview(stream, lfrig.load_decoder("dynamic-live"))
        recorder = stream.record(path, 60 * float(minutes))
        while not recorder.wait(5):
            memory.append(memory_mb())
        row("preview, light fields/s", preview.fields_per_s)
        preview.stop()
    row("memory by fifths, MB", *(f"{np.median(part):.0f}" for part in np.array_split(memory, 5)))
    row("opening, s", f"{seconds(lambda: lfrig.open_recording(path).close(), 1, warm=False):.3f}")
    with lfrig.open_recording(path) as recording:
        print(
            {
                key: recording.info()[key]
                for key in (
                    "frames",
                    "lost_frames",
                    "frames_per_s",
                    "light_fields",
                    "uneven_windows",
                    "complete",
                )
            }
        )
        places = np.random.default_rng(0).choice(recording.decodable, 30)
        turn = count()
        taken = seconds(lambda: recording.light_field(int(places[next(turn)]), live=True).view(2, 2), 21)
        row("any frame, s", f"{taken:.3f}")
    path.unlink()


def kills():
    reported = [
        kill_and_check(scratch(f"kill{index}.h5"), wait)
        for index, wait in enumerate(np.random.default_rng(0).uniform(0, 0.3, 100))
    ]
    row("100 kills, every file whole; frames reported", min(reported), max(reported))


if __name__ == "__main__":
    for part in sys.argv[1:] or ["rates", "long", "kills"]:
        name, *options = part.split("=")
        {"rates": rates, "long": long, "kills": kills}[name](*options)
