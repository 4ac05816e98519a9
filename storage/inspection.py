"""The second step from counts to a light field: what the frames themselves say about how they were taken."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.correction import SATURATED
from lfrig.core.arrays import Array
from lfrig.core.findings import Finding, Severity
from lfrig.models import limits
from lfrig.models.card import Card
from lfrig.models.crossblur import Fit, Tiles, fit_whole
from lfrig.storage.brightness import LEAST_CONTRAST, LEAST_STEP, Blocks, only_the_middle_differs
from lfrig.storage.labelling import LARGE, Evidence, Rival
from lfrig.storage.pattern_traits import darkest_share, give_one_picture, viewpoint_span
from lfrig.storage.shots import Greys, Shot, pattern_name

BLACK = 0.002  # of white
UNDEREXPOSED = 0.02
FAR_DARKER = 0.22  # than the brightest frame. Black with a leak reaches 0.2, and a quarter exposure 0.23
UNEQUAL = 0.02  # the log of a ratio of exposures. Less may be the scene's gloss
LAMP_WOBBLE = 0.005  # the same between frames of one pattern, where gloss plays no part
PARTLY_CHANGED, UNRELATED = 0.03, 0.25  # shares of the picture
MOVING_PX = 0.3
_SURPLUS = 1.025  # of a full pixel: less than this is as likely to be noise
_TOO_CLIPPED_TO_TELL = 0.25  # of the picture. The rest may be shadow, lit mostly by the blur of what clips
_LEAST_REACH_PX = 2.0  # how far parallax may move things from frame to frame, even where none is seen
_TOO_SMALL_FOR_DEEP_TILES_PX = range(64, 768)
_STILL_TILES, _VIDEO_TILES = 8, 6  # along a side, at each size
_MOST_VIDEO_SAMPLES = 200_000
_COARSEST_VIDEO_PX = 8
# For each kind of fault: the remedy for frames from the rig, and for pictures from other software.
_REMEDIES = {
    "black": (
        "Take the lens cap off, add light or lengthen the exposure, and check the panel.",
        "Give coded frames of one exposure, and the black frame with --black.",
    ),
    "exposure": ("Add light, or lengthen the exposure.", "Expose for longer, or check --bits."),
    "gain": (
        "Steady the lamp; if it is steady, calibrate again.",
        "Turn off automatic exposure. If it is off, check --black and --gamma.",
    ),
    "order": ("Check the panel or the mask.", ""),
    "pattern": (
        "Check the panel, and calibrate again.",
        "Check that no frame is missing or given twice, and check --model and --black.",
    ),
    "change": ("Keep the light steady and the scene still.", "Check that the frames belong together."),
}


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
    inspector, impossible = _Inspector(shots, card, leak, foreign), None
    try:
        inspector.run()
    except _ImpossibleError as error:
        impossible = inspector.note(error.kind, "spoiled", error.cause, error.remedy)
    return Inspection(inspector.order, inspector.gains, tuple(inspector.findings), impossible)


def inspect_alone(shots: Sequence[Shot]) -> list[Finding]:
    """What can be told without a decoder, and so without its limits."""
    white = shots[0].corrector.brightest_mean
    if not any(_is_lit(shot.grey, white) for shot in shots):
        return [Finding("black", "spoiled", "The frames are black.", _REMEDIES["black"][0])]
    return saturation(shots)


def _is_lit(picture: Array, white: float) -> bool:
    lowest, highest = cv2.minMaxLoc(picture)[:2]
    return highest >= max(BLACK * white, -1.5 * lowest)  # mere noise reaches as far below black as above it


def saturation(shots: Sequence[Shot]) -> list[Finding]:
    if (share := max(shot.saturated for shot in shots)) <= SATURATED:
        return []
    cause = f"{share:.1%} of the pixels are saturated, which breaks decoding there."
    return [Finding("saturation", "spoiled", cause, "Shorten the exposure.")]


class _ImpossibleError(Exception):
    def __init__(self, kind: str, cause: str, remedy: str = "") -> None:
        self.kind, self.cause, self.remedy = kind, cause, remedy


class _Inspector:
    def __init__(self, shots: Sequence[Shot], card: Card, leak: float, foreign: bool) -> None:
        self.order, self.gains = tuple(shot.pattern for shot in shots), (1.0,) * len(shots)
        self.findings: list[Finding] = []
        self._shots, self._card, self._foreign = shots, card, foreign
        self._video = len(set(self.order)) < len(self.order)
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

    def note(self, kind: str, severity: Severity, cause: str, remedy: str = "") -> Finding:
        self.findings.append(Finding(kind, severity, cause, remedy or _REMEDIES[kind][self._foreign]))
        return self.findings[-1]

    def run(self) -> None:
        saturated = saturation(self._shots)
        self.findings += saturated
        blocks = Blocks(self._greys)
        self._refuse_black(blocks)
        if len(self._shots) > 1:
            self._compare(blocks)
        if saturated and self._foreign and self._only_touches_white():
            self.findings.remove(saturated[0])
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
            raise _ImpossibleError("black", "The frames are black.", remedy)
        means, contrasts = blocks.levels.mean(axis=(1, 2)), blocks.levels.std(axis=(1, 2))
        darkest, brightest = int(means.argmin()), int(means.argmax())
        far_darker = FAR_DARKER * darkest_share(self._patterns)
        dark = means[darkest] < far_darker * means[brightest]
        # A black frame on a high pedestal is not dark, but it is blank.
        textured = contrasts[brightest] > 0.05 * means[brightest]
        blank = textured and contrasts[darkest] < far_darker / 2 * contrasts[brightest]
        if means[brightest] > BLACK / 2 and (dark or blank):
            names = self._shots[darkest].name, self._shots[brightest].name
            raise _ImpossibleError("black", "Beside {1}, {0} is black or far too dark.".format(*names))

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
            raise self._repeated(*alike[0])
        else:
            first, middle, last = even.pictures
            motion = limits.follow_motion(first, last, even.sample_px)
            if too_fast := self._too_fast(motion):
                self.findings += too_fast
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
        levels, error = (
            np.array([0.0, *(ratio.log for ratio in ratios)]),
            max(ratio.error for ratio in ratios),
        )
        if error > UNEQUAL:  # as in a dark scene with a few lamps; only a gross difference can be seen
            expected = np.log(self._means[list(self.order)] / self._means[self.order[0]])
            levels = np.where(np.abs(levels - expected) > 3 * error, levels, expected)
        return levels, error

    def _check_patterns(self, even: Greys, levels: Array, alike: list[tuple[int, int]], moving: bool) -> None:
        """`even` has an equally bright picture for each pattern; they had the brightness of `levels`."""
        most_tiles = _VIDEO_TILES if self._video else _STILL_TILES
        evidence = Evidence(Tiles(even.pictures, even.clipped, even.sample_px, most_tiles), levels)
        given = self.order[: len(levels)]
        order, fit = evidence.choose_order(self._patterns, given, not self._foreign, moving)
        fits = [fit]
        if min(even.clipped.shape) * even.sample_px in _TOO_SMALL_FOR_DEEP_TILES_PX:
            fits.append(
                fit_whole(even.pictures[0], even.pictures[1], self._patterns[list(order)], even.sample_px)
            )
        too_deep = limits.excess_disparity(self._card.recipe, fits)
        self.findings += too_deep
        self._check_change(even, fits)
        rival = evidence.find_rival(self._patterns, order, given, fit, among_shipped=self._foreign)
        if rival and (rival.brightness_agrees or not too_deep):
            deeper_than_tiles = bool(fits[-1].explained.sum() > fit.coherent.sum())
            self._report_rival(rival, excusable=moving or deeper_than_tiles)
        elif not self._video:
            self._refuse_repeats(even, alike, fit)
        if order != given:
            self._reorder(order)

    def _follow_brightness(self, levels: Array) -> None:
        """For a window of video in which nothing else can be checked."""
        contrast = np.log(self._means[self.order[1]] / self._means[self.order[0]])
        if self._foreign and (levels[1] - levels[::2].mean()) * contrast < -(LEAST_CONTRAST**2):
            self._reorder(self.order[1::-1])

    def _too_fast(self, motion: limits.Motion) -> list[Finding]:
        if found := limits.excess_motion(self._card.recipe, motion.speed_px):
            return found
        outer = Blocks(self._greys.showing(motion.before, motion.after))
        if outer.changed_share(1, 0, _LEAST_REACH_PX) < 2 * PARTLY_CHANGED:
            return []
        cause = "Motion is too fast to follow, or the light changed in part of the picture."
        return [Finding("motion", "spoiled", cause, "Slow it down, and keep the light steady.")]

    def _equally_bright(self, levels: Array) -> list[tuple[int, int]]:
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

    def _refuse_repeats(self, even: Greys, alike: list[tuple[int, int]], fit: Fit) -> None:
        parallax = fit.explained.any()
        if any(give_one_picture(*pair) for pair in itertools.combinations(self._patterns, 2)):
            return
        if len(even.pictures) > 2:
            pair, likeness = _most_alike(even)
            if (pair in alike and likeness > 1.5) or (parallax and likeness > 4):
                raise self._repeated(*pair)
        elif alike and not parallax:
            raise self._repeated(*alike[0])
        elif abs(np.log(self._means[1] / self._means[0])) < LEAST_CONTRAST and not parallax:
            self._doubt_mask(fit)

    def _doubt_mask(self, fit: Fit) -> None:
        """A mask that was not turned looks just like a scene that is all in focus."""
        cause = "The frames show no parallax: they are of one pattern, or the whole scene is in focus."
        if fit.coherent.any() and not self._foreign:
            self.note("parallax", "doubtful", cause, "Check that the mask was turned.")
        elif fit.coherent.any() and np.array_equal(self._shots[0].grey, self._shots[1].grey):
            self.note("parallax", "doubtful", cause, "Check that no frame is given twice.")

    def _repeated(self, first: int, second: int) -> _ImpossibleError:
        names = self._shots[first].name, self._shots[second].name
        lead = "The frames do not alternate between A and B" if self._video else "The aperture did not change"
        return _ImpossibleError("pattern", "{}: {} and {} show the same pattern.".format(lead, *names))

    def _check_change(self, even: Greys, fits: list[Fit]) -> None:
        depths_px = [np.abs(fit.best_px[fit.explained]) for fit in fits if fit.explained.sum() > 2]
        reach_px = max([_LEAST_REACH_PX, *(float(np.quantile(depths, 0.9)) for depths in depths_px)])
        reach_px *= viewpoint_span(self._patterns)
        blocks = Blocks(even)
        share = max(blocks.changed_share(index, 0, reach_px) for index in range(1, len(even.pictures)))
        if share > UNRELATED:
            raise _ImpossibleError(
                "change", "The frames do not show one scene in one light, or it is far out of focus."
            )
        if share > PARTLY_CHANGED:
            cause = (
                f"The light changed or something moved in {share:.0%} of the picture, which reads as depth."
            )
            self.note("change", "spoiled", cause, _REMEDIES["change"][0])

    def _report_rival(self, rival: Rival, excusable: bool) -> None:
        """`excusable`: uneven motion or great depth may be what makes the patterns fit badly."""
        certain = rival.brightness_agrees or (rival.lead > LARGE and not excusable)
        if certain and rival.decoder:
            cause = f"The frames fit the patterns of {rival.decoder}, not those of {self._card.name}."
            raise _ImpossibleError(
                "pattern", cause, "Choose the decoder that they were taken for, with --model."
            )
        cause = (
            f"The frames' parallax does not fit the patterns of {self._card.name}: other ones were shown, "
            f"they were turned or mirrored, or the scene moved{' unevenly' if self._video else ''}."
        )
        remedy = "Check --model, and the panel's orientation." if self._foreign else ""
        if certain:
            raise _ImpossibleError("pattern", cause, remedy)
        self.note("parallax", "doubtful", cause, remedy or _REMEDIES["pattern"][0])

    def _reorder(self, order: tuple[int, ...]) -> None:
        self.order = (*order, order[0]) if self._video else order
        if not (self._video and self._foreign):  # such video may begin with either pattern
            letters = ", ".join(map(pattern_name, self.order))
            self.note(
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
        self.note("gain", "corrected", cause)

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
        filled = (
            float(np.percentile(frames[0][::step, ::step], 99.9)) * self.gains[0] / self._means[self.order[0]]
        )
        too_noisy = limits.excess_noise(recipe, noise)
        drowned = filled < 0.25 and noise > recipe.noise[1] * filled
        if not too_noisy and (drowned or filled < UNDEREXPOSED):
            cause = f"The frames are underexposed: they fill only {max(filled, 0):.1%} of the range."
            self.note("exposure", "spoiled" if drowned else "doubtful", cause)
        self.findings += too_noisy


def _most_alike(even: Greys) -> tuple[tuple[int, int], float]:
    """The pair of pictures that differs least, and how many times more the next pair differs."""
    unclipped = (cv2.blur(even.clipped, (9, 9)) < 1e-4).view(np.uint8)
    smooth = [cv2.blur(picture, (5, 5)) for picture in even.pictures]
    (least, pair), (next_least, _), *_ = sorted(
        (cv2.norm(smooth[a], smooth[b], cv2.NORM_L2, unclipped), (a, b))
        for a, b in itertools.combinations(range(len(smooth)), 2)
    )
    return pair, next_least / (least + 1e-3)
