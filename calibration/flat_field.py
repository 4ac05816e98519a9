"""Correcting frames for the lens's shading and the panel's tint, which no panel image can make up for.

Shading differs by region, so it differs by pattern. Left in the frames, a decoder would read it as parallax.
"""

import cv2
import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.instrument import CameraState, colour_sites

LEAST_SHARE = 0.25  # of the light; making up for less would show mostly noise


class FlatField:
    """The gain of each pixel for each pattern. It is computed at its first use."""

    def __init__(self, calibration: Calibration, camera: CameraState, patterns: Array) -> None:
        """`patterns` is (N, V, V), along the views' axes."""
        self._calibration, self._camera, self._patterns = calibration, camera, patterns
        self._gains: dict[int, Floats | None] = {}

    def gain(self, pattern: int) -> Floats | None:
        """The (y, x) factors for a frame through the pattern of that number. None if all are one."""
        if pattern not in self._gains:
            self._gains[pattern] = self._compute_gain(self._patterns[pattern])
        return self._gains[pattern]

    def _compute_gain(self, pattern: Array) -> Floats | None:
        calibration, camera = self._calibration, self._camera
        if calibration.shading is None and calibration.panel_tint == NEUTRAL:
            return None
        passed = np.ones(camera.shape, np.float32)
        if calibration.shading:
            on_panel = calibration.to_panel_axes(pattern).astype(np.float32)
            regions = cv2.resize(on_panel, calibration.shading.terms.shape[:2], interpolation=cv2.INTER_AREA)
            weights = regions + 1e-9  # a shut pattern would have nothing to divide by
            passed = calibration.shading.through(weights, camera.roi)
        if camera.bayer:
            for y, x in np.ndindex(2, 2):
                passed[y::2, x::2] *= calibration.panel_tint[colour_sites(camera.bayer)[y][x]]
        return np.asarray(1 / np.maximum(passed, np.float32(LEAST_SHARE)))
