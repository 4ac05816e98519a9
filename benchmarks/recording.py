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
from lfrig.capture.engine import Engine
from lfrig.capture.requests import RecordingRequest
from lfrig.capture.simulation import BenchSite
from lfrig.drivers.simulated import Faults


def rates():
    for exposure_ms, delay in ((40, 2), (10, 1), (25, 3), (50, 2), (100, 5)):
        with lfrig.Rig.simulated(faults=Faults(delay_refreshes=delay)) as rig:
            rig.configure(exposure_ms=exposure_ms)
            take = rig.record(scratch("rate.h5"), 4, overwrite=True)
            with lfrig.open_recording(take.path) as recording:
                rate = recording.info()["frames_per_s"]
            row(
                f"{exposure_ms} ms, delay {delay}",
                float(rate),
                f"{rate / rig.status.frames_per_s:.1%} of {rig.status.frames_per_s:.2f}",
            )
    with lfrig.Rig.simulated() as rig:
        row("recorder alone, frames/s", write_quickly(rig, 900, scratch("fast.h5")))


def long(minutes=10):
    path, memory = scratch("long.h5"), []
    engine = Engine()
    engine.open(BenchSite)
    engine.record(RecordingRequest(path, 60 * float(minutes), model="dynamic-live"), live=True).result()
    while not engine.wait_for(lambda snapshot: snapshot.take.ended, 5):
        memory.append(memory_mb())
    row("preview, light fields/s", engine.snapshot.video.fields_per_s)
    engine.close()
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
