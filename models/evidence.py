"""What the refining network is told about the current estimate.

The estimate is photographed again through the patterns. Its difference from the real frames, carried
back to the central image and to the disparity, is the gradient that an iterative solver would follow.

Channels: the planes, the disparity gradient and its strength (8), the features' header, then for each
pattern 12 features, 12 errors and 12 errors carried back. Those that depend on the number of patterns
come last, so that one network can start another's training.
"""

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel, over_rows
from lfrig.models.features import mixed_row, opponent_row, store_row, to_byte
from lfrig.models.layout import ERROR_GAIN, HEADER_CHANNELS, REFINED_PLANES
from lfrig.models.render import Planes, Warp, central_image, encode, pack_signed

_GRADIENT = 4 * REFINED_PLANES
HEADER = _GRADIENT + 8
_PER_PATTERN = HEADER + HEADER_CHANNELS
_NUDGE_PX = 0.25
_PACKING_GAIN = 4.0


def evidence_channels(frames: int) -> int:
    return _PER_PATTERN + 36 * frames


class Refinement:
    """The estimate for one set of frames, as the refining network improves it step by step."""

    def __init__(
        self,
        shots: tuple[Array, ...],
        mixing: Array,
        features: Array,
        mean: Array,
        first: Planes,
        patterns: Array,
        flow_mix: Array,
        residual_mix: Array,
    ) -> None:
        """`shots` and `mixing` are as for `extract_features`, and `patterns` is (N, view)."""
        self._frames = np.empty((len(shots), *mean.shape), np.float32)
        over_rows(lambda a, b: _mix(shots, mixing, self._frames, a, b), mean.shape[1], mean.shape[2])
        self._mean, self._flow_mix = mean, flow_mix
        self._work = np.empty((3, *self._frames.shape), np.float32)
        self._image = np.empty(mean.shape[1:], np.uint64)
        self._weights = patterns / patterns.sum(axis=1, keepdims=True)
        self._coded_residuals = np.tensordot(self._weights, residual_mix, 1)
        self._evidence = np.empty((evidence_channels(len(shots)), *features.shape[1:]), np.uint8)
        self._evidence[HEADER:_PER_PATTERN] = features[:HEADER_CHANNELS]
        per_pattern = self._evidence[_PER_PATTERN:].reshape(len(shots), 36, *features.shape[1:])
        per_pattern[:, :12] = features[HEADER_CHANNELS:].reshape(len(shots), 12, *features.shape[1:])
        self.planes = Planes(np.zeros((_GRADIENT, *features.shape[1:]), np.float32), first.contrast)
        self.add(first)

    def add(self, change: Planes) -> None:
        cells = self.planes.cells
        over_rows(lambda a, b: _add(cells, change, a, b), len(change.cells), cells[0].size)

    def evidence(self) -> Array:
        """uint8 (channel, cell y, cell x). Valid until the next call."""
        planes, (errors, slopes, carried) = self.planes, self._work
        image = central_image(self._mean, planes, self._image)
        forward = Warp(image, planes, self._flow_mix, self._coded_residuals)
        backward = Warp(image, planes, -self._flow_mix, self._coded_residuals[:, :, :0].copy())
        encode(forward, self._weights, errors)
        encode(forward, self._weights, slopes, _NUDGE_PX)
        slopes -= errors
        np.subtract(self._frames, errors, out=errors)
        for error, shares, out in zip(errors, self._weights, carried, strict=True):
            pack_signed(error, _PACKING_GAIN, image)
            encode(backward, shares[None], out[None])
        carried -= 0.5
        over_rows(
            lambda a, b: _describe(planes, errors, carried, slopes, self._evidence, a, b),
            *planes.cells.shape[1:],
        )
        return self._evidence


@kernel
def _mix(shots: tuple[Array, ...], mixing: Array, out: Array, first: int, last: int) -> None:
    source = np.empty(shots[0].shape[1] * 3, np.float32)
    for y in range(first, last):
        mixed_row(shots, mixing, y, source, out[:, :, y])


@kernel
def _add(cells: Array, change: Planes, first: int, last: int) -> None:
    for channel in range(first, last):
        scale = change.steps[channel // 4]
        shift = np.float32(-change.zero * scale)
        total, part = cells[channel].reshape(-1), change.cells[channel].reshape(-1)
        for index in range(len(total)):
            total[index] += np.float32(part[index]) * scale + shift


@kernel
def _mean_or_difference(
    pictures: Array, index: int, colour: int, y: int, gains: Array, out: Array, spare: Array
) -> None:
    """The features' basis: the mean of the frames, then differences between neighbours. Levelled."""
    count = len(pictures)
    out[:] = 0
    for frame in range(count):
        weight = np.float32(1 / count if index == 0 else 0.5 * (frame == index - 1) - 0.5 * (frame == index))
        opponent_row(pictures[frame, 0, y], pictures[frame, 1, y], pictures[frame, 2, y], colour, spare)
        for x in range(len(out)):
            out[x] += weight * gains[x] * spare[x]


@kernel
def _describe(
    planes: Planes, errors: Array, carried: Array, slopes: Array, evidence: Array, first: int, last: int
) -> None:
    cells, width = planes.cells, errors.shape[3]
    gains = np.empty(width, np.float32)
    row, spare = np.empty(width, np.float32), np.empty(width, np.float32)
    pull, strength = np.empty(width, np.float32), np.empty(width, np.float32)
    for channel in range(len(cells)):
        values, out = cells[channel, first:last].reshape(-1), evidence[channel, first:last].reshape(-1)
        for x in range(len(values)):
            out[x] = to_byte(values[x])
    for y in range(2 * first, 2 * last):
        pull[:], strength[:] = 0, 0
        contrast = planes.contrast[y >> 1]
        for x in range(len(contrast)):
            gains[2 * x] = gains[2 * x + 1] = np.float32(1) / contrast[x]
        for index in range(len(errors)):
            for colour in range(3):
                channel = _PER_PATTERN + 36 * index + 12 + 4 * colour
                _mean_or_difference(carried, index, colour, y, gains, row, spare)
                store_row(row, 2 * ERROR_GAIN / _PACKING_GAIN, evidence, channel + 12, y)
                _mean_or_difference(errors, index, colour, y, gains, row, spare)
                store_row(row, ERROR_GAIN, evidence, channel, y)
                # The mean frame's slope says little: sharpening the image would explain it as well.
                if index or len(errors) == 1:
                    error = row.copy()
                    _mean_or_difference(slopes, index, colour, y, gains, row, spare)
                    for x in range(width):
                        pull[x] += error[x] * row[x]
                        strength[x] += row[x] * row[x]
        for x in range(width):
            strength[x] = np.sqrt(strength[x])
            pull[x] /= strength[x] + np.float32(0.001)
        store_row(pull, 2 * ERROR_GAIN, evidence, _GRADIENT, y)
        store_row(strength, 4 * ERROR_GAIN, evidence, _GRADIENT + 4, y)
