"""The bench's lens, and the printed board as each of its views sees it."""

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.drivers.board import Pose, board_picture
from lfrig.drivers.simulated.scene import Scene
from lfrig.lightfield.colour import convert
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import over_region

PAPERS_LENS = Geometry.from_lens(focal_mm=25, f_number=1.4, pixel_um=6.45, focus_mm=500)
_INK, _PAPER = 0.05, 0.9
_TEXELS_PER_MM = 12


def board_scene(lens: Geometry, shape: tuple[int, int], pose: Pose) -> Scene:
    """Each view is a pinhole at its own place in the pupil, aimed so that the plane in focus stands still."""
    distance_mm = pose.distance * lens.focus_mm
    texture = _INK + (_PAPER - _INK) / 255 * board_picture(_TEXELS_PER_MM).astype(np.float32)
    texels_per_px = _TEXELS_PER_MM * distance_mm / lens.focal_px
    texture = cv2.GaussianBlur(texture, (0, 0), 0.6 * texels_per_px)
    axes = cv2.Rodrigues(np.radians([*pose.turn_degrees, 0.0]))[0][:, :2] / _TEXELS_PER_MM
    corner_mm = np.array([0, 0, distance_mm]) - axes @ (np.array(texture.shape[::-1]) - 1) / 2
    (centre_x, centre_y), offsets = lens.principal_point(*shape), view_offsets(lens.grid)

    def backdrop(view: int) -> Array:
        v, u = offsets[view]
        camera = np.array(
            [
                [lens.focal_px, 0, centre_x - u * lens.infinity_px],
                [0, lens.focal_px, centre_y - v * lens.infinity_px],
                [0, 0, 1],
            ]
        )
        from_pinhole_mm = corner_mm - np.array([u, v, 0]) * lens.baseline_mm
        seen = cv2.warpPerspective(
            texture, camera @ np.c_[axes, from_pinhole_mm], shape[::-1], borderValue=_PAPER
        )
        words = convert(over_region(seen, float(lens.disparity_px(distance_mm))), np.uint16)
        return np.broadcast_to(words[..., None], (*shape, 3))

    return Scene(shape, lens.grid, backdrop)
