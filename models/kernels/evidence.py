"""What a refining network is told about the current estimate, as `Solver._evidence` defines it."""

from functools import partial

import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.features import squashed, store_cells, to_byte
from lfrig.models.kernels.lattice import lattice_filter
from lfrig.models.kernels.planes import Planes, refinable
from lfrig.models.kernels.render import Mixes, Warp, carry_back, central_image, photograph
from lfrig.models.kernels.sensor import fill_row, fill_sites, moved_sites, sample_sites, to_root
from lfrig.models.kernels.shots import Samples, Shots
from lfrig.models.layout import (
    DEBLURRED_ERROR_GAIN,
    ERROR_GAIN,
    FIRST_FLOW,
    FIRST_RESIDUAL,
    OPPONENT,
    REFINED_PLANES,
    Layout,
)

_GRADIENT = 4 * REFINED_PLANES
_HEADER = _GRADIENT + 8


class Refinement:
    """The estimate for one set of frames, as the refining network improves it step by step."""

    def __init__(
        self,
        shots: Shots,
        samples: Samples | None,
        channels: Layout,
        features: Bytes,
        first: Planes,
        patterns: Floats,
        mixes: Mixes,
    ) -> None:
        """`patterns` is (pattern, view). Without `samples`, a sensor's are the frames themselves."""
        count, cells = len(patterns), features.shape[1:]
        self.planes = refinable(first)
        self._shots, self._mixes, self._rooted = shots, mixes, channels.in_pyramid
        self._weights = patterns / patterns.sum(axis=1, keepdims=True)
        self._work = recycled_empty((3, count, *shots.mean.shape), np.float32)
        self._image: Array = recycled_empty(shots.mean.shape[1:], np.uint64)
        self._samples = samples or Samples.unmoved(shots.frames)
        deblurs = mixes.deblurring is not None
        self._plain = recycled_empty((count if deblurs else 0, *shots.mean.shape), np.float32)
        usual = channels.evidence(count)
        self._evidence = recycled_empty((usual + deblurs * channels.deblurred_evidence, *cells), np.uint8)
        self._deblurred = self._evidence[usual:].reshape(-1, 4, *cells)
        self._evidence[_HEADER : _HEADER + channels.header] = features[: channels.header]
        self._per_pattern = self._evidence[_HEADER + channels.header : usual].reshape(count, -1, *cells)
        signal = features[channels.header : channels.features(count)]
        self._per_pattern[:, : 4 * channels.colours] = signal.reshape(count, -1, *cells)

    def add(self, change: Planes) -> None:
        cells = self.planes.cells
        over_rows(lambda a, b: _add(cells, change, a, b), len(cells), cells[0].size)

    def evidence(self) -> Bytes:
        """(channel, cell y, cell x). Valid until the next call."""
        planes, shots, (errors, slopes, carried) = self.planes, self._shots, self._work
        height, width = self._image.shape
        image = central_image(shots.mean, planes, self._image)
        warp = Warp(image, planes, self._mixes.flow, self._mixes.residual)
        photograph(warp, self._weights, self._rooted, errors, slopes, self._plain)
        self._to_errors(errors)
        if self._mixes.deblurring is not None:
            self._to_errors(self._plain)
            self._add_deblurred(self._mixes.deblurring)
        for error, weights, out in zip(errors, self._weights, carried, strict=True):
            carry_back(warp, error, weights, out)
        over_rows(
            lambda a, b: _describe(planes, self._rooted, self._work, self._evidence, self._per_pattern, a, b),
            height // 2,
            4 * width,
        )
        return self._evidence

    def _to_errors(self, light: Floats) -> None:
        """Leave in place of the light what it lacks of the frames."""
        shots, samples, (height, width) = self._shots, self._samples, self._image.shape
        if shots.frames.shape[1] == 3:
            over_rows(partial(_subtract, shots.frames, self._rooted, light), height, width)
            return
        lacking = recycled_empty(samples.values.shape, np.float32)
        over_rows(partial(_subtract_samples, samples, light, shots.mono, lacking), height, width)
        over_rows(partial(_fill, lacking, samples.odd, shots.mono, light), height, width)

    def _add_deblurred(self, taps: Floats) -> None:
        flows = self.planes.cells[4 * FIRST_FLOW : 4 * FIRST_FLOW + 4] * self._mixes.between_views
        spacing = flows.reshape(2, 2, *flows.shape[1:]).transpose(2, 0, 3, 1).reshape(self._image.shape)
        detail = np.einsum("ck,kyx->cyx", OPPONENT, lattice_filter(self._plain, spacing, taps))
        for plane, out in zip(detail, self._deblurred, strict=True):
            store_cells(plane, self.planes.contrast, np.float32(DEBLURRED_ERROR_GAIN), out)


@lean_kernel
def _subtract(frames: Floats, rooted: bool, light: Floats, first: int, last: int) -> None:
    for index, colour in np.ndindex(frames.shape[:2]):
        taken, again = (
            frames[index, colour, first:last].reshape(-1),
            light[index, colour, first:last].reshape(-1),
        )
        for x in range(len(taken)):
            again[x] = taken[x] - (to_root(again[x]) if rooted else again[x])


@kernel
def _subtract_samples(
    samples: Samples, light: Floats, mono: bool, out: Floats, first: int, last: int
) -> None:
    sites = np.empty(light.shape[3], np.uint8)
    for index in range(len(light)):
        for y in range(first, last):
            red, green, blue = light[index, 0, y], light[index, 1, y], light[index, 2, y]
            taken, row = samples.values[index, 0, y], out[index, 0, y]
            moved_sites(samples.odd[index], y, sites)
            sample_sites(red, green, blue, sites, mono, row)
            for x in range(len(row)):
                row[x] = taken[x] - to_root(row[x])


@kernel
def _fill(mosaics: Floats, odd: Bytes, mono: bool, out: Floats, first: int, last: int) -> None:
    filled, sites = np.empty((3, out.shape[3]), np.float32), np.empty(out.shape[3], np.uint8)
    for index in range(len(mosaics)):
        for y in range(first, last):
            if mono:
                fill_row(mosaics[index, 0], y, mono, filled)
            else:
                moved_sites(odd[index], y, sites)
                fill_sites(mosaics[index, 0], y, sites, filled)
            for colour in range(3):
                source, row = filled[colour], out[index, colour, y]
                for x in range(len(row)):
                    row[x] = source[x]


@kernel
def _add(cells: Floats, change: Planes, first: int, last: int) -> None:
    for channel in range(first, last):
        scale = change.steps[channel // 4]
        shift = np.float32(-change.zero * scale)
        total, part = cells[channel].reshape(-1), change.cells[channel].reshape(-1)
        for index in range(len(total)):
            total[index] += np.float32(part[index]) * scale + shift


@lean_kernel
def _basis_row(pictures: Floats, index: int, colour: int, y: int, gains: Floats, out: Floats) -> None:
    """The mean of the frames for index 0, then half the differences between neighbours. Levelled."""
    count = len(pictures)
    out[:] = 0
    for frame, source in np.ndindex(count, 3):
        weight = 1 / count if index == 0 else 0.5 * (frame == index - 1) - 0.5 * (frame == index)
        if weight * OPPONENT[colour, source]:
            add_scaled(pictures[frame, source, y], np.float32(weight * OPPONENT[colour, source]), out)
    for x in range(len(out)):
        out[x] *= gains[x]


@lean_kernel
def _store_row(row: Floats, gain: float, cells: Bytes, plane: int, y: int) -> None:
    """Quantise row `y` of a full-resolution plane into the four channels from `plane`."""
    even, odd = cells[plane + 2 * (y & 1), y >> 1], cells[plane + 2 * (y & 1) + 1, y >> 1]
    scale = np.float32(gain)
    for x in range(len(even)):
        even[x] = to_byte(row[2 * x] * scale)
        odd[x] = to_byte(row[2 * x + 1] * scale)


@kernel
def _describe(
    planes: Planes, squash: bool, work: Floats, evidence: Bytes, per_pattern: Bytes, first: int, last: int
) -> None:
    cells, errors, slopes, carried = planes.cells, work[0], work[1], work[2]
    width = errors.shape[3]
    gains, error, row = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    pull, strength = np.empty(width, np.float32), np.empty(width, np.float32)
    for channel in range(len(cells)):
        values, out = cells[channel, first:last].reshape(-1), evidence[channel, first:last].reshape(-1)
        is_squashed = squash and FIRST_FLOW <= channel // 4 < FIRST_RESIDUAL
        for x in range(len(values)):
            out[x] = to_byte(squashed(values[x]) if is_squashed else values[x])
    for y in range(2 * first, 2 * last):
        pull[:], strength[:] = 0, 0
        contrast = planes.contrast[y >> 1]
        for x in range(len(contrast)):
            gains[2 * x] = gains[2 * x + 1] = np.float32(1) / contrast[x]
        for index, colour in np.ndindex(len(errors), 3):
            channel = per_pattern.shape[1] - 24 + 4 * colour
            _basis_row(carried, index, colour, y, gains, row)
            _store_row(row, 2 * ERROR_GAIN, per_pattern[index], channel + 12, y)
            _basis_row(errors, index, colour, y, gains, error)
            _store_row(error, ERROR_GAIN, per_pattern[index], channel, y)
            if index or len(errors) == 1:
                _basis_row(slopes, index, colour, y, gains, row)
                for x in range(width):
                    pull[x] += error[x] * row[x]
                    strength[x] += row[x] * row[x]
        for x in range(width):
            strength[x] = np.sqrt(strength[x])
            pull[x] /= strength[x] + np.float32(0.001)
        _store_row(pull, 2 * ERROR_GAIN, evidence, _GRADIENT, y)
        _store_row(strength, 4 * ERROR_GAIN, evidence, _GRADIENT + 4, y)
