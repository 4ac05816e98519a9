import cv2
import numpy as np
import pytest

from lfrig.lightfield.depth_picture import DISPARITY_COLOURS, disparity_picture, disparity_span


def test_the_span_is_the_scenes_without_its_guesses():
    disparity = np.tile(np.linspace(-7, 2, 200, dtype=np.float32), (100, 1))
    confidence = np.ones_like(disparity)
    disparity[:10], confidence[:10] = 12, 0.1
    assert disparity_span(disparity, confidence) == pytest.approx((-7, 2), abs=0.1)
    assert disparity_span(0 * disparity + 1, 0 * confidence) == pytest.approx((0.75, 1.25))


def test_lightness_rises_evenly_and_guesses_fade():
    ramp = np.tile(np.linspace(-3, 5, 256, dtype=np.float32), (2, 1))
    picture = disparity_picture(ramp, (-3, 5), np.float32([[1], [0]]) * np.ones_like(ramp))
    assert np.array_equal(picture[0], DISPARITY_COLOURS)
    lightness = cv2.cvtColor(np.float32(picture / 255), cv2.COLOR_RGB2Lab)[0, :, 0]
    assert lightness == pytest.approx(np.linspace(lightness[0], lightness[-1], 256), abs=2)
    assert np.abs(picture[1] - 128.0).max() < 25
    assert np.array_equal(disparity_picture(ramp * 100, (-3, 5))[0, [0, -1]], DISPARITY_COLOURS[[0, -1]])
