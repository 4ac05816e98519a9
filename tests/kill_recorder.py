"""Kill a process that is recording, and check what its file holds. The benchmarks use this too."""

import multiprocessing
import os
import time
from itertools import count

import numpy as np

import lfrig
from lfrig.capture.recorder import Recorder
from lfrig.drivers.simulated import Scene
from lfrig.storage.frames import Frame, Verdict


def numbered_frame(index):
    return np.random.default_rng(index).integers(65536, size=(48, 64), dtype=np.uint16)


def _record(path, reported):
    with lfrig.Rig.simulated(Scene.flat((48, 64), 5, 0.5)) as rig:
        capture = rig.capture("dynamic-live")
    recorder = Recorder(path, capture.context, capture.black)
    for index in count():
        recorder.offer(Frame(numbered_frame(index), index % 2, index, index / 12, index, Verdict.GOOD))
        while recorder.captured - recorder.written > 3:
            reported.value = recorder.written
            time.sleep(0)


def kill_and_check(path, after_s):
    """Returns how many frames were reported written."""
    context = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
    context.set_forkserver_preload(["lfrig.capture.rig"])
    reported = context.RawValue("q", 0)
    process = context.Process(target=_record, args=(path, reported))
    process.start()
    while not reported.value and process.is_alive():
        time.sleep(0.01)
    time.sleep(after_s)
    process.kill()
    process.join()
    with lfrig.open_recording(path) as recording:
        assert len(recording) >= reported.value > 0
        assert not recording.complete and "stopped without closing" in recording.reason
        assert all(
            np.array_equal(recording.frame(index).pixels, numbered_frame(index))
            for index in range(len(recording))
        )
    return reported.value
