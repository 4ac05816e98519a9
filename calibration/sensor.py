"""Measuring the sensor: dark level, hot pixels, noise, white balance and exposure."""

import cv2
import numpy as np

from lfrig.calibration.dark import Dark
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import CalibrationError, Probe, require_steady, whole_periods
from lfrig.calibration.sampling import central_mean
from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import CameraState

DARK_EXPOSURES_MS = (1.0, 100.0)
DARK_FRAMES = 12
FILL = 0.95  # of the sensor's range, that the brightest thousandth of a well-exposed scene reaches


def dark(probe: Probe) -> Outcome:
    """Take frames with the lens cap on, at a short and a long exposure."""
    # A missing cap shows only through an open panel, and it is not yet known which level opens it.
    images = [probe.writer.masked(False), probe.writer.masked(True)]

    def frames_at(exposure_ms: float) -> Array:
        shots = [probe.shot(image, exposure_ms) for image in images for _ in range(DARK_FRAMES // 2)]
        return np.stack([counts for counts, _ in shots])

    short, long = map(frames_at, DARK_EXPOSURES_MS)
    return analyse_dark(short, long, probe.camera)


def analyse_dark(short: Array, long: Array, camera: CameraState) -> Outcome:
    """Each stack of frames has its first half through one panel image, and its second through the other."""
    halves = [np.median(half[:, ::5, ::5].mean(axis=0)) for half in np.split(long, 2)]
    base, full = short.mean(axis=0, dtype=np.float32), camera.saturation
    if max(halves) - np.median(base) > 0.004 * full or np.median(base) > 0.25 * full:
        raise CalibrationError("Light reaches the sensor. Put the lens cap on, and repeat.")
    noise = float(np.std(short[0] - short[1].astype(np.float32)) / 2**0.5)
    rise = long.mean(axis=0, dtype=np.float32) - base
    threshold = max(0.004 * full, 6 * noise * (2 / DARK_FRAMES) ** 0.5)
    hot = (np.abs(rise - np.median(rise)) > threshold) | (np.abs(base - np.median(base)) > 4 * threshold)
    # Ordinary pixels differ by less than the noise of measuring each, so they share a smooth rate.
    rise = np.where(hot, rise, cv2.blur(np.where(hot, np.median(rise), rise), (31, 31)))
    per_ms = rise / np.float32(DARK_EXPOSURES_MS[1] - DARK_EXPOSURES_MS[0])
    model = Dark(base - per_ms * np.float32(DARK_EXPOSURES_MS[0]), per_ms, np.argwhere(hot))
    counts, edges = np.histogram(long[0], 64)
    return Outcome(
        {
            "dark": model,
            "camera": camera,
            "read_noise": noise / full,
            "dark_clipped": float(np.mean(short == 0)),
        },
        f"offset {base.mean() / full:.2%}, {hot.sum()} hot pixels",
        curves={"dark frame": (edges[:-1], np.log10(counts + 1))},
        axes=("counts", "log pixels"),
    )


def noise(probe: Probe) -> Outcome:
    """Measure the noise as the difference between two equal exposures."""
    image = probe.writer.open_grid()
    exposure_ms = probe.steady_exposure(image)
    pair = np.stack([probe.shot(image, exposure_ms)[0] for _ in range(2)])
    return analyse_noise(probe, pair, exposure_ms)


def analyse_noise(probe: Probe, pair: Array, exposure_ms: float) -> Outcome:
    levels = [float(probe.signal(counts, exposure_ms).mean()) for counts in pair]
    probe.require_light(levels[0], 0)
    require_steady(levels)
    read = probe.calibration.read_noise or 0
    variance = np.var((pair[0] - pair[1].astype(np.float32)) / probe.camera.saturation) / 2
    shot_variance = max(0, variance - read**2) / levels[0]
    full, light = float(np.sqrt(read**2 + shot_variance)), np.linspace(0, 1, 50)
    return Outcome(
        {"full_noise": full},
        f"σ = {full:.4f} in a full pixel",
        curves={"noise": (light, np.sqrt(read**2 + shot_variance * light))},
        axes=("share of range", "σ"),
    )


def white_balance(probe: Probe) -> Outcome:
    """Measure the colour of the white card."""
    image = probe.writer.open_grid()
    (tiles,) = probe.series([lambda: image], image, probe.steady_exposure(image))
    colour = central_mean(tiles)
    return analyse_white(colour / probe.calibration.panel_tint)  # frames are corrected for that


def analyse_white(colour: Array) -> Outcome:
    rgb = np.broadcast_to(colour, 3).clip(1e-4)
    gains = rgb[1] / rgb
    return Outcome(
        {"white_balance": tuple(gains.tolist())},
        f"red ×{gains[0]:.2f}, blue ×{gains[2]:.2f}",
        curves={"gain": (np.arange(3), gains)},
        axes=("red, green, blue", "gain"),
    )


def brightest_image(probe: Probe, patterns: Array) -> Array:
    """The panel image of the pattern that passes the most light."""
    return probe.writer.image(patterns[patterns.mean(axis=(1, 2)).argmax()])


def exposure(probe: Probe, patterns: Array) -> Outcome:
    """Find the longest exposure that does not saturate through the brightest pattern."""
    image = brightest_image(probe, patterns)
    ideal_ms = probe.filling_exposure(image, FILL)
    exposure_ms = whole_periods(ideal_ms, probe.calibration, probe.panel)
    counts, _ = probe.shot(image, exposure_ms)
    return analyse_exposure(probe, probe.signal(counts, exposure_ms), exposure_ms)


def analyse_exposure(probe: Probe, picture: Array, exposure_ms: float) -> Outcome:
    peak = float(np.percentile(picture[::3, ::3], 99.9))
    probe.require_light(peak / 2, 0)
    counts, edges = np.histogram(picture[::3, ::3], 64, (0, 1))
    return Outcome(
        {"exposure_ms": exposure_ms, "exposure_fill": peak},
        f"{exposure_ms:.1f} ms fills {peak:.0%} of the range",
        curves={"brighter pattern": (edges[:-1], counts)},
        axes=("share of range", "pixels"),
    )
