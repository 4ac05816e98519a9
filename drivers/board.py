"""The printed ChArUco board that geometry is measured on, and the ways in which it is to be held."""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array

SQUARES = (12, 9)  # across and down
SQUARE_MM, MARKER_MM = 15, 11


@dataclass(frozen=True)
class Pose:
    """An instruction for holding the board, and the position that the simulated bench takes for it."""

    text: str
    distance: float  # as a multiple of the distance in focus
    turn_degrees: tuple[float, float]  # about the picture's x and y axes


# Only a leaning board tells the focal length from the distance. Several distances relate them to disparity.
POSES = (
    Pose("Stand the board where it is in focus, turned so that its left edge is much nearer.", 1.0, (0, -35)),
    Pose("Bring it about a fifth nearer, with its right edge much nearer.", 0.82, (0, 35)),
    Pose("Take it about a quarter beyond the focus, with its top much nearer.", 1.25, (35, 0)),
    Pose("Bring it a little nearer than the focus, with its bottom much nearer.", 0.9, (-35, 0)),
    Pose("Take it a little beyond the focus, with one corner much nearer.", 1.12, (25, 25)),
)


def charuco_board() -> cv2.aruco.CharucoBoard:
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100)
    return cv2.aruco.CharucoBoard(SQUARES, SQUARE_MM, MARKER_MM, markers)


def board_picture(px_per_mm: int) -> Array:
    """The board in uint8, black on white, with no margin."""
    return np.asarray(charuco_board().generateImage([count * SQUARE_MM * px_per_mm for count in SQUARES]))
