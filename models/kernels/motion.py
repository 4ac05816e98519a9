"""Bring the outer frames of an A, B, A window to the middle instant, as `definition.motion` defines it."""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models import layout
from lfrig.models.layout import BLOCK_PX


def block_means(frame: Floats) -> Floats:
    """Of (y, x[, rgb]), with its edges repeated to whole blocks."""
    below, beside = (-extent % BLOCK_PX for extent in frame.shape[:2])
    padded = (
        cv2.copyMakeBorder(frame, 0, below, 0, beside, cv2.BORDER_REPLICATE) if below or beside else frame
    )
    out = np.empty((padded.shape[0] // BLOCK_PX, padded.shape[1] // BLOCK_PX), np.float32)
    rows = padded.reshape(len(padded), -1)
    over_rows(lambda a, b: _block_means(rows, out, a, b), len(out), BLOCK_PX * padded.shape[1])
    return out


def estimate_flow(before: Floats, after: Floats, rounds: tuple[int, ...]) -> Floats:
    """(block y, block x, xy) in pixels per frame, from two frames' block means."""
    levels = [[_smooth(means, layout.FIRST_BLUR) for means in (before, after)]]
    while len(levels) < len(rounds):
        levels.insert(0, [cv2.pyrDown(means) for means in levels[0]])
    flow: Array = np.zeros((1, 1, 2), np.float32)
    for (first, last), count in zip(levels, rounds, strict=True):
        flow = cv2.resize(flow * 2, first.shape[::-1])
        for _ in range(count):
            terms = _smooth(_constraints(first, last, flow), layout.WINDOW_BLUR)
            flow = _solve(terms, cv2.blur(flow, (layout.PRIOR_BLOCKS,) * 2))
    flow = np.nan_to_num(flow, copy=False).clip(-layout.FASTEST_BLOCKS, layout.FASTEST_BLOCKS)
    return flow * np.float32(BLOCK_PX)


def align(before: Floats, after: Floats, flow: Floats, sites: bool = False) -> tuple[Floats, Floats]:
    """The mean of two (y, x, rgb) frames at the middle instant, and the grey difference that remains.

    With `sites` the mean is an RGGB mosaic.
    """
    height, width = before.shape[:2]
    mismatch = recycled_empty((height, width), np.float32)
    mean = recycled_empty(mismatch.shape if sites else before.shape, np.float32)
    first, last, rows = before.reshape(-1), after.reshape(-1), mean.reshape(height, -1)
    over_rows(lambda a, b: _align(first, last, flow, rows, mismatch, a, b), len(flow), BLOCK_PX * width)
    return mean, mismatch


def _smooth(picture: Array, taps: list[float]) -> Array:
    return cv2.sepFilter2D(picture, -1, np.array(taps), np.array(taps))


@kernel
def _block_means(rows: Array, out: Array, first: int, last: int) -> None:
    total, run = np.empty(rows.shape[1], np.float32), rows.shape[1] // out.shape[1]
    for block in range(first, last):
        total[:] = 0
        for y in range(block * BLOCK_PX, (block + 1) * BLOCK_PX):
            row = rows[y]
            for x in range(len(row)):
                total[x] += row[x]
        for x in range(out.shape[1]):
            block_sum = np.float32(0)
            for index in range(x * run, (x + 1) * run):
                block_sum += total[index]
            out[block, x] = block_sum / np.float32(run * BLOCK_PX)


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
            change = (
                gx * flow[y, x, 0] + gy * flow[y, x, 1] + (a[y, x] - b[y, x]) * np.float32(layout.STEP_SHARE)
            )
            terms[y, x, 0], terms[y, x, 1], terms[y, x, 2] = gx * gx, gx * gy, gy * gy
            terms[y, x, 3], terms[y, x, 4] = gx * change, gy * change
    return terms


@kernel
def _solve(terms: Array, prior: Array) -> Array:
    flow = np.empty_like(prior)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            damping = np.float32(layout.DAMPING) + np.float32(layout.DAMPING_SHARE) * (
                terms[y, x, 0] + terms[y, x, 2]
            )
            xx, xy, yy = terms[y, x, 0] + damping, terms[y, x, 1], terms[y, x, 2] + damping
            u, v = terms[y, x, 3] + damping * prior[y, x, 0], terms[y, x, 4] + damping * prior[y, x, 1]
            scale = np.float32(1) / (xx * yy - xy * xy)
            flow[y, x, 0], flow[y, x, 1] = (yy * u - xy * v) * scale, (xx * v - xy * u) * scale
    return flow


@kernel
def _cubic(t: float) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    s, a = np.float32(1) - t, np.float32(layout.KEYS)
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
    stride, half = 3 * width + 16, np.float32(0.5)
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
            if len(row) == width:
                colours = total[(top + y) & 1 :]
                for x in range(width // 2):
                    row[2 * x], row[2 * x + 1] = colours[6 * x] * half, colours[6 * x + 4] * half
            else:
                for x in range(len(row)):
                    row[x] = total[x] * half
            for x in range(width):
                grey[x] = (difference[3 * x] + difference[3 * x + 1] + difference[3 * x + 2]) * np.float32(
                    1 / 6
                )
