"""Evening out frames for what the panel cannot make up for: the lens's shading, and the panel's own colour.

Shading differs by region, so it differs by pattern. Left in the frames, a decoder would read it as parallax.
"""

import cv2
import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.grid import reorient
from lfrig.lightfield.instrument import CameraState, colour_sites

LEAST_SHARE = 0.25  # of the light; making up for less would show mostly noise


class FlatField:
    def __init__(self, calibration: Calibration, camera: CameraState, patterns: Array) -> None:
        """`patterns` is (N, V, V), along the views' axes."""
        self._calibration, self._camera, self._patterns = calibration, camera, patterns
        self._gains: dict[int, Array | None] = {}

    def gain(self, pattern: int) -> Array | None:
        """Float32 (y, x) to multiply a frame through that pattern by. None where it would be all ones."""
        if pattern not in self._gains:
            self._gains[pattern] = self._worked_out(self._patterns[pattern])
        return self._gains[pattern]

    def _worked_out(self, pattern: Array) -> Array | None:
        calibration, camera = self._calibration, self._camera
        if calibration.shading is None and calibration.panel_tint == NEUTRAL:
            return None
        passed = np.ones(camera.shape, np.float32)
        if calibration.shading:
            on_panel = reorient(pattern, calibration.orientation or 0, inverse=True).astype(np.float32)
            regions = cv2.resize(on_panel, calibration.shading.terms.shape[:2], interpolation=cv2.INTER_AREA)
            passed = calibration.shading.through(regions + 1e-9, camera.roi)
        if camera.bayer:
            for y, x in np.ndindex(2, 2):
                passed[y::2, x::2] *= calibration.panel_tint[colour_sites(camera.bayer)[y][x]]
        return np.asarray(1 / np.maximum(passed, np.float32(LEAST_SHARE)))
