"""Notice when a scene is beyond what a decoder was trained for."""

import functools
from collections.abc import Sequence

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import view_offsets
from lfrig.models.decoder import estimate_noise
from lfrig.models.motion import align, estimate_flow
from lfrig.models.recipe import Recipe

MOVING_SHARE = 0.03  # of the picture
TILE_PX, TILES = 128, 5
BAND = 16  # cycles per tile: finer detail does not survive a large blur
SWEEP_PX = np.arange(-9, 9.1, 0.25)


def beyond_limits(recipe: Recipe, patterns: Array, frames: Sequence[Array], video: bool = False) -> list[str]:
    """One sentence, with its remedy, for each limit that is passed.

    `patterns` are those of `frames`, which for video are a window of three.
    """
    found = []
    if (noise := estimate_noise(frames)) > recipe.noise[1]:
        found.append(
            f"Noise (σ = {noise:.3f}) is beyond the decoder's {recipe.noise[1]:g}. "
            "Add light and lower the gain."
        )
    if video:
        before, after = (np.dstack([frame] * 3) if frame.ndim == 2 else frame for frame in frames[::2])
        flow = estimate_flow(before, after)
        speed = float(np.quantile(np.abs(flow).max(axis=2), 1 - MOVING_SHARE))
        if speed > recipe.motion_px + 0.5:
            remedy = "Slow it down." if recipe.motion_px else "Hold it still, or choose a dynamic decoder."
            return [
                *found,
                f"Motion ({speed:.1f} px per frame) is beyond the decoder's {recipe.motion_px:g}. {remedy}",
            ]
        frames = [align(before, after, flow)[0], frames[1]]
    if len(frames) > 1 and (disparity := _excess_disparity(frames[:2], patterns[:2], recipe.disparity_px)):
        found.append(
            f"Disparity ({disparity:+.1f} px per view) is beyond the decoder's ±{recipe.disparity_px:g}. "
            "Focus nearer the middle of the scene, or move back."
        )
    return found


def _excess_disparity(frames: Sequence[Array], patterns: Array, limit_px: float) -> float:
    """Zero unless tiles clearly lie beyond the limit. The network itself never answers beyond it.

    At a plane's true disparity, A blurred as B would be equals B blurred as A would be.
    """
    height, width = frames[0].shape[:2]
    if min(height, width) < TILE_PX:
        return 0.0
    corners = {
        (y, x)
        for y in np.linspace(0, height - TILE_PX, TILES, dtype=int)
        for x in np.linspace(0, width - TILE_PX, TILES, dtype=int)
    }
    tiles = np.array(
        [
            [
                frame[y : y + TILE_PX, x : x + TILE_PX].reshape(TILE_PX, TILE_PX, -1)[..., frame.ndim - 2]
                for y, x in corners
            ]
            for frame in frames
        ]
    )
    tiles = (tiles - tiles.mean(axis=(2, 3), keepdims=True)) * np.outer(*[np.hanning(TILE_PX)] * 2)
    first, second = np.fft.rfft2(tiles)[..., np.arange(-BAND, BAND), :BAND].reshape(2, len(corners), 1, -1)
    blur_first, blur_second = _responses(patterns.astype(np.float32).tobytes(), patterns.shape[1])
    misfit = (np.abs(blur_second * first - blur_first * second) ** 2).sum(axis=2)
    clear = misfit.min(axis=1) < 0.65 * misfit[:, np.abs(SWEEP_PX) <= limit_px].min(axis=1)
    best = SWEEP_PX[misfit.argmin(axis=1)]
    beyond = best[clear & (np.abs(best) > limit_px + 0.3)]
    return float(max(beyond, key=abs)) if len(beyond) > 1 else 0.0


@functools.lru_cache(4)
def _responses(patterns: bytes, grid: int) -> Array:
    """(pattern, disparity, frequency), scaled so that noise weighs the same at every disparity."""
    frequencies = np.stack(
        np.meshgrid(np.arange(-BAND, BAND), np.arange(BAND), indexing="ij"), axis=-1
    ).reshape(-1, 2)
    phases = np.multiply.outer(SWEEP_PX, frequencies @ view_offsets(grid).T) * (2 * np.pi / TILE_PX)
    responses = np.einsum(
        "dfv,pv->pdf", np.exp(1j * phases), np.frombuffer(patterns, np.float32).reshape(2, -1)
    )
    return np.asarray(responses / np.sqrt((np.abs(responses) ** 2).sum(axis=0) + 1e-9), np.complex64)
