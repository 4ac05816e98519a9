"""Bring the outer frames of an A, B, A window to the middle instant, as `definition.motion` defines it.

Each block of 4×4 pixels moves as one. While they are moved, pixels are red, green, blue and grey side by
side, so that a row of a block is one vector.
"""

import math

import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.rows import write_rows
from lfrig.models.kernels.sensor import UNMOVED, colour_rows, sample_row
from lfrig.models.kernels.vectors import (
    LANES,
    Vector,
    counting,
    filled,
    inlined,
    load,
    load_edged,
    span_px,
    store,
    unzipped,
    where,
    zipped,
)
from lfrig.models.layout import BLOCK_PX, KEYS

Taps = tuple[np.float32, np.float32, np.float32, np.float32]

_CHANNELS = 4
assert BLOCK_PX * _CHANNELS == LANES


def align_colour(before: Floats, after: Floats, flow: Floats) -> tuple[Floats, Floats]:
    """The mean of two (y, x, rgb) frames at the middle instant, and half the grey difference that remains."""
    height, width = before.shape[:2]
    frames = tuple(frame.reshape(1, height, -1) for frame in (before, after))
    mean, mismatch = _aligned(frames, width, flow, False, np.empty((1, 0, 0), np.uint8))
    return mean.reshape(before.shape), mismatch


def align_sensor(
    before: Floats, after: Floats, flow: Floats, mono: bool, odd: Bytes
) -> tuple[Floats, Floats]:
    """As `align_colour`, for (y, x) frames. The mean is (sampling, y, x): one for each sampling in `odd`."""
    return _aligned((before[None], after[None]), before.shape[1], flow, mono, odd)


def _aligned(
    frames: tuple[Floats, ...], width: int, flow: Floats, mono: bool, odd: Bytes
) -> tuple[Floats, Floats]:
    mean = recycled_empty((len(odd), *frames[0].shape[1:]), np.float32)
    mismatch = recycled_empty((1, mean.shape[1], width), np.float32)

    def work(first: int, last: int) -> None:
        reach = math.ceil(np.abs(flow[first:last]).max()) + 2  # the cubic's taps go two further
        _align(frames, UNMOVED, mono, flow, odd, reach, span_px(width), mean, mismatch, first, last)

    over_rows(work, len(flow), BLOCK_PX * width)
    return mean, mismatch[0]


@lean_kernel
def _read_colours(frame: Floats, width: int, odd: Bytes, mono: bool, y: int, left: int, rgb: Floats) -> None:
    """From a (1, y, x) sensor's frame or a (1, y, x × rgb) one."""
    if frame.shape[2] == width:
        colour_rows(frame, odd, mono, y, left, rgb)
        return
    pixels, red, green, blue = frame[0, y, 3 * left :], rgb[0], rgb[1], rgb[2]
    for x in range(len(red)):
        red[x], green[x], blue[x] = pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2]


@lean_kernel
def _write_colours(rgb: Floats, pixels: Floats) -> None:
    red, green, blue = rgb[0], rgb[1], rgb[2]
    for x in range(min(len(red), len(pixels) // 3)):
        pixels[3 * x], pixels[3 * x + 1], pixels[3 * x + 2] = red[x], green[x], blue[x]


@lean_kernel
def _side_by_side(rgb: Floats, start: int, out: Floats) -> None:
    """From column `start` of the rows on, with their ends repeated."""
    for x in range(0, len(out) // _CHANNELS, LANES):
        red, green, blue = (
            load_edged(rgb, 0, start + x),
            load_edged(rgb, 1, start + x),
            load_edged(rgb, 2, start + x),
        )
        red_blue, more_red_blue = zipped(red, blue)
        green_grey, more_green_grey = zipped(green, (red + green + blue) * (1 / 3))
        (first, second), (third, fourth) = (
            zipped(red_blue, green_grey),
            zipped(more_red_blue, more_green_grey),
        )
        store(first, out, _CHANNELS * x)
        store(second, out, _CHANNELS * x + LANES)
        store(third, out, _CHANNELS * x + 2 * LANES)
        store(fourth, out, _CHANNELS * x + 3 * LANES)


@lean_kernel
def _apart(pixels: Floats, out: Floats) -> None:
    """Undoes `_side_by_side`, into four rows."""
    for x in range(0, out.shape[1], LANES):
        at = _CHANNELS * x
        red_blue, green_grey = unzipped(load(pixels, at), load(pixels, at + LANES))
        more_red_blue, more_green_grey = unzipped(load(pixels, at + 2 * LANES), load(pixels, at + 3 * LANES))
        (red, blue), (green, grey) = unzipped(red_blue, more_red_blue), unzipped(green_grey, more_green_grey)
        store(red, out, 0, x)
        store(green, out, 1, x)
        store(blue, out, 2, x)
        store(grey, out, 3, x)


@inlined
def _cubic(t: np.float32) -> Taps:
    s, a = np.float32(1) - t, np.float32(KEYS)
    outer, inner = a * t * s * s, a * s * t * t
    step = t * t * (np.float32(3) - t - t)
    return outer, np.float32(1) - step - inner, step - outer, inner


@inlined
def _along(rows: Floats, row: int, at: int, taps: Taps) -> Vector:
    total = load(rows, row, at) * taps[0] + load(rows, row, at + _CHANNELS) * taps[1]
    return (
        total + load(rows, row, at + 2 * _CHANNELS) * taps[2] + load(rows, row, at + 3 * _CHANNELS) * taps[3]
    )


@inlined
def _moved_block(rows: Floats, slots: Array, y: int, x: int, down: Taps, across: Taps) -> tuple[Vector, ...]:
    """A block's rows, from the 7×7 pixels that begin at (y, x). Row y is `rows[slots[y]]`."""
    at, (a, b, c, d) = _CHANNELS * x, down
    p, q = _along(rows, slots[y], at, across), _along(rows, slots[y + 1], at, across)
    r, s = _along(rows, slots[y + 2], at, across), _along(rows, slots[y + 3], at, across)
    t, u = _along(rows, slots[y + 4], at, across), _along(rows, slots[y + 5], at, across)
    v = _along(rows, slots[y + 6], at, across)
    return (
        a * p + b * q + c * r + d * s,
        a * q + b * r + c * s + d * t,
        a * r + b * s + c * t + d * u,
        a * s + b * t + c * u + d * v,
    )


@lean_kernel
def _move_blocks(held: Floats, slots: Array, flow: Floats, reach: int, margin: int, out: Floats) -> None:
    """A row of blocks: the mean of both frames, but half their difference in grey.

    `held` is (frame, slot, x × channel). It starts `reach` pixels above them and `margin` to their left.
    """
    before, after = held[0], held[1]
    half = filled(0.5)
    signs = where((counting(1) & 3), half, 0 - half)
    for block in range(min(len(flow), out.shape[1] // LANES)):
        dx, dy = flow[block, 0], flow[block, 1]
        across, down = _cubic(dx - np.floor(dx)), _cubic(dy - np.floor(dy))
        x, right, lower = margin + BLOCK_PX * block, int(np.floor(dx)), int(np.floor(dy))
        late = _moved_block(after, slots, reach + lower - 1, x + right - 1, down, across)
        # Going the other way takes the same taps backwards.
        early = _moved_block(before, slots, reach - lower - 2, x - right - 2, down[::-1], across[::-1])
        store(late[0] * half + early[0] * signs, out, 0, LANES * block)
        store(late[1] * half + early[1] * signs, out, 1, LANES * block)
        store(late[2] * half + early[2] * signs, out, 2, LANES * block)
        store(late[3] * half + early[3] * signs, out, 3, LANES * block)


@kernel
def _align(
    frames: tuple[Floats, ...],
    unmoved: Bytes,
    mono: bool,
    flow: Floats,
    odd: Bytes,
    reach: int,
    span: int,
    mean: Floats,
    mismatch: Floats,
    first: int,
    last: int,
) -> None:
    """Goes down one span after another, and holds only the rows within reach, so as to stay in cache."""
    _, height, width = mismatch.shape
    margin, count = (reach // LANES + 1) * LANES, 2 * reach + BLOCK_PX
    held, slots = np.empty((2, count, _CHANNELS * (span + 2 * margin)), np.float32), np.empty(count, np.int64)
    moved, rows = (
        np.empty((BLOCK_PX, _CHANNELS * span), np.float32),
        np.empty((_CHANNELS + 1, span), np.float32),
    )
    for left in range(0, width, span):
        start, stop = max(left - margin, 0), min(left + span + margin, width)
        rgb = np.empty((3, stop - start), np.float32)
        for block in range(first, last):
            top = BLOCK_PX * block
            for index in range(count):
                slots[index] = (top + index) % count
            for index in range(0 if block == first else count - BLOCK_PX, count):
                y = min(max(top - reach + index, 0), height - 1)
                for frame in range(2):
                    _read_colours(frames[frame], width, unmoved, mono, y, start, rgb)
                    _side_by_side(rgb, left - margin - start, held[frame, slots[index]])
            _move_blocks(held, slots, flow[block, left // BLOCK_PX :], reach, margin, moved)
            for y in range(top, min(top + BLOCK_PX, height)):
                _apart(moved[y - top], rows)
                write_rows(rows[3:], mismatch, y, left)
                if mean.shape[2] != width:
                    _write_colours(rows, mean[0, y, 3 * left :])
                    continue
                for index in range(len(odd)):
                    sample_row(rows, odd[index], mono, y, left, rows[_CHANNELS])
                    write_rows(rows[_CHANNELS:], mean[index : index + 1], y, left)
