"""Notice when a scene is beyond what a decoder was trained for."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.findings import Finding
from lfrig.models.crossblur import Fit
from lfrig.models.recipe import Recipe

MAX_PIXELS, MAX_SIDE_PX = 70_000_000, 16_384  # of a frame, for any decoder
MOVING_SHARE = 0.03  # of the picture
_FLOW_SCATTER = 0.1  # of the speed: in a steady pan, the fastest vectors overshoot by up to this
_ONE_DEPTH = 0.3  # of a disparity
_EDGE_PX = 32
_SMALLEST_FOR_FLOW = 24  # samples a side


@dataclass(frozen=True)
class Motion:
    before: Floats  # the outer pictures, moved to the middle instant
    after: Floats
    speed_px: float  # per frame, along either axis, that MOVING_SHARE of the picture reaches


def follow_motion(before: Floats, after: Floats, sample_px: int) -> Motion:
    """From the equally bright, grey outer pictures of three. It follows faster motion than decoders can."""
    if min(before.shape) < _SMALLEST_FOR_FLOW:
        return Motion(before, after, 0.0)
    white = max(float(np.percentile(before[::3, ::3], 99.5)), 1e-6)
    first, last = (cv2.convertScaleAbs(np.sqrt(each.clip(0) / white), alpha=240) for each in (before, after))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(int(min(before.shape) > 4 * _SMALLEST_FOR_FLOW))
    half = finder.calc(first, last, None) / 2  # type: ignore[call-overload]
    places = cv2.merge(list(np.indices(before.shape, np.float32)[::-1]))
    early, late = (
        np.asarray(
            cv2.remap(picture, shifted, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE), np.float32
        )
        for picture, shifted in ((before, places - half), (after, places + half))
    )
    # Where there is no texture, flow is fitted to noise, and explains little of it.
    moved = cv2.blur((early - late) ** 2, (9, 9)) < 0.25 * cv2.blur((before - after) ** 2, (9, 9)) - 1e-9
    speeds = np.maximum(*np.abs(cv2.split(half))) * moved
    # Along the edges, what enters or leaves the picture has no match, and its flow is wild.
    edge = min(_EDGE_PX // sample_px, min(before.shape) // 4)
    inner = speeds[edge:-edge:2, edge:-edge:2]
    return Motion(early, late, sample_px * float(np.quantile(inner, 1 - MOVING_SHARE)))


def estimate_noise(frames: Sequence[Array], gains: Sequence[float]) -> float:
    """A robust σ, from the finest diagonal detail that two frames do not share, once they have `gains`.

    Pixels two apart are compared, which in a mosaic have one colour.
    """
    if min(frames[0].shape[:2]) < 3:
        return 0.0
    step = min(frames[0].shape[:2]) // 100 | 1
    details = []
    for frame, gain in zip(frames[:2], gains, strict=False):
        a, b, c, d = (
            frame[y : y - 2 or None : step, x : x - 2 or None : step] for y in (0, 2) for x in (0, 2)
        )
        details.append((a - b - c + d) * (gain / 2))
    detail = (details[0] - details[1]) / 2**0.5 if len(details) > 1 else details[0]
    return float(np.median(np.abs(detail)) / 0.6745)


def excess_noise(recipe: Recipe, noise: float) -> list[Finding]:
    if noise <= recipe.noise[1]:
        return []
    cause = f"Noise (σ = {noise:.3f}) is beyond the decoder's {recipe.noise[1]:g}."
    return [Finding("noise", "spoiled", cause, "Add light and lower the gain.")]


def excess_motion(recipe: Recipe, speed_px: float) -> list[Finding]:
    if speed_px <= recipe.motion_px + max(0.5, _FLOW_SCATTER * recipe.motion_px):
        return []
    cause = f"Motion ({speed_px:.1f} px per frame) is beyond the decoder's {recipe.motion_px:g}."
    remedy = "Slow it down." if recipe.motion_px else "Hold it still, or choose a dynamic decoder."
    return [Finding("motion", "spoiled", cause, remedy)]


def excess_disparity(recipe: Recipe, fits: Sequence[Fit]) -> list[Finding]:
    """Nothing, unless tiles clearly lie beyond the limit. The network itself never answers beyond it."""
    beyond = np.concatenate([_beyond(fit, recipe.disparity_px) for fit in fits])
    # A tile with two lamps in it can fit a wrong disparity by chance, but another will not fit the same.
    beyond = beyond[np.isclose(beyond, beyond[:, None], rtol=_ONE_DEPTH).sum(axis=1) > 1]
    if not len(beyond):
        return []
    typical = beyond[np.argsort(np.abs(beyond))[len(beyond) // 2]]
    cause = f"Disparity ({typical:+.1f} px per view) is beyond the decoder's ±{recipe.disparity_px:g}."
    return [Finding("disparity", "spoiled", cause, "Focus nearer the middle of the scene, or move back.")]


def _beyond(fit: Fit, limit_px: float) -> Array:
    """The disparities of the tiles that fit much worse within the limit, or one step of the sweep past it."""
    within = np.abs(fit.disparities_px) - np.gradient(fit.disparities_px, axis=1) <= limit_px
    least_within = fit.misfit.min(axis=1, initial=np.inf, where=within)
    clear = (fit.least < 0.65 * least_within) & (least_within > 0.01 * fit.detail)
    return np.asarray(fit.best_px[clear & fit.explained])
