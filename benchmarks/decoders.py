"""From a colour camera's raw counts in a file to all 8-bit views at 1384×1036, beside the papers' network.

That runs in float32 ONNX Runtime, on frames that are in memory and in colour already. Each of three runs
times it and then every decoder, so that other load on the host affects both alike. The table has the medians,
and last each run's ratio.

Usage: decoders.py [NAME...]
"""

import platform
import statistics
import sys
from itertools import cycle, pairwise
from pathlib import Path

from common import row, scratch, seconds

# isort: split
import numpy as np
import onnxruntime

import lfrig
from lfrig.core.cores import CORES
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Scene
from lfrig.models import graphs
from lfrig.models.catalog import shipped_names
from lfrig.models.chainer import paper_model

SHAPE = (1036, 1384)
RUNS = 3
RECORDED_FRAMES = 12


def processor():
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.processor()}, {CORES} cores"


def raw_file(decoder, shape):
    """A recording for a dynamic decoder, and a capture for any other."""
    path, grid = scratch(f"{decoder.name}.h5"), decoder.recipe.grid
    with lfrig.Rig.simulated(Scene.procedural(shape, grid), grid=grid, seed=0, clock=VirtualClock()) as rig:
        if decoder.recipe.timing == "v-shape":
            rig.record(path, frames=RECORDED_FRAMES, model=decoder)
        else:
            rig.capture(decoder).save(path)
    return path


def decoder_seconds(decoder, path):
    """To read, correct, inspect and decode the frames of an open file, and to draw every view."""
    with lfrig.open_recording(path) as recording:
        # Neighbouring light fields share frames, which would then be read only once.
        frames = cycle(recording.frames_for(decoder)[::3].tolist())
        repeats = 9 if decoder.recipe.network == "live" else 1
        return seconds(lambda: recording.light_field(next(frames), decoder).views(np.uint8), repeats)


def baseline_seconds(shape):
    """Whole frames, one colour at a time, with default session options. Values do not change the time."""
    rng = np.random.default_rng(0)

    def layers(widths, size):
        return [
            (rng.normal(0, (a * size * size / 2) ** -0.5, (b, a, size, size)).astype("f4"), np.zeros(b, "f4"))
            for a, b in pairwise(widths)
        ]

    graph = paper_model(None, layers([2, 5, 12, 25], 5), layers([25, *[64] * 19, 25], 3)).graph
    session = onnxruntime.InferenceSession(
        graphs.to_model(graph).SerializeToString(), providers=["CPUExecutionProvider"]
    )
    colours = [{"paper.input": rng.random((1, 2, *shape), np.float32)} for _ in range(3)]
    session.run(None, colours[0])
    return seconds(lambda: [session.run(None, colour) for colour in colours], 1, warm=False)


def main(names, shape=SHAPE):
    decoders = [lfrig.load_decoder(name) for name in names]
    paths = [raw_file(decoder, shape) for decoder in decoders]
    runs = [[baseline_seconds(shape), *map(decoder_seconds, decoders, paths)] for _ in range(RUNS)]
    baselines, *by_decoder = zip(*runs, strict=True)
    print(processor())
    row("the papers' network", "CPU float32", f"{statistics.median(baselines) * 1000:.0f} ms", "1×", "")
    for decoder, times in zip(decoders, by_decoder, strict=True):
        ratios = [baseline / taken for baseline, taken in zip(baselines, times, strict=True)]
        each = ", ".join(f"{ratio:.1f}" for ratio in ratios)
        taken = statistics.median(times)
        row(
            decoder.name,
            decoder.provider,
            f"{taken * 1000:.0f} ms",
            f"{statistics.median(ratios):.1f}×",
            each,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or shipped_names())
