"""A solver's shots, made for one tile at a time from frames of any size."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from lfrig.core.arrays import Floats
from lfrig.core.recycling import recycled_empty
from lfrig.models.kernels import motion, shots
from lfrig.models.kernels.shots import ColourFrames, SolverInputs
from lfrig.models.kernels.tiles import Size, Tile, Tiling, largest_tile_px, moved
from lfrig.models.layout import BLOCK_PX, LAYOUTS, TWIN_SHIFT_PX
from lfrig.models.recipe import Timing

TilingFor = Callable[[Size], Tiling]  # a solver's, which pads the size as it needs


class TiledShots(NamedTuple):
    tiling: Tiling
    of: Callable[[Tile], SolverInputs]

    def halved(self) -> Floats:
        """`SolverInputs.halved` of the whole picture."""
        return self.tiling.joined(lambda tile: self.of(tile).halved)


class SensorFrames(NamedTuple):
    """Mosaics or grey frames, with what `shots.sensor_shots` needs to know of them."""

    frames: Sequence[Floats]
    corner: tuple[int, int]  # where they start in the shots, which makes any layout RGGB
    mixing: Floats
    timing: Timing
    phase: int
    gain: float
    mono: bool


def of_sensor(given: SensorFrames, tiling_for: TilingFor, refined: bool) -> TiledShots:
    (top, left), (height, width) = given.corner, given.frames[0].shape
    tiling = tiling_for((top + height, left + width))

    # The last tile's results are kept, so that a picture of one tile is worked on once.
    @lru_cache(len(given.frames))
    def window(index: int, tile: Tile) -> Floats:
        return _mirrored_window(given.frames[index], moved(tile.ys, -top), moved(tile.xs, -left))

    flow = None
    if given.timing == "v-shape":  # of the whole picture, since plain areas take their motion from far around
        before = tiling.joined(lambda tile: motion.block_means(window(0, tile)))
        after = tiling.joined(lambda tile: motion.block_means(window(2, tile)))
        flow = shots.sensor_flow(before, after, given.gain)

    @lru_cache(1)
    def shots_of(tile: Tile) -> SolverInputs:
        frames = [window(index, tile) for index in range(len(given.frames))]
        window.cache_clear()
        own_flow = None if flow is None else tile.cut(flow, BLOCK_PX, y_axis=0)
        return shots.sensor_shots(
            frames, given.mixing, given.timing, given.phase, given.gain, given.mono, refined, own_flow
        )

    return TiledShots(tiling, shots_of)


def of_level(level: SolverInputs, tiling_for: TilingFor) -> TiledShots:
    """One of `shots.coarse_levels`."""

    def shots_of(tile: Tile) -> SolverInputs:
        return SolverInputs(tile.cut(level.frames), tile.cut(level.halved, 2), tile.cut(level.notes, 2))

    height, width = level.frames.shape[2:]
    return TiledShots(tiling_for((height, width)), shots_of)


def of_colour(given: ColourFrames, tiling_for: TilingFor) -> TiledShots:
    height, width = given.frames.shape[2:]
    return TiledShots(
        tiling_for((height, width)), lambda tile: shots.colour_shots(_part(given, tile.ys, tile.xs))
    )


def of_negative(given: ColourFrames, tiling_for: TilingFor) -> TiledShots:
    """`ColourFrames.negative` adds rows and columns in front. In all tiles but the first they are margin."""

    def shots_of(tile: Tile) -> SolverInputs:
        part = _part(given, tile.ys[:-TWIN_SHIFT_PX], tile.xs[:-TWIN_SHIFT_PX])
        return shots.colour_shots(part.negative())

    height, width = given.frames.shape[2:]
    return TiledShots(tiling_for((height + TWIN_SHIFT_PX, width + TWIN_SHIFT_PX)), shots_of)


def sampled_from_colour(given: ColourFrames, tiling_for: TilingFor) -> tuple[TiledShots, Floats]:
    """What a sensor would see of the frames; and their roots at a quarter of the size."""

    @lru_cache(1)
    def roots_of(tile: Tile) -> Floats:
        return shots.colour_roots(_part(given, tile.ys, tile.xs))

    height, width = given.frames.shape[2:]
    tiling = tiling_for((height, width))
    # In tiles even for a live solver, since the roots of a scene near focus are needed for nothing else.
    without_margins = Tiling(tiling.size, LAYOUTS["mosaic"].alignment_px, 0, largest_tile_px(tiling.size))
    quarter = without_margins.joined(lambda tile: shots.halve(shots.halve(roots_of(tile))))
    return TiledShots(tiling, lru_cache(1)(lambda tile: shots.sampled_shots(roots_of(tile)))), quarter


def _part(given: ColourFrames, ys: range, xs: range) -> ColourFrames:
    window = (..., slice(ys.start, ys.stop), slice(xs.start, xs.stop))
    mismatch = None if given.mismatch is None else given.mismatch[window]
    return given._replace(frames=given.frames[window], mismatch=mismatch)


def _mirrored_window(frame: Floats, ys: range, xs: range) -> Floats:
    """Rows and columns outside the frame mirror those inside. The result may be the frame itself."""
    height, width = frame.shape
    inside = frame[max(ys.start, 0) : ys.stop, max(xs.start, 0) : xs.stop]
    borders = [max(excess, 0) for excess in (-ys.start, ys.stop - height, -xs.start, xs.stop - width)]
    if not any(borders) and inside.flags.c_contiguous:
        return inside
    above, below, before, beside = borders
    out = recycled_empty((len(ys), len(xs)), np.float32)
    cv2.copyMakeBorder(inside, above, below, before, beside, cv2.BORDER_REFLECT_101, out)
    return out
