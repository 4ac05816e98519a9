"""What the viewer shows for a light field and a state. No Qt."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np

from lfrig.calibration.correction import clipping_level
from lfrig.core.arrays import Array
from lfrig.lightfield.depth_picture import disparity_picture, disparity_span
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats import pictures
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic_counts
from lfrig.lightfield.portion import Portion

Mode = Literal["View", "Refocus", "Disparity", "Mosaic", "Raw"]
MOSAIC_WIDTH_PX = 2400
DRAG_PX = 300  # from one side of the aperture to the other
STEADY_SPAN = 0.15  # of the colours' range: a smaller change in it would only flicker
PATCH_PX = 256  # the side of what is decoded to measure one pixel of a coarse preview
CLIPPED, IN_FOCUS = (255, 0, 60), (0, 255, 90)


@dataclass(frozen=True)
class ViewState:
    mode: Mode = "View"
    viewpoint: tuple[float, float] = (0.5, 0.5)  # (row, column), as shares of the grid
    crosshair: tuple[float, float] = (0.5, 0.5)  # (x, y), as shares of the picture
    focus_px: float = 0.0
    aperture: float = 1.0  # of the whole
    brightness: float = 1.0
    focus_aid: bool = False
    raw: str = "A"
    raw_brightness: float = 1.0
    show_crosshair: bool = True
    fade_unsure: bool = True
    held_span_px: tuple[float, float] | None = None  # of the Disparity tab's colours; None fits the scene
    in_mm: bool = True  # its colour bar, where there is a geometry

    def pixel(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The crosshair's (x, y)."""
        x, y = (
            min(max(int(share * extent), 0), extent - 1)
            for share, extent in zip(self.crosshair, shape[1::-1], strict=True)
        )
        return x, y

    def steps(self, field: LightField) -> tuple[float, float]:
        return self.viewpoint[0] * (field.grid - 1), self.viewpoint[1] * (field.grid - 1)

    def dragged_viewpoint(self, right_px: float, down_px: float) -> tuple[float, float]:
        """Near things follow the pointer."""
        row, column = np.clip(np.subtract(self.viewpoint, (down_px / DRAG_PX, right_px / DRAG_PX)), 0, 1)
        return float(row), float(column)

    def aperture_steps(self, field: LightField) -> float:
        return float(self.aperture * field.centre * 2**0.5)


@dataclass(frozen=True, eq=False)
class Subject:
    """One moment: its light field, if it has one, and its raw frames by name.

    A preview's `field` may cover only a `portion` of the frames, and then has pixels of its own. Everything
    else, here and in a `ViewState` or a `Drawing`, is in the sensor's pixels.
    """

    field: LightField | None
    raw: dict[str, Array]
    saturation: int = 0
    bayer: Bayer | None = None
    portion: Portion | None = None
    again: "Callable[[Portion | None], Subject] | None" = None  # decodes the same frames for another portion
    took_s: float = 0.0  # to decode a frame of video

    @property
    def shape(self) -> tuple[int, ...]:
        """The whole picture's (height, width)."""
        if self.field and not self.portion:
            return self.field.height, self.field.width
        return next(iter(self.raw.values())).shape[:2]

    @property
    def covered(self) -> Portion:
        """By `field`."""
        return self.portion or Portion.whole(self.shape)

    @property
    def is_cropped(self) -> bool:
        return self.covered != Portion.whole(self.shape, self.covered.step)

    def in_full(self) -> "Subject":
        """Whole and at full resolution. It may take as long as a decode."""
        return self.again(None) if self.portion and self.again else self

    def exact_at(self, x: int, y: int) -> "Subject":
        """At full resolution around that pixel, so that it can be measured."""
        if self.again is None or (self.covered.step == 1 and self.covered.holds(x, y)):
            return self
        ys, xs = (
            range(max(0, middle - PATCH_PX // 2), min(extent, middle + PATCH_PX // 2))
            for middle, extent in zip((y, x), self.shape, strict=True)
        )
        return self.again(Portion(ys, xs))


@dataclass(frozen=True, eq=False)
class Drawing:
    subject: Subject
    state: ViewState
    picture: Array
    values: Array | None  # behind the picture, for the pixel readout
    portion: Portion | None = None  # that the picture and the EPIs cover. None is the whole
    epis: tuple[Array, Array] | None = None  # below, and beside
    overview: Array | None = None  # stands in for a Bayer picture, which would beat with the screen's pixels
    span_px: tuple[float, float] | None = None  # the far and the near end of a disparity picture's colours

    @property
    def shape(self) -> tuple[int, ...]:
        """The (height, width) that a whole picture stands for."""
        return self.subject.shape

    @property
    def covered(self) -> Portion:
        return self.portion or Portion.whole(self.shape)

    @property
    def bar_geometry(self) -> Geometry | None:
        """That by which the colour bar is labelled, if it is to be in millimetres."""
        return self.subject.field.geometry if self.subject.field and self.state.in_mm else None


def draw(subject: Subject, state: ViewState, previous: Drawing | None) -> Drawing | None:
    """For the screen: `draw_picture`, with the EPIs of the tabs that have them."""
    if (
        previous
        and previous.subject is subject
        and replace(previous.state, crosshair=state.crosshair) == state
    ):
        drawing: Drawing | None = replace(previous, state=state)
    else:
        drawing = draw_picture(subject, state, previous, MOSAIC_WIDTH_PX)
    if drawing is None or subject.field is None or state.mode in ("Mosaic", "Raw"):
        return drawing
    return replace(drawing, epis=_draw_epis(subject, subject.field, state))


def draw_picture(
    subject: Subject, state: ViewState, previous: Drawing | None, mosaic_width_px: int | None
) -> Drawing | None:
    """None if there is nothing to show. Without a light field, any mode shows a raw frame.

    Args:
        subject: What to draw.
        state: How to draw it.
        previous: The drawing before, which steadies the colours of disparity.
        mosaic_width_px: A mosaic is shrunk to about this. None keeps every pixel.
    """
    field = subject.field
    if field is None or (state.mode == "Raw" and subject.raw):
        return _draw_raw(subject, state) if subject.raw else None
    if state.mode == "Mosaic":
        if subject.is_cropped:  # it was decoded for another tab, and the next one will be whole
            return None
        return Drawing(subject, state, pictures.mosaic(field, state.brightness, mosaic_width_px), None)
    if state.mode == "Disparity":
        return _draw_disparity(subject, field, state, previous.span_px if previous else None)
    return _draw_view(subject, field, state)


def _draw_epis(subject: Subject, field: LightField, state: ViewState) -> tuple[Array, Array]:
    """One that misses the decoded portion is black. The next portion takes the crosshair in."""
    (x, y), (row, column) = subject.covered.place_of(*state.pixel(subject.shape)), state.steps(field)
    if 0 <= y < field.height:
        below = field.picture(field.epi(y=y, through=row), state.brightness)
    else:
        below = np.zeros((field.grid, field.width), np.uint8)
    if 0 <= x < field.width:
        beside = field.picture(field.epi(x=x, through=column).swapaxes(0, 1), state.brightness)
    else:
        beside = np.zeros((field.height, field.grid), np.uint8)
    return below, beside


def _draw_view(subject: Subject, field: LightField, state: ViewState) -> Drawing:
    if state.mode == "Refocus":
        values = field.refocus(state.focus_px / subject.covered.step, state.aperture_steps(field))
    else:
        values = field.view(*state.steps(field))
    picture = field.picture(values, state.brightness)
    if state.focus_aid:
        picture = _mark(picture, _sharp_edges(field), IN_FOCUS)
    return Drawing(subject, state, picture, values, subject.portion)


def _draw_disparity(
    subject: Subject, field: LightField, state: ViewState, last_span: tuple[float, float] | None
) -> Drawing:
    disparity, confidence = field.disparity() * subject.covered.step, field.confidence()
    span = state.held_span_px or disparity_span(disparity, confidence)
    if last_span and not state.held_span_px:
        steady = np.abs(np.subtract(span, last_span)).max() < STEADY_SPAN * (span[1] - span[0])
        if steady or subject.is_cropped:  # zooming in must not change the colours
            span = last_span
    picture = disparity_picture(disparity, span, confidence if state.fade_unsure else None)
    return Drawing(subject, state, picture, disparity, subject.portion, span_px=span)


def _draw_raw(subject: Subject, state: ViewState) -> Drawing:
    counts, saturation = subject.raw.get(state.raw, next(iter(subject.raw.values()))), subject.saturation
    white = saturation / state.raw_brightness
    # Grown, so that single clipped pixels survive zooming out.
    clipped = cv2.dilate((counts >= clipping_level(saturation)).view(np.uint8), np.ones((3, 3), np.uint8))
    greys = np.take(_raw_curve(white), counts)
    overview = (
        _mark(demosaic_counts(greys, subject.bayer), clipped.view(bool), CLIPPED) if subject.bayer else None
    )
    picture = _mark(greys, clipped.view(bool), CLIPPED)
    return Drawing(subject, state, picture, counts, overview=overview)


@lru_cache(4)
def _raw_curve(white: float) -> Array:
    return np.asarray(255 * (np.arange(65536) / white).clip(0, 1) ** (1 / 2.2), np.uint8)


def _sharp_edges(field: LightField) -> Array:
    """Edges that stay put between opposite views are at the distance that the lens is focused on."""
    last, middle = field.grid - 1, field.centre
    views = field.sample([(middle, 0), (middle, last), (0, middle), (last, middle)])
    left, right, top, bottom = (
        cv2.blur(np.ascontiguousarray(view[..., 1] if view.ndim == 3 else view), (3, 3)) for view in views
    )
    moved = cv2.blur(cv2.absdiff(left, right) + cv2.absdiff(top, bottom), (5, 5))
    edges = cv2.magnitude(
        *(cv2.Sobel(left + right, cv2.CV_32F, *order, scale=1 / 16) for order in ((1, 0), (0, 1)))
    )
    return np.asarray((edges > 0.02) & (moved < 0.8 * edges))


def _mark(picture: Array, where: Array, colour: tuple[int, int, int]) -> Array:
    marked = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture
    marked.reshape(-1, 3)[np.flatnonzero(where)] = colour  # several times faster than a mask of two axes
    return marked
