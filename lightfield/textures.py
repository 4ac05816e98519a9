"""Random surface colours and outlines for procedural scenes. All are square, float32, in 0..1."""

import string
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Generator, size: int, feature_px: float) -> Array:
    """Zero-mean noise of about unit strength whose bumps are `feature_px` wide."""
    cells = int(size / feature_px) + 3
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    wide = max(size, int(cells * feature_px))
    return cv2.resize(coarse, (wide, wide), interpolation=cv2.INTER_CUBIC)[:size, :size]


def fractal_noise(rng: Generator, size: int) -> Array:
    slope = rng.uniform(0.0, 0.9)
    scales = [2.3, 4.3, 9.0, 19.0, 41.0]
    total = np.sum([smooth_noise(rng, size, scale) * np.float32(scale**slope) for scale in scales], axis=0)
    return np.asarray(total / total.std(), np.float32)


def random_colour(rng: Generator) -> Array:
    saturation = rng.random() ** 1.5
    return np.asarray((1 - saturation) * rng.random() + saturation * rng.beta(0.6, 0.6, 3), np.float32)


def dead_leaves(rng: Generator, size: int) -> Array:
    """Overlapping discs with power-law radii, which have the edge statistics of photographs."""
    canvas = np.empty((size, size, 3), np.uint8)
    palette = np.array([random_colour(rng) for _ in range(rng.integers(1, 5))])
    canvas[:] = palette[0] * 255
    smallest = log_uniform(rng, 2, 14)
    count = min(int(size**2 / smallest**2 / 6) + 4, size * 3)
    radii = np.minimum(smallest / np.sqrt(rng.random(count) + 1e-4), size / 3)
    colours = palette[rng.integers(len(palette), size=count)] + rng.normal(0, 0.12, (count, 1))
    colours = np.clip(colours + rng.normal(0, 0.02, (count, 3)), 0, 1) * 255
    squash, angle = rng.uniform(0.15, 1), rng.normal(rng.uniform(0, 180), rng.uniform(0, 90), count)
    for centre, radius, turn, colour in zip(
        rng.integers(size, size=(count, 2)).tolist(), radii, angle, colours.tolist(), strict=True
    ):
        cv2.ellipse(
            canvas, centre, (int(radius), int(radius * squash)), turn, 0, 360, colour, -1, cv2.LINE_AA
        )
    return canvas.astype(np.float32) / 255


def facets(rng: Generator, size: int) -> Array:
    """Flat-coloured polygons and strokes, as on printed and manufactured things."""
    base, variety, canvas = random_colour(rng), rng.random() ** 2, np.empty((size, size, 3), np.uint8)
    canvas[:] = base * 255
    for _ in range(int(log_uniform(rng, 4, 90))):
        colour = ((base * (1 - variety) + random_colour(rng) * variety) * rng.uniform(0, 1.6)).clip(
            0, 1
        ) * 255
        corners = rng.integers(size, size=2) + rng.normal(0, log_uniform(rng, 8, 70), (rng.integers(3, 6), 2))
        if rng.random() < 0.7:
            cv2.fillPoly(canvas, [corners.astype(np.int32)], colour.tolist(), cv2.LINE_AA)
        else:
            cv2.polylines(
                canvas,
                [corners.astype(np.int32)],
                False,
                colour.tolist(),
                int(rng.integers(1, 6)),
                cv2.LINE_AA,
            )
    return canvas.astype(np.float32) / 255


def panels(rng: Generator, size: int) -> Array:
    """Upright boxes with dark joints, as on walls, shelves and print. Their long edges are hard to decode."""
    base, variety, canvas = random_colour(rng), rng.random(), np.empty((size, size, 3), np.uint8)
    canvas[:] = base * 255
    tilt, joint = rng.normal(0, 3), int(rng.integers(-3, 6))
    for _ in range(int(log_uniform(rng, 4, 70))):
        colour = (base * (1 - variety) + random_colour(rng) * variety) * rng.uniform(0, 1.8)
        corners = [_box(rng, size, 6, tilt)]
        cv2.fillPoly(canvas, corners, (colour.clip(0, 1) * 255).tolist(), cv2.LINE_AA)
        if joint > 0:
            cv2.polylines(canvas, corners, True, (base * 60).tolist(), joint, cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def _box(rng: Generator, size: int, least: float, tilt: float) -> Array:
    sides = [log_uniform(rng, least, 1.5 * size) for _ in range(2)]
    return cv2.boxPoints((rng.uniform(0, size, 2).tolist(), sides, tilt)).astype(np.int32)


def lettering(rng: Generator, size: int) -> Array:
    canvas = np.zeros((size, size), np.uint8)
    scale = log_uniform(rng, 0.5, 3)
    weight = max(1, int(scale * rng.uniform(1, 3)))
    for baseline in range(int(rng.uniform(5, 30) * scale), size + 20, int(rng.uniform(26, 60) * scale)):
        words = "".join(rng.choice(list(string.ascii_letters + "0123456789     "), size // 6))
        cv2.putText(canvas, words, (-5, baseline), int(rng.integers(5)), scale, 255, weight, cv2.LINE_AA)
    return np.rot90(canvas, int(rng.choice([0, 0, 1]))).astype(np.float32) / 255


def stripes(rng: Generator, size: int) -> Array:
    """Parallel bars or a mesh, slightly bent."""
    y, x = np.mgrid[:size, :size].astype(np.float32)
    angle = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.normal(0, 0.05)
    period, share = log_uniform(rng, 8, 90), rng.uniform(0.06, 0.5)
    bend = smooth_noise(rng, size, 70) * rng.uniform(0, 2) ** 2
    bars = np.zeros((size, size))
    for turn in rng.permutation([0, np.pi / 2])[: rng.integers(1, 3)] + angle:
        along = (x * np.cos(turn) + y * np.sin(turn) + bend) % period
        bars = np.maximum(bars, np.clip(share * period / 2 + 0.5 - np.abs(along - period / 2), 0, 1))
    return bars.astype(np.float32)


def photo_crop(rng: Generator, size: int, photo: Array) -> Array:
    side = min(int(size * log_uniform(rng, 0.5, 2.0)), *photo.shape[:2])
    top, left = (rng.integers(extent - side + 1) for extent in photo.shape[:2])
    method = cv2.INTER_AREA if side > size else cv2.INTER_CUBIC
    crop = cv2.resize(photo[top : top + side, left : left + side], (size, size), interpolation=method)
    crop = np.rot90(crop, int(rng.integers(4))).astype(np.float32) / 255
    if crop.ndim == 2:
        return np.asarray(crop[..., None] * (0.5 + random_colour(rng)) + (random_colour(rng) - 0.5) * 0.3)
    return crop[..., rng.permutation(3)] if rng.random() < 0.15 else crop


def outline(rng: Generator, size: int) -> Array:
    """The coverage of an object: blobs, foliage, boxes, a polygon, ellipses, wires or a mesh."""
    kind = rng.random()
    if kind < 0.3:
        shape = smooth_noise(rng, size, log_uniform(rng, 14, 120))
        shape += fractal_noise(rng, size) * np.float32(rng.random() ** 3 * 0.5)
        return cv2.blur((shape > rng.uniform(0, 0.8)).astype(np.float32), (2, 2))
    if kind < 0.37:
        return stripes(rng, size)
    canvas = np.zeros((size, size), np.uint8)
    if kind < 0.48:
        for _ in range(rng.integers(1, 4)):
            cv2.fillPoly(canvas, [_box(rng, size, 25, rng.normal(0, 4))], 255, cv2.LINE_AA)
    elif kind < 0.65:
        corners = rng.integers(-size // 2, size * 3 // 2, (rng.integers(3, 6), 2), dtype=np.int32)
        cv2.fillPoly(canvas, [corners], 255, cv2.LINE_AA)
    elif kind < 0.83:
        for _ in range(rng.integers(1, 5)):
            axes = [int(log_uniform(rng, size / 25, size / 2)) for _ in range(2)]
            cv2.ellipse(
                canvas,
                rng.integers(size, size=2).tolist(),
                axes,
                rng.uniform(0, 180),
                0,
                360,
                255,
                -1,
                cv2.LINE_AA,
            )
    else:
        for _ in range(rng.integers(1, 9)):
            start, end = rng.integers(-size // 3, size * 4 // 3, (2, 2)).tolist()
            cv2.line(canvas, start, end, 255, int(log_uniform(rng, 1, 18)), cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def spots(rng: Generator, size: int) -> Array:
    """The coverage of small lamps and glints: dots, short bars, and upright tubes with hard edges."""
    canvas = np.zeros((size, size), np.uint8)
    for _ in range(rng.integers(12)):
        top, left = rng.integers(size, size=2)
        height, width = rng.permutation([rng.integers(6, 24), rng.integers(30, 160)])
        canvas[top : top + height, left : left + width] = 255
    for _ in range(int(log_uniform(rng, 4, 30))):
        start = rng.integers(size, size=2)
        end = start + rng.normal(0, 25, 2).astype(int) * (rng.random() < 0.35)
        cv2.line(canvas, start.tolist(), end.tolist(), 255, int(log_uniform(rng, 2, 22)), cv2.LINE_AA)
    return canvas.astype(np.float32) / 255


def surface(rng: Generator, size: int, photos: Sequence[Array] = ()) -> Array:
    """RGB for one object, with shading and grain."""
    kind = rng.random()
    if photos and kind < 0.45:
        colour = photo_crop(rng, size, photos[int(rng.integers(len(photos)))])
    elif kind < 0.82:
        colour = (dead_leaves, facets, panels)[rng.integers(3)](rng, size)
    elif kind < 0.93:
        ink = (lettering, stripes, outline)[rng.integers(3)](rng, size)[..., None]
        colour = ink * random_colour(rng) + (1 - ink) * random_colour(rng)
    else:
        colour = np.broadcast_to(random_colour(rng), (size, size, 3))
    mean = colour.mean(axis=(0, 1))
    colour = mean + (colour - mean) * np.float32(rng.uniform(0.5, 1.6))
    shading = smooth_noise(rng, size, rng.uniform(30, 120)) * np.float32(rng.uniform(0, 0.2))
    shading += fractal_noise(rng, size) * np.float32(log_uniform(rng, 0.002, 0.2))
    colour = colour * (1 + shading[..., None]) * np.float32(rng.uniform(0.55, 1.25))
    if rng.random() < 0.3:
        tint = rng.normal(0, 0.025, 3).astype(np.float32)
        colour += fractal_noise(rng, size)[..., None] * tint
    return np.asarray(np.clip(colour, 0, 1), np.float32)
