"""Measuring how the relay optics turn and mirror the panel. There are eight possible orientations.

The parallax between opposite regions narrows them to two, a half turn apart. Those differ only in which
things seem near, so the operator is asked that.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import REGIONS
from lfrig.calibration.probe import CalibrationError, Probe
from lfrig.core.arrays import Array, Bytes
from lfrig.core.prompts import Prompt
from lfrig.lightfield.grid import MIRRORED, half_turned, reorient, view_offsets

PAIRS = (((2, 0), (2, 4)), ((0, 2), (4, 2)))  # panel regions: left and right, top and bottom
CANDIDATES = (0, 1, MIRRORED, MIRRORED + 1)  # the other four orientations are these, turned by half
TILES = 4
TURN_NAMES = ("upright", "turned 90°", "turned 180°", "turned 270°")
LEAST_DISPARITY_PX = 0.25
LEAST_LIKENESS = 0.6  # the correlation of a tile's detail in two views, below which it has no texture
LEAST_EXPLAINED = 0.85  # of the squared shifts, by the best orientation


@dataclass(frozen=True)
class Parallax:
    """The disparities of the target's tiles, if the panel has one orientation.

    Attributes:
        orientation: That orientation. Turned by half, it fits as well, with the disparities negated.
        places: The (x, y) of each tile.
        disparities: The disparity of each tile, in pixels per view.
        explained: The sum of the squared shifts that these disparities account for.
    """

    orientation: int
    places: Array
    disparities: Array
    explained: float


def orientation(probe: Probe) -> Outcome:
    """Photograph a leaning, textured target through two pairs of opposite regions."""
    writer = probe.writer
    exposure_ms = probe.steady_exposure(writer.central_regions())

    def picture(image: Array) -> Array:
        """The grey mean of two exposures, since one region passes little light."""
        return np.asarray(np.mean([probe.picture(image, exposure_ms).mean(axis=2) for _ in range(2)], axis=0))

    black = picture(writer.masked(False))
    pairs = np.array([[picture(writer.panel_region(*region)) - black for region in pair] for pair in PAIRS])
    probe.require_light(pairs.mean() + black.mean(), black.mean())
    parallax = analyse_parallax(pairs)
    found, disparities = parallax.orientation, parallax.disparities
    if not _nearer_is_positive(probe, parallax, _to_bytes(pairs.mean(axis=(0, 1)))):
        found, disparities = half_turned(found), -disparities
    return Outcome(
        {"orientation": found},
        TURN_NAMES[found % 4] + (", mirrored" if found >= MIRRORED else ""),
        curves={"target": (np.arange(len(disparities)), np.sort(disparities))},
        axes=("patch", "disparity, px per view"),
    )


def analyse_parallax(pairs: Array) -> Parallax:
    """The orientation that best explains the pictures `pairs`: (pair, side, y, x), in the order of PAIRS."""
    height, width = pairs.shape[2:]
    places = np.array(
        [((x + 0.5) * width / TILES, (y + 0.5) * height / TILES) for y, x in np.ndindex(TILES, TILES)]
    )
    shifts, likeness = zip(*(_tile_shifts(*pair) for pair in pairs), strict=True)
    textured = np.min(likeness, axis=0) > LEAST_LIKENESS
    if textured.sum() < 2:
        raise CalibrationError(
            "The target has too little texture to show parallax. Use something like a printed page."
        )
    seen = np.stack(shifts, axis=1)[textured].reshape(-1, 4)
    fits = [_fit(candidate, places[textured].astype(int), seen) for candidate in CANDIDATES]
    best = max(fits, key=lambda fit: fit.explained)
    second_largest_px = np.sort(np.abs(best.disparities))[-2]  # the largest may be a chance match
    if second_largest_px < LEAST_DISPARITY_PX:
        raise CalibrationError("The target is in focus, so it shows no parallax. Bring part of it nearer.")
    if best.explained < LEAST_EXPLAINED * np.sum(seen**2):
        raise CalibrationError(
            "The parallax fits no orientation: the target moved, or the panel is askew. Fix both, and repeat."
        )
    return best


def _fit(orientation: int, places: Array, shifts: Array) -> Parallax:
    """`shifts` has a row for each tile: its x and y shift in the first pair, and then in the second."""
    offsets = reorient(view_offsets(REGIONS).reshape(REGIONS, REGIONS, 2), orientation, inverse=True)
    shifts_per_px = np.concatenate([(offsets[first] - offsets[second])[::-1] for first, second in PAIRS])
    squared = float(shifts_per_px @ shifts_per_px)
    disparities = shifts @ shifts_per_px / squared
    return Parallax(orientation, places, disparities, squared * float(np.sum(disparities**2)))


def _to_bytes(picture: Array) -> Bytes:
    return np.asarray(np.clip(picture * (230 / max(np.percentile(picture, 99), 1e-6)), 0, 255), np.uint8)


def _tile_shifts(first: Array, second: Array) -> tuple[Array, Array]:
    """Each tile's (x, y) shift, and how well fine detail correlates once that is undone."""
    first, second = (cv2.GaussianBlur(picture / picture.mean(), (0, 0), 1.2) for picture in (first, second))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = finder.calc(_to_bytes(first), _to_bytes(second), None)  # type: ignore[call-overload]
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


def _nearer_is_positive(probe: Probe, parallax: Parallax, picture: Bytes) -> bool:
    """Ask the operator about the target's depth, and return whether the disparities have the right sign."""
    disparities = parallax.disparities
    has_two_depths = np.ptp(disparities) > 2 * LEAST_DISPARITY_PX
    tiles = [disparities.argmax(), disparities.argmin()] if has_two_depths else [np.abs(disparities).argmax()]
    places = tuple((int(x), int(y)) for x, y in parallax.places[tiles])
    _draw_numbers(picture, places)
    where = [f"{x / picture.shape[1]:.0%} across and {y / len(picture):.0%} down" for x, y in places]
    if has_two_depths:
        text = f"Which is nearer to the camera: 1 ({where[0]}) or 2 ({where[1]})?"
        return probe.ask(Prompt("nearer", text, ("1 is nearer", "2 is nearer"), picture, places)) == 0
    text = f"Is 1 ({where[0]}) nearer than the distance in focus, or further?"
    is_nearer = probe.ask(Prompt("near-or-far", text, ("Nearer", "Further"), picture, places)) == 0
    return is_nearer == bool(disparities[tiles[0]] > 0)


def _draw_numbers(picture: Bytes, places: tuple[tuple[int, int], ...]) -> None:
    radius = max(6, len(picture) // 20)
    for number, (x, y) in enumerate(places, 1):
        cv2.circle(picture, (x, y), radius, 255, -1, cv2.LINE_AA)
        corner = (x - radius // 2, y + radius // 2)
        thickness = max(1, radius // 10)
        cv2.putText(picture, str(number), corner, cv2.FONT_HERSHEY_DUPLEX, radius / 20, 0, thickness)
