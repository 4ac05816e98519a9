"""What stands before the simulated lens."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.drivers.simulated.scenery import Flat, Perspective, view_of
from lfrig.drivers.simulated.street import ball, balloons, hot_air_balloon, street_flats, street_perspective
from lfrig.lightfield import textures
from lfrig.lightfield.colour import convert, to_linear
from lfrig.lightfield.field import LightField
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import over_region

SENSOR_SHAPE = (1036, 1384)
BAND_PX = 16  # rows of a slope that are blurred alike
DEEP = 5.0  # times the usual depth: −10 to +10 px per view
_LINEAR_WORDS = convert(to_linear(np.linspace(0, 1, 65536, dtype=np.float32)), np.uint16)


@dataclass(frozen=True)
class Sprite:
    """A flat thing in front of the backdrop. Sprites must not overlap each other."""

    planes: Array  # float32 (rgba, y, x), linear and premultiplied, with a clear border
    disparity: float
    corner: Callable[[float], tuple[float, float]]  # seconds to the (x, y) of its top left


@dataclass(frozen=True)
class Scene:
    """A backdrop light field, which may pan, and sprites that move on their own."""

    shape: tuple[int, int]
    grid: int
    backdrop: Callable[[int], Array]  # view number to linear uint16 (y, x, rgb)
    sprites: tuple[Sprite, ...] = ()
    pan_px_s: tuple[float, float] = (0.0, 0.0)
    grey: bool = False
    disparity_at: Callable[[int, int], float] = lambda x, y: 0.0  # of the backdrop, where it is known

    @classmethod
    def from_field(cls, field: LightField) -> "Scene":
        def backdrop(view: int) -> Array:
            words = field.sample([divmod(view, field.grid)], dtype=np.uint16)[0]
            words = _LINEAR_WORDS[words] if field.encoding == "srgb" else words
            return np.broadcast_to(
                words.reshape(field.height, field.width, -1), (field.height, field.width, 3)
            )

        return cls((field.height, field.width), field.grid, backdrop, grey=len(field.shape) == 4)

    @classmethod
    def flat(cls, shape: tuple[int, int], grid: int, level: float | Array) -> "Scene":
        """The same picture in every view: a number, or anything that broadcasts to (y, x, rgb)."""
        picture = convert(np.broadcast_to(level, (*shape, 3)).astype(np.float32), np.uint16)
        return cls(shape, grid, lambda view: picture)

    @classmethod
    def slope(cls, picture: Array, grid: int, top: float, bottom: float) -> "Scene":
        """A linear float (y, x, rgb) picture, leaning so that its disparity runs from `top` to `bottom`."""
        height, width = picture.shape[:2]
        lean, offsets = (bottom - top) / height, view_offsets(grid)
        words = np.empty(picture.shape, np.uint16)
        for first in range(0, height, BAND_PX):
            disparity = top + lean * (first + BAND_PX / 2)
            margin = min(first, BAND_PX)
            band = over_region(picture[first - margin : first + 2 * BAND_PX], disparity)
            words[first : first + BAND_PX] = convert(band[margin : margin + BAND_PX], np.uint16)

        def backdrop(view: int) -> Array:
            v, u = offsets[view]
            matrix = np.array([[1, u * lean, u * top], [0, 1 + v * lean, v * top]])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(words, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REFLECT)

        return cls((height, width), grid, backdrop, disparity_at=lambda x, y: top + lean * y)

    @classmethod
    def depth_target(
        cls, shape: tuple[int, int], grid: int, top: float = -1.5, bottom: float = 2.0
    ) -> "Scene":
        grain = textures.smooth_noise(np.random.default_rng(0), max(shape), 7)[: shape[0], : shape[1]]
        return cls.slope(np.dstack([np.clip(0.5 + 0.2 * grain, 0.05, 0.95)] * 3), grid, top, bottom)

    @classmethod
    def procedural(
        cls, shape: tuple[int, int] = SENSOR_SHAPE, grid: int = 5, seed: int = 0, depth: float = 1.0
    ) -> "Scene":
        """A street, with a hot-air balloon, a ball and toy balloons that drift at up to 20 px/s.

        Its disparities run from −2 to +2 px per view, times `depth`.
        """
        perspective = street_perspective(shape, grid, seed, depth)
        street = StreetViews(
            perspective, grid, is_usual=(shape, grid, seed, depth) == (SENSOR_SHAPE, 5, 0, 1)
        )
        width = shape[1]
        sprites = (
            _drifting(hot_air_balloon(perspective).flat(), (width / 40, width / 200), 0),
            _drifting(ball(perspective).flat(), (width / 20, 0), 2),
            _drifting(balloons(perspective).flat(), (width / 30, width / 30), 4),
        )
        return cls(shape, grid, street, sprites, disparity_at=street.disparity_at)


class StreetViews:
    """The street as a backdrop. It is painted when a view is first asked for.

    Attributes:
        is_usual: Whether it is the default street, whose views are worth keeping on disk.
    """

    def __init__(self, perspective: Perspective, grid: int, is_usual: bool) -> None:
        self.is_usual = is_usual
        self._perspective, self._offsets = perspective, view_offsets(grid)
        self._painted: list[Flat] = []
        self._painting = threading.Lock()  # views are asked for on several threads at once

    def __call__(self, view: int) -> Array:
        return view_of(self._flats(), self._perspective.shape, self._offsets[view])

    def disparity_at(self, x: int, y: int) -> float:
        return next(flat for flat in reversed(self._flats()) if flat.covers(x, y)).disparity_at(x, y)

    def _flats(self) -> list[Flat]:
        with self._painting:
            self._painted = self._painted or street_flats(self._perspective)
        return self._painted


def _drifting(flat: Flat, swing_px: tuple[float, float], start: float) -> Sprite:
    """Round an ellipse about where it was painted, from the angle `start`."""

    def corner(time: float) -> tuple[float, float]:
        angle = start + time * 20 / max(*swing_px, 20)
        return flat.corner[0] + swing_px[0] * np.cos(angle), flat.corner[1] + swing_px[1] * np.sin(angle)

    planes = np.ascontiguousarray(np.moveaxis(convert(flat.rgba, np.float32), -1, 0))
    return Sprite(planes, round(flat.disparity_at(*flat.corner), 6), corner)
