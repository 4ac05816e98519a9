"""The light field: (row, column, y, x[, rgb]).

Near things move left as the column rises and up as the row rises.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arguments import as_array, as_number, as_whole, require_type, wrong_argument
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, sentences
from lfrig.core.parallel import over_rows
from lfrig.lightfield import focus
from lfrig.lightfield.colour import NEUTRAL, Encoding, convert, to_picture
from lfrig.lightfield.depth import estimating
from lfrig.lightfield.depth.clues import Clues
from lfrig.lightfield.depth.coded import CodedFrames
from lfrig.lightfield.depth.matching import Match, match_views
from lfrig.lightfield.depth.refining import refine
from lfrig.lightfield.depth.surfaces import Depth
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.grid import central_span, view_offsets

VIEW_TYPES = (np.float32, np.uint8, np.uint16)
SURE = 0.5  # below this confidence, a disparity is a guess
# `refocus` keeps all the views if they take no more than this, and otherwise draws them anew in strips.
# Large ones are kept only once it is called again. The larger limit is 21 megapixels in 5×5 colour.
_MOST_STACK_BYTES_AT_FIRST, _MOST_STACK_BYTES = 500_000_000, 3_200_000_000
_AROUND_PX = 80  # that `disparity_at` matches, to either side


class LightField(ABC):
    """A square grid of views of one scene. Nothing is computed until it is asked for.

    Attributes:
        shape: (V, V, H, W, 3) in colour, or (V, V, H, W) in grey.
        encoding: "linear" or "srgb".
        white_balance: The red, green and blue gains that `picture` applies.
        provenance: The decoder, the calibration and the rig that it came from.
        findings: What inspection found wrong with its frames.
        geometry: The lens's geometry, which distances need, or None.
        covered_px: The ± disparity that its decoder was trained for, or None.
        coded: What `disparity` needs of the frames that it was decoded from, or None.
    """

    def __init__(self, shape: tuple[int, ...], encoding: Encoding) -> None:
        self.shape = shape
        self.grid, _, self.height, self.width = shape[:4]
        self.encoding = encoding
        self.white_balance: Sequence[float] = NEUTRAL
        self.provenance: dict[str, str] = {}
        self.findings: tuple[Finding, ...] = ()
        self.geometry: Geometry | None = None
        self.covered_px: float | None = None
        self.coded: CodedFrames | None = None
        self._most_stack_bytes = _MOST_STACK_BYTES_AT_FIRST

    @abstractmethod
    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        """(viewpoint, colour, y, x). Each row of `blend` places a viewpoint among the sampled views."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """The sentences of `findings`."""
        return sentences(self.findings)

    @property
    def centre(self) -> float:
        """The row and column of the central viewpoint: 2.0 for 5×5 views."""
        return (self.grid - 1) / 2

    def views(self, dtype: DTypeLike = np.float32) -> Array:
        """Every view, as (V, V, H, W[, 3]). The array may be strided.

        Args:
            dtype: float32, with 1 as white; or uint8 or uint16, which are clipped.
        """
        return self.sample(view_offsets(self.grid) + self.centre, dtype=dtype).reshape(self.shape)

    def view(self, row: float, column: float) -> Array:
        """One view, as float32 (H, W[, 3]).

        Args:
            row: The viewpoint's row, from 0 to V − 1. A fraction lies between the sampled views.
            column: The viewpoint's column, likewise.
        """
        return np.asarray(self.sample([(as_number("row", row), as_number("column", column))])[0])

    def epi(self, *, y: int | None = None, x: int | None = None, through: float | None = None) -> Array:
        """An epipolar-plane image: one line of pixels from each view in a row or column of views.

        Args:
            y: The line of pixels for a horizontal EPI, of shape (V, W[, 3]).
            x: The column of pixels for a vertical EPI, of shape (V, H[, 3]). Give either y or x.
            through: The row (with y) or column (with x) of views. By default the central one.
        """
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
        """A part of the views from several viewpoints, as (viewpoint, y, x[, 3]).

        Args:
            viewpoints: The (row, column) of each.
            ys: The lines of pixels. By default all.
            xs: The columns of pixels. By default all.
            dtype: As for `views`.
        """
        try:
            known = np.dtype(dtype) in VIEW_TYPES
        except (TypeError, ValueError, SyntaxError):
            known = False
        if not known:
            raise wrong_argument("dtype", "float32, uint8 or uint16", dtype)
        ys, xs = range(self.height) if ys is None else ys, range(self.width) if xs is None else xs
        self._require_span("y", ys, self.height)
        self._require_span("x", xs, self.width)
        points = as_array("viewpoints", viewpoints).astype(np.float32)
        if points.ndim != 2 or points.shape[1] != 2 or not len(points):
            raise wrong_argument("viewpoints", "a list of (row, column)", viewpoints)
        if not np.all((points >= 0) & (points <= self.grid - 1)):
            raise LfrigError(f"Rows and columns of views run from 0 to {self.grid - 1}.")
        tents = np.maximum(0, 1 - np.abs(points[..., None] - np.arange(self.grid, dtype=np.float32)))
        blend = (tents[:, 0, :, None] * tents[:, 1, None, :]).reshape(len(points), -1)
        return self._colours_last(self._planes(blend, ys, xs, dtype))

    def refocus(self, disparity: float, aperture: float | None = None) -> Array:
        """A photograph focused at another distance, as float32 (H, W[, 3]).

        Args:
            disparity: What has this disparity, in pixels per view, comes out sharp.
            aperture: Only views within this many steps of the centre are used. By default all.
        """
        disparity, aperture = focus.checked(disparity, aperture)
        most_bytes, self._most_stack_bytes = self._most_stack_bytes, _MOST_STACK_BYTES
        if math.prod(self.shape) * np.dtype(self._stack_type).itemsize <= most_bytes:
            return self._colours_last(focus.refocus(self._stack, disparity, aperture, range(self.height)))
        strips = focus.strips(self.height, focus.reach_px(self.grid, [disparity]))
        return np.concatenate([next(self.refocus_lines([disparity], ys, aperture)) for ys in strips])

    def refocus_lines(
        self, disparities: Sequence[float], ys: range, aperture: float | None = None
    ) -> Iterator[Array]:
        """Some lines of `refocus` for each of several disparities. It needs only those lines of the views.

        Args:
            disparities: In pixels per view.
            ys: The lines of pixels.
            aperture: As for `refocus`.
        """
        self._require_span("y", ys, self.height)
        settings = [focus.checked(disparity, aperture) for disparity in disparities]
        reach_px = focus.reach_px(self.grid, [0, *disparities])
        read = range(max(0, ys.start - reach_px), min(self.height, ys.stop + reach_px))
        stack, lines = self._stack_of(read), range(ys.start - read.start, ys.stop - read.start)
        return (self._colours_last(focus.refocus(stack, *setting, lines)) for setting in settings)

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
        """The median disparity around a pixel. Until `disparity()` is called, it is a quicker estimate.

        Args:
            x: The pixel's column.
            y: The pixel's row.
        """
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
            around, x, y = self._depth_of_views(ys, xs).disparity, x - xs.start, y - ys.start
        return float(np.median(around[max(0, y - 3) : y + 4, max(0, x - 3) : x + 4]))

    def central(self, grid: int) -> "LightField":
        """A light field of the middle views only.

        Args:
            grid: How many views a side to keep.
        """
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
        """A view, EPI or refocused image as 8-bit sRGB, white-balanced, for showing.

        Args:
            values: (y, x) or (y, x, 3), in this light field's encoding.
            brightness: Multiplies the light.
        """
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
        """All the views, kept so that the next refocus is quick."""
        return self._stack_of(range(self.height))

    def _stack_of(self, ys: range) -> Array:
        return self._planes(np.eye(self.grid**2, dtype=np.float32), ys, range(self.width), self._stack_type)

    @cached_property
    def _stack_type(self) -> DTypeLike:
        return focus.stack_type(self.view(self.grid // 2, self.grid // 2))

    @staticmethod
    def _require_span(axis: str, span: range, extent: int) -> None:
        require_type(f"{axis}s", span, range, "a range")
        if not (0 <= span.start < span.stop <= extent and span.step == 1):
            raise LfrigError(f"{axis} must run in steps of one, between 0 and {extent - 1}.")

    @cached_property
    def _depth(self) -> Depth:
        if self.coded is None:
            return self._depth_of_views(range(self.height), range(self.width))
        if len(self.coded.patterns) == 1:  # one frame does not tell near from far, whatever its views show
            disparity, confidence = self._depth_of_views(range(self.height), range(self.width))
            return Depth(disparity, confidence * np.float32(0.9 * SURE))
        if self.coded.quick:
            return self._quick_depth
        return refine(self._depth_clues())

    @cached_property
    def _quick_depth(self) -> Depth:
        assert self.coded is not None
        return estimating.quick_depth(self.coded, self._central_planes(), self._flow_disparity())

    def _depth_clues(self) -> Clues:
        """What the last step of `disparity()` works from. Its training reads these too."""
        match = self._match(range(self.height), range(self.width))
        if self.coded is None:
            return Clues(match)
        centre, flow = self._central_planes(), self._flow_disparity()
        return estimating.clues_of_frames(match, self.coded, centre, flow)

    def _flow_disparity(self) -> Array | None:
        """A decoder's own disparity at every second pixel, where it is to hand."""
        return None

    def _central_planes(self) -> Array:
        view = self.view(self.centre, self.centre)
        return np.moveaxis(view, -1, 0) if view.ndim == 3 else view[None]

    def _depth_of_views(self, ys: range, xs: range) -> Depth:
        if self.grid == 1:
            return Depth(*np.zeros((2, len(ys), len(xs)), np.float32))
        return estimating.depth_of_views(self._match(ys, xs), self.grid)

    def _match(self, ys: range, xs: range) -> Match:
        middle = self.grid // 2

        def view_at(offset: tuple[int, int]) -> Array:
            return self._view_part(middle + offset[0], middle + offset[1], ys, xs)

        return match_views(view_at, self.grid, linear=self.encoding != "srgb")

    def _view_part(self, row: int, column: int, ys: range, xs: range) -> Array:
        """(y, x[, rgb]) of one sampled view, in whichever of `VIEW_TYPES` is quickest. Do not write to it."""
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
        blends = blend.reshape(-1, self.grid, self.grid)

        def fill(first: int, last: int) -> None:
            for planes, weights in zip(out[first:last], blends[first:last], strict=True):
                nearest = [tuple(index) for index in np.argwhere(weights)]
                if len(nearest) > 1:
                    parts = [convert(window[index], np.float32) * weights[index] for index in nearest]
                    planes[:] = convert(np.sum(parts, axis=0), dtype)
                else:
                    view = window[nearest[0]]
                    planes[:] = view if view.dtype == dtype else convert(np.ascontiguousarray(view), dtype)

        over_rows(fill, len(blend), len(ys) * len(xs))
        return out

    def _view_part(self, row: int, column: int, ys: range, xs: range) -> Array:
        return self.stored[row, column, ys.start : ys.stop, xs.start : xs.stop]

    @cached_property
    def _stack_type(self) -> DTypeLike:
        return np.dtype(self.stored.dtype)
