"""What stands before the simulated lens."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lfrig.core.arrays import Array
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
    disparity_at: Callable[[int, int], float] = lambda x, y: 0.0  # known for calibration targets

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
        """A pebbled slope, with three lettered discs swinging before it at up to 20 px/s.

        Its disparities run from −2 to +2 px per view, times `depth`.
        """
        rng, (height, width) = np.random.default_rng(seed), shape
        scene = cls.slope(_pebbles(rng, shape), grid, -2.0 * depth, 0.4 * depth)
        side = min(width // 5, height // 3)
        sprites = []
        for lane, colour in enumerate(_DISC_COLOURS):
            home = np.array([(lane + 0.5) * width / 3 - side / 2, (0.2 + 0.17 * lane) * height])
            swing = width / 20

            def corner(
                time: float, home: Array = home, lane: int = lane, swing: float = swing
            ) -> tuple[float, float]:
                angle = time * 20 / max(swing, 20) * (-1) ** lane + 2 * lane
                return home[0] + swing * np.cos(angle), home[1] + swing * np.sin(angle)

            sprites.append(Sprite(_disc(rng, side, lane * depth, colour), lane * depth, corner))
        return replace(scene, sprites=tuple(sprites))


_DISC_COLOURS = ((0.9, 0.55, 0.05), (0.08, 0.45, 0.8), (0.8, 0.08, 0.1))


def _pebbles(rng: np.random.Generator, shape: tuple[int, int]) -> Array:
    canvas = np.full((*shape, 3), 40, np.uint8)
    count = shape[0] * shape[1] // 500
    radii = np.minimum(7 / np.sqrt(rng.random(count) + 1e-3), 60).astype(int)
    tones = rng.uniform(25, 190, (count, 1)) * (rng.normal(1, 0.1, (count, 3)) * [1, 0.95, 0.8])
    for centre, radius, tone in zip(
        rng.integers(shape[::-1], size=(count, 2)).tolist(), radii.tolist(), tones.tolist(), strict=True
    ):
        cv2.circle(canvas, centre, radius, tone, -1, cv2.LINE_AA)
    grain = textures.smooth_noise(rng, max(shape), 4)[: shape[0], : shape[1], None]
    return np.asarray(
        cv2.GaussianBlur(canvas, (3, 3), 0.6) * (np.float32(1 / 255) + grain * np.float32(0.08 / 255))
    )


def _disc(rng: np.random.Generator, side: int, disparity: float, colour: tuple[float, float, float]) -> Array:
    """Labelled with its own disparity."""
    text, border = f"{disparity:+g}" if disparity else "0", 4 + int(abs(disparity) / 2)
    cover, ink = np.zeros((2, side, side), np.uint8)
    cv2.circle(cover, (side // 2, side // 2), max(0, side // 2 - border), 255, -1, cv2.LINE_AA)
    cv2.circle(ink, (side // 2, side // 2), int(side * 0.42), 255, max(1, side // 60), cv2.LINE_AA)
    font, scale, weight = cv2.FONT_HERSHEY_DUPLEX, side / 40 / max(2, len(text)), max(1, side // 30)
    (wide, tall), _ = cv2.getTextSize(text, font, scale, weight)
    cv2.putText(ink, text, ((side - wide) // 2, (side + tall) // 2), font, scale, 255, weight, cv2.LINE_AA)
    alpha, white = (cv2.GaussianBlur(mask / np.float32(255), (3, 3), 0.6) for mask in (cover, ink))
    paint = np.multiply.outer(colour, 1 + 0.12 * textures.smooth_noise(rng, side, 5)).clip(0, 0.95)
    planes = np.concatenate([(paint * (1 - white) + 0.9 * white) * alpha, alpha[None]]).astype(np.float32)
    return np.stack([over_region(plane, disparity) for plane in planes])
