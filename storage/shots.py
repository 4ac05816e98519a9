"""The first step from counts to a light field: correction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from string import ascii_uppercase

import cv2
import numpy as np

from lfrig.calibration.correction import Corrector, averaged, clipping_level, saturated_share
from lfrig.core.arrays import Array, Floats

_WORTH_MAPPING = 1e-4  # the share of saturated pixels


def pattern_name(pattern: int) -> str:
    """A letter, as far as those reach."""
    return ascii_uppercase[pattern] if pattern < len(ascii_uppercase) else f"pattern {pattern + 1}"


@dataclass(frozen=True, eq=False)
class Shot:
    """The light through one pattern. Results are kept, since a frame of video serves three light fields."""

    exposures: tuple[Array, ...]  # raw counts, to be averaged
    pattern: int
    corrector: Corrector
    file_name: str = ""  # of a picture from other software

    @property
    def name(self) -> str:
        return self.file_name or f"the frame through {pattern_name(self.pattern)}"

    @cached_property
    def light(self) -> Floats:
        """In the decoders' units. A mosaic stays one."""
        return self.corrector(averaged(self.exposures), self.pattern)

    @cached_property
    def grey(self) -> Floats:
        """At half size. The filter that halves it removes a mosaic's pattern, and weighs in every colour."""
        small = cv2.pyrDown(self.light)
        return np.asarray(cv2.transform(small, np.array([[0.25, 0.5, 0.25]])) if small.ndim == 3 else small)

    @cached_property
    def saturated(self) -> float:
        """The share of pixels that are."""
        saturation = self.corrector.saturation
        if saturation is None:
            return 0.0
        return saturated_share(self._brightest, saturation, self.corrector.hot_pixels)

    @cached_property
    def clipped(self) -> Floats | None:
        """Beside `grey`: the share of saturated pixels at each sample. None if there are hardly any."""
        if self.corrector.saturation is None or self.saturated < _WORTH_MAPPING:
            return None
        full = self._brightest >= clipping_level(self.corrector.saturation)
        shares = np.asarray(full.any(axis=2) if full.ndim == 3 else full, np.float32)
        return np.asarray(cv2.pyrDown(shares), np.float32)

    @cached_property
    def _brightest(self) -> Array:
        return reduce(np.maximum, self.exposures)


@dataclass(frozen=True)
class Greys:
    """Small grey pictures of one scene, in which frames are compared."""

    pictures: Sequence[Floats]
    clipped: Floats  # at each sample, the share of pixels that are saturated in any of them
    sample_px: int  # the side of a sample, in the frames' pixels

    @classmethod
    def of(cls, shots: Sequence[Shot]) -> "Greys":
        clipped = np.zeros_like(shots[0].grey)
        for shot in shots:
            if shot.clipped is not None:
                np.maximum(clipped, shot.clipped, out=clipped)
        return cls([shot.grey for shot in shots], clipped, 2)

    def halved(self) -> "Greys":
        pictures = [np.asarray(cv2.pyrDown(picture), np.float32) for picture in self.pictures]
        return Greys(pictures, np.asarray(cv2.pyrDown(self.clipped), np.float32), 2 * self.sample_px)

    def showing(self, *pictures: Floats) -> "Greys":
        return replace(self, pictures=pictures)
