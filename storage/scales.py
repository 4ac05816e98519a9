"""What the numbers in pictures from other software mean: their white, their black and their curve.

Options come first, then what a file says of itself, then what the frames show.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from lfrig.calibration.correction import SATURATED, Corrector
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding
from lfrig.lightfield.colour import Encoding, to_linear
from lfrig.lightfield.formats.images import Picture
from lfrig.lightfield.instrument import Bayer
from lfrig.models.card import Card
from lfrig.storage.brightness import LEAST_CONTRAST, Blocks
from lfrig.storage.shots import Greys, Shot

BRIGHTEST_FLOAT = 4  # that most of a picture may reach, in the decoders' units
_SENSOR_TOPS = (2**10 - 1, 2**12 - 1, 2**14 - 1)
_CURVE_TOLERANCE = 0.15  # of the contrast, which the wrong curve halves or doubles


@dataclass(frozen=True)
class Scale:
    white: float
    encoding: Encoding
    corrector: Corrector  # for what `linear` gives
    findings: tuple[Finding, ...] = ()

    def linear(self, pixels: Array) -> Array:
        return _linear(pixels, self.white, self.encoding)


def work_out_scale(
    header: Picture,
    frames: Sequence[Array],
    blacks: Sequence[Array],
    card: Card,
    bayer: Bayer | None,
    bits: int | None,
    gamma: Encoding | None,
) -> Scale:
    """The scale of a set of pictures.

    Args:
        header: The first one's.
        frames: The pixels of a still, or of the first window of video.
        blacks: Pixels through the shut aperture, if there are any.
        card: The decoder's.
        bayer, bits, gamma: What the user said, if anything.
    """
    means = card.passed_patterns.mean(axis=1)
    contrast = abs(float(np.log(means[1] / means[0]))) if len(means) > 1 else 0.0
    peak = max(float(frame.max()) for frame in frames)
    plateaus = [np.count_nonzero(frame == peak) > SATURATED * frame.size for frame in frames]
    white = _white(frames, peak, any(plateaus), header.white, bits)
    # Floats are in the decoders' units already; counts fill the sensor through the brightest pattern.
    scaled = frames[0].dtype.kind == "f" and bits is None
    brightest = 1.0 if scaled else float(card.distinct_patterns.mean(axis=(1, 2)).max())
    saturation = None if scaled else white
    if (all(plateaus) and contrast > LEAST_CONTRAST and peak > white / 4) or (
        any(plateaus) and peak == white
    ):
        saturation = peak  # patterns of unequal brightness share no level but the one that clips

    def scale_for(encoding: Encoding) -> Scale:
        shut = [_linear(black, white, encoding) for black in blacks]
        level = np.asarray(np.mean(shut, axis=0, dtype=np.float32) if shut else [0], np.float32)
        span = white if scaled else white - float(np.percentile(level[::3], 1))
        if span <= 0:
            raise LfrigError("The picture given with --black is white. Give one through the shut aperture.")
        clip = saturation and float(_linear(np.array(saturation), white, encoding))
        return Scale(white, encoding, Corrector(level, span, brightest, bayer, saturation=clip))

    scale = scale_for(gamma or header.encoding or "linear")
    if len(frames) > 1:
        blocks = _first_two_patterns(frames, scale, card)
        if not blacks and (pedestal := blocks.pedestal(contrast)):
            scale = _without_pedestal(scale, pedestal, scaled)
        elif gamma is None and frames[0].dtype == np.uint8 and not _shows(contrast, blocks):
            other = scale_for("srgb" if scale.encoding == "linear" else "linear")
            if _shows(contrast, _first_two_patterns(frames, other, card)):
                curve = "sRGB" if other.encoding == "srgb" else "linear"
                cause = f"Going by their brightness the pictures are {curve}, and they were read as such."
                scale = replace(
                    other, findings=(Finding("gamma", "corrected", cause, "--gamma settles it."),)
                )
    return _checked_floats(scale, frames[0], float(means.max())) if scaled else scale


def _linear(pixels: Array, white: float, encoding: Encoding) -> Array:
    return to_linear(pixels / np.float32(white)) * np.float32(white) if encoding == "srgb" else pixels


def _white(
    frames: Sequence[Array], peak: float, clipped: bool, stated: float | None, bits: int | None
) -> float:
    if bits is not None:
        if not 8 <= bits <= 16 or peak >= 2**bits:
            raise LfrigError(
                f"The frames reach {peak:g}, which --bits {bits} cannot hold. Give 8 to 16, or leave it out."
            )
        return 2.0**bits - 1
    if frames[0].dtype.kind == "f":
        if peak > BRIGHTEST_FLOAT and np.percentile(frames[0][::3, ::3], 99) > BRIGHTEST_FLOAT:
            raise LfrigError(
                f"The frames are floats that reach {peak:g}, but floats are taken to run from 0 to 1. "
                "Scale them to that, or if they are counts, give their depth with --bits."
            )
        return 1.0
    if stated and peak <= stated:
        return stated
    if frames[0].dtype == np.uint8:
        return 255.0
    if peak > 65535:
        raise LfrigError(f"The frames reach {peak:g}, past 16 bits. Save them as floats from 0 to 1.")
    if not any(np.any(frame & 15) for frame in frames):  # 12 bits at the top of a word
        return 65520.0
    if clipped and peak in _SENSOR_TOPS:
        return peak
    if peak >= 4096:
        return 65535.0
    raise LfrigError(
        f"The frames reach only {peak:g}: they may be 10- or 12-bit counts, or dim 16-bit ones. "
        "Say which with --bits."
    )


def _first_two_patterns(frames: Sequence[Array], scale: Scale, card: Card) -> Blocks:
    shots = [Shot((scale.linear(frame),), 0, scale.corrector) for frame in frames[:3]]
    first = (shots[0].grey + shots[2].grey) / 2 if card.recipe.timing == "v-shape" else shots[0].grey
    return Blocks(Greys.of(shots).showing(first, shots[1].grey))


def _shows(contrast: float, blocks: Blocks) -> bool:
    ratio = blocks.ratio(1)
    return (
        contrast > LEAST_CONTRAST
        and max(abs(abs(ratio.log) - contrast), ratio.error) < _CURVE_TOLERANCE * contrast
    )


def _without_pedestal(scale: Scale, pedestal: float, scaled: bool) -> Scale:
    counts = pedestal / scale.corrector.scale
    corrector = replace(scale.corrector, black=counts, span=scale.white if scaled else scale.white - counts)
    cause = (
        f"The frames sit on a pedestal of about {counts / scale.white:.1%} of the range, which was taken off."
    )
    finding = Finding("pedestal", "corrected", cause, "A black frame, given with --black, is more exact.")
    return replace(scale, corrector=corrector, findings=(finding,))


def _checked_floats(scale: Scale, frame: Array, brightest_mean: float) -> Scale:
    light = cv2.blur(scale.corrector(scale.linear(frame)), (3, 3))
    whites = float(np.percentile(light[::3, ::3], 99.5)) / brightest_mean
    if whites < 1.05:
        return scale
    cause = f"The frames are floats, taken as scaled already, but they decode to {whites:.2g} × white."
    remedy = f"If 1 means a full pixel, multiply them by {brightest_mean:.3g}, the brightest pattern's mean."
    return replace(scale, findings=(*scale.findings, Finding("scale", "doubtful", cause, remedy)))
