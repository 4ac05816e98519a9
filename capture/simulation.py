"""A simulated bench, set up as a rig."""

import os
from typing import Any

import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.capture.devices import Devices
from lfrig.capture.scheduler import PanelScheduler
from lfrig.capture.shutter import Shutter
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.drivers.simulated import Bench, Faults, Scene
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.formats import read_light_field
from lfrig.lightfield.instrument import CameraSettings

SceneChoice = str | os.PathLike[str] | LightField | Array | Scene | None
WHITE_FILL = 0.97
# White nearly fills the sensor in 50 ms, which spans whole periods of the panel and of either mains.
MISALIGNED_LAMP = 0.92


def make_bench(
    scene: SceneChoice, misaligned: int | None, grid: int, flip: str | None, **options: Any
) -> Bench:
    if isinstance(scene, str | os.PathLike):
        scene = read_light_field(scene, flip=flip, central=grid)
    if isinstance(scene, np.ndarray):
        scene = ArrayField(scene, "srgb" if scene.dtype == np.uint8 else "linear")
    if isinstance(scene, LightField):
        scene = Scene.from_field(scene.central(grid))
    if misaligned is not None:
        if misaligned < 0:
            raise LfrigError("The seed of a misaligned bench must be zero or more.")
        options = {"faults": Faults.random(misaligned), "seed": misaligned} | options
    bench = Bench(scene or Scene.procedural(grid=grid), **options)
    if misaligned is not None:
        bench.lamp = MISALIGNED_LAMP
    return bench


def bench_devices(bench: Bench) -> Devices:
    shutter = Shutter(bench.camera, bench.clock, CameraSettings())
    return Devices(shutter, PanelScheduler(shutter, bench.panel))


def ideal_calibration(bench: Bench) -> Calibration:
    """The defaults already suit an aligned bench, but for their cautious settle time."""
    return Calibration(settle_ms=bench.faults.settle_ms, hold_ms=bench.faults.delay_ms)


def suit_lamp(bench: Bench, brightest_mean: float) -> None:
    """Light the aligned bench so that white almost fills the sensor at the default exposure."""
    leakage = bench.faults.leakage
    bench.lamp = WHITE_FILL / (brightest_mean * (1 - leakage) + leakage * 1.6)
