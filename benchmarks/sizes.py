"""Seconds and memory for each feature through Python and the command line, on small and large inputs.

Usage: sizes.py [PART[=OPTION,...]]...

    memory[=DECODER,...]    The peak of `lfrig decode`, from a capture of 5472×3648 to PNG views (`static`)
    decoders[=DECODER,...]  Time per pixel from mosaics to 8-bit views, at each size (every shipped decoder)
    colour[=DECODER,...]    The same from frames in full colour (`static` and `static-live`)
    stills[=HOW_MANY_SIZES], recordings, commands

Without a part it runs them all. A decoder is a name or a path.
"""

import multiprocessing
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from common import memory_mb, row, scratch, seconds, table

# isort: split
import numpy as np
from inputs import LENGTHS, SHAPES, recording_file

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Scene
from lfrig.lightfield.mosaic import to_mosaic
from lfrig.models.catalog import shipped_names

SMALL, USUAL, LARGE = SHAPES.values()
# The system's own count of a child's peak starts from its parent's, so the child reports for itself.
WITH_STATUS = """
import atexit, runpy
atexit.register(lambda: print(open("/proc/self/status").read()))
runpy.run_module("lfrig", run_name="__main__")
"""


def once(work):
    return seconds(work, 1, warm=False)


def command(*words):
    arguments = [sys.executable, "-m", "lfrig", *map(str, words)]
    return once(lambda: subprocess.run(arguments, check=True, capture_output=True))


def repeated(picture, shape):
    """A (y, x[, rgb]) picture side by side with itself, so that every size shows the same scene."""
    margins = [(0, wanted - extent) for wanted, extent in zip(shape, picture.shape, strict=False)]
    return np.pad(picture, [*margins, (0, 0)][: picture.ndim], "wrap")


def large_capture(name):
    """The bench would take minutes to paint so large a scene, so a small capture is repeated."""
    with lfrig.Rig.simulated(Scene.procedural(SMALL), clock=VirtualClock()) as rig:
        small = rig.capture(name)
    conditions = small.context.conditions
    camera = conditions.camera.model_copy(update={"roi": (0, 0, *LARGE[::-1])})
    return replace(
        small,
        context=replace(small.context, conditions=conditions.model_copy(update={"camera": camera})),
        frames=[replace(frame, pixels=repeated(frame.pixels, LARGE)) for frame in small.frames],
        black=np.stack([repeated(frame, LARGE) for frame in small.black]),
        repeat=repeated(small.repeat, LARGE),
    )


def memory(*names):
    row("`lfrig decode` to PNG views at 5472×3648", "Peak memory", "Time")
    for name in names or ["static"]:
        path = large_capture(name).save(scratch("large.h5"), overwrite=True)
        words = ["decode", path, "--model", name, "--out", scratch("large"), "--overwrite"]
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", WITH_STATUS, *words], check=True, stdout=subprocess.PIPE)
        peak_kb = int(re.search(rb"VmHWM:\s+(\d+)", done.stdout)[1])
        row(name, f"{peak_kb * 1024 / 1e9:.2f} GB", f"{time.perf_counter() - start:.1f} s")


def small_frames(decoder):
    """In full colour, of a scene that stands still."""
    scene = Scene.procedural(SMALL, decoder.recipe.grid)
    views = np.array([scene.backdrop(view) for view in range(scene.grid**2)], np.float32) / 65535
    frames = np.tensordot(decoder.patterns.reshape(-1, scene.grid**2), views, 1) / scene.grid**2
    return np.float32(frames + np.random.default_rng(0).normal(0, 0.005, frames.shape))


def time_decoder(name, shape, bayer):
    """Seconds once it has decoded that size, seconds the first time, and the process's peak in GB."""
    decoder = lfrig.load_decoder(name)
    small = small_frames(decoder)
    small = to_mosaic(small, bayer) if bayer else small
    frames = [repeated(frame, shape) for frame in small]

    def decode(frames):
        decoder.decode(frames, bayer=bayer).views(np.uint8)

    decode(small)
    first = once(lambda: decode(frames))
    repeats = 1 if first > 10 else 5
    return seconds(lambda: decode(frames), repeats, warm=False), first, memory_mb("VmHWM") / 1000


def time_per_pixel(names, bayer):
    row("", *SHAPES, "Time per pixel, large over usual")
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            results = {
                shape: pool.submit(time_decoder, name, shape, bayer).result() for shape in SHAPES.values()
            }
        usual, large = (results[shape][0] / np.prod(shape) for shape in (USUAL, LARGE))
        cells = [f"{taken:.3g} s ({first:.3g}), {peak:.2f} GB" for taken, first, peak in results.values()]
        row(name, *cells, f"{large / usual - 1:+.0%}")


def decoders(*names):
    time_per_pixel(names or shipped_names(), "RGGB")


def colour(*names):
    time_per_pixel(names or ["static", "static-live"], None)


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
    parts = {part.__name__: part for part in (memory, decoders, colour, stills, recordings, commands)}
    for chosen in sys.argv[1:] or parts:
        name, _, options = chosen.partition("=")
        parts[name](*options.split(",") if options else ())
