"""Seconds and memory of the decoders and the commands, on small and large inputs.

Usage: sizes.py [PART[=OPTION,...]]...

    memory[=DECODER,...]    The peak of `lfrig decode`, from a capture of 5472×3648 to PNG views (`static`)
    decoders[=DECODER,...]  Time per pixel from mosaics to 8-bit views, at each size (every shipped decoder)
    colour[=DECODER,...]    The same from frames in full colour (`static` and `static-live`)
    stills[=HOW_MANY_SIZES] Commands on a capture of each size
    recordings              Commands on a recording of 10 frames, and on one of an hour
    commands                Those that need no file

Without a part it runs them all. A decoder is a name or a path.
"""

import multiprocessing
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from common import memory_mb, row, scratch, seconds, table

# isort: split
import numpy as np
from inputs import LENGTHS, SHAPES, capture_file, capture_of, recording_file, repeated

import lfrig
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


def memory(*names):
    row("`lfrig decode` to PNG views at 5472×3648", "Peak memory", "Time")
    for name in names or ["static"]:
        path = capture_of(LARGE, name).save(scratch("large.h5"), overwrite=True)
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


def still_commands(shape):
    path = capture_file(shape)

    def export(name, *options):
        live = ("--model", "static-live", "--lens", "25,1.4,6.45,500")
        return command("export", path, *live, "--out", scratch(name), "--overwrite", *options)

    return {
        "`info`": command("info", path),
        "`decode` with `static`, to PNG views": command("decode", path, "--out", scratch("a"), "--overwrite"),
        "`export` PNG views": export("views"),
        "`export` depth": export("depth.tif", "--format", "depth"),
        "`export` a point cloud": export("cloud.ply"),
        "`export` a figure": export("figure.pdf"),
        "`compare` with those views": command("compare", path, scratch("views"), "--model", "static-live"),
    }


def stills(count=3):
    table({name: still_commands(shape) for name, shape in list(SHAPES.items())[: int(count)]})


def recording_commands(frames):
    path = recording_file(frames)

    def export(name, *options):
        return command("export", path, "--out", scratch(name), "--overwrite", *options)

    return {
        "`info`": command("info", path),
        "`export` frame times": export("times.csv"),
        "`export` 8 light fields": export("part.npy", "--frames", "1:9"),
        "`export` a trimmed recording": export("part.h5", "--frames", "1:1000"),
    }


def recordings():
    table({name: recording_commands(frames) for name, frames in LENGTHS.items()})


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
