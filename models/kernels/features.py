"""Shots to the 8-bit features that a live network reads. `models.layout` names the channels."""

import cv2
import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.core.parallel import add_scaled, kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models import layout
from lfrig.models.graphs import step_and_zero
from lfrig.models.kernels.lattice import lattice_filter
from lfrig.models.kernels.render import Mixes
from lfrig.models.kernels.sensor import site_weights
from lfrig.models.kernels.shots import Shots
from lfrig.models.layout import CONTRAST_CHANNEL, FIRST_NOTE, HEADER_CHANNELS, OPPONENT, PRIOR_PLANES, Layout

STEP, ZERO = step_and_zero((-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT))


def extract_features(shots: Shots, prior: Floats, channels: Layout, mixes: Mixes) -> tuple[Bytes, Floats]:
    """(channel, cell y, cell x), and the local contrast by which most were divided."""
    height, width = shots.notes.shape[1:]
    local = _local_means(shots.halved)
    # The solver for full colour was trained on signals that were limited before they were levelled.
    limit = np.float32(1e9 if channels.in_pyramid else layout.FEATURE_LIMIT)
    contrast = np.empty((height, width), np.float32)
    over_rows(lambda a, b: _power(shots, local, limit, contrast, a, b), height, 4 * width)
    for _ in range(2):
        cv2.blur(contrast, (layout.CONTRAST_CELLS,) * 2, contrast, borderType=cv2.BORDER_REPLICATE)
    np.sqrt(contrast, out=contrast)
    count = channels.features(len(shots.frames))
    deblurred = 0 if mixes.deblurring is None else channels.deblurred_features
    inputs = recycled_empty((count + deblurred, height, width), np.uint8)
    features = inputs[:count]
    features[HEADER_CHANNELS : channels.header] = ZERO
    levelled = channels.first_levelled
    over_rows(
        lambda a, b: _describe(shots, local, prior, contrast, limit, levelled, features, a, b),
        height,
        4 * width,
    )
    if deblurred:
        _add_deblurred(shots.frames, prior, contrast, mixes, inputs[count:])
    return inputs, contrast


def _add_deblurred(frames: Floats, prior: Floats, contrast: Floats, mixes: Mixes, out: Bytes) -> None:
    assert mixes.deblurring is not None
    if not len(prior):
        out[:] = ZERO
        return
    grey = np.einsum("nkyx,k->nyx", frames, OPPONENT[0])[:, None]
    spacing = cv2.resize(prior[layout.FIRST_FLOW] * mixes.between_views, None, fx=2, fy=2)
    detail = lattice_filter(grey, spacing, mixes.deblurring)[0] - grey.mean(axis=(0, 1))
    store_cells(detail, contrast, np.float32(layout.DEBLURRED_GAIN), out)


@lean_kernel
def store_cells(plane: Floats, contrast: Floats, gain: np.float32, out: Bytes) -> None:
    """A (y, x) plane, divided by the contrast, as four channels."""
    for y in range(len(plane)):
        row, scales = plane[y], contrast[y >> 1]
        even, odd = out[2 * (y & 1), y >> 1], out[2 * (y & 1) + 1, y >> 1]
        for x in range(len(scales)):
            scale = gain / scales[x]
            even[x], odd[x] = to_byte(row[2 * x] * scale), to_byte(row[2 * x + 1] * scale)


def _local_means(halved: Floats) -> Floats:
    """(rgb, cell y, cell x). Near the edges fewer cells are averaged."""
    reach, local = layout.LOCAL_MEAN_CELLS, halved.sum(axis=0)
    down, across = (
        np.convolve(np.ones(cells), np.ones(reach))[reach // 2 : -(reach // 2)].astype(np.float32)
        for cells in local.shape[1:]
    )
    for plane in local:
        cv2.boxFilter(plane, -1, (reach, reach), plane, normalize=False, borderType=cv2.BORDER_CONSTANT)
    local *= np.outer(1 / down, 1 / (len(halved) * across))
    return np.asarray(local)


@kernel
def to_byte(value: float | np.float32) -> np.uint8:
    level = value * np.float32(1 / STEP) + np.float32(ZERO + 0.5)
    return np.uint8(np.int32(min(max(level, np.float32(0)), np.float32(255))))


@kernel
def squashed(flow: float) -> np.float32:
    return np.float32(flow / (np.float32(1) + abs(flow) * np.float32(1 / layout.FLOW_SQUASH_PX)))


@lean_kernel
def _signal_rows(
    shots: Shots, local: Floats, limit: np.float32, cell_y: int, row: Floats, out: Floats
) -> None:
    """One row of cells: the mean frame less its local mean, then the differences between frames."""
    frames = shots.frames
    count, colours = frames.shape[:2]
    red, green, blue = local[0, cell_y], local[1, cell_y], local[2, cell_y]
    for index, colour, half in np.ndindex(count, colours, 2):
        y = 2 * cell_y + half
        row[:] = 0
        for frame, source in np.ndindex(count, colours):
            sign = int(frame == index - 1) - int(frame == index)
            weight = layout.DIFFERENCE_GAIN * sign if index else layout.DETAIL_GAIN / count
            if colours == 3:
                weight *= OPPONENT[colour, source]
            if weight:
                add_scaled(frames[frame, source, y], np.float32(weight), row)
        even, odd = (
            out[4 * (index * colours + colour) + 2 * half],
            out[4 * (index * colours + colour) + 2 * half + 1],
        )
        for x in range(len(even)):
            even[x], odd[x] = row[2 * x], row[2 * x + 1]
        for side, cells in enumerate((even, odd)):
            r, g, b = site_weights(y, side, shots.mono)
            if colours == 3:
                r, g, b = OPPONENT[colour, 0], OPPONENT[colour, 1], OPPONENT[colour, 2]
            gain = np.float32(0 if index else layout.DETAIL_GAIN)
            for x in range(len(cells)):
                cells[x] = min(
                    max(cells[x] - gain * (r * red[x] + g * green[x] + b * blue[x]), -limit), limit
                )


@kernel
def _signal_scratch(shots: Shots) -> tuple[Floats, Floats]:
    count, colours, _, width = shots.frames.shape
    return np.empty(width, np.float32), np.empty((4 * count * colours, width // 2), np.float32)


@kernel
def _power(shots: Shots, local: Floats, limit: np.float32, out: Floats, first: int, last: int) -> None:
    row, signal = _signal_scratch(shots)
    scale = np.float32(layout.CONTRAST_GAIN**2 / len(signal))
    for y in range(first, last):
        _signal_rows(shots, local, limit, y, row, signal)
        total = out[y]
        total[:] = layout.LEAST_CONTRAST**2
        for channel in range(len(signal)):
            values = signal[channel]
            for x in range(len(total)):
                total[x] += values[x] * values[x] * scale


@lean_kernel
def _store_levelled(values: Floats, gains: Floats, limit: np.float32, out: Bytes) -> None:
    for x in range(len(out)):
        out[x] = to_byte(min(max(values[x], -limit), limit) * gains[x])


@kernel
def _describe(
    shots: Shots,
    local: Floats,
    prior: Floats,
    contrast: Floats,
    limit: np.float32,
    first_levelled: int,
    features: Bytes,
    first: int,
    last: int,
) -> None:
    row, signal = _signal_scratch(shots)
    width = features.shape[2]
    gains, ones = np.empty(width, np.float32), np.ones(width, np.float32)
    for y in range(first, last):
        scales, out = contrast[y], features[CONTRAST_CHANNEL, y]
        for x in range(width):
            gains[x] = np.float32(1) / scales[x]
            out[x] = to_byte(np.float32(1) - np.float32(0.5) * gains[x])
        red, green, blue = local[0, y], local[1, y], local[2, y]
        for colour in range(3):
            r, g, b = OPPONENT[colour, 0], OPPONENT[colour, 1], OPPONENT[colour, 2]
            out, centre = features[colour, y], np.float32(colour == 0)
            for x in range(width):
                out[x] = to_byte(np.float32(2) * (r * red[x] + g * green[x] + b * blue[x]) - centre)
        for channel in range(FIRST_NOTE, CONTRAST_CHANNEL):
            note = shots.notes[channel - FIRST_NOTE, y]
            _store_levelled(note, ones if channel < first_levelled else gains, limit, features[channel, y])
        if len(prior):
            flows, out = prior[PRIOR_PLANES[0], y], features[HEADER_CHANNELS, y]
            for x in range(width):
                out[x] = to_byte(squashed(flows[x]))
            for index in range(1, len(PRIOR_PLANES)):
                _store_levelled(
                    prior[PRIOR_PLANES[index], y], gains, limit, features[HEADER_CHANNELS + index, y]
                )
        _signal_rows(shots, local, limit, y, row, signal)
        for channel in range(len(signal)):
            _store_levelled(signal[channel], gains, limit, features[len(features) - len(signal) + channel, y])
