"""Frames to the 8-bit features that the warping networks read. See `models.layout`."""

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.models import layout
from lfrig.models.graphs import step_and_zero
from lfrig.models.layout import DETAIL_GAIN, DIFFERENCE_GAIN, HEADER_CHANNELS, OPPONENT, PHASE_CHANNEL

STEP, ZERO = step_and_zero((-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT))


def require_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        raise LfrigError("The frames hold NaN or infinite values. Replace them before decoding.")


def extract_features(frames: tuple[Array, ...], mixing: Array) -> tuple[Array, Array]:
    """uint8 features (channel, cell y, cell x) and the mean frame (3, y, x), from (H, W, 3) frames.

    Both are padded to whole blocks of the networks' coarsest level.
    """
    height, width = (
        -(-extent // layout.ALIGNMENT_PX) * layout.ALIGNMENT_PX for extent in frames[0].shape[:2]
    )
    features = np.empty((layout.feature_channels(len(frames)), height // 2, width // 2), np.uint8)
    mean = np.empty((3, height, width), np.float32)
    local = np.empty((3, height // 2, width // 2), np.float32)
    over_rows(lambda a, b: _differences(frames, mixing, features, mean, local, a, b), height // 2, 2 * width)
    require_finite(local)
    reach = layout.LOCAL_MEAN_CELLS
    across, down = (
        np.convolve(np.ones(cells // 2), np.ones(reach))[reach // 2 : -(reach // 2)]
        for cells in (width, height)
    )
    for plane in local:
        cv2.boxFilter(plane, -1, (reach, reach), plane, normalize=False, borderType=cv2.BORDER_CONSTANT)
    shares = (1 / across).astype(np.float32), (1 / down).astype(np.float32)
    over_rows(lambda a, b: _detail(mean, local, *shares, features, a, b), height // 2, 2 * width)
    features[PHASE_CHANNEL:HEADER_CHANNELS] = ZERO
    return features, mean


def describe_motion(features: Array, phase: int, mismatch: Array | None, gain: float) -> None:
    features[PHASE_CHANNEL] = to_byte(1.0 - 2 * phase)
    if mismatch is not None:
        _store_plane(mismatch, gain * DIFFERENCE_GAIN, features, layout.MISMATCH_CHANNEL)


@kernel
def _store_plane(plane: Array, gain: float, cells: Array, channel: int) -> None:
    row = np.zeros(2 * cells.shape[2], np.float32)
    for y in range(len(plane)):
        source = plane[y]
        for x in range(len(source)):
            row[x] = source[x]
        store_row(row, gain, cells, channel, y)


@kernel
def to_byte(value: float) -> np.uint8:
    return np.uint8(
        np.int32(
            min(max(value * np.float32(1 / STEP) + np.float32(ZERO + 0.5), np.float32(0)), np.float32(255))
        )
    )


@lean_kernel
def store_row(row: Array, gain: float, cells: Array, plane: int, y: int) -> None:
    """Quantise row `y` of a full-resolution plane into the four channels from `plane`."""
    even, odd = cells[plane + 2 * (y & 1), y >> 1], cells[plane + 2 * (y & 1) + 1, y >> 1]
    scale = np.float32(gain)
    for x in range(len(even)):
        even[x] = to_byte(row[2 * x] * scale)
        odd[x] = to_byte(row[2 * x + 1] * scale)


@lean_kernel
def opponent_row(red: Array, green: Array, blue: Array, colour: int, out: Array) -> None:
    r, g, b = OPPONENT[colour, 0], OPPONENT[colour, 1], OPPONENT[colour, 2]
    for x in range(len(out)):
        out[x] = r * red[x] + g * green[x] + b * blue[x]


@kernel
def mixed_row(frames: tuple[Array, ...], mixing: Array, y: int, source: Array, rgb: Array) -> None:
    """Row `y` of each mix of the frames, as (frame, colour, x), with the edges repeated into the padding."""
    width = len(source) // 3
    for frame in range(len(frames)):
        source[:] = 0
        for other in range(len(frames)):
            taken, weight = frames[other][min(y, len(frames[0]) - 1)].reshape(-1), mixing[frame, other]
            for x in range(len(source) if weight else 0):
                source[x] += weight * taken[x]
        red, green, blue = rgb[frame, 0], rgb[frame, 1], rgb[frame, 2]
        for x in range(width):
            red[x], green[x], blue[x] = source[3 * x], source[3 * x + 1], source[3 * x + 2]
        red[width:], green[width:], blue[width:] = red[width - 1], green[width - 1], blue[width - 1]


@kernel
def _differences(
    frames: tuple[Array, ...],
    mixing: Array,
    features: Array,
    mean: Array,
    local: Array,
    first: int,
    last: int,
) -> None:
    count, width, padded = len(frames), frames[0].shape[1], mean.shape[2]
    rgb, row = np.empty((count, 3, padded), np.float32), np.empty(padded, np.float32)
    source = np.empty(3 * width, np.float32)
    local[:, first:last] = 0
    for y in range(2 * first, 2 * last):
        mixed_row(frames, mixing, y, source, rgb)
        for colour in range(3):
            total = mean[colour, y]
            total[:] = 0
            for frame in range(count):
                this, share = rgb[frame, colour], np.float32(1 / count)
                for x in range(padded):
                    total[x] += this[x] * share
                if frame:
                    before = rgb[frame - 1, colour]
                    for x in range(padded):
                        before[x] -= this[x]
        for colour in range(3):
            for pair in range(count - 1):
                opponent_row(rgb[pair, 0], rgb[pair, 1], rgb[pair, 2], colour, row)
                store_row(row, DIFFERENCE_GAIN, features, HEADER_CHANNELS + 12 * (pair + 1) + 4 * colour, y)
            opponent_row(mean[0, y], mean[1, y], mean[2, y], colour, row)
            cells = local[colour, y >> 1]
            for x in range(len(cells)):
                cells[x] += (row[2 * x] + row[2 * x + 1]) * np.float32(0.25)


@kernel
def _detail(
    mean: Array, sums: Array, across: Array, down: Array, features: Array, first: int, last: int
) -> None:
    row, local = np.empty(mean.shape[2], np.float32), np.empty(len(across), np.float32)
    for cell in range(first, last):
        for colour in range(3):
            total, header, centre = sums[colour, cell], features[colour, cell], np.float32(colour == 0)
            share = down[cell]
            for x in range(len(local)):
                local[x] = total[x] * across[x] * share
                header[x] = to_byte(local[x] + local[x] - centre)
            for y in range(2 * cell, 2 * cell + 2):
                opponent_row(mean[0, y], mean[1, y], mean[2, y], colour, row)
                for x in range(len(local)):
                    row[2 * x] -= local[x]
                    row[2 * x + 1] -= local[x]
                store_row(row, DETAIL_GAIN, features, HEADER_CHANNELS + 4 * colour, y)
