"""From a colour camera's counts to all 8-bit views at 1384×1036, beside the papers' network.

That runs in float32 ONNX Runtime, on frames that are in colour already.

Usage: decoders.py [NAME...]
"""

import sys
from itertools import pairwise

from common import row, seconds

# isort: split
import numpy as np
import onnxruntime

import lfrig
from lfrig.drivers.simulated import Scene
from lfrig.lightfield.mosaic import to_mosaic
from lfrig.models import graphs
from lfrig.models.catalog import shipped_names
from lfrig.models.chainer import paper_model
from lfrig.models.evaluation import shift

OFFSET, SPAN = 1024, 64_496


def coded_frames(decoder, shape=(1036, 1384)):
    scene, rng = Scene.procedural(shape, decoder.recipe.grid), np.random.default_rng(0)
    weights = decoder.patterns.reshape(len(decoder.patterns), -1) / np.float32(65535 * scene.grid**2)
    frames = sum(weights[:, view, None, None, None] * scene.backdrop(view) for view in range(scene.grid**2))
    if decoder.recipe.timing == "v-shape":
        frames = np.stack([shift(frame, 2 * time, time) for time, frame in enumerate(frames, -1)])
    return frames + rng.standard_normal(frames.shape, np.float32) * np.float32(0.005)


def raw_counts(decoder, shape=(1036, 1384)):
    return np.uint16(to_mosaic(coded_frames(decoder, shape), "RGGB").clip(0, 1) * SPAN + OFFSET)


def from_counts(decoder, counts):
    frames = [np.subtract(frame, OFFSET, dtype=np.float32) / SPAN for frame in counts]
    return decoder.decode(frames, bayer="RGGB").views(np.uint8)


def baseline_seconds(frames):
    """Whole frames, one colour at a time, with default session options. Weights do not change the time."""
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
    colours = [{"paper.input": np.ascontiguousarray(frames[None, ..., colour])} for colour in range(3)]
    session.run(None, colours[0])
    return seconds(lambda: [session.run(None, colour) for colour in colours], 1, warm=False)


if __name__ == "__main__":
    baseline = baseline_seconds(coded_frames(lfrig.load_decoder("static")))
    row("the papers' network", "CPU float32", f"{baseline * 1000:.0f} ms", "1×")
    for name in sys.argv[1:] or shipped_names():
        decoder = lfrig.load_decoder(name)
        counts = raw_counts(decoder)
        taken = seconds(lambda d=decoder, c=counts: from_counts(d, c), 21 if "live" in name else 3)
        row(name, decoder.provider, f"{taken * 1000:.0f} ms", f"{baseline / taken:.1f}×")
