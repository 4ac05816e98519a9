"""Small and large files for the benchmarks to work on."""

import time
from dataclasses import replace

from common import scratch

# isort: split
import h5py
import numpy as np

import lfrig
from lfrig.capture.recorder import Recorder
from lfrig.core.checksums import row_checksums
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Scene
from lfrig.storage.container import ROW_BYTES
from lfrig.storage.frames import Frame, Verdict

SHAPES = {"320×240": (240, 320), "1384×1036": (1036, 1384), "5472×3648": (3648, 5472)}
LENGTHS = {"10 frames": 10, "An hour": 43_200}
RECORDED_SHAPE = (48, 64)  # an hour at 1384×1036 would take 124 GB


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


def repeated(picture, shape):
    """A (y, x[, rgb]) picture side by side with itself, so that every size shows the same scene."""
    margins = [(0, wanted - extent) for wanted, extent in zip(shape, picture.shape, strict=False)]
    return np.pad(picture, [*margins, (0, 0)][: picture.ndim], "wrap")


def capture_of(shape, model="static"):
    """The bench would take minutes to paint a large scene, so a smaller capture is repeated."""
    painted = min(shape, SHAPES["1384×1036"])
    with lfrig.Rig.simulated(Scene.procedural(painted), clock=VirtualClock()) as rig:
        small = rig.capture(model)
    conditions = small.context.conditions
    camera = conditions.camera.model_copy(update={"roi": (0, 0, *shape[::-1])})
    return replace(
        small,
        context=replace(small.context, conditions=conditions.model_copy(update={"camera": camera})),
        frames=[replace(frame, pixels=repeated(frame.pixels, shape)) for frame in small.frames],
        black=np.stack([repeated(frame, shape) for frame in small.black]),
        repeat=repeated(small.repeat, shape),
    )


def capture_file(shape):
    return capture_of(shape).save(scratch(f"capture-{shape[0]}.h5"), overwrite=True)


def recording_file(frames):
    """A short recording, whose last two frames are repeated in the file: the recorder would take minutes."""
    with lfrig.Rig.simulated(Scene.procedural(RECORDED_SHAPE), clock=VirtualClock()) as rig:
        path = rig.record(scratch(f"recording-{frames}.h5"), frames=4, overwrite=True).path
    with h5py.File(path, "r+") as file:
        pair, rows = file["frames"][2:], np.resize(file["index"][2:], frames)
        rows["slot"] = rows["camera_id"] = np.arange(frames)
        rows["time_s"], rows["verdict"][:2] = rows["slot"] / 12, Verdict.GAP
        rows["row_crc32"] = row_checksums(rows.view(np.uint8).reshape(frames, -1)[:, :ROW_BYTES])
        for name in ("frames", "index"):
            file[name].resize(frames, axis=0)
        file["index"][:] = rows
        for number in range(frames):
            file["frames"].id.write_direct_chunk((number, 0, 0), pair[number % 2].data)
    return path
