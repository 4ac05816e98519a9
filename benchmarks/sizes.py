"""Features through Python and the command line, from 320×240 to 20 megapixels."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from common import memory_mb, row, scratch, seconds

# isort: split
import numpy as np

import lfrig
from lfrig.drivers.simulated import Scene

SHAPES = [(240, 320), (1036, 1384), (3648, 5472)]


def decode_alone(name, shape):
    decoder = lfrig.load_decoder(name)
    frames = np.random.default_rng(0).random((len(decoder.patterns), *shape, 3), np.float32)
    decoder.decode(frames[:, :64, :64]).views(np.uint8)
    return seconds(lambda: decoder.decode(frames).views(np.uint8), 1, warm=shape[0] < 2000), memory_mb(
        "VmHWM"
    )


def command(*words):
    return seconds(
        lambda: subprocess.run(
            [sys.executable, "-m", "lfrig", *map(str, words)], check=True, capture_output=True
        ),
        1,
        warm=False,
    )


def features(shape):
    with lfrig.Rig.simulated(Scene.procedural(shape)) as rig:
        taken = {"capture and save": seconds(lambda: rig.capture().save(scratch("a.h5"), overwrite=True), 1)}
        field = rig.capture().light_field("static-live")
    taken["one view and both EPIs"] = seconds(lambda: (field.view(1.5, 2), field.epi(y=9), field.epi(x=9)), 3)
    taken["refocus"] = seconds(lambda: field.refocus(1.3), 3)
    taken["disparity"] = seconds(field.disparity, 1, warm=False)
    taken["export PNG views"] = seconds(
        lambda: lfrig.export(field, scratch("views"), overwrite=True), 1, warm=False
    )
    taken["import PNG views"] = seconds(
        lambda: lfrig.read_light_field(scratch("views"), flip="none"), 1, warm=False
    )
    taken["`lfrig info`"] = command("info", scratch("a.h5"))
    taken["`lfrig decode` to PNG"] = command(
        "decode", scratch("a.h5"), "--out", scratch("views"), "--overwrite"
    )
    return taken


if __name__ == "__main__":
    row("", *(f"{width}×{height}" for height, width in SHAPES))
    for name in ("static-live", "dynamic-live", "static"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            row(
                name,
                *(
                    f"{time:.3f} s, {peak / 1000:.2f} GB"
                    for time, peak in pool.map(decode_alone, [name] * 3, SHAPES)
                ),
            )
    features((64, 64))
    columns = [features(shape) for shape in SHAPES]
    for feature in columns[0]:
        row(feature, *(f"{column[feature]:.3f} s" for column in columns))
    row("`lfrig --help`", f"{command('--help'):.2f} s")
    row("`lfrig capture --simulate`", f"{command('capture', scratch('b.h5'), '--simulate'):.2f} s")
    row("`lfrig calibrate --misaligned 1`", f"{command('calibrate', '--misaligned', 1):.2f} s")
