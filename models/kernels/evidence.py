"""What a refining network is told about the current estimate, as `Solver.evidence` defines it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.cells import (
    levelling_row,
    read_lines,
    squashed,
    store_input,
    store_planes,
    write_lines,
)
from lfrig.models.kernels.lattice import lattice_filter
from lfrig.models.kernels.packed import LARGEST, Packed, Shorts, empty_packed, empty_places, pack_row
from lfrig.models.kernels.photographs import CARRIED_ZERO, FrameErrors, carry_back, compare
from lfrig.models.kernels.planes import Planes, is_flow, plane_rows, plane_scratch
from lfrig.models.kernels.render import MixTables, Warp, central_image
from lfrig.models.kernels.rows import mix_rows, read_rows
from lfrig.models.kernels.sensor import colour_rows
from lfrig.models.kernels.shots import SensorSamples, SolverInputs
from lfrig.models.kernels.vectors import LANES, filled, load, span_px, store, variable
from lfrig.models.kernels.warping import ViewWeights, shorten_planes
from lfrig.models.layout import (
    BRIGHTEST,
    CARRIED_GAIN,
    DARKEST,
    DEBLURRED_ERROR_GAIN,
    ERROR_GAIN,
    FIRST_FLOW,
    FLOWS,
    OPPONENT,
    REFINED_PLANES,
    Layout,
)

# Planes of the evidence. Each pattern's features, errors and carried errors follow the features' header.
_PULL, _STRENGTH, _HEADER = range(REFINED_PLANES, REFINED_PLANES + 3)
_NOT_DEBLURRED = np.empty((0, 1, 1), np.float32)


class _Setting(NamedTuple):
    """What stays the same from pass to pass."""

    features: Bytes
    header: int  # planes of the features
    odd: Bytes
    mono: bool
    squash: bool
    flow_gains: Floats  # as `ViewWeights.gains`
    backward: Shorts  # minus `ViewWeights.flow`
    weights: Floats  # (pattern, view)
    basis: Floats  # from pattern × rgb to the mean and the differences, in opponent colours
    opponent: Array = OPPONENT


class Refinement:
    """The estimate for one set of frames, as the refining network improves it step by step.

    Args:
        shots: The frames.
        channels: Those of the solver.
        features: What the live network read.
        first: What it made of them.
        patterns: (pattern, view).
        mixes: Those of the solver.
    """

    def __init__(
        self,
        shots: SolverInputs,
        channels: Layout,
        features: Bytes,
        first: Planes,
        patterns: Floats,
        mixes: MixTables,
    ) -> None:
        self.planes, self._shots, self._channels, self._mixes = first, shots, channels, mixes
        self._samples = shots.samples or SensorSamples.unmoved(shots.frames)
        count, weights = len(patterns), patterns / patterns.sum(axis=1, keepdims=True)
        # The frames' mean, then half the differences between neighbours.
        across_frames = (np.eye(count, k=-1, dtype=np.float32) - np.eye(count, dtype=np.float32)) / 2
        across_frames[0] = 1 / count
        # The mean frame's slope says little: sharpening the image would explain it as well.
        self._slope_weights = (across_frames[1:] if count > 1 else across_frames) @ weights
        view_weights = ViewWeights.of(mixes.flow, mixes.residual)
        self._setting = _Setting(
            features=features,
            header=channels.header // 4,
            odd=self._samples.odd,
            mono=shots.mono,
            squash=channels.in_pyramid,
            flow_gains=view_weights.gains,
            backward=-view_weights.flow,
            weights=weights,
            basis=np.kron(across_frames, OPPONENT),
        )

    def add(self, change: Planes) -> None:
        """Take in what the refining network made of the last evidence."""
        earlier, cells = self.planes.changes, change.cells[None]
        changes = _joined(earlier, cells) if len(earlier) else cells
        self.planes = self.planes._replace(changes=changes, change_steps=change.steps)

    def evidence(self) -> Bytes:
        """(cell y, cell x, channel)."""
        shots, setting, mixes, taps = self._shots, self._setting, self._mixes, self._mixes.deblurring
        count, _, height, width = shots.frames.shape
        warp = Warp(central_image(shots, self.planes), self.planes, mixes.flow, mixes.residual)
        rooted, deblurs, span = self._channels.in_pyramid, taps is not None, span_px(width)
        found = compare(
            warp, self._samples, setting.weights, self._slope_weights, rooted, shots.mono, deblurs
        )
        errors = empty_packed((len(found.lacking), height, width))
        over_rows(
            partial(_pack_errors, found.lacking, setting.odd, shots.mono, span, errors), height, 2 * width
        )
        channels, deblurred = self._channels.evidence(count), _NOT_DEBLURRED
        if taps is not None:
            channels += self._channels.deblurred_evidence
            deblurred = lattice_filter(errors[count:], 3, found.disparity, float(mixes.between_views), taps)
        out = recycled_empty((height // 2, width // 2, channels), np.uint8)
        work = partial(_describe, self.planes, setting, found, errors, deblurred, span, out)
        over_rows(work, height // 2, width * setting.weights.size)
        return out


def _joined(earlier: Bytes, latest: Bytes) -> Bytes:
    out = recycled_empty((len(earlier) + 1, *earlier.shape[1:]), np.uint8)

    def join(first: int, last: int) -> None:
        out[:-1, first:last], out[-1:, first:last] = earlier[:, first:last], latest[:, first:last]

    over_rows(join, out.shape[1], 4 * out.shape[2])
    return out


@kernel
def _pack_errors(
    lacking: Floats, odd: Bytes, mono: bool, span: int, out: Packed, first: int, last: int
) -> None:
    """In full colour. The first for each pattern are to be carried back, and any others to be deblurred."""
    rgb = np.empty((3, span), np.float32)
    for index in range(len(lacking)):
        for y in range(first, last):
            for left in range(0, out.shape[2], span):
                colour_rows(lacking[index], odd[index % len(odd)], mono, y, left, rgb)
                if index >= len(odd):
                    pack_row(rgb, -LARGEST, LARGEST, out[index], y, left)
                    continue
                for colour in range(3):
                    for x in range(0, span, LANES):
                        store(load(rgb, colour, x) * CARRIED_GAIN + CARRIED_ZERO, rgb, colour, x)
                pack_row(rgb, DARKEST, BRIGHTEST, out[index], y, left)


@lean_kernel
def _store_estimate(planes: Floats, gains: Floats, squash: bool, lines: Bytes, y: int) -> None:
    for plane in range(len(planes)):
        for x in range(0, len(gains), LANES):
            values = load(planes, plane, x)
            if not is_flow(plane):
                values = values * load(gains, x)
            elif squash:
                values = squashed(values)
            store_input(values, lines, 2 * plane + (y & 1), x)


@lean_kernel
def _store_gradient(errors: Floats, slopes: Floats, gains: Floats, lines: Bytes, y: int) -> None:
    """How the errors pull on the disparity, and how strongly it shows. Both are in the same basis."""
    for x in range(0, len(gains), LANES):
        pull = power = filled(0)
        for index in range(len(slopes)):
            pull += load(errors, index, x) * load(slopes, index, x)
            power += load(slopes, index, x) * load(slopes, index, x)
        gain = load(gains, x)
        strength = np.sqrt(power) * gain
        store_input(pull * gain * gain / (strength + 0.001) * (2 * ERROR_GAIN), lines, 2 * _PULL + (y & 1), x)
        store_input(strength * (4 * ERROR_GAIN), lines, 2 * _STRENGTH + (y & 1), x)


@lean_kernel
def _copy_lines(source: Bytes, lines: Bytes) -> None:
    for line in range(len(source)):
        for x in range(0, lines.shape[1], LANES):
            store(load(source, line, x), lines, line, x)


@lean_kernel
def _read_opponent(pictures: Floats, opponent: Floats, y: int, left: int, spare: Floats, out: Floats) -> None:
    """A row of (sum × rgb, y, x) in opponent colours."""
    read_rows(pictures, y, left, spare)
    for row in range(0, len(pictures), 3):
        mix_rows(opponent, spare[row:], out[row:])


@kernel
def _describe(
    planes: Planes,
    setting: _Setting,
    found: FrameErrors,
    errors: Packed,
    deblurred: Floats,
    span: int,
    out: Bytes,
    first: int,
    last: int,
) -> None:
    count, colours = len(setting.weights), found.lacking.shape[1]
    per_pattern, start, telling = colours + 6, _HEADER + setting.header, len(found.slopes)
    rows, gains = np.empty((REFINED_PLANES, span), np.float32), np.empty(span, np.float32)
    work = np.empty((3, 3 * count, span), np.float32)
    rgb, mixed, slopes = work[0], work[1], work[2, :telling]
    lines = np.empty((out.shape[2] // 2, span), np.uint8)
    features = np.empty((setting.features.shape[2] // 2, span), np.uint8)
    flows = np.empty((FLOWS, span), np.int16)
    shorts, places, scratch = np.empty((3, span), np.int16), empty_places(span), plane_scratch(span)
    for cell_y in range(first, last):
        for left in range(0, 2 * out.shape[1], span):
            read_lines(setting.features, cell_y, left, variable(0), len(features), features)
            _copy_lines(features[: 2 * setting.header], lines[2 * _HEADER :])
            for index in range(count):
                own = features[2 * (setting.header + index * colours) :]
                _copy_lines(own[: 2 * colours], lines[2 * (start + index * per_pattern) :])
            levelling_row(planes.contrast, 2 * cell_y, left, gains)
            for y in range(2 * cell_y, 2 * cell_y + 2):
                plane_rows(planes, variable(0), y, left, rows, scratch)
                _store_estimate(rows, gains, setting.squash, lines, y)

                shorten_planes(rows[FIRST_FLOW:], setting.flow_gains, flows)
                carry_back(errors, flows, setting.backward, setting.weights, y, left, places, shorts, rgb)
                mix_rows(setting.basis, rgb, mixed)
                for index in range(count):
                    plane = start + index * per_pattern + colours + 3
                    store_planes(mixed[3 * index : 3 * index + 3], gains, 2 * ERROR_GAIN, lines, plane, y)

                for index in range(count):
                    colour_rows(
                        found.lacking[index], setting.odd[index], setting.mono, y, left, rgb[3 * index :]
                    )
                mix_rows(setting.basis, rgb, mixed)
                for index in range(count):
                    plane = start + index * per_pattern + colours
                    store_planes(mixed[3 * index : 3 * index + 3], gains, ERROR_GAIN, lines, plane, y)

                _read_opponent(found.slopes, setting.opponent, y, left, rgb, slopes)
                _store_gradient(mixed[len(mixed) - telling :], slopes, gains, lines, y)
                if len(deblurred):
                    _read_opponent(deblurred, setting.opponent, y, left, rgb, mixed)
                    store_planes(
                        mixed[:3], gains, DEBLURRED_ERROR_GAIN, lines, start + count * per_pattern, y
                    )
            write_lines(lines, out, cell_y, left)
