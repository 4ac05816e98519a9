"""Pictures from between the sampled viewpoints, without the double edges that blending views leaves."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.field import LightField


def pictures_from(
    field: LightField, viewpoints: Sequence[tuple[float, float]], brightness: float = 1.0, scale: float = 1.0
) -> Iterator[Array]:
    """An 8-bit sRGB picture from each viewpoint. The nearest views are warped to it by their disparity.

    Args:
        field: The light field.
        viewpoints: The (row, column) of each picture. They may lie between the sampled views.
        brightness: Multiplies the light.
        scale: The size of the pictures, as a share of the views'.
    """
    size = (max(1, round(field.width * scale)), max(1, round(field.height * scale)))
    ys, xs = np.indices(size[::-1], np.float32)
    places = np.dstack([xs, ys])
    pictures: dict[tuple[int, int], Array] = {}

    def sampled(row: int, column: int) -> Array:
        if (row, column) not in pictures:
            picture = field.picture(field.view(row, column), brightness)
            pictures[row, column] = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
        return pictures[row, column]

    def moved(values: Array, disparity: Array, rows: float, columns: float) -> Array:
        sources = places + disparity[..., None] * np.array([columns, rows], np.float32)
        return cv2.remap(values, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    central = None
    for row, column in viewpoints:
        if row == int(row) and column == int(column):
            yield sampled(int(row), int(column))
            continue
        if central is None:
            central = cv2.resize(field.disparity(), size, interpolation=cv2.INTER_AREA) * np.float32(scale)
        disparity = moved(central, central, row - field.centre, column - field.centre)
        total = np.zeros(sampled(int(row), int(column)).shape, np.float32)
        for near_row in {math.floor(row), math.ceil(row)}:
            for near_column in {math.floor(column), math.ceil(column)}:
                down, across = row - near_row, column - near_column
                share = np.float32((1 - abs(down)) * (1 - abs(across)))
                total += share * moved(sampled(near_row, near_column), disparity, down, across)
        yield np.rint(total).astype(np.uint8)


def central_picture(field: LightField, brightness: float = 1.0) -> Array:
    """8-bit RGB from the viewpoint of `field.disparity()`, also of a grey light field."""
    picture = next(pictures_from(field, [(field.centre, field.centre)], brightness))
    return picture if picture.ndim == 3 else np.dstack([picture] * 3)
