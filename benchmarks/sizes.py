"""Seconds for each feature through Python and the command line, on small and large inputs.

Usage: sizes.py [decoders] [stills[=HOW_MANY_SIZES]] [recordings] [commands]
"""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from common import memory_mb, row, scratch, seconds, table

# isort: split
import numpy as np
from inputs import LENGTHS, SHAPES, recording_file

import lfrig
from lfrig.drivers.simulated import Scene


def once(work):
    return seconds(work, 1, warm=False)


def command(*words):
    arguments = [sys.executable, "-m", "lfrig", *map(str, words)]
    return once(lambda: subprocess.run(arguments, check=True, capture_output=True))


def decode_alone(name, shape):
    """Seconds, with the core-seconds that the system took to supply memory, and the peak of that."""
    decoder = lfrig.load_decoder(name)
    frames = np.random.default_rng(0).random((len(decoder.patterns), *shape), np.float32)
    repeats = 5 if "live" in name else 1
    decoder.decode(frames, bayer="RGGB").views(np.uint8)
    before = os.times().system
    taken = seconds(lambda: decoder.decode(frames, bayer="RGGB").views(np.uint8), repeats, warm=False)
    system = (os.times().system - before) / repeats
    return f"{taken:.3g} s ({system:.2f}), {memory_mb('VmHWM') / 1000:.2f} GB"


def decoders():
    row("", *SHAPES)
    for name in ("static-live", "dynamic-live", "static"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            row(name, *pool.map(decode_alone, [name] * len(SHAPES), SHAPES.values()))


def still_features(shape):
    path, views = scratch("still.h5"), scratch("views")
    with lfrig.Rig.simulated(Scene.procedural(shape)) as rig:
        taken = {"capture and save": seconds(lambda: rig.capture().save(path, overwrite=True), 1)}
        field = rig.capture().light_field("static-live")
    taken["one view and both EPIs"] = seconds(lambda: (field.view(1.5, 2), field.epi(y=9), field.epi(x=9)), 3)
    taken["refocus"] = seconds(lambda: field.refocus(1.3), 3)
    taken["disparity"] = once(field.disparity)
    taken["export PNG views"] = once(lambda: lfrig.export(field, views, overwrite=True))
    taken["import PNG views"] = once(lambda: lfrig.read_light_field(views))
    taken["export an orbit movie"] = once(lambda: lfrig.export(field, scratch("orbit.mp4"), overwrite=True))
    taken["`lfrig info`"] = command("info", path)
    taken["`lfrig decode` to PNG views"] = command("decode", path, "--out", views, "--overwrite")
    return taken


def stills(count=3):
    still_features((64, 64))
    table({name: still_features(shape) for name, shape in list(SHAPES.items())[: int(count)]})


def recording_features(frames):
    path = recording_file(frames)
    taken = {"open": seconds(lambda: lfrig.open_recording(path).close())}
    with lfrig.open_recording(path) as recording:
        taken["decode one frame"] = seconds(lambda: recording.light_field(frames // 2).views())
    taken["`lfrig info`"] = command("info", path)
    taken["`lfrig export` frame times"] = command("export", path, "--out", scratch("t.csv"), "--overwrite")
    taken["`lfrig decode` 8 frames"] = command(
        "decode", path, "--frames", "1:9", "--out", scratch("part.npy"), "--overwrite"
    )
    return taken


def recordings():
    table({name: recording_features(frames) for name, frames in LENGTHS.items()})


def commands():
    row("`lfrig --help`", command("--help"))
    row("`lfrig models`", command("models"))
    row("`lfrig capture --simulate`", command("capture", scratch("new.h5"), "--simulate"))
    row(
        "`lfrig record --simulate --seconds 2`",
        command("record", scratch("a.h5"), "--simulate", "--seconds", 2),
    )
    row("`lfrig calibrate --misaligned 1`", command("calibrate", "--misaligned", 1))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (decoders, stills, recordings, commands)}
    for chosen in sys.argv[1:] or parts:
        name, *options = chosen.split("=")
        parts[name](*options)
