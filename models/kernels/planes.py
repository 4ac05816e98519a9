"""A compact light field as the networks leave it, read a row at a time."""

from typing import NamedTuple

import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.layout import FIRST_FLOW, FIRST_RESIDUAL, HANDOVER_PX, LIVE_PLANES, REFINED_PLANES

NO_PRIOR = np.empty((0, 1, 1), np.float32)
SPARE_ROWS = 4  # that `plane_rows` works in


class Planes(NamedTuple):
    """Plane p is `(cells - zero) × steps[p]`, times the contrast but for flows, plus a share of the prior."""

    cells: Array  # (4 × plane, cell y, cell x)
    contrast: Floats  # (cell y, cell x)
    steps: Floats = np.ones(REFINED_PLANES, np.float32)
    zero: float = 0.0
    prior: Floats = NO_PRIOR  # (plane, cell y, cell x)
    retreat: float = 0.0


def as_prior(planes: Planes) -> Floats:
    """For the level that is twice as large."""
    height, width = (2 * extent for extent in planes.contrast.shape)
    out = recycled_empty((LIVE_PLANES, height, width), np.float32)
    over_rows(lambda a, b: _as_prior(planes, out, a, b), height, 4 * width)
    return out


def refinable(planes: Planes) -> Planes:
    """The same planes as floats, with the prior added in, and room for those that a refiner adds."""
    cells = recycled_empty((4 * REFINED_PLANES, *planes.contrast.shape), np.float32)
    cells[4 * LIVE_PLANES :] = 0
    over_rows(lambda a, b: _as_cells(planes, cells, a, b), 2 * cells.shape[1], 8 * cells.shape[2])
    return Planes(cells, planes.contrast)


@lean_kernel
def _own_row(planes: Planes, plane: int, y: int, left: int, row: Floats) -> None:
    contrast, step, zero = planes.contrast[y >> 1, left >> 1 :], planes.steps[plane], np.float32(planes.zero)
    is_colour = plane < FIRST_FLOW or FIRST_RESIDUAL <= plane < (
        LIVE_PLANES if len(planes.prior) else REFINED_PLANES
    )
    channel = 4 * plane + 2 * (y & 1)
    even, odd = planes.cells[channel, y >> 1, left >> 1 :], planes.cells[channel + 1, y >> 1, left >> 1 :]
    for x in range(min(len(row) // 2, len(even))):
        levelled = step * contrast[x]
        scale = levelled if is_colour else step
        row[2 * x] = (np.float32(even[x]) - zero) * scale
        row[2 * x + 1] = (np.float32(odd[x]) - zero) * scale


@lean_kernel
def _add_enlarged(plane: Floats, y: int, left: int, shares: Floats, between: Floats, row: Floats) -> None:
    """Add `shares` of row `y` of the plane at twice its size. `between` is scratch."""
    height, width = plane.shape
    start, most, rest = left >> 1, np.float32(0.75), np.float32(0.25)
    count = min(len(row) // 2, width - start)
    near, far = plane[y >> 1], plane[min(max((y >> 1) + 2 * (y & 1) - 1, 0), height - 1)]
    before, after = max(start - 1, 0), min(start + count, width - 1)
    between[0], between[count + 1] = (
        most * near[before] + rest * far[before],
        most * near[after] + rest * far[after],
    )
    near, far = near[start:], far[start:]
    for x in range(count):
        between[x + 1] = most * near[x] + rest * far[x]
    for x in range(count):
        centre = most * between[x + 1]
        row[2 * x] += shares[2 * x] * (centre + rest * between[x])
        row[2 * x + 1] += shares[2 * x + 1] * (centre + rest * between[x + 2])


@lean_kernel
def plane_rows(planes: Planes, first_plane: int, y: int, left: int, rows: Floats, spare: Floats) -> None:
    """Row `y` of consecutive planes, from the even column `left` on. `spare` has rows as long, or longer."""
    for index in range(len(rows)):
        _own_row(planes, first_plane + index, y, left, rows[index])
    if not len(planes.prior):
        return
    width = rows.shape[1]
    colour_shares, flow_shares, disparity = spare[0, :width], spare[1, :width], spare[2, :width]
    disparity[:], colour_shares[:] = 0, 1
    _add_enlarged(planes.prior[FIRST_FLOW], y, left, colour_shares, spare[3], disparity)
    _own_row(planes, LIVE_PLANES, y, left, colour_shares)
    _own_row(planes, LIVE_PLANES + 1, y, left, flow_shares)
    start, slope = np.float32(HANDOVER_PX[0]), np.float32(1 / (HANDOVER_PX[1] - HANDOVER_PX[0]))
    voice, retreat = disparity, np.float32(planes.retreat)
    for x in range(width):
        handed_over = min(max((abs(disparity[x]) - start) * slope, np.float32(0)), np.float32(1))
        voice[x] = np.float32(1) - retreat * handed_over
        colour_shares[x] = colour_shares[x] * voice[x] + handed_over
        flow_shares[x] = flow_shares[x] * voice[x] + handed_over
    for plane in range(first_plane, first_plane + len(rows)):
        row = rows[plane - first_plane]
        for x in range(width if retreat else 0):
            row[x] *= voice[x]
        shares = flow_shares if FIRST_FLOW <= plane < FIRST_RESIDUAL else colour_shares
        _add_enlarged(planes.prior[plane], y, left, shares, spare[3], row)


@kernel
def _as_prior(planes: Planes, out: Floats, first: int, last: int) -> None:
    rows, spare = (
        np.empty((LIVE_PLANES, out.shape[2]), np.float32),
        np.empty((SPARE_ROWS, out.shape[2]), np.float32),
    )
    for y in range(first, last):
        plane_rows(planes, 0, y, 0, rows, spare)
        for plane in range(LIVE_PLANES):
            source, row = rows[plane], out[plane, y]
            scale = np.float32(2 if FIRST_FLOW <= plane < FIRST_RESIDUAL else 1)
            for x in range(len(row)):
                row[x] = source[x] * scale


@kernel
def _as_cells(planes: Planes, cells: Floats, first: int, last: int) -> None:
    width = 2 * cells.shape[2]
    rows, spare = np.empty((LIVE_PLANES, width), np.float32), np.empty((SPARE_ROWS, width), np.float32)
    ones = np.ones(cells.shape[2], np.float32)
    for y in range(first, last):
        plane_rows(planes, 0, y, 0, rows, spare)
        for plane in range(LIVE_PLANES):
            row, contrast = (
                rows[plane],
                ones if FIRST_FLOW <= plane < FIRST_RESIDUAL else planes.contrast[y >> 1],
            )
            even, odd = cells[4 * plane + 2 * (y & 1), y >> 1], cells[4 * plane + 2 * (y & 1) + 1, y >> 1]
            for x in range(len(even)):
                gain = np.float32(1) / contrast[x]
                even[x], odd[x] = row[2 * x] * gain, row[2 * x + 1] * gain
