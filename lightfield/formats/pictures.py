"""8-bit pictures made from a light field, for the window and for export."""

import math

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.field import LightField


def mosaic(field: LightField, brightness: float = 1.0, width_px: int | None = None) -> Array:
    """All views side by side, shrunk to about `width_px` if that is given."""
    shrink = (
        1
        if width_px is None
        else max(1, min(field.grid * field.width // width_px, field.height, field.width))
    )
    rows = []
    for row in range(field.grid):
        pictures = [field.picture(field.view(row, column), brightness) for column in range(field.grid)]
        size = (field.width // shrink, field.height // shrink)
        rows.append(
            np.hstack([cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for picture in pictures])
        )
    return np.vstack(rows)


def orbit_viewpoint(turns: float, span: float = 1.0) -> tuple[float, float]:
    """The (row, column) on a circle that touches 0 and `span` along both axes."""
    angle = 2 * math.pi * turns
    return span * (1 + math.sin(angle)) / 2, span * (1 + math.cos(angle)) / 2
