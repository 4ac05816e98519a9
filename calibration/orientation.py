"""Which of eight ways the relay maps the panel onto the views.

Parallax between opposite pinholes leaves two, a half turn apart. The operator settles that.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import CalibrationError, Probe
from lfrig.core.arrays import Array
from lfrig.core.prompts import Prompt
from lfrig.lightfield.grid import reorient, view_offsets

PAIRS = (((2, 0), (2, 4)), ((0, 2), (4, 2)))  # panel regions: left and right, top and bottom
TILES = 4
NAMES = ("upright", "turned 90°", "turned 180°", "turned 270°")
LEAST_DISPARITY_PX = 0.25


@dataclass(frozen=True)
class Parallax:
    orientation: int  # or its half turn
    places: Array  # (tile, xy)
    disparities: Array  # under `orientation`


def orientation(probe: Probe) -> Outcome:
    def pinhole(region: tuple[int, int]) -> Array:
        return probe.writer.opened(np.arange(25).reshape(5, 5) == region[0] * 5 + region[1])

    def picture(image: Array) -> Array:
        return np.asarray(np.mean([probe.picture(image, exposure_ms).mean(axis=2) for _ in range(2)], axis=0))

    exposure_ms = probe.steady_exposure(probe.writer.opened(np.pad(np.ones((1, 3)), ((2, 2), (1, 1)))))
    black = picture(probe.writer.masked(False))
    pairs = np.array([[picture(pinhole(region)) - black for region in pair] for pair in PAIRS])
    probe.require_light(pairs.mean() + black.mean(), black.mean())
    parallax = analyse_parallax(pairs)
    found = parallax.orientation
    if not _nearer_is_positive(probe, parallax, _bytes(pairs.mean(axis=(0, 1)))):
        found = (found + 2) % 4 + found // 4 * 4
    disparities = np.sort(parallax.disparities * (1 if found == parallax.orientation else -1))
    return Outcome(
        {"orientation": found},
        NAMES[found % 4] + (", mirrored" if found >= 4 else ""),
        curves={"target": (np.arange(len(disparities)), disparities)},
        axes=("patch", "disparity, px per view"),
    )


def analyse_parallax(pairs: Array) -> Parallax:
    """`pairs` is (pair, side, y, x), in the order of PAIRS."""
    height, width = pairs.shape[2:]
    places = np.array(
        [((x + 0.5) * width / TILES, (y + 0.5) * height / TILES) for y, x in np.ndindex(TILES, TILES)]
    )
    shifts, likeness = zip(*(_tile_shifts(*pair) for pair in pairs), strict=True)
    textured = np.min(likeness, axis=0) > 0.6
    if textured.sum() < 2:
        raise CalibrationError(
            "The target has too little texture to show parallax. Use something like a printed page."
        )
    seen = np.stack(shifts, axis=1)[textured].reshape(-1, 4)
    fits = []
    for candidate in (0, 1, 4, 5):
        offsets = reorient(view_offsets(5).reshape(5, 5, 2), candidate, inverse=True)
        unit = np.concatenate([(offsets[first] - offsets[second])[::-1] for first, second in PAIRS])
        fits.append(Parallax(candidate, places[textured].astype(int), seen @ unit / (unit @ unit)))
    best = max(fits, key=lambda fit: float(np.sum(fit.disparities**2)))
    if np.sort(np.abs(best.disparities))[-2] < LEAST_DISPARITY_PX:
        raise CalibrationError("The target is in focus, so it shows no parallax. Bring part of it nearer.")
    if 32 * np.sum(best.disparities**2) < 0.85 * np.sum(seen**2):
        raise CalibrationError(
            "The parallax fits no orientation: the target moved, or the panel is askew. Fix both, and repeat."
        )
    return best


def _bytes(picture: Array) -> Array:
    return np.asarray(np.clip(picture * (230 / max(np.percentile(picture, 99), 1e-6)), 0, 255), np.uint8)


def _tile_shifts(first: Array, second: Array) -> tuple[Array, Array]:
    """Each tile's (x, y) shift, and how well fine detail correlates once that is undone."""
    first, second = (cv2.GaussianBlur(picture / picture.mean(), (0, 0), 1.2) for picture in (first, second))
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(
        _bytes(first), _bytes(second), None
    )  # type: ignore[call-overload]
    smooth = cv2.GaussianBlur(flow, (0, 0), 8)  # or the flow could be fitted to noise
    y, x = np.indices(first.shape, np.float32)
    moved = cv2.remap(
        second, x + smooth[..., 0], y + smooth[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    details = [picture - cv2.GaussianBlur(picture, (0, 0), 6) for picture in (first, moved)]

    def tiles(values: Array) -> list[Array]:
        return [
            tile for band in np.array_split(values, TILES) for tile in np.array_split(band, TILES, axis=1)
        ]

    likeness = [
        np.sum(a * b) / np.sqrt(np.sum(a * a) * np.sum(b * b) + 1e-12)
        for a, b in zip(*map(tiles, details), strict=True)
    ]
    return np.array([np.median(tile, axis=(0, 1)) for tile in tiles(flow)]), np.array(likeness)


def _nearer_is_positive(probe: Probe, parallax: Parallax, picture: Array) -> bool:
    disparities = parallax.disparities
    two_depths = np.ptp(disparities) > 2 * LEAST_DISPARITY_PX
    chosen = [disparities.argmax(), disparities.argmin()] if two_depths else [np.abs(disparities).argmax()]
    places, size = tuple((int(x), int(y)) for x, y in parallax.places[chosen]), max(6, len(picture) // 20)
    for number, (x, y) in enumerate(places, 1):
        cv2.circle(picture, (x, y), size, 255, -1, cv2.LINE_AA)
        cv2.putText(
            picture,
            str(number),
            (x - size // 2, y + size // 2),
            cv2.FONT_HERSHEY_DUPLEX,
            size / 20,
            0,
            max(1, size // 10),
        )
    where = [f"{x / picture.shape[1]:.0%} across and {y / len(picture):.0%} down" for x, y in places]
    if two_depths:
        text = f"Which is nearer to the camera: 1 ({where[0]}) or 2 ({where[1]})?"
        return probe.ask(Prompt("nearer", text, ("1 is nearer", "2 is nearer"), picture, places)) == 0
    text = f"Is 1 ({where[0]}) nearer than the distance in focus, or further?"
    return bool(
        (probe.ask(Prompt("near-or-far", text, ("Nearer", "Further"), picture, places)) == 0)
        == (disparities[chosen[0]] > 0)
    )
