"""Small and large files for the benchmarks to work on."""

import time

from common import scratch

# isort: split
import lfrig
from lfrig.capture.recorder import Recorder
from lfrig.drivers.simulated import Scene
from lfrig.storage.frames import Frame, Verdict

SHAPES = {"320×240": (240, 320), "1384×1036": (1036, 1384), "5472×3648": (3648, 5472)}
LENGTHS = {"10 frames": 10, "An hour": 43_200}
RECORDED_SHAPE = (120, 160)  # an hour at 1384×1036 would take 124 GB


def write_quickly(rig, frames, path):
    """Record one pair of frames over and over, and return the frames per second."""
    capture = rig.capture("dynamic")
    recorder = Recorder(path, capture.context, capture.black, frames=frames, overwrite=True)
    start = time.perf_counter()
    for index in range(frames):
        verdict = Verdict.GOOD if index > 1 else Verdict.GAP
        recorder.offer(Frame(capture.frames[index % 2].pixels, index % 2, index, index / 12, index, verdict))
        while recorder.captured - recorder.written > 20:
            time.sleep(0.001)
    recorder.wait()
    return frames / (time.perf_counter() - start)


def capture_file(shape):
    with lfrig.Rig.simulated(Scene.procedural(shape)) as rig:
        return rig.capture().save(scratch(f"capture-{shape[0]}.h5"))


def recording_file(frames):
    path = scratch(f"recording-{frames}.h5")
    with lfrig.Rig.simulated(Scene.procedural(RECORDED_SHAPE)) as rig:
        write_quickly(rig, frames, path)
    return path
