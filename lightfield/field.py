"""The light field: (row, column, y, x[, rgb]).

Near things move left as the column rises and up as the row rises.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arguments import as_array, as_number, as_whole, require_type, wrong_argument
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, sentences
from lfrig.lightfield import focus
from lfrig.lightfield.colour import NEUTRAL, Encoding, convert, to_picture
from lfrig.lightfield.depth.coded import CodedFrames
from lfrig.lightfield.depth.fusing import fuse
from lfrig.lightfield.depth.matching import match_views
from lfrig.lightfield.depth.surfaces import Depth, seen_from
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.grid import central_span, view_offsets

VIEW_TYPES = (np.float32, np.uint8, np.uint16)
SURE = 0.5  # below this confidence, a disparity is a guess
_AROUND_PX = 80  # that `disparity_at` matches, to either side


class LightField(ABC):
    """A square grid of views. Nothing is computed until it is asked for."""

    def __init__(self, shape: tuple[int, ...], encoding: Encoding) -> None:
        self.shape = shape
        self.grid, _, self.height, self.width = shape[:4]
        self.encoding = encoding
        self.white_balance: Sequence[float] = NEUTRAL  # used for pictures only
        self.provenance: dict[str, str] = {}
        self.findings: tuple[Finding, ...] = ()
        self.geometry: Geometry | None = None
        self.covered_px: float | None = None  # the ± disparity that its decoder was trained for
        self.coded: CodedFrames | None = None

    @abstractmethod
    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        """(viewpoint, colour, y, x). Each row of `blend` places a viewpoint among the sampled views."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """The sentences of `findings`."""
        return sentences(self.findings)

    @property
    def centre(self) -> float:
        return (self.grid - 1) / 2

    def views(self, dtype: DTypeLike = np.float32) -> Array:
        """Every view: float32, nominally 0..1, or clipped uint8 or uint16. The array may be strided."""
        return self.sample(view_offsets(self.grid) + self.centre, dtype=dtype).reshape(self.shape)

    def view(self, row: float, column: float) -> Array:
        """One float32 view. The viewpoint may lie between the sampled ones."""
        return np.asarray(self.sample([(as_number("row", row), as_number("column", column))])[0])

    def epi(self, *, y: int | None = None, x: int | None = None, through: float | None = None) -> Array:
        """The (V, W[, 3]) slice at `y` or the (V, H[, 3]) slice at `x`, through the central views."""
        across = self.grid // 2 if through is None else as_number("through", through)
        if y is not None and x is None:
            y = as_whole("y", y)
            return self.sample([(across, step) for step in range(self.grid)], ys=range(y, y + 1))[:, 0]
        if x is not None and y is None:
            x = as_whole("x", x)
            return self.sample([(step, across) for step in range(self.grid)], xs=range(x, x + 1))[:, :, 0]
        raise LfrigError("An EPI needs either y or x.")

    def sample(
        self,
        viewpoints: Array | Sequence[tuple[float, float]],
        ys: range | None = None,
        xs: range | None = None,
        dtype: DTypeLike = np.float32,
    ) -> Array:
        """(viewpoint, y, x[, rgb]): a window of the views from each (row, column)."""
        try:
            known = np.dtype(dtype) in VIEW_TYPES
        except (TypeError, ValueError, SyntaxError):
            known = False
        if not known:
            raise wrong_argument("dtype", "float32, uint8 or uint16", dtype)
        ys, xs = range(self.height) if ys is None else ys, range(self.width) if xs is None else xs
        for span, extent, axis in ((ys, self.height, "y"), (xs, self.width, "x")):
            require_type(f"{axis}s", span, range, "a range")
            if not (0 <= span.start < span.stop <= extent and span.step == 1):
                raise LfrigError(f"{axis} must run in steps of one, between 0 and {extent - 1}.")
        points = as_array("viewpoints", viewpoints).astype(np.float32)
        if points.ndim != 2 or points.shape[1] != 2 or not len(points):
            raise wrong_argument("viewpoints", "a list of (row, column)", viewpoints)
        if not np.all((points >= 0) & (points <= self.grid - 1)):
            raise LfrigError(f"Rows and columns of views run from 0 to {self.grid - 1}.")
        tents = np.maximum(0, 1 - np.abs(points[..., None] - np.arange(self.grid, dtype=np.float32)))
        blend = (tents[:, 0, :, None] * tents[:, 1, None, :]).reshape(len(points), -1)
        return self._colours_last(self._planes(blend, ys, xs, dtype))

    def refocus(self, disparity: float, aperture: float | None = None) -> Array:
        """The photograph focused at `disparity`, from the views within `aperture` steps of the centre."""
        disparity = as_number("disparity", disparity)
        aperture = None if aperture is None else as_number("aperture", aperture)
        if not abs(disparity) <= focus.MAX_DISPARITY_PX:
            raise LfrigError(f"Refocusing needs a disparity within ±{focus.MAX_DISPARITY_PX} px per view.")
        return self._colours_last(focus.refocus(self._stack, disparity, aperture))

    def disparity(self) -> Array:
        """Float32 (H, W) from the centre, in pixels per view. Positive is nearer than focus."""
        return self._depth.disparity.copy()

    def confidence(self) -> Array:
        """Float32 (H, W), 0..1: the chance that `disparity()` is within 0.3 px. Below 0.5 it is a guess."""
        return self._depth.confidence.copy()

    def depth_mm(self, least_confidence: float = SURE) -> Array:
        """Float32 (H, W): the distance from the lens along its axis, or NaN where it is unknown.

        Args:
            least_confidence: Pixels with less are NaN. Zero keeps the guesses too.
        """
        least_confidence = as_number("least_confidence", least_confidence)
        depth = self.require_geometry().distance_mm(self._depth.disparity)
        depth[self._depth.confidence < least_confidence] = np.nan
        return depth

    def require_geometry(self) -> Geometry:
        """`geometry`, or an error that says how to get one."""
        if self.geometry is None:
            raise LfrigError(
                "This light field has no geometry, so its distances are unknown. Give the lens's figures "
                "with --lens (`field.geometry = lfrig.Geometry.from_lens(...)` in Python)."
            )
        require_type("geometry", self.geometry, Geometry, "an `lfrig.Geometry`")
        return self.geometry

    def disparity_at(self, x: int, y: int) -> float:
        """The median around that pixel. Until `disparity()` has been asked for, it is a quicker estimate."""
        x, y = as_whole("x", x), as_whole("y", y)
        if not (0 <= x < self.width and 0 <= y < self.height):
            raise LfrigError(f"({x}, {y}) is outside the picture of {self.width}×{self.height} px.")
        if "_depth" in vars(self):
            around = self._depth.disparity
        elif self.coded is not None and len(self.coded.patterns) > 1:
            around = self._quick_depth.disparity
        else:
            ys = range(max(0, y - _AROUND_PX), min(self.height, y + _AROUND_PX))
            xs = range(max(0, x - _AROUND_PX), min(self.width, x + _AROUND_PX))
            around, x, y = self._matched(ys, xs).disparity, x - xs.start, y - ys.start
        return float(np.median(around[max(0, y - 3) : y + 4, max(0, x - 3) : x + 4]))

    def central(self, grid: int) -> "LightField":
        """The middle `grid` × `grid` views."""
        if as_whole("grid", grid) < 1:
            raise wrong_argument("grid", "at least 1", grid)
        if grid > self.grid:
            raise LfrigError(f"The scene has {self.grid}×{self.grid} views, and {grid}×{grid} are needed.")
        if grid == self.grid:
            return self
        first = central_span(self.grid, grid).start
        views = self.sample([(first + row, first + column) for row, column in np.ndindex(grid, grid)])
        middle = ArrayField(views.reshape(grid, grid, *self.shape[2:]), self.encoding)
        middle.geometry = self.geometry
        return middle

    def picture(self, values: Array, brightness: float = 1.0) -> Array:
        """A view, EPI or refocused image as 8-bit sRGB, white-balanced, for showing."""
        values, brightness = as_array("values", values), as_number("brightness", brightness)
        if values.ndim < 2 or values.shape[2:] not in ((), (3,)) or not values.size or brightness < 0:
            raise LfrigError(
                f"A picture needs values of shape (y, x) or (y, x, 3), not {values.shape}, "
                "and a brightness of zero or more."
            )
        light = convert(values, np.float32) if values.dtype in (np.uint8, np.uint16) else values
        return to_picture(light.astype(np.float32, copy=False), self.encoding, self.white_balance, brightness)

    @cached_property
    def _stack(self) -> Array:
        return self._planes(
            np.eye(self.grid**2, dtype=np.float32), range(self.height), range(self.width), self._stack_type()
        )

    def _stack_type(self) -> DTypeLike:
        return focus.stack_type(self.view(self.grid // 2, self.grid // 2))

    @cached_property
    def _depth(self) -> Depth:
        frames, whole = self.coded, (range(self.height), range(self.width))
        if frames is None:
            return self._matched(*whole)
        if len(frames.patterns) == 1:  # one frame does not tell near from far, whatever its views show
            matched = self._matched(*whole)
            return Depth(matched.disparity, matched.confidence * np.float32(0.9 * SURE))
        if frames.quick:
            return self._quick_depth
        return fuse(frames, self._central_planes(), self._matched(*whole).disparity, step=1)

    @cached_property
    def _quick_depth(self) -> Depth:
        assert self.coded is not None
        return fuse(self.coded, self._central_planes(), self._flow_disparity(), step=2)

    def _flow_disparity(self) -> Array | None:
        """A decoder's own disparity at every second pixel, where it is to hand."""
        return None

    def _central_planes(self) -> Array:
        view = self.view(self.centre, self.centre)
        return np.moveaxis(view, -1, 0) if view.ndim == 3 else view[None]

    def _matched(self, ys: range, xs: range) -> Depth:
        if self.grid == 1:
            return Depth(*np.zeros((2, len(ys), len(xs)), np.float32))
        middle = self.grid // 2

        def view_at(offset: tuple[int, int]) -> Array:
            view = self._window(middle + offset[0], middle + offset[1], ys, xs)
            return np.sqrt(np.maximum(view, 0, out=view), out=view) if self.encoding == "linear" else view

        depth = match_views(view_at, self.grid)
        return seen_from(depth, self.centre - middle) if self.centre != middle else depth

    def _window(self, row: int, column: int, ys: range, xs: range) -> Array:
        """Float32 (y, x[, rgb]) of one sampled view, as a new array."""
        return np.asarray(self.sample([(row, column)], ys, xs)[0])

    def _colours_last(self, planes: Array) -> Array:
        return np.moveaxis(planes, -3, -1) if len(self.shape) == 5 else planes[..., 0, :, :]


class ArrayField(LightField):
    """Views held in memory, as uint8, uint16 or float32."""

    def __init__(self, views: Array, encoding: Encoding = "linear") -> None:
        """A light field from your own array, which is not copied if it has one of those types.

        Args:
            views: (V, V, H, W[, 3]). White is 255 in uint8, 65535 in uint16, and 1 in any other type.
            encoding: "linear" or "srgb".
        """
        views = as_array("views", views)
        if (
            views.ndim not in (4, 5)
            or views.shape[0] != views.shape[1]
            or views.shape[4:] not in ((), (3,))
            or not views.size
        ):
            raise LfrigError(
                f"A light field has the shape (V, V, H, W) or (V, V, H, W, 3), not {views.shape}."
            )
        if not isinstance(encoding, str) or encoding not in get_args(Encoding):
            raise wrong_argument("encoding", '"linear" or "srgb"', encoding)
        super().__init__(views.shape, encoding)
        native = views.dtype.newbyteorder("=")
        self.stored = views.astype(native if native in VIEW_TYPES else np.float32, copy=False)
        if native.kind in "iu" and native not in VIEW_TYPES and (peak := views.max()) > 1:
            cause = f"The views are {native}, whose white is taken to be 1, and they reach {peak}."
            self.findings = (Finding("scale", "doubtful", cause, "Divide them by their white."),)

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        window = self.stored[:, :, ys.start : ys.stop, xs.start : xs.stop]
        window = np.moveaxis(window, -1, 2) if window.ndim == 5 else window[:, :, None]
        out = np.empty((len(blend), *window.shape[2:]), dtype)
        for planes, weights in zip(out, blend.reshape(-1, self.grid, self.grid), strict=True):
            nearest = [tuple(index) for index in np.argwhere(weights)]
            if len(nearest) == 1:
                planes[:] = convert(window[nearest[0]], dtype)
            else:
                parts = [convert(window[index], np.float32) * weights[index] for index in nearest]
                planes[:] = convert(np.sum(parts, axis=0), dtype)
        return out

    def _window(self, row: int, column: int, ys: range, xs: range) -> Array:
        return convert(self.stored[row, column, ys.start : ys.stop, xs.start : xs.stop], np.float32)

    def _stack_type(self) -> DTypeLike:
        return np.dtype(self.stored.dtype)
