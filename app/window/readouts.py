"""What is measured under the pointer. No Qt."""

import numpy as np

from lfrig.app.window import wording
from lfrig.app.window.drawing import Drawing, Subject, draw
from lfrig.lightfield.depth_picture import disparity_span
from lfrig.lightfield.field import SURE
from lfrig.lightfield.portion import Portion


def place_readout(drawing: Drawing, x: int, y: int) -> str:
    """Nothing outside the picture, or where it has no values."""
    inside = drawing.values is not None and Portion.whole(drawing.shape).holds(x, y)
    return f"x {x}  y {y}" if inside else ""


def value_readout(drawing: Drawing, x: int, y: int) -> str:
    """Nothing unless the drawing has that pixel at full resolution."""
    covered = drawing.covered
    if drawing.values is None or covered.step > 1 or not covered.holds(x, y):
        return ""
    column, row = covered.place_of(x, y)
    value = drawing.values[row, column]
    if drawing.values.dtype.kind == "u":
        return f"{value} counts"
    if drawing.span_px:
        return f"{wording.signed(value, 2)} px per view"
    return "  ".join(f"{round(float(part), 3) + 0:.3f}" for part in np.ravel(value))  # never -0.000


def readout(drawing: Drawing, x: int, y: int) -> str:
    """The place and the value of a pixel."""
    return f"{place_readout(drawing, x, y)}   {value_readout(drawing, x, y)}".strip()


def measure(drawing: Drawing, x: int, y: int) -> tuple[str, str]:
    """A pixel's value and its distance, at full resolution whatever the drawing's. It may be slow."""
    field, value = drawing.subject.field, value_readout(drawing, x, y)
    has_distance = field is not None and bool(field.geometry or drawing.span_px)
    if value and not has_distance:
        return value, ""
    exact = drawing.subject.exact_at(x, y)
    if not value and (redrawn := draw(exact, drawing.state, None)):
        value = value_readout(redrawn, x, y)
    return value, _distance(exact, x, y) if has_distance else ""


def disparity_at(subject: Subject, x: int, y: int) -> float:
    """Of a subject that has a light field."""
    exact = subject.exact_at(x, y)
    assert exact.field
    return exact.field.disparity_at(*exact.covered.place_of(x, y))


def depths_of(subject: Subject) -> tuple[float, float]:
    """The far and the near disparity of a subject that has a light field."""
    assert subject.field
    return disparity_span(subject.field.disparity() * subject.covered.step, subject.field.confidence())


def _distance(exact: Subject, x: int, y: int) -> str:
    """Of a pixel of the central view, and whether that is a guess."""
    field, (column, row) = exact.field, exact.covered.place_of(x, y)
    assert field
    doubt = "" if field.confidence()[row, column] >= SURE else "(a guess)"
    if field.geometry is None:
        return doubt
    distance_mm = float(field.geometry.distance_mm(field.disparity()[row, column]))
    return f"{wording.distance(distance_mm)} {doubt}".strip()
