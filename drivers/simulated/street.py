"""The bench's own scene: a street of gabled houses on a fair day, seen from a first-floor window."""

import cv2
import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array
from lfrig.drivers.simulated.scenery import Flat, Perspective, Sheet
from lfrig.lightfield import textures
from lfrig.lightfield.colour import to_linear

FOCUS_M = 15.0
HALF_WIDTH_M = 5.6
END_M = 52.0


def _colours(codes: str) -> Array:
    """Linear RGB from sRGB in hexadecimal."""
    return to_linear(np.array([list(bytes.fromhex(code)) for code in codes.split()]) / 255)


PLASTER = _colours("d9a441 b5523b e0d3b4 5f8fa3 c97b4a 8aa36f d8b9a0 9c4438")
PAINT = _colours("c8322c e8b62c 2b6fb8 2f9160 e8e2d4")
WHITE, GLASS, IRON, TILE, STONE, LEAF, BARK = _colours("e6e0d2 2c3d50 22252b 7a3526 a39b8e 4f8a34 4a382a")
ZENITH, HAZE, CLOUD, ROCK, FOREST = _colours("3f7fd0 b9d0e4 ececec 7c8fae 4f7a62")


def street_perspective(shape: tuple[int, int], grid: int, seed: int, depth: float) -> Perspective:
    """The sky is at −2 px per view times `depth`, and the nearest things are at +2."""
    margin = 4 + int(abs(depth) * (grid + 1))
    return Perspective(shape, (0.46, 0.6), (0.8, 1.07), 2.8, FOCUS_M, -2.0 * depth, margin, seed)


def street_flats(perspective: Perspective) -> list[Flat]:
    """From far to near."""
    rng = np.random.default_rng(perspective.seed)
    sheets = [_mountains(perspective, rng), _church(perspective)]
    for side in (-1, 1):
        starts = np.arange(7.6, END_M, 5.0)
        sheets += [_house(perspective, rng, side, number, start) for number, start in enumerate(starts)][::-1]
    sheets += [
        _tree(perspective, rng, 3.4, 30),
        _lamp(perspective, -4.2, 24),
        _tree(perspective, rng, -3.9, 18.5),
        _sign(perspective, HALF_WIDTH_M, FOCUS_M),
        _bunting(perspective, 12.6),
        _lamp(perspective, 4.1, 10.2),
        _flowers(perspective, rng, -3.4, 8.4),
    ]
    return [
        _sky(perspective, rng),
        _ground(perspective, rng).flat(opaque=True),
        *(sheet.flat() for sheet in sheets),
    ]


def _hazy(colour: Array, distance_m: float | Array) -> Array:
    return np.asarray(colour + (HAZE - colour) * (1 - np.exp(-distance_m / 260)))


def _sky(perspective: Perspective, rng: Generator) -> Flat:
    """Painted small and enlarged, since clouds are soft."""
    side, margin = 256, perspective.margin_px
    low = np.linspace(0, 1, side, dtype=np.float32)[:, None, None]
    billows = np.sum([textures.smooth_noise(rng, side, size) * size for size in (3, 7, 15, 34)], axis=0)
    cover = np.clip(cv2.resize(billows[:, : side // 2], (side, side)) / 45, 0, 1)[..., None]
    clear = ZENITH + (HAZE - ZENITH) * low**2
    words = cv2.cvtColor(((clear + (CLOUD - clear) * cover) * 65535).astype(np.uint16), cv2.COLOR_RGB2RGBA)
    size = (
        perspective.shape[1] + 2 * margin,
        int(perspective.shape[0] * perspective.vanishing[1]) + 3 * margin,
    )
    return Flat(cv2.resize(words, size), (-margin, -margin), (0, 0, perspective.infinity_px), opaque=True)


def _mountains(perspective: Perspective, rng: Generator) -> Sheet:
    sheet, across = Sheet.facing(perspective, 0, 1000), np.linspace(-260, 260, 60)
    for height, roughness, colour in ((190, 7, ROCK), (90, 3, FOREST)):
        ridge = height + np.cumsum(rng.normal(0, roughness, len(across)))
        sheet.fill([(-260, -20), *zip(across, ridge, strict=True), (260, -20)], colour)
    return sheet


def _ground(perspective: Perspective, rng: Generator) -> Sheet:
    sheet = Sheet(perspective, (0, 0, 0), (1, 0, 0), (0, 0, 1))
    sheet.fill([(-40, 3), (40, 3), (2000, 2000), (-2000, 2000)], STONE * 0.3)
    sheet.box(-HALF_WIDTH_M, 30, 2 * HALF_WIDTH_M, END_M, _hazy(STONE * 0.7, 40))
    start, row = 6.2, 0
    while start < 31:
        length = max(0.3, start**2 / 700)  # far rows would be thinner than a pixel
        lefts = np.arange(-HALF_WIDTH_M - 0.23 * (row % 2), HALF_WIDTH_M, 0.46)
        tones = STONE * rng.uniform(0.6, 1.25, (len(lefts), 1)) * rng.normal(1, 0.04, (len(lefts), 3))
        tones[lefts > 2.4 + 0.9 * np.sin(start * 1.26)] *= (0.42, 0.47, 0.58)  # the gables' shadow
        for left, tone in zip(lefts, _hazy(tones, start), strict=True):
            sheet.box(left, start, 0.41, length * 0.78, tone)
        start, row = start + length, row + 1
    return sheet


def _house(perspective: Perspective, rng: Generator, side: int, number: int, start_m: float) -> Sheet:
    """Its front runs along the street, on the left (−1), which is in the sun, or on the right (1)."""
    sheet = Sheet(perspective, (side * HALF_WIDTH_M, 0, start_m), (0, 0, 1), (0, 1, 0))
    floors = 2 if side < 0 and number < 2 else 2 + (number + (side > 0)) % 2
    eaves = 2.4 * floors + 0.3
    plaster, shutters = PLASTER[(number + 3 * (side > 0)) % len(PLASTER)], PAINT[(number + side + 3) % 4]

    def lit(colour: Array) -> Array:
        return _hazy(colour * (1 if side < 0 else (0.55, 0.58, 0.68)), start_m)

    gable = [(-0.02, eaves), (2.5, eaves + 2), (5.1, eaves)]
    sheet.fill([(-0.02, -0.03), *gable, (5.1, -0.03)], lit(plaster))
    for _ in range(110 if number < 3 else 0):  # bricks that show through the plaster
        place = rng.integers(11) * 0.44, rng.integers(int(eaves / 0.16)) * 0.16
        sheet.box(*place, 0.4, 0.11, lit(plaster * rng.uniform(0.7, 1.15)))
    sheet.line(gable, 0.24, lit(TILE))
    sheet.box(0, -0.03, 5.05, 0.5, lit(STONE * 0.6))
    sheet.box(0, 0, 0.1, eaves, lit(IRON * 4))
    sheet.oval((2.5, eaves + 0.6), 0.4, lit(WHITE))
    sheet.oval((2.5, eaves + 0.6), 0.28, lit(GLASS))
    for floor, bay in np.ndindex(floors, 3):
        left, sill = 0.6 + 1.5 * bay, 1.0 + 2.4 * floor
        if (floor, bay) == (0, 1):
            sheet.box(left - 0.15, 0, 1.1, 2.3, lit(WHITE))
            sheet.box(left - 0.05, 0, 0.9, 2.2, lit(shutters * 0.6))
            sheet.box(left + 0.1, 1.3, 0.6, 0.7, lit(GLASS))
            continue
        sheet.box(left - 0.27, sill, 1.34, 1.3, lit(shutters * 0.6))
        sheet.box(left, sill - 0.05, 0.8, 1.4, lit(WHITE))
        for across, up in np.ndindex(2, 3):
            pane = lit(GLASS + ZENITH * rng.uniform(0, 0.12) * (1 + up))
            sheet.box(left + 0.08 + 0.36 * across, sill + 0.04 + 0.43 * up, 0.27, 0.35, pane)
    return sheet


def _church(perspective: Perspective) -> Sheet:
    sheet = Sheet.facing(perspective, 0.5, END_M)
    wall, roof, dark = (_hazy(colour, END_M) for colour in (PLASTER[2], TILE, GLASS))
    sheet.box(-7.5, -0.1, 14, 6, wall * 0.85)
    sheet.box(-7.5, 5.9, 14, 2.6, roof)
    sheet.box(-2, -0.1, 4, 14, wall)
    sheet.fill([(-2.4, 13.9), (0, 20.5), (2.4, 13.9)], _hazy(PAINT[3] * 0.7, END_M))
    for middle, bottom, half in ((0, 0, 0.9), (0, 5.8, 0.45), (-4, 1.8, 0.5), (3.6, 1.8, 0.5)):
        sheet.box(middle - half, bottom, 2 * half, 2.2, dark)
        sheet.oval((middle, bottom + 2.2), half, dark)
    sheet.oval((0, 11.4), 1.3, dark)
    sheet.oval((0, 11.4), 1.1, WHITE)
    sheet.line([(-0.5, 11.8), (0, 11.4), (0.8, 11.9)], 0.12, dark)
    return sheet


def _tree(perspective: Perspective, rng: Generator, x_m: float, distance_m: float) -> Sheet:
    sheet = Sheet.facing(perspective, x_m, distance_m)
    sheet.line([(0, 0), (0.05, 1.6), (-0.05, 3.4)], 0.24, BARK)
    turn, reach = rng.uniform(0, 2 * np.pi, 450), np.sqrt(rng.random(450))
    for across, up in zip(reach * np.cos(turn), reach * np.sin(turn), strict=True):
        sun = rng.uniform(0.3, 1.3) * (0.9 + 0.4 * (across + up))
        leaves = _hazy(LEAF * sun * (rng.uniform(0.8, 1.6), 1, 1), distance_m)
        sheet.oval((1.4 * across, 3.9 + 1.6 * up), rng.uniform(0.07, 0.19, 2), leaves)
    return sheet


def _lamp(perspective: Perspective, x_m: float, distance_m: float) -> Sheet:
    sheet = Sheet.facing(perspective, x_m, distance_m)
    sheet.fill([(-0.14, 0), (-0.04, 0.9), (-0.03, 3.3), (0.03, 3.3), (0.04, 0.9), (0.14, 0)], IRON)
    sheet.fill([(-0.13, 3.25), (-0.27, 3.8), (0, 4.08), (0.27, 3.8), (0.13, 3.25)], IRON)
    for side in (-1, 1):
        pane = np.array([(0.02, 3.31), (0.1, 3.31), (0.21, 3.76), (0.02, 3.76)])
        sheet.fill(pane * (side, 1), WHITE * (1, 0.9, 0.55))
    return sheet


def _sign(perspective: Perspective, x_m: float, distance_m: float) -> Sheet:
    sheet, board = Sheet.facing(perspective, x_m, distance_m), PAINT[2] * 0.3
    sheet.box(-2.4, 5.3, 2.4, 0.05, IRON)
    for left in (-2.1, -0.5):
        sheet.box(left, 5.1, 0.02, 0.2, IRON)
    sheet.box(-2.3, 4.4, 2.0, 0.72, WHITE)
    sheet.box(-2.25, 4.45, 1.9, 0.62, board)
    sheet.write("IN FOCUS", (-1.3, 4.76), 1.65, WHITE, board)
    return sheet


def _bunting(perspective: Perspective, distance_m: float) -> Sheet:
    sheet, across = Sheet.facing(perspective, 0, distance_m), np.linspace(-HALF_WIDTH_M, HALF_WIDTH_M, 25)
    string = np.stack([across, 5.55 + 0.13 * across + 0.015 * across**2], axis=1)
    sheet.line(string, 0.008, IRON)
    for number, (start, step) in enumerate(zip(string, np.diff(string, axis=0), strict=False)):
        flag = [start + 0.1 * step, start + 0.8 * step, start + 0.45 * step - (0, 0.42)]
        sheet.fill(flag, PAINT[number % len(PAINT)])
    return sheet


def _flowers(perspective: Perspective, rng: Generator, x_m: float, distance_m: float) -> Sheet:
    sheet = Sheet.facing(perspective, x_m, distance_m)
    for plank in range(6):
        sheet.box(0.2 * plank - 0.6, 0, 0.19, 0.55, BARK * rng.uniform(1.5, 3))
    for number in range(260):
        across = rng.uniform(-0.65, 0.65)
        up = 0.5 + rng.random() * (0.65 - across**2)
        colour = LEAF * rng.uniform(0.3, 1.2) if number < 200 else PAINT[rng.choice([0, 1, 4])]
        sheet.oval((across, up), rng.uniform(0.025, 0.06, 2), colour)
    return sheet


def hot_air_balloon(perspective: Perspective) -> Sheet:
    """Far off, above the roofs."""
    sheet = Sheet.facing(perspective, -19, 150)
    sheet.line([(-2, 63), (-0.8, 59.5), (0.8, 59.5), (2, 63)], 0.1, IRON)
    sheet.box(-0.9, 58.3, 1.8, 1.4, BARK * 2)
    turn = np.linspace(0, 2 * np.pi, 40)
    envelope = np.stack([np.sin(turn) * (0.88 + 0.22 * np.cos(turn)), np.cos(turn)], axis=1)
    for number, half in enumerate((6.5, 5.3, 3.5, 1.2)):
        sheet.fill(envelope * (half, 7.2) + (0, 69), PAINT[number % 2])
    return sheet


def ball(perspective: Perspective) -> Sheet:
    """Lying in the street."""
    sheet = Sheet.facing(perspective, -0.6, 12)
    sheet.oval((-0.12, 0.02), (0.42, 0.07), STONE * 0.15)
    for number, half in enumerate((0.4, 0.31, 0.13)):
        sheet.oval((0, 0.4), (half, 0.4), PAINT[(2, 4, 0)[number]])
    return sheet


def balloons(perspective: Perspective) -> Sheet:
    """A bunch, adrift at half the distance of the focus."""
    sheet = Sheet.facing(perspective, 1.75, FOCUS_M / 2)
    places = np.array([(0.02, 2.15), (-0.27, 1.85), (0.28, 1.8)])
    for place in places:
        sheet.line([place, (0, 1.05), (0.03, 0.8)], 0.004, WHITE)
    for place, colour in zip(places, PAINT[[1, 3, 0]], strict=True):
        for shine in np.linspace(0, 1, 12):
            radii = np.multiply((0.23, 0.28), 1 - 0.9 * shine)
            sheet.oval(place + 0.11 * shine, radii, colour * (0.5 + 0.6 * shine) + 0.5 * shine**6)
    return sheet
