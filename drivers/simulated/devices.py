"""The simulated bench's panel and camera, with the ways in which real ones fail."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from lfrig.core.arrays import Array
from lfrig.drivers.clock import Clock
from lfrig.drivers.protocols import DeviceLostError, Exposure, FrameError, IncompleteFrameError
from lfrig.drivers.simulated.faults import PANEL, Faults, Mishaps
from lfrig.drivers.simulated.scene import Scene
from lfrig.drivers.simulated.sensor import SATURATION
from lfrig.lightfield.instrument import Bayer, CameraSettings, CameraState

LAST_FRAME_ID = 65535
_CLOCK_RATE, _CLOCK_START_S = 1 + 50e-6, 1000.0  # the camera's clock is not the computer's


class World(Protocol):
    """What the panel and the camera need of the bench that holds them."""

    scene: Scene
    clock: Clock
    bayer: Bayer | None
    rng: np.random.Generator
    mishaps: Mishaps
    plugged_in: bool
    faults: Faults
    panel: "SimulatedPanel"

    def light_up(self, image: Array, moment: float) -> None: ...

    def photograph(self, start: float, state: CameraState) -> Array: ...


class SimulatedPanel:
    info = PANEL

    def __init__(self, bench: World) -> None:
        self._bench = bench
        self._sequence: itertools.cycle[Array] | None = None
        self._period_s = self._next_s = 0.0

    def show(self, image: Array) -> None:
        bench, rate = self._bench, PANEL.refresh_hz
        swap = math.ceil(bench.clock.now() * rate - 1e-6) / rate
        spike = bench.rng.integers(2, 6) / rate if bench.rng.random() < bench.mishaps.delay_spike else 0
        bench.light_up(image, swap + bench.faults.delay_ms / 1000 + spike)
        if bench.faults.swap_blocks:
            bench.clock.sleep_until(swap)

    def play(self, images: Sequence[Array], period_s: float) -> None:
        """Behave as a panel that loops a stored sequence and triggers the camera for each image."""
        self._sequence = itertools.cycle(images)
        self._period_s = period_s
        self._next_s = self._bench.clock.now()

    def next_trigger(self, not_before: float) -> float | None:
        while self._sequence:
            moment, image = self._next_s, next(self._sequence)
            self._next_s += self._period_s
            if moment >= not_before:
                self._bench.light_up(image, moment - 1e-4)
                return moment
        return None

    def close(self) -> None:
        self._sequence = None


@dataclass
class _Pending:
    frame_id: int
    start: float
    ready: float
    whole: bool = True


class _Unrendered(Exposure):
    """Rendering is most of the bench's cost, so a frame that is thrown away unseen is spared it."""

    def __init__(self, pixels: Array | Callable[[], Array], frame_id: int, timestamp_s: float | None) -> None:
        vars(self).update(_source=pixels, frame_id=frame_id, timestamp_s=timestamp_s)

    @cached_property
    def pixels(self) -> Array:
        source: Array | Callable[[], Array] = vars(self)["_source"]
        return source() if callable(source) else source


class SimulatedCamera:
    def __init__(self, bench: World) -> None:
        self._bench = bench
        self._pending: deque[_Pending] = deque()
        self._delivered: Exposure | None = None
        self._started: float | None = None
        self._exposed, self._busy_until, self._deaf = 0, -math.inf, False
        self.configure(CameraSettings())

    @property
    def state(self) -> CameraState:
        return self._state

    def configure(self, settings: CameraSettings) -> CameraState:
        self._require_cable()
        height, width = self._bench.scene.shape
        left, top, wide, tall = (
            (value // 2 * 2 for value in settings.roi) if settings.roi else (0, 0, width, height)
        )
        wide, tall = min(max(wide, 2), width), min(max(tall, 2), height)
        self._hardware = settings.trigger != "Software"
        self._state = CameraState(
            serial="simulated",
            model="Simulated camera",
            exposure_ms=max(0.02, round(settings.exposure_ms, 3)),
            gain_db=min(max(settings.gain_db, 0), 24),
            bits=settings.bits,
            roi=(
                min(max(left, 0), (width - wide) // 2 * 2),
                min(max(top, 0), (height - tall) // 2 * 2),
                wide,
                tall,
            ),
            bayer=self._bench.bayer,
            saturation=SATURATION[settings.bits],
        )
        return self._state

    def start(self) -> None:
        self._require_cable()
        self._started, self._deaf = self._bench.clock.now(), self._bench.faults.loses_first_trigger
        if self._bench.faults.leftover_frame:
            self._pending.append(_Pending(self._next_id(), self._started - 1, self._started))

    def stop(self) -> None:
        self._started = self._delivered = None
        self._pending.clear()
        self._busy_until = -math.inf

    def trigger(self) -> None:
        self._require_cable()
        self._expose(self._bench.clock.now())

    def read(self, timeout_s: float) -> Exposure:
        self._require_cable()
        bench = self._bench
        deadline = bench.clock.now() + timeout_s
        if self._delivered and self._happens(bench.mishaps.stale):
            return self._delivered
        while self._hardware and self._started is not None and not self._pending:
            moment = bench.panel.next_trigger(self._started)
            if moment is None or moment > deadline:
                break
            self._expose(moment)
        if not self._pending or self._pending[0].ready > deadline:
            bench.clock.sleep_until(deadline)
            raise FrameError("no frame arrived")
        frame = self._pending.popleft()
        bench.clock.sleep_until(frame.ready)
        if not frame.whole:
            raise IncompleteFrameError
        timestamp_s = _CLOCK_START_S + frame.start * _CLOCK_RATE if bench.faults.timestamps else None
        render = partial(bench.photograph, frame.start, self._state)
        self._delivered = _Unrendered(render, frame.frame_id, timestamp_s)
        return self._delivered

    def close(self) -> None:
        self.stop()

    def _expose(self, start: float) -> None:
        faults, mishaps = self._bench.faults, self._bench.mishaps
        deaf, self._deaf = self._deaf, False
        if self._started is None or deaf or start < self._busy_until or self._happens(mishaps.lost_trigger):
            return
        frame_id, (height, width) = self._next_id(), self._bench.scene.shape
        rolling_ms = faults.rolling_ms * self._state.shape[0] / height
        readout_ms = faults.readout_ms * self._state.frame_bytes / (2 * height * width)
        ready = start + (self._state.exposure_ms + rolling_ms + readout_ms) / 1000
        if readout_ms:  # such a camera ignores triggers meanwhile
            self._busy_until = ready - 1e-9
        ready += 0.7 * self._happens(mishaps.late)
        if not self._happens(mishaps.dropped):
            self._pending.append(_Pending(frame_id, start, ready, not self._happens(mishaps.incomplete)))
        if self._happens(mishaps.extra):
            self._pending.append(_Pending(self._next_id(), start, ready + readout_ms / 1000))

    def _next_id(self) -> int:
        self._exposed += 1
        return (self._bench.faults.first_frame_id + self._exposed - 2) % LAST_FRAME_ID + 1

    def _happens(self, chance: float) -> bool:
        return bool(chance and self._bench.rng.random() < chance)

    def _require_cable(self) -> None:
        if not self._bench.plugged_in:
            raise DeviceLostError("The simulated camera is unplugged. Plug it back in.")
