"""Score a decoder as the 2018 authors' release does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.models.decoder import Decoder
from lfrig.models.recipe import PAPER_NOISE

Velocity = tuple[float, float]
VELOCITIES: tuple[Velocity, ...] = ((2, 1), (-1, 2), (0, -2), (1, -1))


@dataclass(frozen=True)
class Score:
    psnr: float
    ssim: float


def psnr(estimate: Array, truth: Array) -> float:
    """From one mean squared error over everything, the estimate clipped to 0..1."""
    return float(
        -10 * np.log10(max(np.mean(np.square(estimate.clip(0, 1) - truth), dtype=np.float64), 1e-12))
    )


def ssim(estimate: Array, truth: Array) -> float:
    """Wang et al. 2004 with an 11 px Gaussian window, averaged over views and colours."""

    def local(values: Array) -> Array:
        return cv2.GaussianBlur(values, (11, 11), 1.5)

    scores = []
    for index in np.ndindex(truth.shape[:2]):
        a, b = np.ascontiguousarray(estimate[index].clip(0, 1)), truth[index]
        mean_a, mean_b = local(a), local(b)
        product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
        structure = (2 * (local(a * b) - product) + 0.03**2) / (local(a * a + b * b) - squares + 0.03**2)
        scores.append(np.mean(structure * (2 * product + 0.01**2) / (squares + 0.01**2)))
    return float(np.mean(scores))


def photograph(views: Array, patterns: Array) -> Array:
    """Noiseless frames of (V, V, H, W[, 3]) through (N, V, V)."""
    return np.tensordot(patterns / np.float32(patterns[0].size), views, 2)


def shift(frame: Array, dx: float, dy: float) -> Array:
    """Move a picture, mirroring its edges."""
    matrix = np.array([[1, 0, dx], [0, 1, dy]], np.float64)
    method = cv2.INTER_NEAREST if dx % 1 == dy % 1 == 0 else cv2.INTER_CUBIC
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], flags=method, borderMode=cv2.BORDER_REFLECT)


def decoded_trials(
    decoder: Decoder, views: Array, noise: float, velocities: Sequence[Velocity], seed: int = 0
) -> Iterator[Array]:
    """The decoded views for each velocity and phase. The second frame is the scored instant."""
    rng = np.random.default_rng(seed)
    coded = photograph(views, decoder.card.passed_patterns.reshape(-1, *views.shape[:2]))
    sequence = decoder.recipe.sequence
    for dx, dy in velocities:
        for phase in decoder.recipe.phases:
            times = np.arange(len(sequence)) - min(1, len(sequence) - 1)
            frames = np.stack(
                [
                    shift(coded[pattern ^ phase], dx * time, dy * time)
                    for pattern, time in zip(sequence, times, strict=True)
                ]
            )
            frames += rng.standard_normal(frames.shape, dtype=np.float32) * np.float32(noise)
            yield decoder.decode(frames, phase).views()


def evaluate(
    decoder: Decoder, views: Array, noise: float = PAPER_NOISE, motion_px: float | None = None
) -> Score:
    """Mean scores. Motion is the fastest component of the standard velocities: 2 by default if dynamic."""
    if motion_px is None:
        motion_px = 0 if decoder.recipe.timing == "still" else 2
    velocities = (
        [(dx * motion_px / 2, dy * motion_px / 2) for dx, dy in VELOCITIES] if motion_px else [(0.0, 0.0)]
    )
    scores = [
        (psnr(trial, views), ssim(trial, views))
        for trial in decoded_trials(decoder, views, noise, velocities)
    ]
    return Score(*np.mean(scores, axis=0).tolist())
