"""A simulated bench, set up as a rig."""

import os
from pathlib import Path
from typing import get_args

import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.calibration.timing import Timing
from lfrig.capture.devices import Devices
from lfrig.capture.scheduler import PanelScheduler
from lfrig.capture.shutter import Shutter
from lfrig.capture.site import Site
from lfrig.core.arguments import as_whole, require_type, wrong_argument
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Ask, Prompt
from lfrig.drivers.clock import Clock
from lfrig.drivers.simulated import Bench, Faults, Scene
from lfrig.drivers.simulated.scene import DEEP
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.instrument import Bayer, CameraSettings

SceneChoice = str | os.PathLike[str] | LightField | Array | Scene | None
WHITE_FILL = 0.97
# White nearly fills the sensor in 50 ms, which spans whole periods of the panel and of either mains.
MISALIGNED_LAMP = 0.92
MAX_GRID = 17
# Measuring a dark frame or the lens leaves an aligned bench in no need of calibration.
_HARMLESS = {"created", "camera", "panel", "dark_clipped", "read_noise", "geometry"}


class BenchSite(Site):
    """The bench places targets, moves the scene during video, and stores nothing."""

    simulated = True

    def __init__(
        self,
        scene: SceneChoice = None,
        misaligned: int | None = None,
        *,
        grid: int = 5,
        flip: str | None = None,
        faults: Faults | None = None,
        bayer: Bayer | None = "RGGB",
        seed: int | None = None,
        clock: Clock | None = None,
    ) -> None:
        """The parameters are those of `Rig.simulated`."""
        require_type("faults", faults, Faults | None, "a Faults")
        require_type("clock", clock, Clock | None, "a Clock")
        require_type("flip", flip, str | None, "rows, columns, both or none")
        if not (bayer is None or (isinstance(bayer, str) and bayer in get_args(Bayer))):
            raise wrong_argument("bayer", f"None or one of {', '.join(get_args(Bayer))}", bayer)
        for name, value in (("misaligned", misaligned), ("seed", seed)):
            if value is not None and as_whole(name, value) < 0:
                raise LfrigError(f"`{name}` is a seed, and must be zero or more.")
        if not 2 <= as_whole("grid", grid) <= MAX_GRID:
            raise LfrigError(f"The bench takes grids of 2 to {MAX_GRID} views a side, not {grid}.")

        # Without faults it needs no calibration, and lights itself.
        self.needs_calibration = misaligned is not None or faults is not None
        if misaligned is not None:
            faults = faults or Faults.random(misaligned)
        self.bench = bench = Bench(
            _scene(scene, grid, flip),
            faults,
            bayer=bayer,
            seed=(misaligned or 0) if seed is None else seed,
            clock=clock,
        )
        if misaligned is None:
            # The defaults already suit an aligned bench, but for their cautious settle time.
            known = bench.faults
            timing = Timing(
                rows=bench.scene.shape[0], bits=16, late_ms=known.rolling_ms, swap_waits=known.swap_blocks
            )
            calibration = Calibration(settle_ms=known.settle_ms, hold_ms=known.delay_ms, timing=timing)
        else:
            calibration, bench.lamp = Calibration(), MISALIGNED_LAMP
        self._history: list[Calibration] = []
        super().__init__(self._devices, calibration)

    def answer(self, prompt: Prompt) -> int:
        return self.bench.answer(prompt)

    def keep_calibration(self, calibration: Calibration) -> None:
        before, after = (each.model_dump(exclude=_HARMLESS) for each in (self.calibration, calibration))
        self.needs_calibration |= before != after
        self.calibration = calibration
        self._history.insert(0, calibration)

    def calibration_history(self) -> list[Calibration]:
        return list(self._history)

    def choose_calibration(self, calibration: Calibration) -> None:
        self.calibration = calibration

    def keep_settings(self, serial: str, settings: CameraSettings) -> None:
        """The saved profile is the real rig's."""

    def light_for(self, brightest_mean: float) -> None:
        """So that white almost fills the sensor at the default exposure."""
        if not self.needs_calibration:
            leakage = self.bench.faults.leakage
            self.bench.lamp = WHITE_FILL / (brightest_mean * (1 - leakage) + leakage * 1.6)

    def set_filming(self, filming: bool) -> None:
        self.bench.play(filming)

    def place_target(self, prompt: Prompt) -> None:
        self.bench.answer(prompt)

    def clear_targets(self) -> None:
        self.bench.place(self.bench.scene)

    def _devices(self, ask: Ask) -> Devices:
        shutter = Shutter(self.bench.camera, self.bench.clock, CameraSettings())
        devices = Devices(shutter, PanelScheduler(shutter, self.bench.panel))
        devices.cleanup.callback(self.bench.camera.close)
        return devices


def _scene(scene: SceneChoice, grid: int, flip: str | None) -> Scene:
    if isinstance(scene, str | os.PathLike):
        if os.fspath(scene) == "deep" and not Path(scene).exists():
            return Scene.procedural(grid=grid, depth=DEEP)
        from lfrig.lightfield.formats.reading import read_light_field  # slow to import

        scene = read_light_field(scene, flip=flip, central=grid)
    if isinstance(scene, np.ndarray):
        scene = ArrayField(scene, "srgb" if scene.dtype == np.uint8 else "linear")
    if isinstance(scene, LightField):
        scene = Scene.from_field(scene.central(grid))
    require_type("scene", scene, Scene | None, "a path, a LightField or an array of views")
    return scene or Scene.procedural(grid=grid)
