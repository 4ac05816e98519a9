"""The second step from counts to a light field: what the frames themselves say about how they were taken."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.correction import SATURATED
from lfrig.core.arrays import Array
from lfrig.core.findings import Finding
from lfrig.models import limits
from lfrig.models.card import Card
from lfrig.storage.brightness import LEAST_CONTRAST, LEAST_STEP, Blocks, only_the_middle_differs
from lfrig.storage.inspection_report import ImpossibleError, Report, remedy_on_the_rig
from lfrig.storage.pattern_check import LEAST_REACH_PX, PARTLY_CHANGED, Pair, PatternCheck
from lfrig.storage.pattern_traits import darkest_share
from lfrig.storage.shots import Greys, Shot, pattern_name

BLACK_LEVEL = 0.002  # of white
UNDEREXPOSED, DIM = 0.02, 0.25  # of the range. Dim frames count as underexposed only if they are noisy too
FAR_DARKER = 0.22  # than the brightest frame. Black with a leak reaches 0.2, and a quarter exposure 0.23
UNEQUAL = 0.02  # the log of a ratio of exposures. Less may be the scene's gloss
LAMP_WOBBLE = 0.005  # the same between frames of one pattern, where gloss plays no part
MOVING_PX = 0.3
_SURPLUS = 1.025  # of a full pixel: less than this is as likely to be noise
_TOO_CLIPPED_TO_TELL = 0.25  # of the picture. The rest may be shadow, lit mostly by the blur of what clips
_MOST_VIDEO_SAMPLES = 200_000
_COARSEST_VIDEO_PX = 8


@dataclass(frozen=True)
class Inspection:
    patterns: tuple[int, ...]  # that each shot really shows
    gains: tuple[float, ...]  # that bring the shots to one exposure
    findings: tuple[Finding, ...]
    impossible: Finding | None  # the one among them, if any, by which the frames fit no scene at all


def inspect(shots: Sequence[Shot], card: Card, leak: float = 0.0, foreign: bool = False) -> Inspection:
    """Check frames against each other, and against a decoder's patterns and limits.

    Args:
        shots: One for each pattern of a still, or three frames of video in a row.
        card: The decoder's.
        leak: The share of the mean frame that came through black, and is still in the shots.
        foreign: They come from other software, so their patterns are only claimed.
    """
    if not card.passed_patterns.any(axis=1).all():  # a shut pattern's frame is like no other
        return Inspection(
            tuple(shot.pattern for shot in shots), (1.0,) * len(shots), tuple(inspect_alone(shots)), None
        )
    report, impossible = Report(shots, foreign), None
    inspector = _Inspector(report, card, leak)
    try:
        inspector.run()
    except ImpossibleError as error:
        impossible = report.note(error.kind, "spoiled", error.cause, error.remedy)
    return Inspection(inspector.order, inspector.gains, tuple(report.findings), impossible)


def inspect_alone(shots: Sequence[Shot]) -> list[Finding]:
    """What can be told without a decoder, and so without its limits."""
    white = shots[0].corrector.brightest_mean
    if not any(_is_lit(shot.grey, white) for shot in shots):
        return [Finding("black", "spoiled", "The frames are black.", remedy_on_the_rig("black"))]
    return saturation(shots)


def _is_lit(picture: Array, white: float) -> bool:
    lowest, highest = cv2.minMaxLoc(picture)[:2]
    return highest >= max(
        BLACK_LEVEL * white, -1.5 * lowest
    )  # mere noise reaches as far below black as above it


def saturation(shots: Sequence[Shot]) -> list[Finding]:
    if (share := max(shot.saturated for shot in shots)) <= SATURATED:
        return []
    cause = f"{share:.1%} of the pixels are saturated, which breaks decoding there."
    return [Finding("saturation", "spoiled", cause, "Shorten the exposure.")]


class _Inspector:
    def __init__(self, report: Report, card: Card, leak: float) -> None:
        shots = report.shots
        self.order, self.gains = tuple(shot.pattern for shot in shots), (1.0,) * len(shots)
        self._report, self._shots, self._card = report, shots, card
        self._foreign, self._video = report.foreign, report.is_video
        passed = card.passed_patterns.reshape(card.distinct_patterns.shape)
        self._patterns = passed + leak / (1 - leak) * passed.mean()
        self._means = self._patterns.mean(axis=(1, 2))
        greys = Greys.of(shots)
        # Video is inspected at every frame, so there speed counts for more than the finest tiles do.
        while (
            self._video and greys.clipped.size > _MOST_VIDEO_SAMPLES and greys.sample_px < _COARSEST_VIDEO_PX
        ):
            greys = greys.halved()
        self._greys = greys

    def run(self) -> None:
        saturated = saturation(self._shots)
        self._report.findings += saturated
        blocks = Blocks(self._greys)
        self._refuse_black(blocks)
        if len(self._shots) > 1:
            self._compare(blocks)
        if saturated and self._foreign and self._only_touches_white():
            self._report.findings.remove(saturated[0])
        self._check_exposure()

    def _only_touches_white(self) -> bool:
        """Pictures may be scaled so that white just fills them. The dimmest shows whether more was lost."""
        dimmest = min(self._shots, key=lambda shot: shot.saturated)
        full, share = dimmest.corrector.saturation, _SURPLUS * self._means.min() / self._means.max()
        if full is None or share >= 1 or max(self.gains) > 1:
            return False
        counts = dimmest.exposures[0]
        return bool(np.count_nonzero(counts > share * full) <= SATURATED * counts.size)

    def _refuse_black(self, blocks: Blocks) -> None:
        if not any(_is_lit(picture, self._means.max()) for picture in self._greys.pictures):
            remedy = "Check their exposure, and that floats run from 0 to 1." if self._foreign else ""
            raise ImpossibleError("black", "The frames are black.", remedy)
        means, contrasts = blocks.levels.mean(axis=(1, 2)), blocks.levels.std(axis=(1, 2))
        darkest, brightest = int(means.argmin()), int(means.argmax())
        far_darker = FAR_DARKER * darkest_share(self._patterns)
        dark = means[darkest] < far_darker * means[brightest]
        # A black frame on a high pedestal is not dark, but it is blank.
        textured = contrasts[brightest] > 0.05 * means[brightest]
        blank = textured and contrasts[darkest] < far_darker / 2 * contrasts[brightest]
        if means[brightest] > BLACK_LEVEL / 2 and (dark or blank):
            dark_name, bright_name = self._shots[darkest].name, self._shots[brightest].name
            raise ImpossibleError("black", f"Beside {bright_name}, {dark_name} is black or far too dark.")

    def _compare(self, blocks: Blocks) -> None:
        levels, error = self._levels(blocks)
        gains = np.exp(-levels, dtype=np.float32)
        even = self._greys.showing(
            *(picture * gain for picture, gain in zip(self._greys.pictures, gains, strict=True))
        )
        alike = self._equally_bright(levels)
        if not self._video:
            self._check_patterns(even, levels, alike, moving=False)
        elif alike and not only_the_middle_differs(*even.pictures):
            raise self._report.same_pattern(*alike[0])
        else:
            first, middle, last = even.pictures
            motion = limits.follow_motion(first, last, even.sample_px)
            if too_fast := self._too_fast(motion):
                self._report.findings += too_fast
                self._follow_brightness(levels)
                return
            # The outer frames now count as one.
            pair = even.showing((motion.before + motion.after) / 2, middle)
            self._check_patterns(
                pair, np.array([levels[::2].mean(), levels[1]]), [], motion.speed_px > MOVING_PX
            )
        self._equalise(levels, error)

    def _levels(self, blocks: Blocks) -> tuple[Array, float]:
        """The log of each shot's brightness over the first's, and how far that may be off."""
        ratios = [blocks.ratio(index) for index in range(1, len(self._shots))]
        levels = np.array([0.0, *(ratio.log for ratio in ratios)])
        error = max(ratio.error for ratio in ratios)
        if error > UNEQUAL:  # as in a dark scene with a few lamps; only a gross difference can be seen
            expected = np.log(self._means[list(self.order)] / self._means[self.order[0]])
            levels = np.where(np.abs(levels - expected) > 3 * error, levels, expected)
        return levels, error

    def _check_patterns(self, even: Greys, levels: Array, alike: list[Pair], moving: bool) -> None:
        given = self.order[: len(levels)]
        order = PatternCheck(self._report, self._card, self._patterns, even).run(given, levels, alike, moving)
        if order != given:
            self._reorder(order)

    def _follow_brightness(self, levels: Array) -> None:
        """For video in which nothing else can be checked."""
        contrast = np.log(self._means[self.order[1]] / self._means[self.order[0]])
        if self._foreign and (levels[1] - levels[::2].mean()) * contrast < -(LEAST_CONTRAST**2):
            self._reorder(self.order[1::-1])

    def _too_fast(self, motion: limits.Motion) -> list[Finding]:
        if found := limits.excess_motion(self._card.recipe, motion.speed_px):
            return found
        outer = Blocks(self._greys.showing(motion.before, motion.after))
        if outer.changed_share(1, 0, LEAST_REACH_PX) < 2 * PARTLY_CHANGED:
            return []
        cause = "Motion is too fast to follow, or the light changed in part of the picture."
        return [Finding("motion", "spoiled", cause, "Slow it down, and keep the light steady.")]

    def _equally_bright(self, levels: Array) -> list[Pair]:
        """Pairs of shots that are, although their patterns are not."""
        if self._greys.clipped.mean() > _TOO_CLIPPED_TO_TELL:
            return []
        expected = np.log(self._means[list(self.order)])
        return [
            (first, second)
            for first, second in itertools.combinations(range(len(levels)), 2)
            if (contrast := abs(expected[second] - expected[first])) > 2 * LEAST_CONTRAST
            and abs(levels[second] - levels[first]) < LEAST_STEP * contrast
        ]

    def _reorder(self, order: tuple[int, ...]) -> None:
        self.order = (*order, order[0]) if self._video else order
        if not (self._video and self._foreign):  # such video may begin with either pattern
            letters = ", ".join(map(pattern_name, self.order))
            self._report.note(
                "order", "corrected", f"The frames were in the order {letters}, and were decoded as such."
            )

    def _equalise(self, levels: Array, error: float) -> None:
        exposures = levels - np.log(self._means[list(self.order)])
        if not self._unequal(exposures, error):
            return
        # A still's first frame is the one that its repeat vouches for.
        reference = int(exposures.argmax()) if self._foreign or self._video else 0
        self.gains = tuple(np.exp(exposures[reference] - exposures).tolist())
        odd = int(np.abs(np.log(self.gains)).argmax())
        cause = (
            f"The light changed between frames: {self._shots[odd].name} got {1 / self.gains[odd]:.1%} "
            f"of that of {self._shots[reference].name}. That was evened out."
        )
        self._report.note("gain", "corrected", cause)

    def _unequal(self, exposures: Array, error: float) -> bool:
        if not self._video:
            gloss = UNEQUAL * (len(exposures) / 2) ** 0.5
            return bool(np.ptp(exposures) > max(gloss, UNEQUAL / 2 + 3 * error))
        # Motion over a shaded wall looks like a slight, steady change of light, and that cancels.
        drift, step = abs(exposures[2] - exposures[0]), abs(exposures[1] - exposures[::2].mean())
        wobbling = min(drift, step) > LAMP_WOBBLE
        return bool(
            (wobbling or max(step, drift / 3) > UNEQUAL) and max(step, drift) > LAMP_WOBBLE + 3 * error
        )

    def _check_exposure(self) -> None:
        frames, recipe = [shot.light for shot in self._shots], self._card.recipe
        noise = limits.estimate_noise(frames, self.gains)
        step = min(frames[0].shape[:2]) // 100 | 1  # odd, so that it meets every colour of a mosaic
        brightest = float(np.percentile(frames[0][::step, ::step], 99.9))
        filled = brightest * self.gains[0] / self._means[self.order[0]]
        too_noisy = limits.excess_noise(recipe, noise)
        drowned = filled < DIM and noise > recipe.noise[1] * filled
        if not too_noisy and (drowned or filled < UNDEREXPOSED):
            cause = f"The frames are underexposed: they fill only {max(filled, 0):.1%} of the range."
            self._report.note("exposure", "spoiled" if drowned else "doubtful", cause)
        self._report.findings += too_noisy
