"""A compact light field as the networks leave it, read a row at a time."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels.cells import read_lines, write_lines
from lfrig.models.kernels.rows import enlarged_row, fill_rows, spread_row, write_rows
from lfrig.models.kernels.vectors import (
    LANES,
    clamped,
    doubled,
    filled,
    floats,
    inlined,
    load,
    prefetch,
    span_px,
    store,
    store_clipped,
    unzipped,
    variable,
)
from lfrig.models.layout import (
    FIRST_FLOW,
    FIRST_RESIDUAL,
    HANDOVER_PX,
    LIVE_PLANES,
    REFINED_PLANES,
    SHARE_PLANES,
)

NO_PRIOR = np.empty((0, 1, 1), np.float32)
_COLOURS, _FLOWS = 0, 1  # the kinds of plane, in the order of the live network's shares
_HANDOVER_START, _HANDOVER_SLOPE = HANDOVER_PX[0], 1 / (HANDOVER_PX[1] - HANDOVER_PX[0])
_COMPACT_ZERO, _COMPACT_LEVELS = 128.0, 127.0


class Planes(NamedTuple):
    """Plane p is `(cells - zero) × steps[p]`, times the contrast but for flows, plus a share of the prior.

    Each of a refiner's changes adds to that, with steps of its own.
    """

    cells: Bytes  # (cell y, cell x, 4 × plane)
    contrast: Floats  # (cell y, cell x)
    steps: Floats
    zero: float
    prior: Floats = NO_PRIOR  # (plane, cell y, cell x)
    retreat: float = 0.0
    changes: Bytes = np.empty((0, 1, 1, 1), np.uint8)  # (pass, cell y, cell x, 4 × plane)
    change_steps: Floats = np.empty(0, np.float32)


class PlaneScratch(NamedTuple):
    """What `plane_rows` works in."""

    lines: Bytes
    gains: Floats  # (kind of plane, x)
    shares: Floats  # (kind of plane, x)
    spare: Floats


def as_prior(planes: Planes, count: int) -> Floats:
    """The first `count` of them, for the level that is twice as large."""
    height, width = (2 * extent for extent in planes.contrast.shape)
    out = recycled_empty((count, height, width), np.float32)
    over_rows(partial(_as_prior, planes, span_px(width), out), height, 4 * width)
    return out


def compacted(planes: Planes) -> Planes:
    """Refined planes in half the memory, or less. Results differ only in `cells`, `contrast` and `changes`.

    Each cell's largest value takes the place of its contrast. Flows get a second byte, as a change.
    """
    height, width = planes.contrast.shape
    compact = Planes(
        cells=recycled_empty((height, width, 4 * REFINED_PLANES), np.uint8),
        contrast=recycled_empty((height, width), np.float32),
        steps=np.ones(REFINED_PLANES, np.float32),
        zero=_COMPACT_ZERO,
        changes=recycled_empty((1, height, width, 4 * FIRST_RESIDUAL), np.uint8),
        change_steps=np.full(FIRST_RESIDUAL, 0.5 / _COMPACT_LEVELS, np.float32),
    )
    over_rows(partial(_compact, planes, span_px(2 * width), compact), height, 16 * width)
    return compact


@kernel
def plane_scratch(span: int) -> PlaneScratch:
    """For rows of `span` pixels, which is a multiple of `vectors.STEP_PX`."""
    rows = np.empty((6, span), np.float32)
    return PlaneScratch(np.empty((2 * REFINED_PLANES, span), np.uint8), rows[:2], rows[2:4], rows[4:])


@inlined
def is_flow(plane: int) -> bool:
    return FIRST_FLOW <= plane < FIRST_RESIDUAL


@lean_kernel
def plane_rows(planes: Planes, first: int, y: int, left: int, rows: Floats, scratch: PlaneScratch) -> None:
    """Row `y` of the planes from `first` on, and from the even column `left` on."""
    lines, gains, shares, spare = scratch
    # A live network's shares follow its own planes, of which it has no more than these.
    own = REFINED_PLANES if planes.cells.shape[2] == 4 * REFINED_PLANES else LIVE_PLANES
    inherited = min(len(rows), max(len(planes.prior) - first, 0))
    fill_rows(rows[inherited:], 0.0)
    fill_rows(gains, 1.0)
    if len(planes.prior):
        _weigh_prior(planes, y, left, scratch)
        for index in range(inherited):
            share = shares[_FLOWS if is_flow(first + index) else _COLOURS]
            enlarged_row(planes.prior[first + index], y, left, share, spare[0], rows[index])
    else:
        spread_row(planes.contrast, y, left, gains[_COLOURS])
    _add_cells(planes.cells, planes.steps, planes.zero, first, y, left, gains, lines, rows[: own - first])
    if len(planes.changes):
        fill_rows(gains, 1.0)
        spread_row(planes.contrast, y, left, gains[_COLOURS])
    for index in range(len(planes.changes)):
        change = planes.changes[index]
        changed = rows[: max(change.shape[2] // 4 - first, 0)]
        _add_cells(change, planes.change_steps, planes.zero, first, y, left, gains, lines, changed)


@lean_kernel
def _weigh_prior(planes: Planes, y: int, left: int, scratch: PlaneScratch) -> None:
    """Leave the prior's shares in the scratch, and turn its gains from ones to those of the live network."""
    lines, gains, shares, spare = scratch
    contrast, disparity = spare[0], spare[1]
    fill_rows(shares, 0.0)
    first_share = planes.cells.shape[2] // 4 - SHARE_PLANES
    _add_cells(planes.cells, planes.steps, planes.zero, first_share, y, left, gains, lines, shares)
    enlarged_row(planes.prior[FIRST_FLOW], y, left, gains[_FLOWS], spare[0], disparity)
    spread_row(planes.contrast, y, left, contrast)
    for x in range(0, len(disparity), LANES):
        handed_over = clamped((np.abs(load(disparity, x)) - _HANDOVER_START) * _HANDOVER_SLOPE, 0, 1)
        voice = 1 - planes.retreat * handed_over
        store(load(shares, _COLOURS, x) * voice + handed_over, shares, _COLOURS, x)
        store(load(shares, _FLOWS, x) * voice + handed_over, shares, _FLOWS, x)
        store(voice * load(contrast, x), gains, _COLOURS, x)
        store(voice, gains, _FLOWS, x)


@lean_kernel
def _add_cells(
    cells: Bytes,
    steps: Floats,
    zero: float,
    first: int,
    y: int,
    left: int,
    gains: Floats,
    lines: Bytes,
    rows: Floats,
) -> None:
    read_lines(cells, y >> 1, left, 2 * first, 2 * (first + len(rows)), lines)
    for index in range(len(rows)):
        plane = first + index
        line, kind, step = 2 * plane + (y & 1), _FLOWS if is_flow(plane) else _COLOURS, steps[plane]
        for x in range(0, rows.shape[1], LANES):
            prefetch(cells, (y >> 1) + 1, (left + x) // 2 + index % (LANES // 2), 4 * plane)
            values = (floats(load(lines, line, x)) - zero) * step
            store(load(rows, index, x) + values * load(gains, kind, x), rows, index, x)


@kernel
def _as_prior(planes: Planes, span: int, out: Floats, first: int, last: int) -> None:
    rows, scratch = np.empty((len(out), span), np.float32), plane_scratch(span)
    for y in range(first, last):
        for left in range(0, out.shape[2], span):
            plane_rows(planes, variable(0), y, left, rows, scratch)
            for plane in range(FIRST_FLOW, FIRST_RESIDUAL):
                for x in range(0, span, LANES):
                    store(2 * load(rows, plane, x), rows, plane, x)
            write_rows(rows, out, y, left)


@kernel
def _compact(planes: Planes, span: int, out: Planes, first: int, last: int) -> None:
    rows, scratch = np.empty((2, REFINED_PLANES, span), np.float32), plane_scratch(span)
    lines, fine = (
        np.empty((2 * REFINED_PLANES, span), np.uint8),
        np.empty((2 * FIRST_RESIDUAL, span), np.uint8),
    )
    for cell_y in range(first, last):
        for left in range(0, 2 * out.cells.shape[1], span):
            for half in range(2):
                plane_rows(planes, variable(0), 2 * cell_y + half, left, rows[half], scratch)
            for x in range(0, span, LANES):
                largest = filled(1e-6)
                for line in range(len(lines)):
                    if not is_flow(line >> 1):
                        largest = clamped(np.abs(load(rows, line & 1, line >> 1, x)), largest, 1e30)
                even, odd = unzipped(largest, largest)
                steps = clamped(even, odd, 1e30) * (1 / _COMPACT_LEVELS)
                store_clipped(steps, out.contrast, cell_y, (left + x) >> 1)  # the next mends its upper half
                gains = 1 / doubled(steps)
                for line in range(len(lines)):
                    values = load(rows, line & 1, line >> 1, x)
                    levels = (values if is_flow(line >> 1) else values * gains) + _COMPACT_ZERO
                    store(levels, lines, line, x)
                    if line < len(fine):
                        rest = levels - floats(load(lines, line, x))
                        store(rest * (2 * _COMPACT_LEVELS) + _COMPACT_ZERO, fine, line, x)
            write_lines(lines, out.cells, cell_y, left)
            write_lines(fine, out.changes[0], cell_y, left)
