"""The views that are matched with the central one: eight arms of two views each, all round it."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, over_rows
from lfrig.lightfield.depth.areas import in_opponent_colours

Offset = tuple[int, int]  # (row, column) from the central view
ViewAt = Callable[[Offset], Array]  # (y, x[, rgb]), at any scale

WHITE = 4096  # in the 16-bit planes
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))  # in order, all round
_LEAST_GAIN = 0.01  # a smaller difference in brightness may be parallax, on a wall whose light falls off


class Arms(NamedTuple):
    planes: dict[Offset, Array]  # int16 (3, y, x), in opponent colours. An inner view may have only the first
    offsets: list[Offset]  # two for each direction
    stride: int  # the views from the centre to the first of an arm

    def guide(self) -> Floats:
        """The central view, with white at about 1."""
        return np.asarray(self.planes[0, 0] / np.float32(WHITE))

    def quartered(self, height: int, width: int) -> "Arms":
        """At that size, which is about a quarter of theirs."""

        def shrunk(plane: Array) -> Array:  # halving twice is quicker than taking means of areas
            return cv2.resize(cv2.resize(plane, (2 * width, 2 * height)), (width, height))

        small = {offset: np.stack([shrunk(plane) for plane in view]) for offset, view in self.planes.items()}
        return self._replace(planes=small)


class Views:
    """Fetches each view that an arm needs once, and makes it as bright as the centre.

    The arguments are those of `matching.match_views`.
    """

    def __init__(self, view_at: ViewAt, grid: int, linear: bool, inside_out: bool) -> None:
        self._view_at, self._steps = view_at, range(-(grid // 2), grid - grid // 2)
        self._linear, self._sign = linear, -1 if inside_out else 1
        centre = view_at((0, 0))
        self._sampled = (slice(None, None, max(1, min(centre.shape[:2]) // 48)),) * 2
        self._levels = self._levels_of(centre)
        self._white = max(float(np.percentile(self._levels, 95)), float(self._levels.max()) / 2, 1e-20)
        self._planes = {(0, 0): self._converted(centre, planes=3)}
        self.widest_stride = max(1, min(2, self._steps[-1] // 2))

    def arms(self, stride: int) -> Arms:
        """An arm that the grid lacks is stood in for by the opposite one, or else by any."""
        arms = []
        for row, column in _DIRECTIONS:
            arm = [(row * step, column * step) for step in (stride, 2 * stride)]
            arms.append([offset for offset in arm if all(step in self._steps for step in offset)])
        whole = [next(filter(None, [arms[index], arms[index - 4], *arms])) for index in range(len(arms))]
        missing = sorted({*itertools.chain(*whole)} - {*self._planes})
        outer = {arm[-1] for arm in whole}

        def fetch(first: int, last: int) -> None:
            for offset in missing[first:last]:
                self._planes[offset] = self._converted(self._view_at(offset), 3 if offset in outer else 1)

        if missing:
            over_rows(fetch, len(missing), self._planes[0, 0][0].size)
        offsets = [offset for arm in whole for offset in (arm[0], arm[-1])]
        planes = {self._signed(offset): view for offset, view in self._planes.items()}
        return Arms(planes, [self._signed(offset) for offset in offsets], stride)

    def _signed(self, offset: Offset) -> Offset:
        return self._sign * offset[0], self._sign * offset[1]

    def _levels_of(self, view: Array) -> Array:
        """Of a sample of its pixels."""
        values = view[self._sampled].astype(np.float32)
        return np.asarray(np.sqrt(values.clip(0)) if self._linear else np.abs(values))

    def _converted(self, view: Array, planes: int) -> Array:
        tiny = np.float32(self._white / 100)
        ratios = np.atleast_3d((self._levels + tiny) / (self._levels_of(view) + tiny))
        ordered = np.sort(ratios.reshape(-1, ratios.shape[2]).T)  # several times quicker than np.median
        gains = ordered[:, ordered.shape[1] // 2]
        mixing = in_opponent_colours(3 if view.ndim == 3 else 1) * (WHITE / self._white)
        if np.abs(gains - 1).max() > _LEAST_GAIN:
            mixing = mixing * gains
        out = np.empty((planes, *view.shape[:2]), np.int16)
        _mix(np.ascontiguousarray(view).reshape(len(view), -1), self._linear, mixing.astype(np.float32), out)
        return out


@kernel
def _mix(rows: Array, linear: bool, mixing: Floats, out: Array) -> None:
    limit = np.float32(2 * WHITE)  # so that sums of differences cannot overflow
    source = np.empty(rows.shape[1], np.float32)
    for y in range(len(rows)):
        given = rows[y]
        for x in range(len(source)):
            value = np.float32(given[x])
            source[x] = np.sqrt(max(value, np.float32(0))) if linear else value
        for plane in range(len(out)):
            row, shares = out[plane, y], mixing[plane]
            if len(shares) == 1:
                for x in range(len(row)):
                    row[x] = np.int32(min(max(shares[0] * source[x], -limit), limit))
            else:
                red, green, blue = shares[0], shares[1], shares[2]
                for x in range(len(row)):
                    value = red * source[3 * x] + green * source[3 * x + 1] + blue * source[3 * x + 2]
                    row[x] = np.int32(min(max(value, -limit), limit))
