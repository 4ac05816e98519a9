"""The lens's geometry, from a printed board seen through single regions.

Its corners give the focal length, the principal point and their own distances. How they move from one region
to the opposite one gives their disparities.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import REGIONS
from lfrig.calibration.probe import CalibrationError, Probe
from lfrig.core.arrays import Array
from lfrig.core.prompts import Prompt
from lfrig.drivers.board import POSES, charuco_board
from lfrig.lightfield.geometry import Geometry

VIEWS = np.array([(2, 0), (2, 4), (0, 2), (4, 2)])  # (row, column): left, right, top and bottom
LEAST_CORNERS = 10
TRIES = 3
STILL_PX = 0.7  # by how much corners may stray from where parallax alone would put them
WORST_DOUBT = 0.01  # one standard deviation of the focal length, and so of every distance
WORST_DISTANCE_ERROR = 0.015  # the median among the corners, beyond which the step warns
FIRST_PROMPT = Prompt(
    "board",
    "Print the board at 100%, and stick it on something flat. It comes from Save the board in the window, "
    "or from lfrig calibrate --board board.pdf. "
    f"Leave the lens's focus alone. {POSES[0].text}",
)


class _PoseError(CalibrationError):
    """The operator can mend it, and try this pose again."""


@dataclass(frozen=True)
class Corners:
    on_board_mm: Array  # (corner, xyz)
    in_picture_px: Array  # (corner, xy), as the central view would see them
    disparities_px: Array


def geometry(probe: Probe) -> Outcome:
    """The calibration step: ask for each pose of the board, and fit the geometry to them all."""
    if probe.calibration.orientation is None and probe.calibration.grid is not None:
        raise CalibrationError("Geometry needs the orientation. Run the Orientation step first.")
    poses: list[Corners] = []
    for pose in POSES:
        if poses:
            probe.ask(Prompt("board", pose.text))
        for attempt in range(1, TRIES + 1):
            try:
                poses.append(find_corners(_pinhole_pictures(probe)))
                break
            except _PoseError as error:
                if attempt == TRIES:
                    raise
                probe.ask(Prompt("board", f"{error} {pose.text}"))
    return analyse_poses(poses, probe.camera.roi)


def _pinhole_pictures(probe: Probe) -> list[Array]:
    images = [probe.writer.view_region(row, column) for row, column in VIEWS]
    exposure_ms = probe.steady_exposure(images[0], fill=0.55)  # the other regions may be brighter
    black = probe.picture(probe.writer.masked(False), exposure_ms).mean(axis=2)
    return [probe.picture(image, exposure_ms).mean(axis=2) - black for image in images]


def find_corners(pictures: list[Array]) -> Corners:
    """Those that all of the `pictures`, in the order of VIEWS, show."""
    board = charuco_board()
    detector, found = cv2.aruco.CharucoDetector(board), []
    for picture in pictures:
        smooth = cv2.GaussianBlur(picture, (0, 0), 1.0)
        white = max(float(np.percentile(smooth[::3, ::3], 99)), 1e-6)
        places, numbers, _, _ = detector.detectBoard(cv2.convertScaleAbs(smooth.clip(0), alpha=240 / white))
        found.append(
            {} if numbers is None else dict(zip(numbers.ravel().tolist(), places.reshape(-1, 2), strict=True))
        )
    shared = sorted(set.intersection(*map(set, found)))
    if len(shared) < LEAST_CORNERS or board.checkCharucoCornersCollinear(np.array(shared, np.int32)):
        raise _PoseError(
            f"Only {len(shared)} of the board's corners can be made out. "
            "Light it well, fill the picture with it, and keep it closer to the focus."
        )
    seen = np.array([[view[number] for number in shared] for view in found], np.float64)
    centres = seen.mean(axis=0)
    per_px = (REGIONS // 2 - VIEWS[:, None, ::-1]).astype(np.float64)  # near things move against the view
    disparities = np.sum((seen - centres) * per_px, axis=(0, 2)) / np.sum(per_px**2)
    strays = np.linalg.norm(seen - centres - per_px * disparities[:, None], axis=2).max(axis=0)
    if np.median(strays) > STILL_PX + 0.1 * np.median(np.abs(disparities)):
        raise _PoseError("The board moved, or the orientation is wrong. Stand it on something.")
    kept = strays <= 3 * np.median(strays) + 0.1
    on_board = np.asarray(board.getChessboardCorners()).reshape(-1, 3)[np.array(shared, int)]
    return Corners(on_board[kept].astype(np.float32), centres[kept].astype(np.float32), disparities[kept])


def analyse_poses(poses: list[Corners], roi: tuple[int, int, int, int]) -> Outcome:
    """The geometry that the poses show. `roi` is the (left, top, width, height) of their pictures."""
    left, top, width, height = roi
    flags = cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3
    try:
        misfit_px, camera, _, turns, shifts, doubts, _, _ = cv2.calibrateCameraExtended(
            [pose.on_board_mm for pose in poses],
            [pose.in_picture_px for pose in poses],
            (width, height),
            np.eye(3),
            np.zeros(5),
            flags=flags,
        )
        doubt = float(np.max(doubts.ravel()[:2]) / camera[0, 0])
        normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
        # Among parallel boards the fit is degenerate, and its own doubt means nothing.
        told_apart = 0 <= doubt < WORST_DOUBT and np.min(normals @ normals.T) < np.cos(np.radians(20))
    except cv2.error:
        told_apart = False
    if not told_apart:
        raise CalibrationError(
            "These poses do not tell the focal length from the distance. "
            "Keep the board flat, lean it by 30° or more, and fill the picture with it."
        )
    distances = np.concatenate(
        [
            pose.on_board_mm @ cv2.Rodrigues(turn)[0][2] + shift.ravel()[2]
            for pose, turn, shift in zip(poses, turns, shifts, strict=True)
        ]
    )
    disparities = np.concatenate([pose.disparities_px for pose in poses])
    principal_px = (float(camera[0, 2]) + left, float(camera[1, 2]) + top)
    found = Geometry.from_measurements(float(camera[0, 0]), distances, disparities, principal_px, REGIONS)
    distance_error = float(np.median(np.abs(np.nan_to_num(found.distance_mm(disparities)) / distances - 1)))
    order = np.argsort(distances)[:: len(distances) // 36 + 1]
    along = np.linspace(distances.min(), distances.max(), 50)
    warning = ""
    if distance_error > WORST_DISTANCE_ERROR:
        warning = (
            "Distances do not follow the disparities well. Flatten the board, and do not touch the lens."
        )
    return Outcome(
        {"geometry": found},
        f"focal length {found.focal_px:.0f} px ± {doubt:.1%}, in focus at {found.focus_mm:.0f} mm; "
        f"corners fit to {misfit_px:.2f} px, and their distances to {distance_error:.1%}",
        warning,
        {"law": (along, found.disparity_px(along)), "corners": (distances[order], disparities[order])},
        ("distance, mm", "disparity, px per view"),
    )
