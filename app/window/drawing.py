"""What the viewer shows for a light field and a state. No Qt."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from lfrig.calibration.correction import clipping_level
from lfrig.core.arrays import Array
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats import pictures

Mode = Literal["View", "Refocus", "Disparity", "Mosaic", "Raw"]
MOSAIC_WIDTH_PX = 2400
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

    def pixel(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The crosshair's (x, y)."""
        x, y = (
            min(max(int(share * extent), 0), extent - 1)
            for share, extent in zip(self.crosshair, shape[1::-1], strict=True)
        )
        return x, y

    def steps(self, field: LightField) -> tuple[float, float]:
        return self.viewpoint[0] * (field.grid - 1), self.viewpoint[1] * (field.grid - 1)

    def aperture_steps(self, field: LightField) -> float:
        return float(self.aperture * field.centre * 2**0.5)


@dataclass(frozen=True, eq=False)
class Subject:
    """One moment: its light field, if it has one, and its raw frames by name."""

    field: LightField | None
    raw: dict[str, Array]
    saturation: int = 0


@dataclass(frozen=True, eq=False)
class Drawing:
    subject: Subject
    state: ViewState
    picture: Array
    values: Array | None  # behind the picture, for the pixel readout
    shape: tuple[int, ...]  # the (height, width) that the picture stands for
    epis: tuple[Array, Array] | None = None  # below, and beside


def draw(subject: Subject, state: ViewState, previous: Drawing | None) -> Drawing | None:
    field = subject.field
    if (
        previous
        and previous.subject is subject
        and replace(previous.state, crosshair=state.crosshair) == state
    ):
        drawing = replace(previous, state=state)
    elif field is not None and (state.mode != "Raw" or not subject.raw):
        drawing = Drawing(subject, state, *_picture(field, state), (field.height, field.width))
    elif subject.raw:
        counts = subject.raw.get(state.raw, next(iter(subject.raw.values())))
        return Drawing(subject, state, _raw_picture(counts, subject.saturation), counts, counts.shape)
    else:
        return None
    if field is None or state.mode in ("Mosaic", "Raw"):
        return drawing
    (x, y), (row, column) = state.pixel(drawing.shape), state.steps(field)
    below, beside = field.epi(y=y, through=row), field.epi(x=x, through=column).swapaxes(0, 1)
    return replace(
        drawing, epis=(field.picture(below, state.brightness), field.picture(beside, state.brightness))
    )


def _picture(field: LightField, state: ViewState) -> tuple[Array, Array | None]:
    if state.mode == "Mosaic":
        return pictures.mosaic(field, state.brightness, MOSAIC_WIDTH_PX), None
    if state.mode == "Disparity":
        disparity = field.disparity()
        return pictures.disparity_picture(disparity), disparity
    values = (
        field.refocus(state.focus_px, state.aperture_steps(field))
        if state.mode == "Refocus"
        else field.view(*state.steps(field))
    )
    picture = field.picture(values, state.brightness)
    return _mark(picture, _sharp_edges(field), IN_FOCUS) if state.focus_aid else picture, values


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


def _raw_picture(counts: Array, saturation: int) -> Array:
    curve = (255 * (np.arange(65536) / saturation).clip(0, 1) ** (1 / 2.2)).astype(np.uint8)
    # Grown, so that single clipped pixels survive zooming out.
    clipped = cv2.dilate((counts >= clipping_level(saturation)).view(np.uint8), np.ones((3, 3), np.uint8))
    return _mark(np.take(curve, counts), clipped.view(bool), CLIPPED)


def _mark(picture: Array, where: Array, colour: tuple[int, int, int]) -> Array:
    marked = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture
    marked[where] = colour
    return marked


def readout(drawing: Drawing, x: int, y: int) -> str:
    if drawing.values is None or not (0 <= y < drawing.shape[0] and 0 <= x < drawing.shape[1]):
        return ""
    value = drawing.values[y, x]
    if drawing.values.dtype.kind == "u":
        return f"x {x}  y {y}   {value} counts"
    text = (
        f"{value:+.2f} px per view"
        if drawing.state.mode == "Disparity"
        else "  ".join(f"{part:.3f}" for part in np.ravel(value))
    )
    return f"x {x}  y {y}   {text}"
