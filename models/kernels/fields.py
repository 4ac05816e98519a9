"""Decoded light fields, expanded only where they are looked at."""

from abc import abstractmethod

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.lightfield.colour import LEVELS
from lfrig.lightfield.field import LightField
from lfrig.models.kernels.depth import flow_disparity
from lfrig.models.kernels.render import Warp, render

_STRIP_VALUES = 400_000


class WarpedField(LightField):
    """A central image with flows and residuals.

    Args:
        shape: Of the light field.
        warp: What a solver made of the frames.
        gain: By which the frames were multiplied for that. It is taken out again.
        rooted: Whether the solver works on the root of light.
        corner: The (y, x) in `warp` at which the picture starts.
    """

    def __init__(
        self, shape: tuple[int, ...], warp: Warp, gain: float, rooted: bool, corner: tuple[int, int] = (0, 0)
    ) -> None:
        super().__init__(shape, "linear")
        self.white = 1 / gain  # the light that the solver took for 1
        self._warp, self._rooted, self._corner = warp, rooted, corner

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = _empty_planes(self, blend, ys, xs, dtype)
        image, planes, *mixes = self._warp
        blended = (np.einsum("pv,vab->pab", blend, mix) for mix in mixes)
        corner = (ys.start + self._corner[0], xs.start + self._corner[1])
        render(Warp(image, planes, *blended), out, corner, self.white, self._rooted)
        return out

    def _flow_disparity(self) -> Array | None:
        return flow_disparity(self._warp, self._corner, self.height, self.width)


class _CombinedField(LightField):
    """Worked out from other light fields, a strip at a time."""

    @abstractmethod
    def _strip(self, blend: Array, ys: range, xs: range) -> Floats:
        """As `_planes`, in float32."""

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = _empty_planes(self, blend, ys, xs, dtype)
        unit, low, high = LEVELS[out.dtype]
        rounding = 0 if out.dtype.kind == "f" else 0.5
        levels = np.array([unit, rounding, low, high], np.float32)
        rows = max(1, _STRIP_VALUES // out[:, :, 0].size)

        def fill(first: int, last: int) -> None:
            for top in range(first, last, rows):
                _store(self._strip(blend, ys[top : min(top + rows, last)], xs), levels, out, top)

        over_rows(fill, len(ys), len(xs) * len(blend))
        return out


class TwinnedField(_CombinedField):
    """The mean of a decode and that of its negative. Their errors differ, and partly cancel."""

    def __init__(self, first: WarpedField, negative: WarpedField) -> None:
        super().__init__(first.shape, "linear")
        self._first, self._negative = first, negative

    def _strip(self, blend: Array, ys: range, xs: range) -> Floats:
        values = self._first._planes(blend, ys, xs, np.float32)
        values -= self._negative._planes(blend, ys, xs, np.float32)[:, ::-1]
        values += self._first.white
        values /= 2
        return values

    def _flow_disparity(self) -> Array | None:
        return self._first._flow_disparity()


class BlendedField(_CombinedField):
    """One decode near focus, and a (y, x) share of another where the scene is deep."""

    def __init__(self, near: LightField, deep: LightField, share: Floats) -> None:
        super().__init__(near.shape, "linear")
        self._near, self._deep, self._share = near, deep, share

    def _strip(self, blend: Array, ys: range, xs: range) -> Floats:
        values = self._near._planes(blend, ys, xs, np.float32)
        share = self._share[ys.start : ys.stop, xs.start : xs.stop]
        if share.any():
            values += (self._deep._planes(blend, ys, xs, np.float32) - values) * share
        return values

    def _flow_disparity(self) -> Array | None:
        near, deep = self._near._flow_disparity(), self._deep._flow_disparity()
        if near is None or deep is None:
            return None
        return np.asarray(near + (deep - near) * self._share[: self.height : 2, : self.width : 2])


def _empty_planes(field: LightField, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
    return recycled_empty((len(blend), 3 if len(field.shape) == 5 else 1, len(ys), len(xs)), dtype)


@kernel
def _store(strip: Floats, levels: Floats, out: Array, top: int) -> None:
    scale, bias, low, high = levels
    for view, colour, y in np.ndindex(strip.shape[:3]):
        values, row = strip[view, colour, y], out[view, colour, top + y]
        for x in range(len(row)):
            row[x] = min(max(values[x] * scale + bias, low), high)
