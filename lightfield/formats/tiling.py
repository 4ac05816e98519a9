"""One picture that holds all the views: side by side as a mosaic, or interleaved as an ESLF's lenslets."""

from pathlib import Path

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import AmbiguousError

MAX_GRID = 33
_TILE_PX = 16  # tiles are compared this small, so that parallax hardly shows
_ALIKE = 0.3  # the difference of neighbouring tiles, as a share of what unrelated ones would have


def split_mosaic(picture: Array, rows: int, columns: int) -> Array:
    height, width = picture.shape[0] // rows, picture.shape[1] // columns
    return picture.reshape(rows, height, columns, width, *picture.shape[2:]).swapaxes(1, 2)


def split_picture(path: Path, picture: Array, grid: int | None) -> Array:
    """(row, column, y, x[, rgb]). Neither form records its grid, so without `grid` it is detected."""
    period = _lenslet_period(picture)
    # Lenslets repeat too, so tiles are looked for in what would be one view.
    step = period or 1
    plain = picture[step // 2 :: step, step // 2 :: step]
    grey = _grey(plain)
    # Each is narrowed along the strips that it will be cut into, which leaves little to compare.
    height, width = (min(extent, MAX_GRID * _TILE_PX) for extent in grey.shape)
    tall = cv2.resize(grey, (width, grey.shape[0]), interpolation=cv2.INTER_AREA)
    wide = cv2.resize(grey, (grey.shape[1], height), interpolation=cv2.INTER_AREA)
    counts = [grid] if grid else list(range(MAX_GRID, 1, -1))
    rows, columns = (
        next((count for count in counts if extent % count == 0 and _strips_are_alike(plane, count)), None)
        for extent, plane in ((picture.shape[0], tall), (picture.shape[1], cv2.transpose(wide)))
    )
    if rows and columns:
        return split_mosaic(picture, rows, columns)
    grid = grid or period
    if not grid or picture.shape[0] % grid or picture.shape[1] % grid:
        raise AmbiguousError(
            f"{path} is one picture, and no grid of views or of lenslets fits it. "
            "If it is a mosaic or an ESLF, give its views per side with --grid (often 14).",
            "grid",
            "If this picture is a mosaic or an ESLF, how many views has it on a side?",
            {str(side): side for side in (14, *range(2, 18))},
        )
    blocks = split_mosaic(picture, picture.shape[0] // grid, picture.shape[1] // grid)
    return np.moveaxis(blocks, (2, 3), (0, 1))


def _grey(picture: Array) -> Array:
    """The float32 sum of the colours. NumPy's sum along the last axis is several times slower."""
    first, *others = np.moveaxis(np.atleast_3d(picture), 2, 0)
    grey = first.astype(np.float32)
    for plane in others:
        grey += plane
    return np.ascontiguousarray(grey)


def _strips_are_alike(grey: Array, count: int) -> bool:
    """Whether cutting it into `count` strips, one below the other, gives nearly the same thing each time."""
    if len(grey) < 4 * count:
        return False
    size = (min(grey.shape[1], count * _TILE_PX), count * _TILE_PX)
    strips = cv2.resize(grey, size, interpolation=cv2.INTER_AREA).reshape(count, _TILE_PX, -1)
    differences = np.square(np.diff(strips, axis=0)).mean(axis=(1, 2))
    # Only what changes down a strip counts, or stripes would pass.
    unrelated = 2 * strips.var(axis=1).mean()
    return bool(np.median(differences) < _ALIKE * unrelated and unrelated > 1e-8 * np.square(strips).mean())


def _lenslet_period(picture: Array) -> int | None:
    """The shortest period that explains how edges fall along the rows."""
    rows = picture[:: max(1, len(picture) // 500) | 1].astype(np.float32)
    edges = np.abs(np.diff(rows, axis=1, append=rows[:, -1:]))
    profile = edges.mean(axis=(0, 2) if edges.ndim == 3 else 0)
    fitting = [
        side
        for side in range(3, 20)
        if not picture.shape[0] % side and not picture.shape[1] % side and len(profile) >= 6 * side
    ]
    explained = {
        side: profile.reshape(-1, side).mean(axis=0).var() / (profile.var() + 1e-12) for side in fitting
    }
    best = max(explained.values(), default=0)
    return next((side for side in fitting if explained[side] > max(0.3, 0.85 * best)), None)
