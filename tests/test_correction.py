"""Counts to the decoders' frames."""

import numpy as np
import pytest

from lfrig.calibration.correction import Corrector, averaged

RAMP = np.add.outer(np.arange(12.0), np.arange(14.0)) + 100


@pytest.mark.parametrize("bayer", [None, "RGGB"])
@pytest.mark.parametrize("place", [np.s_[5, 6], np.s_[0, 0], np.s_[-1, -1], np.s_[:, 7], np.s_[2:9, 3:10]])
def test_hot_pixels_are_mended_alone_in_corners_columns_and_clusters(place, bayer):
    counts, hot = RAMP.copy(), np.zeros(RAMP.shape, bool)
    counts[place], hot[place] = 60_000, True
    outside = [[-3, 2], [2, 14]]  # as when a part of the frame is corrected
    signal = Corrector(0.0, 1, 1, bayer, np.vstack([np.argwhere(hot), outside]))(counts)
    assert np.array_equal(signal[~hot], RAMP[~hot]) and np.abs(signal - RAMP).max() <= 4


def test_a_colour_without_a_good_pixel_is_black():
    signal = Corrector(0.0, 1, 1, "RGGB", 2 * np.argwhere(np.ones((6, 7))))(RAMP)
    assert not signal[::2, ::2].any() and np.array_equal(signal[1::2], RAMP[1::2])


def test_averaging_does_not_overflow():
    assert np.all(averaged([np.full((2, 2), 65_000 + step, np.uint16) for step in range(4)]) == 65_001.5)
