"""8-bit pictures made from a light field, for the window and for export."""

import itertools
import math

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.parallel import over_rows
from lfrig.lightfield.colour import to_pictures
from lfrig.lightfield.field import LightField

_VIEWS_TOGETHER, _STRIP_LINES = 32, 32  # a decoded light field draws many views faster than each by itself


def mosaic(field: LightField, brightness: float = 1.0, width_px: int | None = None) -> Array:
    """All views side by side, shrunk by a whole factor to about `width_px` if that is given."""
    grid, colours = field.grid, field.shape[4:]
    shrink = 1 if width_px is None else max(1, min(grid * field.width // width_px, field.height, field.width))
    height, width, lines = field.height // shrink, field.width // shrink, math.ceil(_STRIP_LINES / shrink)
    tiles = np.empty((grid, height, grid, width, *colours), np.uint8)
    viewpoints = [(row, column) for row in range(grid) for column in range(grid)]

    def draw(first: int, last: int) -> None:
        for top, start in itertools.product(range(first, last, lines), range(0, grid**2, _VIEWS_TOGETHER)):
            bottom, group = min(top + lines, last), viewpoints[start : start + _VIEWS_TOGETHER]
            values = field.sample(group, range(top * shrink, bottom * shrink), range(width * shrink))
            strips = to_pictures(values, field.encoding, field.white_balance, brightness)
            for (row, column), strip in zip(group, strips, strict=True):
                small = cv2.resize(strip, (width, bottom - top), interpolation=cv2.INTER_AREA)
                tiles[row, top:bottom, column] = small

    over_rows(draw, height, shrink * field.width * grid**2)
    return tiles.reshape(grid * height, grid * width, *colours)


def orbit_viewpoint(turns: float, span: float = 1.0) -> tuple[float, float]:
    """The (row, column) on a circle that touches 0 and `span` along both axes."""
    angle = 2 * math.pi * turns
    return span * (1 + math.sin(angle)) / 2, span * (1 + math.cos(angle)) / 2
