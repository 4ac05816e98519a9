"""The world that the simulated panel and camera share."""

import math
from collections import deque
from functools import cached_property

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.prompts import Prompt
from lfrig.drivers.board import POSES
from lfrig.drivers.clock import BenchClock, Clock
from lfrig.drivers.simulated.devices import SimulatedCamera, SimulatedPanel
from lfrig.drivers.simulated.faults import PANEL, Faults, Mishaps
from lfrig.drivers.simulated.imaging import Imager
from lfrig.drivers.simulated.lens import PAPERS_LENS, board_scene
from lfrig.drivers.simulated.optics import BANDS, Optics
from lfrig.drivers.simulated.scene import Scene
from lfrig.drivers.simulated.sensor import SimulatedSensor
from lfrig.lightfield.instrument import Bayer, CameraState, colour_sites

REFERENCE_EXPOSURE_MS = 40.0


class Bench:
    """A scene, a lamp, a lens with a panel in its pupil, and a sensor.

    `lamp` is how many times white fills the sensor in 40 ms through an open grid. The scene moves only
    while `playing`, so that still captures are of a still scene.
    """

    def __init__(
        self,
        scene: Scene | None = None,
        faults: Faults | None = None,
        *,
        bayer: Bayer | None = "RGGB",
        seed: int = 0,
        clock: Clock | None = None,
    ) -> None:
        self.scene = scene or Scene.procedural()
        self.clock = clock or BenchClock()
        self.bayer = None if self.scene.grey else bayer
        self.rng = np.random.default_rng(seed)
        self.lamp, self.mishaps, self.plugged_in = 1.3, Mishaps(), True
        self.lens = PAPERS_LENS.for_grid(self.scene.grid)  # the ground truth of the geometry step
        self._before_lens: Scene | None = self.scene
        self._scene_time, self._playing_since = 0.0, math.inf
        self._shown: deque[tuple[float, Array]] = deque(maxlen=16)
        self._imagers: dict[int, Imager] = {}
        self.faults = faults or Faults()
        self.sensor = SimulatedSensor(self.scene.shape, self.faults, self.rng)
        self.panel, self.camera = SimulatedPanel(self), SimulatedCamera(self)

    @property
    def faults(self) -> Faults:
        """Set it to bump the optics. The sensor keeps the faults that it was built with."""
        return self._faults

    @faults.setter
    def faults(self, faults: Faults) -> None:
        self._faults, self.optics = faults, Optics(faults, self.scene.grid)
        self._weights: dict[int, tuple[Array, Array]] = {}
        self._imagers.clear()

    def play(self, playing: bool) -> None:
        if isinstance(self.clock, BenchClock):
            self.clock.keep_real_time(playing)
        self._scene_time = self._scene_time_at(self.clock.now())
        self._playing_since = self.clock.now() if playing else math.inf

    def paint(self) -> None:
        """Paint the scene's views now. Otherwise the first exposure waits for that."""
        self._imager(self.scene)

    def load_kernels(self) -> None:
        """By an exposure that is thrown away. Otherwise the first real one waits for that."""
        weights = self.optics.weights(np.zeros((PANEL.height, PANEL.width), np.uint8))
        light = self._imager(self.scene).light(weights.sum(axis=0, keepdims=True), 0)
        self.sensor.read_out(light, 1, self.camera.state)

    def place(self, scene: Scene | None) -> None:
        """Put something of the scene's size before the lens, or with None the lens cap."""
        self._before_lens = scene
        self._imagers = {key: imager for key, imager in self._imagers.items() if key == id(self.scene)}

    def answer(self, prompt: Prompt) -> int:
        """Do as an operator would."""
        if prompt.topic in ("nearer", "near-or-far"):
            assert self._before_lens is not None
            depths = [self._before_lens.disparity_at(*place) for place in prompt.places]
            return int(np.argmax(depths)) if prompt.topic == "nearer" else int(depths[0] < 0)
        if prompt.topic == "white":
            self.place(Scene.flat(self.scene.shape, self.scene.grid, 0.9))
        elif prompt.topic == "depth":
            self.place(Scene.depth_target(self.scene.shape, self.scene.grid))
        elif prompt.topic == "board":
            pose = next(pose for pose in POSES if pose.text in prompt.text)
            self.place(board_scene(self.lens, self.scene.shape, pose))
        elif prompt.topic != "turn":
            self.place(None if prompt.topic == "cap" else self.scene)
        return 0

    def light_up(self, image: Array, moment: float) -> None:
        """The panel starts to show `image` at `moment`, or once the image before it has."""
        if id(image) not in self._weights or not np.array_equal(self._weights[id(image)][0], image):
            self._weights = dict(list(self._weights.items())[-3:]) | {
                id(image): (image.copy(), self.optics.weights(image))
            }
        latest = self._shown[-1][0] if self._shown else -math.inf
        self._shown.append((max(moment, latest), self._weights[id(image)][1]))

    def transmitted(self, start: float, exposure_ms: float) -> Array:
        """(1 or sensor rows, view, rgb): each view's mean transmittance during an exposure."""
        faults = self.faults
        opens, closes = self._row_windows(start, exposure_ms)
        bands = np.arange(BANDS) / BANDS * faults.scan_out_ms / 1000
        steady = [index for index, (moment, _) in enumerate(self._shown) if moment + bands[-1] <= start]
        if not steady:
            return np.zeros((1, self.scene.grid**2, 3), np.float32)
        before = self._shown[steady[-1]][1]
        total = before.sum(axis=0, keepdims=True)
        for moment, weights in list(self._shown)[steady[-1] + 1 :]:
            shares = np.clip((closes - moment - bands) / (closes - opens), 0, 1).astype(np.float32)
            if shares.max() > 1e-6:
                total = total + np.tensordot(shares, weights - before, 1)
            before = weights
        if faults.balanced:
            inverse = ((_inverse_time(closes) - _inverse_time(opens)) / (closes - opens))[..., None]
            total = total + inverse.astype(np.float32) * (self.optics.image_and_inverse - 2 * total)
        return np.asarray(total)

    def photograph(self, start: float, state: CameraState) -> Array:
        faults = self.faults
        start -= faults.rolling_ms / 1000 * state.roi[1] / self.scene.shape[0]  # the ROI's top row is first
        opens, closes = self._row_windows(start, state.exposure_ms)
        flicker = np.sinc(faults.flicker_hz * (closes - opens)) * np.cos(
            np.pi * faults.flicker_hz * (opens + closes)
        )
        scales = self.lamp * 1000 * (closes - opens) / REFERENCE_EXPOSURE_MS * (1 + faults.flicker * flicker)
        scale = max(float(scales[0, 0]), 1e-9)
        if self._before_lens is None:
            light = np.zeros(self.scene.shape, np.float32)
        else:
            weights = self.transmitted(start, state.exposure_ms) * np.array(faults.lamp_colour, np.float32)
            middle = start + state.exposure_ms / 2000
            light = self._imager(self._before_lens).light(weights, self._scene_time_at(middle))
        if len(scales) > 1:
            light *= (scales / scale).astype(np.float32)
        return self.sensor.read_out(light, scale, state)

    def _row_windows(self, start: float, exposure_ms: float) -> tuple[Array, Array]:
        """(1 or sensor rows, 1) each: when rows open, and when they close."""
        rolling_s = self.faults.rolling_ms / 1000
        late = np.linspace(0, rolling_s, self.scene.shape[0] if rolling_s else 1)[:, None]
        opens = np.full_like(late, start) if self.faults.global_reset else start + late
        return opens, start + exposure_ms / 1000 + late

    def _imager(self, scene: Scene) -> Imager:
        if id(scene) not in self._imagers:
            self._imagers[id(scene)] = Imager(scene, self._sites, self.faults.vignetting)
        return self._imagers[id(scene)]

    @cached_property
    def _sites(self) -> Array:
        """A mono sensor sees green."""
        return np.array(colour_sites(self.bayer)) if self.bayer else np.ones((2, 2), np.int64)

    def _scene_time_at(self, moment: float) -> float:
        return self._scene_time + max(0.0, moment - self._playing_since)


def _inverse_time(moments: Array) -> Array:
    """For how long a balanced panel has shown inverse images by then: the second half of each refresh."""
    whole, part = np.divmod(moments * PANEL.refresh_hz, 1)
    return np.asarray((whole / 2 + np.maximum(part - 0.5, 0)) / PANEL.refresh_hz)
