"""Bring the outer frames of an A, B, A window to the middle frame's instant.

The outer two share a pattern, so what differs between them is motion alone. Each is moved halfway
towards the other, which makes an error in the flow a slight blur instead of a shift.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.models.recipe import Timing

BLOCK_PX = 4  # the flow's resolution
_DAMPING = 2e-6  # gradients weaker than its root are mostly noise


def one_frame_per_pattern(
    frames: Sequence[Array] | Array, timing: Timing, phase: int, gain: float = 1.0
) -> tuple[tuple[Array, ...], Array | None]:
    """The frames in pattern order, and for a V-shaped window what alignment left unexplained."""
    shots, mismatch = tuple(frames), None
    if timing == "v-shape":
        outer, mismatch = align(frames[0], frames[2], estimate_flow(frames[0], frames[2], gain))
        shots = (outer, frames[1])
    return shots[::-1] if phase else shots, mismatch


def estimate_flow(before: Array, after: Array, gain: float = 1.0) -> Array:
    """(block y, block x, xy) in pixels per frame, from two (y, x, 3) frames: symmetric Lucas-Kanade."""
    finest = [_shrink(frame) * np.float32(gain) for frame in (before, after)]
    coarsest: list[Array] = [cv2.pyrDown(frame) for frame in finest]
    flow: Array = np.zeros((1, 1, 2), np.float32)
    for (first, last), rounds in ((coarsest, 3), (finest, 2)):
        flow = cv2.resize(flow * 2, first.shape[::-1])
        for _ in range(rounds):
            terms = cv2.GaussianBlur(_constraints(first, last, flow), (7, 7), 1.8)
            flow = _solve(terms, cv2.blur(flow, (5, 5)))
    return np.asarray(np.nan_to_num(flow, copy=False).clip(-8, 8) * BLOCK_PX)


def align(before: Array, after: Array, flow: Array) -> tuple[Array, Array]:
    """The mean of the two frames at the middle instant, and the grey difference that remains."""
    height, width = before.shape[:2]
    mean, mismatch = np.empty_like(before), np.empty((height, width), np.float32)
    first, last, rows = before.reshape(-1), after.reshape(-1), mean.reshape(height, -1)
    over_rows(lambda a, b: _align(first, last, flow, rows, mismatch, a, b), len(flow), BLOCK_PX * width)
    return mean, mismatch


def _shrink(frame: Array) -> Array:
    out = np.empty((-(-frame.shape[0] // BLOCK_PX), -(-frame.shape[1] // BLOCK_PX)), np.float32)
    rows = frame.reshape(len(frame), -1)
    over_rows(lambda a, b: _block_means(rows, out, a, b), len(out), BLOCK_PX * frame.shape[1])
    return cv2.GaussianBlur(out, (3, 3), 0.6)


@kernel
def _block_means(rows: Array, out: Array, first: int, last: int) -> None:
    total, run = np.empty(rows.shape[1], np.float32), 3 * BLOCK_PX
    for block in range(first, last):
        total[:] = 0
        for y in range(block * BLOCK_PX, (block + 1) * BLOCK_PX):
            row = rows[min(y, len(rows) - 1)]
            for x in range(len(row)):
                total[x] += row[x]
        for x in range(out.shape[1]):
            out[block, x] = total[x * run : (x + 1) * run].mean() / BLOCK_PX


def _constraints(first: Array, last: Array, flow: Array) -> Array:
    """Per pixel, the five distinct entries of the normal equations for the whole flow."""
    backward, forward = _maps(flow)
    a = cv2.remap(first, backward, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    b = cv2.remap(last, forward, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return _products(a, b, flow)


@kernel
def _maps(flow: Array) -> tuple[Array, Array]:
    backward, forward = np.empty_like(flow), np.empty_like(flow)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            backward[y, x, 0], backward[y, x, 1] = x - flow[y, x, 0], y - flow[y, x, 1]
            forward[y, x, 0], forward[y, x, 1] = x + flow[y, x, 0], y + flow[y, x, 1]
    return backward, forward


@kernel
def _products(a: Array, b: Array, flow: Array) -> Array:
    height, width = a.shape
    terms = np.zeros((height, width, 5), np.float32)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            gx = (a[y, x + 1] - a[y, x - 1] + b[y, x + 1] - b[y, x - 1]) * np.float32(0.25)
            gy = (a[y + 1, x] - a[y - 1, x] + b[y + 1, x] - b[y - 1, x]) * np.float32(0.25)
            # Central differences understate slopes, so whole steps would overshoot.
            change = gx * flow[y, x, 0] + gy * flow[y, x, 1] + (a[y, x] - b[y, x]) * np.float32(0.42)
            terms[y, x, 0], terms[y, x, 1], terms[y, x, 2] = gx * gx, gx * gy, gy * gy
            terms[y, x, 3], terms[y, x, 4] = gx * change, gy * change
    return terms


@kernel
def _solve(terms: Array, prior: Array) -> Array:
    flow = np.empty_like(prior)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            damping = np.float32(_DAMPING) + np.float32(0.02) * (terms[y, x, 0] + terms[y, x, 2])
            xx, xy, yy = terms[y, x, 0] + damping, terms[y, x, 1], terms[y, x, 2] + damping
            u, v = terms[y, x, 3] + damping * prior[y, x, 0], terms[y, x, 4] + damping * prior[y, x, 1]
            scale = np.float32(1) / (xx * yy - xy * xy)
            flow[y, x, 0], flow[y, x, 1] = (yy * u - xy * v) * scale, (xx * v - xy * u) * scale
    return flow


@kernel
def _cubic(t: float) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """Keys' weights with a = -0.6, which keep fine detail better than bilinear ones."""
    s, a = np.float32(1) - t, np.float32(-0.6)
    outer, inner = a * t * s * s, a * s * t * t
    step = t * t * (np.float32(3) - t - t)
    return outer, np.float32(1) - step - inner, step - outer, inner


@lean_kernel
def _read_block(
    source: Array, start: int, stride: int, dx: float, dy: float, across: Array, out: Array
) -> None:
    """4×4 pixels, interpolated from the 7×7 that begin at `start`. A run of 16 floats holds a row's 12."""
    a, b, c, d = _cubic(dx - np.floor(dx))
    three = np.uint64(3)
    for y in range(7):
        at = np.uint64(start + y * stride)
        for x in range(16):
            i = at + np.uint64(x)
            across[16 * y + x] = (
                a * source[i]
                + b * source[i + three]
                + c * source[i + three + three]
                + d * source[i + three * three]
            )
    a, b, c, d = _cubic(dy - np.floor(dy))
    for x in range(64):
        out[x] = a * across[x] + b * across[x + 16] + c * across[x + 32] + d * across[x + 48]


@lean_kernel
def _move_block(
    frame: Array,
    height: int,
    width: int,
    top: int,
    left: int,
    dx: float,
    dy: float,
    edge: Array,
    across: Array,
    out: Array,
) -> None:
    x0, y0 = left + int(np.floor(dx)) - 1, top + int(np.floor(dy)) - 1
    if x0 >= 0 and y0 >= 0 and x0 + 9 <= width and y0 + 7 <= height:
        _read_block(frame, (y0 * width + x0) * 3, 3 * width, dx, dy, across, out)
        return
    for y in range(7):
        for x in range(27):
            edge[27 * y + x] = frame[
                3 * (min(max(y0 + y, 0), height - 1) * width + min(max(x0 + x // 3, 0), width - 1)) + x % 3
            ]
    _read_block(edge, 0, 27, dx, dy, across, out)


@kernel
def _align(
    before: Array, after: Array, flow: Array, mean: Array, mismatch: Array, first: int, last: int
) -> None:
    height, width = mismatch.shape
    edge, across = np.empty(7 * 27, np.float32), np.empty(7 * 16, np.float32)
    early, late = np.empty(64, np.float32), np.empty(64, np.float32)
    stride = 3 * width + 16
    sums, differences = np.empty(BLOCK_PX * stride, np.float32), np.empty(BLOCK_PX * stride, np.float32)
    for block_y in range(first, last):
        for block_x in range(flow.shape[1]):
            top, left = block_y * BLOCK_PX, block_x * BLOCK_PX
            dx, dy = flow[block_y, block_x, 0], flow[block_y, block_x, 1]
            _move_block(before, height, width, top, left, -dx, -dy, edge, across, early)
            _move_block(after, height, width, top, left, dx, dy, edge, across, late)
            for y in range(BLOCK_PX):
                for x in range(16):
                    at, i = np.uint64(y * stride + 3 * left + x), 16 * y + x
                    sums[at], differences[at] = early[i] + late[i], late[i] - early[i]
        for y in range(min(BLOCK_PX, height - top)):
            row = mean[top + y]
            grey = mismatch[top + y]
            total = sums[y * stride :]
            difference = differences[y * stride :]
            for x in range(len(row)):
                row[x] = total[x] * np.float32(0.5)
            for x in range(width):
                grey[x] = (difference[3 * x] + difference[3 * x + 1] + difference[3 * x + 2]) * np.float32(
                    1 / 6
                )
