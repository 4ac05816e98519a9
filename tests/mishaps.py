"""Video through a camera's mishaps, beside what each frame truly saw. The benchmarks use this too."""

from dataclasses import replace

import numpy as np
from calibration_truth import video

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Faults, Mishaps, Scene

KINDS = ("extra", "stale", "late", "dropped", "lost_trigger", "incomplete")


def run_video(frames, mishaps_at, **faults):
    """Each frame's slot and time, how many are mislabelled, and the period.

    `mishaps_at(slot)` gives the bench's mishaps for that slot.
    """
    faults = replace(Faults(first_frame_id=65_536 - frames // 2), **faults)
    with lfrig.Rig.simulated(Scene.flat((8, 8), 5, 0.5), faults=faults, clock=VirtualClock()) as rig:
        bench, running, period_s = rig.bench, video(rig), 1 / rig.status.frames_per_s
        pure = [bench.transmitted(frame.time_s, 40) for frame in running.lead_in[1:3]]
        bench.photograph = lambda start, state: (start, bench.transmitted(start, 40))  # in place of pixels
        slots, times, mislabelled = [], [], 0
        for slot in range(frames):
            bench.mishaps = mishaps_at(slot)
            if frame := next(running.frames):
                start, seen = frame.pixels
                mislabelled += (
                    abs(start - frame.time_s) > 1e-6 or np.abs(seen - pure[frame.pattern]).max() > 1e-5
                )
                slots.append(frame.slot)
                times.append(frame.time_s)
    return np.array(slots), np.array(times), mislabelled, period_s


def cost_of(kind, **faults):
    """Of one such mishap: the light fields that are lost, and how many the pause would have given besides."""
    slots, times, mislabelled, period_s = run_video(
        20, lambda slot: _Once(Mishaps(**{kind: 1})) if slot == 8 else Mishaps(), **faults
    )
    assert not mislabelled
    lost = 18 - np.count_nonzero(slots[2:] - slots[:-2] == 2)
    return lost, (times[-1] - times[0]) / period_s - 19


class _Once:
    """Mishaps that happen the first time that they can."""

    def __init__(self, mishaps):
        self._chances = dict(vars(mishaps))

    def __getattr__(self, name):
        chance, self._chances[name] = self._chances[name], 0
        return chance
