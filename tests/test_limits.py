"""Findings at the edge of what decoders cover, whichever weights are installed."""

import cv2
import numpy as np
import pytest
from helpers import encode, mosaic, plane_views, texture

from lfrig.calibration.correction import Corrector
from lfrig.models.catalog import load_model
from lfrig.storage.inspection import inspect
from lfrig.storage.shots import Shot

DISPARITY_PX, MOTION_PX = 12, 8
PICTURE = texture(224, 224, grain=2.5)


def kinds(picture, disparity, speed=None):
    """Of a plane that is still, or in video pans by (x, y) each frame."""
    card = load_model("static-live" if speed is None else "dynamic-live").card
    limits = {"disparity_px": DISPARITY_PX, "motion_px": 0 if speed is None else MOTION_PX}
    card = card.model_copy(update={"recipes": [card.recipe.model_copy(update=limits)]})
    views = plane_views(cv2.blur(picture, (round(abs(disparity)) | 1,) * 2), disparity)
    frames = mosaic(encode(views, card.sequence_patterns, 0.002), "RGGB")
    shots = []
    for time, (frame, pattern) in enumerate(zip(frames, card.recipe.sequence, strict=True), -1):
        left, top = 16 + time * np.array(speed or (0, 0))
        shots.append(
            Shot((frame[top : top + 192, left : left + 192],), pattern, Corrector(0.0, 1, 1, "RGGB"))
        )
    return [finding.kind for finding in inspect(shots, card, foreign=True).findings]


@pytest.mark.parametrize(
    ("disparity", "speed", "expected"),
    [
        (12, None, []),
        (-12, None, []),
        (-11, (8, -4), []),
        (1, (0, 8), []),
        (16, None, ["disparity"]),
        (-16, (2, 0), ["disparity"]),
        (1, (-12, 0), ["motion"]),
    ],
)
def test_only_what_is_past_a_limit_is_found(disparity, speed, expected):
    assert kinds(PICTURE, disparity, speed) == expected


def test_a_few_lamps_are_not_taken_for_depth():
    rng = np.random.default_rng(0)
    for _ in range(12):
        picture = np.zeros_like(PICTURE)
        for x, y in rng.integers(224, size=(5, 2)).tolist():
            cv2.circle(picture, (x, y), int(rng.integers(2, 7)), rng.uniform(0.3, 1, 3).tolist(), -1)
        assert kinds(picture, rng.uniform(-3, 3)) == []
