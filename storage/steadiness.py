"""Whether a still's light and scene stayed the same, going by its first frame and the repeat of that."""

import math

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.findings import Finding

LAMP_DRIFT = 0.01
MOVED_PX = 0.25
MOVED_SHARE = 0.002  # of the picture
_UNLIT = 0.005  # of white
_BANDS = 8  # of brightness, each with its own noise
_NOISE_SAMPLES = 40_000
# The median of a block's squared change. The most is past the decoders' noisiest frames.
_LEAST_NOISE_POWER, _MOST_NOISE_POWER = 1e-7, 1e-4
_FAR_ABOVE_NOISE = 60  # times that median


def compare_with_repeat(first: Floats, again: Floats) -> list[Finding]:
    """The findings "drift" and "motion", from two corrected frames through one pattern."""
    if min(first.shape) < 4:
        return []
    first, again = _in_blocks(first), _in_blocks(again)
    level, brightest = cv2.mean(first)[0], float(first.max())
    if brightest < _UNLIT or level <= 0:
        return []
    findings, ratio = [], cv2.mean(again)[0] / level
    doubt = 2 * cv2.meanStdDev(again - first)[1].item() / first.size**0.5 / level
    if abs(ratio - 1) > max(LAMP_DRIFT, 4 * doubt):
        cause = f"The light changed by {ratio - 1:+.1%} during the capture."
        findings.append(Finding("drift", "doubtful", cause, "Steady the lamp and capture again."))
    if _moved_share(first * np.float32(ratio), again) > MOVED_SHARE:
        cause = "The scene moved during the capture, and that reads as depth."
        findings.append(Finding("motion", "spoiled", cause, "Hold it still, or record instead."))
    return findings


def _in_blocks(frame: Floats) -> Floats:
    """Overlapping means of 4×4 pixels, at half size. They hold every colour, and have less noise."""
    weights = np.full(2, 0.5, np.float32)
    return np.asarray(cv2.sepFilter2D(_halved(frame), -1, weights, weights))


def _halved(picture: Array) -> Floats:
    height, width = (extent // 2 for extent in picture.shape)
    even = picture[: 2 * height, : 2 * width]
    return np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))


def _moved_share(first: Floats, again: Floats) -> float:
    """Slight movement gives a change that follows edges; large movement, one far above the noise."""
    change, both = again - first, first + again
    across, down = (cv2.Sobel(both, cv2.CV_32F, *order, scale=1 / 32) for order in ((1, 0), (0, 1)))

    def local(values: Array) -> Array:
        """The mean over 12×12 blocks, at every second block."""
        return np.asarray(cv2.blur(_halved(values), (6, 6)))

    pulls = cv2.magnitude(local(change * across), local(change * down))
    every_second = np.s_[: 2 * pulls.shape[0] : 2, : 2 * pulls.shape[1] : 2]
    power = np.square(change[every_second])
    noise = _noise_power(np.abs(first[every_second]), power)
    steepness = local(across * across + down * down) + 2 * cv2.blur(noise, (6, 6)) + 1e-6
    return float(np.mean((pulls > MOVED_PX * steepness) | (power > _FAR_ABOVE_NOISE * noise)))


def _noise_power(levels: Array, power: Array) -> Array:
    """At each block: the median `power` of the blocks that are about as bright."""
    bands = (np.sqrt(levels / (levels.max() + 1e-12)) * (_BANDS - 0.01)).astype(np.uint8)
    step = math.ceil(math.sqrt(bands.size / _NOISE_SAMPLES))
    sampled_bands, sampled_power = bands[::step, ::step].ravel(), power[::step, ::step].ravel()
    medians = np.full(_BANDS, _MOST_NOISE_POWER, np.float32)
    for band in range(_BANDS):
        if len(powers := sampled_power[sampled_bands == band]):
            medians[band] = np.median(powers)
    return np.asarray(medians.clip(_LEAST_NOISE_POWER, _MOST_NOISE_POWER).take(bands))
