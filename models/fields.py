"""Decoded light fields, expanded only where they are looked at."""

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array
from lfrig.core.parallel import kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.colour import LEVELS
from lfrig.lightfield.field import LightField
from lfrig.models.render import Warp, render

TWIN_SHIFT_PX = 3
_STRIP_VALUES = 400_000


class WarpedField(LightField):
    """A central image with flows and residuals."""

    def __init__(self, shape: tuple[int, ...], warp: Warp, gain: float) -> None:
        super().__init__(shape, "linear")
        self._warp, self.gain = warp, gain

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = recycled_empty((len(blend), 3 if len(self.shape) == 5 else 1, len(ys), len(xs)), dtype)
        image, planes, *mixes = self._warp
        blended = (np.einsum("pv,vab->pab", blend, mix) for mix in mixes)
        render(Warp(image, planes, *blended), out, (ys.start, xs.start), self.gain)
        return out


def twin_frame(frame: Array, white: float) -> Array:
    """The same problem in disguise: a negative, with red and blue swapped, moved off the networks' grid."""
    moved: Array = np.pad(frame[..., ::-1], [(TWIN_SHIFT_PX, 0)] * 2 + [(0, 0)], "edge")
    moved *= -1
    moved += np.float32(white)
    return moved


class TwinnedField(LightField):
    """The mean of a decode and its twin's. Their errors differ, and partly cancel."""

    def __init__(self, first: WarpedField, twin: WarpedField) -> None:
        super().__init__(first.shape, "linear")
        self._first, self._twin = first, twin

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = recycled_empty((len(blend), 3 if len(self.shape) == 5 else 1, len(ys), len(xs)), dtype)
        unit, low, high = LEVELS[out.dtype]
        bias = unit * self._first.gain / 2 + 0.5 * (out.dtype.kind != "f")
        levels = np.array([unit / 2, bias, low, high], np.float32)
        rows = max(1, _STRIP_VALUES // out[:, :, 0].size)

        def moved(span: range) -> range:
            return range(span.start + TWIN_SHIFT_PX, span.stop + TWIN_SHIFT_PX)

        def fill(first: int, last: int) -> None:
            for top in range(first, last, rows):
                strip = ys[top : min(top + rows, last)]
                own = self._first._planes(blend, strip, xs, np.float32)
                _combine(
                    own, self._twin._planes(blend, moved(strip), moved(xs), np.float32), levels, out, top
                )

        over_rows(fill, len(ys), len(xs) * len(blend))
        return out


@kernel
def _combine(own: Array, twin: Array, levels: Array, out: Array, top: int) -> None:
    scale, bias, low, high = levels
    for view, colour, y in np.ndindex(own.shape[:3]):
        plus = own[view, colour, y]
        minus = twin[view, own.shape[1] - 1 - colour, y]
        row = out[view, colour, top + y]
        for x in range(len(row)):
            row[x] = min(max((plus[x] - minus[x]) * scale + bias, low), high)
