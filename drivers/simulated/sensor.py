"""From light to counts: offset, hot pixels, shot and read noise, quantisation and saturation."""

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import lean_kernel
from lfrig.drivers.simulated.faults import Faults
from lfrig.lightfield.instrument import CameraState

SATURATION = {8: 255, 16: 65520}  # 12 bits, aligned to the top of the word
_DRAWS = 1 << 18


class SimulatedSensor:
    def __init__(self, shape: tuple[int, int], faults: Faults, rng: np.random.Generator) -> None:
        self._faults, self._rng = faults, rng
        # Drawing fresh noise would cost more than the rest of the bench. Each row reads from a random place.
        self._normals = rng.standard_normal(_DRAWS + shape[1], dtype=np.float32)
        self._normals -= self._normals.mean()
        count = round(faults.hot_pixels * shape[0] * shape[1])
        self.hot_pixels = np.unravel_index(rng.choice(shape[0] * shape[1], count, replace=False), shape)
        self._hot_per_ms = rng.uniform(0.001, 0.008, count).astype(np.float32)

    def read_out(self, light: Array, scale: float, state: CameraState) -> Array:
        """Counts for `light × scale`, where one fills a pixel at 0 dB."""
        faults, gain = self._faults, 10 ** (state.gain_db / 20)
        light[self.hot_pixels] += self._hot_per_ms * state.exposure_ms / scale
        left, top, _, height = state.roi
        counts = np.empty(state.shape, np.uint16)
        step = 16 if state.bits == 16 else 1
        full, span = state.saturation // step, state.saturation // step * (1 - faults.offset) * gain
        model = [
            span * scale,
            span * faults.shot_noise**2,
            (span * faults.read_noise) ** 2,
            faults.offset * full + 0.5,
            full,
        ]
        starts = self._rng.integers(_DRAWS, size=height)
        _digitise(
            light[top : top + height], left, np.array(model, np.float32), self._normals, starts, step, counts
        )
        return counts if state.bits == 16 else counts.astype(np.uint8)


@lean_kernel
def _digitise(
    light: Array, left: int, model: Array, normals: Array, starts: Array, step: int, out: Array
) -> None:
    scale, shot, read, offset, full = model[0], model[1], model[2], model[3], model[4]
    for y in range(len(out)):
        row, source, noise = out[y], light[y, left:], normals[starts[y] :]
        for x in range(len(row)):
            signal = max(source[x] * scale, np.float32(0))
            level = signal + np.sqrt(signal * shot + read) * noise[x] + offset
            row[x] = np.int32(min(max(level, np.float32(0)), full)) * np.int32(step)
