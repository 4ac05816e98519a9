"""A recording to PNG views and to a movie, beside its decoding alone: seconds for each light field.

Usage: exports.py [MODEL [RECORDING.h5]]. By default `dynamic-live`, on the bench's moving street.
"""

import shutil
import statistics
import sys
import time

from common import row, scratch

# isort: split
import numpy as np

import lfrig
from lfrig.drivers.clock import VirtualClock

FRAMES, RUNS = 14, 3


def street_recording():
    with lfrig.Rig.simulated(clock=VirtualClock()) as rig:
        rig.bench.play(True)
        return rig.record(scratch("take.h5"), frames=FRAMES).path


def main(model="dynamic-live", path=None):
    out = scratch("out")
    with lfrig.open_recording(path or street_recording()) as recording:
        count = len(recording.frames_for(model))

        def decode(draw):
            for _, field in recording.light_fields(model):
                draw(field)

        works = {
            "Decoding, with all 8-bit views": lambda: decode(lambda field: field.views(np.uint8)),
            "Decoding, with the central view": lambda: decode(lambda field: field.view(2, 2)),
            "To an MP4": lambda: lfrig.export(recording, out / "a.mp4", model=model),
            "To PNG views": lambda: lfrig.export(recording, out / "views", model=model),
        }
        for name in ("a.mp4", "views"):  # loads what each needs
            lfrig.export(recording, scratch(name), model=model, frames=slice(0, 2))
        row("", "Seconds", "Processor seconds", "MB")
        for name, work in works.items():
            runs = []
            for _ in range(RUNS):
                out.mkdir()
                wall, processor = time.perf_counter(), time.process_time()
                work()
                runs.append((time.perf_counter() - wall, time.process_time() - processor))
                size = sum(file.stat().st_size for file in out.rglob("*.*"))
                shutil.rmtree(out)
            figures = [*map(statistics.median, zip(*runs, strict=True)), size / 1e6]
            row(name, *(f"{figure / count:.3f}" for figure in figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
