"""Frames to the 8-bit features that a live network reads. `models.layout` names the channels."""

import functools
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models import layout
from lfrig.models.kernels.cells import levelling_row, squashed, store_input, store_planes, write_lines
from lfrig.models.kernels.lattice import lattice_filter, pictures_for
from lfrig.models.kernels.packed import LARGEST, Packed, empty_packed, pack_row
from lfrig.models.kernels.render import MixTables
from lfrig.models.kernels.rows import enlarged_row, fill_rows, mix_rows, read_rows, spread_row, write_rows
from lfrig.models.kernels.sensor import UNMOVED, sample_row
from lfrig.models.kernels.shots import SolverInputs
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    clamped,
    counting,
    filled,
    floats,
    load,
    load_edged,
    span_px,
    store,
    store_clipped,
    unzipped,
    zipped,
)
from lfrig.models.layout import CONTRAST_CHANNEL, FIRST_NOTE, HEADER_CHANNELS, OPPONENT, PRIOR_PLANES, Layout

_NOT_DEBLURRED = np.empty((0, 1, 1), np.float32)


class _Signal(NamedTuple):
    """What makes the mean frame less its local mean, and the differences between frames."""

    frames: Floats  # (pattern × colour, y, x)
    local: Floats  # (rgb, cell y, cell x): the local mean
    matrix: Floats  # weighs the frames, and then the local mean in as many colours as they have
    limit: float
    odd: Bytes
    mono: bool


def extract_features(
    shots: SolverInputs, prior: Floats, channels: Layout, mixes: MixTables
) -> tuple[Bytes, Floats]:
    """(cell y, cell x, channel), and the local contrast by which most were divided."""
    count, colours, height, width = shots.frames.shape
    cells, span = (height // 2, width // 2), span_px(width)
    # The solver for full colour was trained on signals that were limited before they were levelled.
    limit = 1e9 if channels.in_pyramid else layout.FEATURE_LIMIT
    local, power = recycled_empty((3, *cells), np.float32), recycled_empty(cells, np.float32)
    matrix = _signal_matrix(count, colours)
    signal = _Signal(shots.frames.reshape(-1, height, width), local, matrix, limit, UNMOVED, shots.mono)
    over_rows(partial(_measure, signal, shots.halved, span, power), cells[0], 2 * width)

    extra = 0 if mixes.deblurring is None else channels.deblurred_features
    deblurred = _deblurred(shots.frames, prior, mixes) if extra and len(prior) else _NOT_DEBLURRED
    features = recycled_empty((*cells, channels.features(count) + extra), np.uint8)
    contrast, header = recycled_empty(cells, np.float32), (channels.first_levelled, channels.header)

    def describe(first: int, last: int) -> None:
        _find_contrast(power, contrast, first, last)
        _describe(signal, shots.notes, prior, contrast, deblurred, header, span, features, first, last)

    over_rows(describe, cells[0], 2 * width)
    return features, contrast


@functools.cache
def _signal_matrix(count: int, colours: int) -> Floats:
    across_frames = np.eye(count, count + 1, -1) - np.eye(count, count + 1)
    across_frames *= layout.DIFFERENCE_GAIN
    across_frames[0] = [layout.DETAIL_GAIN / count] * count + [-layout.DETAIL_GAIN]
    return np.kron(across_frames, OPPONENT if colours == 3 else 1).astype(np.float32)


def _find_contrast(power: Floats, out: Floats, first: int, last: int) -> None:
    start, size = max(first - layout.CONTRAST_CELLS, 0), (layout.CONTRAST_CELLS,) * 2
    strip: Array = power[start : last + layout.CONTRAST_CELLS]
    for _ in range(2):
        strip = cv2.blur(strip, size, borderType=cv2.BORDER_REPLICATE)
    np.sqrt(strip[first - start : last - start], out=out[first:last])


def _deblurred(frames: Floats, prior: Floats, mixes: MixTables) -> Floats:
    """(1, y, x): what the deblurring filter adds to the grey mean of frames in full colour."""
    assert mixes.deblurring is not None
    count, _, height, width = frames.shape
    pictures = empty_packed((pictures_for(count), height, width))
    enlarged = np.empty((1, height, width), np.float32)
    to_grey = np.kron(np.eye(3 * len(pictures), count, dtype=np.float32), OPPONENT[0])
    planes, flow = frames.reshape(-1, height, width), prior[layout.FIRST_FLOW]
    work = partial(_pack_grey, planes, to_grey, flow, span_px(width), pictures, enlarged)
    over_rows(work, height, width)
    # At half strength, since a row of taps can sum to more than a packed picture holds.
    halved_taps = np.asarray(mixes.deblurring / 2, np.float32)
    detail = lattice_filter(pictures, 1, enlarged, float(mixes.between_views), halved_taps)
    to_mean = np.tile(OPPONENT[0] / np.float32(count), count)
    over_rows(partial(_double_and_subtract, planes, to_mean, detail[0]), height, width)
    return detail


@lean_kernel
def _double_and_subtract(planes: Floats, weights: Floats, out: Floats, first: int, last: int) -> None:
    """`out = 2 × out - weights @ planes`."""
    for y in range(first, last):
        row = out[y]
        for x in range(len(row)):
            row[x] *= 2
        for index in range(len(planes)):
            add_scaled(planes[index, y], -weights[index], row)


@kernel
def _pack_grey(
    planes: Floats,
    to_grey: Floats,
    flow: Floats,
    span: int,
    pictures: Packed,
    enlarged: Floats,
    first: int,
    last: int,
) -> None:
    """Also enlarges the prior's flow."""
    colours, greys = np.empty((len(planes), span), np.float32), np.empty((len(to_grey), span), np.float32)
    spare = np.empty((3, span), np.float32)
    fill_rows(spare, 1.0)
    for y in range(first, last):
        for left in range(0, planes.shape[2], span):
            read_rows(planes, y, left, colours)
            mix_rows(to_grey, colours, greys)
            for index in range(len(pictures)):
                pack_row(greys[3 * index :], -LARGEST, LARGEST, pictures[index], y, left)
            enlarged_row(flow, y, left, spare[2], spare[1], spare[0])
            write_rows(spare, enlarged, y, left)


@lean_kernel
def _signal_rows(signal: _Signal, y: int, left: int, spare: Floats, out: Floats) -> None:
    """`spare` has four rows more than `out`."""
    count = len(out)
    read_rows(signal.frames, y, left, spare)
    is_sensors = signal.matrix.shape[1] == count + 1
    local = spare[count + 1 :] if is_sensors else spare[count:]
    for colour in range(3):
        spread_row(signal.local[colour], y, left, local[colour])
    if is_sensors:
        sample_row(local, signal.odd, signal.mono, y, left, spare[count])
    mix_rows(signal.matrix, spare, out)
    for index in range(count):
        for x in range(0, out.shape[1], LANES):
            store(clamped(load(out, index, x), -signal.limit, signal.limit), out, index, x)


@lean_kernel
def _local_means(halved: Floats, cell_y: int, sums: Floats, out: Floats) -> None:
    """Near the edges fewer cells are averaged. `sums` is a spare row, longer at both ends and zero there."""
    count, _, height, width = halved.shape
    reach = layout.LOCAL_MEAN_CELLS // 2
    top, bottom = max(cell_y - reach, 0), min(cell_y + reach + 1, height)
    for colour in range(3):
        for x in range(0, width, LANES):
            total = filled(0)
            for index in range(count):
                for y in range(top, bottom):
                    total += load_edged(halved, index, colour, y, x)
            store_clipped(total, sums[reach : reach + width], x)
        for x in range(0, width, LANES):
            total, columns = filled(0), floats(counting(x))
            for offset in range(layout.LOCAL_MEAN_CELLS):
                total += load(sums, x + offset)
            across = clamped(columns, 0, reach) + 1 + clamped(width - 1 - columns, 0, reach)
            store_clipped(total / (across * (count * (bottom - top))), out, colour, cell_y, x)


@kernel
def _measure(signal: _Signal, halved: Floats, span: int, power: Floats, first: int, last: int) -> None:
    """Fill the signal's local mean, and `power` with the square of the contrast before it is smoothed."""
    count, width = len(signal.frames), power.shape[1]
    rows, spare = np.empty((2 * count, span), np.float32), np.empty((count + 4, span), np.float32)
    sums = np.empty((1, (width // STEP_PX + 2) * STEP_PX), np.float32)
    fill_rows(sums, 0.0)
    for cell_y in range(first, last):
        _local_means(halved, cell_y, sums[0], signal.local)
        for left in range(0, 2 * width, span):
            for half in range(2):
                _signal_rows(signal, 2 * cell_y + half, left, spare, rows[half * count : (half + 1) * count])
            for x in range(0, span, STEP_PX):
                before = after = filled(0)
                for index in range(len(rows)):
                    before += load(rows, index, x) * load(rows, index, x)
                    after += load(rows, index, x + LANES) * load(rows, index, x + LANES)
                even, odd = unzipped(before, after)
                squares = (even + odd) * (layout.CONTRAST_GAIN**2 / (4 * count)) + layout.LEAST_CONTRAST**2
                store_clipped(squares, power, cell_y, (left + x) >> 1)


@lean_kernel
def _header_rows(
    signal: _Signal,
    notes: Floats,
    prior: Floats,
    contrast: Floats,
    levelled: int,
    y: int,
    left: int,
    out: Floats,
) -> None:
    """The channels that describe a whole cell. Unlike elsewhere, `y`, `left` and the rows count cells."""
    for x in range(0, out.shape[1], LANES):
        column = left + x
        gains = 1 / load_edged(contrast, y, column)
        store(1 - 0.5 * gains, out, CONTRAST_CHANNEL, x)
        red, green = load_edged(signal.local, 0, y, column), load_edged(signal.local, 1, y, column)
        blue = load_edged(signal.local, 2, y, column)
        for colour in range(3):
            opponent = OPPONENT[colour, 0] * red + OPPONENT[colour, 1] * green + OPPONENT[colour, 2] * blue
            store(2 * opponent - (1 if colour == 0 else 0), out, colour, x)
        for index in range(len(notes)):
            note = clamped(load_edged(notes, index, y, column), -signal.limit, signal.limit)
            store(note if FIRST_NOTE + index < levelled else note * gains, out, FIRST_NOTE + index, x)
        for index in range(len(out) - HEADER_CHANNELS):
            values = load_edged(prior, PRIOR_PLANES[index], y, column) if len(prior) else filled(0)
            store(values * gains if index else squashed(values), out, HEADER_CHANNELS + index, x)


@kernel
def _describe(
    signal: _Signal,
    notes: Floats,
    prior: Floats,
    contrast: Floats,
    deblurred: Floats,
    header_layout: tuple[int, int],
    span: int,
    features: Bytes,
    first: int,
    last: int,
) -> None:
    """`header_layout` is the first channel that is levelled, and the number in the header."""
    count, (levelled, channels) = len(signal.frames), header_layout
    rows, spare = np.empty((count, span), np.float32), np.empty((count + 4, span), np.float32)
    header, gains = np.empty((channels, span // 2), np.float32), np.empty(span, np.float32)
    lines = np.empty((features.shape[2] // 2, span), np.uint8)
    has_deblurred = features.shape[2] > channels + 4 * count
    for cell_y in range(first, last):
        for left in range(0, 2 * features.shape[1], span):
            _header_rows(signal, notes, prior, contrast, levelled, cell_y, left >> 1, header)
            for line in range(channels // 2):
                for x in range(0, span, STEP_PX):
                    before, after = zipped(load(header, 2 * line, x >> 1), load(header, 2 * line + 1, x >> 1))
                    store_input(before, lines, line, x)
                    store_input(after, lines, line, x + LANES)
            levelling_row(contrast, 2 * cell_y, left, gains)
            for y in range(2 * cell_y, 2 * cell_y + 2):
                _signal_rows(signal, y, left, spare, rows)
                store_planes(rows, gains, 1.0, lines, channels // 4, y)
                if has_deblurred:
                    fill_rows(rows[:1], 0.0)  # for the coarsest level, which has nothing to deblur by
                    read_rows(deblurred, y, left, rows)
                    store_planes(rows[:1], gains, layout.DEBLURRED_GAIN, lines, channels // 4 + count, y)
            write_lines(lines, features, cell_y, left)
