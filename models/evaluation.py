"""Score a decoder: as the 2018 authors' release does, and as a colour camera feeds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.colour import to_linear, to_srgb
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import to_mosaic
from lfrig.lightfield.similarity import similarity_sums
from lfrig.models.decoder import Decoder
from lfrig.models.recipe import PAPER_NOISE

Velocity = tuple[float, float]
VELOCITIES: tuple[Velocity, ...] = ((2, 1), (-1, 2), (0, -2), (1, -1))
BLACK_LEVELS = 64
SENSOR_LEVELS = 4095 - BLACK_LEVELS


@dataclass(frozen=True)
class Score:
    psnr: float
    ssim: float


@dataclass(frozen=True)
class Sensor:
    """With shot noise, read noise, saturation and twelve bits."""

    bayer: Bayer | None = "RGGB"
    electrons: float = 10_000
    read_noise: float = 6

    def count(self, frames: Array, full: float, rng: np.random.Generator) -> Array:
        """Float32 (N, H, W) from (N, H, W, 3), in the same units. Light of `full` just fills a pixel."""
        light = (to_mosaic(frames, self.bayer) if self.bayer else frames.mean(axis=3)) / full
        electrons = rng.poisson(light.clip(0) * self.electrons) + rng.normal(0, self.read_noise, light.shape)
        levels = np.rint(electrons / self.electrons * SENSOR_LEVELS).clip(-BLACK_LEVELS, SENSOR_LEVELS)
        return np.asarray(levels * (full / SENSOR_LEVELS), np.float32)


def psnr(estimate: Array, truth: Array) -> float:
    """From one mean squared error over everything, the estimate clipped to 0..1."""
    return float(
        -10 * np.log10(max(np.mean(np.square(estimate.clip(0, 1) - truth), dtype=np.float64), 1e-12))
    )


def ssim(estimate: Array, truth: Array) -> float:
    """Wang et al. 2004 with an 11 px Gaussian window, averaged over views and colours."""
    height, width = truth.shape[2:4]
    pairs = zip(*(_planes(views) for views in (truth, estimate)), strict=True)
    sums = [similarity_sums(first, second, range(height))[3] for first, second in pairs]
    return float(np.mean(sums) / (height * width))


def _planes(views: Array) -> Array:
    """(view and colour, y, x)."""
    colours_first = np.moveaxis(views, -1, 2) if views.ndim == 5 else views
    return colours_first.reshape(-1, *views.shape[2:4])


def photograph(views: Array, patterns: Array) -> Array:
    """Noiseless frames of (V, V, H, W[, 3]) through (N, V, V)."""
    return np.tensordot(patterns / np.float32(patterns[0].size), views, 2)


def shift(frame: Array, dx: float, dy: float, edges: int = cv2.BORDER_REFLECT) -> Array:
    """Move a picture, mirroring its edges."""
    matrix = np.array([[1, 0, dx], [0, 1, dy]], np.float64)
    method = cv2.INTER_NEAREST if dx % 1 == dy % 1 == 0 else cv2.INTER_CUBIC
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], flags=method, borderMode=edges)


def decoded_trials(
    decoder: Decoder, views: Array, noise: float, velocities: Sequence[Velocity], seed: int = 0
) -> Iterator[Array]:
    """The decoded views for each velocity and phase. The second frame is the scored instant."""
    rng = np.random.default_rng(seed)
    coded = photograph(views, decoder.card.passed_patterns.reshape(-1, *views.shape[:2]))
    for velocity in velocities:
        for phase in decoder.recipe.phases:
            frames = _in_motion(decoder, coded, velocity, phase)
            frames += rng.standard_normal(frames.shape, dtype=np.float32) * np.float32(noise)
            yield decoder.decode(frames, phase).views()


def _in_motion(
    decoder: Decoder, coded: Array, velocity: Velocity, phase: int, edges: int = cv2.BORDER_REFLECT
) -> Array:
    sequence, (dx, dy) = decoder.recipe.sequence, velocity
    times = np.arange(len(sequence)) - min(1, len(sequence) - 1)
    return np.stack(
        [
            shift(coded[pattern ^ phase], dx * time, dy * time, edges)
            for pattern, time in zip(sequence, times, strict=True)
        ]
    )


def _usual_motion(decoder: Decoder, motion_px: float | None) -> float:
    return (0 if decoder.recipe.timing == "still" else 2) if motion_px is None else motion_px


def through_sensor(
    decoder: Decoder, light: Array, sensor: Sensor, trial: int = 0, motion_px: float | None = None
) -> Array:
    """The decoded views of linear (V, V, H, W, 3). The trial's number chooses noise, phase and velocity."""
    phases, speed = decoder.recipe.phases, _usual_motion(decoder, motion_px) / 2
    phase, (up, left) = phases[trial % len(phases)], VELOCITIES[trial // 2 % len(VELOCITIES)]
    coded = photograph(light, decoder.card.passed_patterns.reshape(-1, *light.shape[:2]))
    frames = _in_motion(decoder, coded, (-left * speed, -up * speed), phase, cv2.BORDER_REFLECT_101)
    full = float(decoder.patterns.mean(axis=(1, 2)).max())
    return decoder.decode(
        sensor.count(frames, full, np.random.default_rng(trial)), phase, sensor.bayer
    ).views()


def camera_score(
    decoder: Decoder, views: Array, sensor: Sensor, trial: int = 0, motion_px: float | None = None
) -> Score:
    """Of sRGB views, whose light goes through the sensor. Errors are measured in sRGB."""
    truth = views if views.ndim == 5 else np.stack([views] * 3, axis=-1)
    light = to_linear(truth)
    estimate = to_srgb(through_sensor(decoder, light, sensor, trial, motion_px))
    if not sensor.bayer:
        truth = to_srgb(light.mean(axis=-1))
    return Score(psnr(estimate, truth), ssim(estimate, truth))


def evaluate(
    decoder: Decoder, views: Array, noise: float = PAPER_NOISE, motion_px: float | None = None
) -> Score:
    """Mean scores. Motion is the fastest component of the standard velocities: 2 by default if dynamic."""
    motion_px = _usual_motion(decoder, motion_px)
    velocities = (
        [(dx * motion_px / 2, dy * motion_px / 2) for dx, dy in VELOCITIES] if motion_px else [(0.0, 0.0)]
    )
    scores = [
        (psnr(trial, views), ssim(trial, views))
        for trial in decoded_trials(decoder, views, noise, velocities)
    ]
    return Score(*np.mean(scores, axis=0).tolist())
