"""Scenery: flat painted sheets that stand anywhere in a world measured in metres, and their views."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lfrig.core.arrays import Array
from lfrig.lightfield import textures
from lfrig.lightfield.layers import over_region

BAND_PX = 32  # of a slanted sheet, blurred alike
_SUBPIXEL_BITS = 4
_TURN = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_CIRCLE = np.stack([np.cos(_TURN), np.sin(_TURN)], axis=1)


@dataclass(frozen=True)
class Perspective:
    """How the world is seen. X runs right, Y up from the ground, and Z away from the lens."""

    shape: tuple[int, int]
    vanishing: tuple[float, float]  # (x, y), as shares of the picture
    focal: tuple[float, float]  # in widths, and in heights
    eye_m: float
    focus_m: float
    infinity_px: float  # the disparity of the sky
    margin_px: int  # beyond the picture, which outer views see into
    seed: int

    def project(self, points: Array) -> Array:
        """(n, XYZ) to (n, xy) in pixels."""
        sight = (points[:, :2] - (0, self.eye_m)) * (1, -1) / points[:, 2:]
        return np.asarray((self.vanishing + sight * self.focal) * self.shape[::-1])

    def disparity(self, distance_m: ArrayLike) -> Array:
        return np.asarray(self.infinity_px * (1 - self.focus_m / np.asarray(distance_m)))

    @cached_property
    def grain(self) -> Array:
        """Uint8 (y, x, rgba) about 200, with the margin: no surface is perfectly plain. Alpha is 200."""
        height, width = (extent + 2 * self.margin_px for extent in self.shape)
        rng, side = np.random.default_rng(self.seed), max(height, width)
        fine, coarse = (textures.smooth_noise(rng, side, bumps)[:height, :width] for bumps in (3, 17))
        level = cv2.addWeighted(fine, 11, coarse, 6, 200, dtype=cv2.CV_8U)
        return cv2.merge([level, level, level, np.full_like(level, 200)])


@dataclass(frozen=True)
class Flat:
    """A sheet as the central view sees it. Being a plane, its disparity is linear in x and y."""

    rgba: Array  # uint16, linear and premultiplied
    corner: tuple[int, int]  # (x, y) of its top left in the picture
    law: tuple[float, float, float]  # disparity per x, per y, and at (0, 0)
    opaque: bool = False  # all of its rectangle

    def disparity_at(self, x: float, y: float) -> float:
        return self.law[0] * x + self.law[1] * y + self.law[2]

    def covers(self, x: int, y: int) -> bool:
        row, column = y - self.corner[1], x - self.corner[0]
        inside = 0 <= row < self.rgba.shape[0] and 0 <= column < self.rgba.shape[1]
        return inside and bool(self.rgba[row, column, 3] > 32767)

    def paint(self, picture: Array, offset: Array) -> None:
        """Over a uint16 RGBA `picture`, as it is seen from `offset`, a (row, column) from the centre."""
        matrix = np.eye(2, 3) - np.outer(offset[::-1], self.law)
        matrix[:, 2] += matrix[:, :2] @ self.corner
        height, width = self.rgba.shape[:2]
        corners = matrix @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        (left, top), (right, bottom) = (
            np.clip(ends, 0, picture.shape[1::-1]).astype(int)
            for ends in (np.floor(corners.min(axis=1)), np.ceil(corners.max(axis=1)))
        )
        behind, size = picture[top:bottom, left:right], (right - left, bottom - top)
        if not behind.size:
            return
        matrix[:, 2] -= left, top
        if self.opaque:
            cv2.warpAffine(self.rgba, matrix, size, behind, borderMode=cv2.BORDER_REPLICATE)
        else:
            front = cv2.warpAffine(self.rgba, matrix, size)
            clear = cv2.cvtColor(65535 - front[..., 3], cv2.COLOR_GRAY2RGBA)
            cv2.add(cv2.multiply(behind, clear, scale=1 / 65535), front, behind)


def view_of(flats: Sequence[Flat], shape: tuple[int, int], offset: Array) -> Array:
    """Uint16 (y, x, rgb) of flats listed from far to near, the first of which fill the picture."""
    picture = np.empty((*shape, 4), np.uint16)
    for flat in flats:
        flat.paint(picture, offset)
    return picture[..., :3]


class Sheet:
    """A plane to paint on, in metres along its two axes. Colours are linear RGB, from 0 to 1."""

    def __init__(self, perspective: Perspective, origin: ArrayLike, along: ArrayLike, up: ArrayLike) -> None:
        self._perspective, self._origin, self._axes = perspective, np.asarray(origin), np.array([along, up])
        self._outlines: list[Array] = []
        self._colours: list[ArrayLike] = []

    @classmethod
    def facing(cls, perspective: Perspective, x_m: float, distance_m: float) -> "Sheet":
        """Standing on the ground, square to the lens."""
        return cls(perspective, (x_m, 0, distance_m), (1, 0, 0), (0, 1, 0))

    def fill(self, outline: ArrayLike, colour: ArrayLike) -> None:
        self._outlines.append(np.asarray(outline))
        self._colours.append(colour)

    def box(self, left: float, bottom: float, width: float, height: float, colour: ArrayLike) -> None:
        right, top = left + width, bottom + height
        self.fill([(left, bottom), (right, bottom), (right, top), (left, top)], colour)

    def oval(self, centre: ArrayLike, radii: ArrayLike, colour: ArrayLike) -> None:
        self.fill(_CIRCLE * radii + centre, colour)

    def line(self, points: ArrayLike, width: float, colour: ArrayLike) -> None:
        path = np.asarray(points, float)
        heading = np.gradient(path, axis=0)
        aside = heading[:, ::-1] * (1, -1) * width / 2 / np.linalg.norm(heading, axis=1, keepdims=True)
        self.fill(np.vstack([path + aside, (path - aside)[::-1]]), colour)

    def write(self, text: str, centre: ArrayLike, width: float, ink: ArrayLike, paper: ArrayLike) -> None:
        page = np.zeros((120, 90 * len(text)), np.uint8)
        cv2.putText(page, text, (10, 90), cv2.FONT_HERSHEY_DUPLEX, 3, 255, 6)
        outlines, links = cv2.findContours((page > 127).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
        left, top, wide, tall = cv2.boundingRect(page)
        for outline, link in zip(outlines, links[0], strict=True):
            is_hole = link[3] >= 0
            points = (outline[:, 0] - (left + wide / 2, top + tall / 2)) * (1, -1) * width / wide
            self.fill(points + np.asarray(centre), paper if is_hole else ink)

    def flat(self, opaque: bool = False) -> Flat:
        """What has been painted, with grain, cut down to the part that some view can see."""
        perspective, margin = self._perspective, self._perspective.margin_px
        pixels = perspective.project(self._in_world(np.concatenate(self._outlines)))
        limit = np.add(perspective.shape[::-1], margin)
        border = 0 if opaque else margin
        corner = np.clip(np.floor(pixels.min(axis=0)) - border, -margin, limit - 1).astype(int)
        end = np.clip(np.ceil(pixels.max(axis=0)) + border, corner + 1, limit).astype(int)
        canvas = np.zeros((*(end - corner)[::-1], 4), np.uint8)
        points = np.rint((pixels - corner) * 2**_SUBPIXEL_BITS).astype(np.int32)
        colours = np.clip(np.array(self._colours) * 255, 0, 255).tolist()
        first = 0
        for outline, colour in zip(self._outlines, colours, strict=True):
            shape, first = points[first : first + len(outline)], first + len(outline)
            cv2.fillPoly(canvas, [shape], (*colour, 255), cv2.LINE_AA, _SUBPIXEL_BITS)
        (left, top), (right, bottom) = corner + margin, end + margin
        rgba = cv2.multiply(
            canvas, perspective.grain[top:bottom, left:right], scale=257 / 200, dtype=cv2.CV_16U
        )
        sharp = Flat(cv2.GaussianBlur(rgba, (3, 3), 0.5), (corner[0], corner[1]), self._law(), opaque)
        return through_regions(sharp)

    def _in_world(self, points: Array) -> Array:
        return np.asarray(self._origin + points @ self._axes)

    def _law(self) -> tuple[float, float, float]:
        anchors = self._in_world(self._outlines[0][0] + np.array([(0, 0), (1, 0), (0, 1)]))
        places = np.column_stack([self._perspective.project(anchors), np.ones(3)])
        per_x, per_y, start = np.linalg.solve(places, self._perspective.disparity(anchors[:, 2]))
        return per_x, per_y, start


def through_regions(flat: Flat) -> Flat:
    """Blurred as each view is, by the area of its own region of the aperture."""
    axis = int(abs(flat.law[0]) > abs(flat.law[1]))
    sharp, blurred = flat.rgba, flat.rgba.copy()
    for first in range(0, sharp.shape[axis], BAND_PX):
        middle = np.array(sharp.shape[:2]) / 2
        middle[axis] = first + BAND_PX / 2
        disparity = abs(flat.disparity_at(*(middle[::-1] + flat.corner)))
        if disparity > 1:
            start = max(0, first - int(disparity))
            band = sharp.swapaxes(0, axis)[start : first + BAND_PX + int(disparity)]
            spread = over_region(band, disparity)[first - start : first - start + BAND_PX]
            blurred.swapaxes(0, axis)[first : first + BAND_PX] = spread
    return Flat(blurred, flat.corner, flat.law, flat.opaque)
