"""The flow between the outer frames of an A, B, A window, as `definition.motion` defines it."""

from functools import partial

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, over_rows
from lfrig.models import layout
from lfrig.models.kernels.vectors import LANES, filled, load_edged, store
from lfrig.models.layout import BLOCK_PX


def block_means(frame: Floats) -> Floats:
    """Of (y, x[, rgb]), with its edges repeated to whole blocks."""
    out = np.empty([-(-extent // BLOCK_PX) for extent in frame.shape[:2]], np.float32)
    rows, colours = frame.reshape(len(frame), -1), frame[0, 0].size
    over_rows(partial(_block_means, rows, colours, out), len(out), BLOCK_PX * frame.shape[1])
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
            flow = _improved(first, last, flow)
    flow = np.nan_to_num(flow, copy=False).clip(-layout.FASTEST_BLOCKS, layout.FASTEST_BLOCKS)
    return flow * np.float32(BLOCK_PX)


def _improved(first: Array, last: Array, flow: Array) -> Array:
    """One round, in strips that overlap by as much as it reads."""
    out, reach = np.empty_like(flow), max(len(layout.WINDOW_BLUR) // 2 + 1, layout.PRIOR_BLOCKS // 2)

    def improve(start: int, stop: int) -> None:
        top = max(start - reach, 0)
        strip, kept = flow[top : stop + reach], slice(start - top, stop - top)
        early, late = (
            cv2.remap(means, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for means, places in zip((first, last), _maps(strip, top), strict=True)
        )
        terms = _smooth(_products(early, late, strip), layout.WINDOW_BLUR)
        out[start:stop] = _solve(terms[kept], cv2.blur(strip, (layout.PRIOR_BLOCKS,) * 2)[kept])

    over_rows(improve, *flow.shape[:2])
    return out


def _smooth(picture: Array, taps: list[float]) -> Array:
    return cv2.sepFilter2D(picture, -1, np.array(taps), np.array(taps))


@kernel
def _block_means(rows: Floats, colours: int, out: Floats, first: int, last: int) -> None:
    (height, length), run = rows.shape, BLOCK_PX * colours
    total = np.empty(run * out.shape[1] + LANES, np.float32)
    for block in range(first, last):
        for x in range(0, length, LANES):
            sums = filled(0)
            for y in range(block * BLOCK_PX, (block + 1) * BLOCK_PX):
                sums += load_edged(rows, min(y, height - 1), x)
            store(sums, total, x)
        for x in range(length, run * out.shape[1]):
            total[x] = total[x - colours]
        for x in range(out.shape[1]):
            block_sum = np.float32(0)
            for index in range(x * run, (x + 1) * run):
                block_sum += total[index]
            out[block, x] = block_sum / np.float32(run * BLOCK_PX)


@kernel
def _maps(flow: Array, top: int) -> tuple[Array, Array]:
    """For the rows from `top` on."""
    backward, forward = np.empty_like(flow), np.empty_like(flow)
    for y in range(flow.shape[0]):
        for x in range(flow.shape[1]):
            backward[y, x, 0], backward[y, x, 1] = x - flow[y, x, 0], top + y - flow[y, x, 1]
            forward[y, x, 0], forward[y, x, 1] = x + flow[y, x, 0], top + y + flow[y, x, 1]
    return backward, forward


@kernel
def _products(a: Array, b: Array, flow: Array) -> Array:
    """Per pixel, the five distinct entries of the normal equations for the whole flow."""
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
