"""The geometry step, on a sensor with a ninth of the papers' pixels."""

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app
from lfrig.calibration.lens import Corners, analyse_poses
from lfrig.calibration.probe import CalibrationError
from lfrig.drivers.board import SQUARE_MM, charuco_board
from lfrig.drivers.simulated import Faults, Scene

SHAPE = (344, 460)


@pytest.fixture
def rig():
    with lfrig.Rig.simulated(Scene.flat(SHAPE, 5, 0.5), faults=Faults(orientation=5, leakage=0.04)) as rig:
        lens = lfrig.Geometry.from_lens(25, 1.4, 3 * 6.45, 500)
        rig.bench.lens = lens.model_copy(update={"principal_px": (240, 160)})
        rig.apply(rig.calibrate(steps=["dark"]).updated(orientation=5))
        yield rig


def test_the_board_gives_distances_and_a_pose_can_be_tried_again(rig):
    truth, prompts = rig.bench.lens, []

    def operator(prompt):
        prompts.append(prompt.text)
        if len(prompts) == 2:
            rig.bench.place(rig.bench.scene)  # nothing is held up

    rig.configure(roi=(20, 10, 440, 330))
    found = rig.calibrate(operator, ["geometry"]).geometry
    distances_mm = np.linspace(360, 815, 20)  # ±8 px per view with the papers' pixels
    assert found.distance_mm(truth.disparity_px(distances_mm)) == pytest.approx(distances_mm, rel=0.02)
    assert found.focal_px == pytest.approx(truth.focal_px, rel=0.01)
    assert found.principal_px == pytest.approx((240, 160), abs=8)
    assert len(prompts) == 6 and prompts[2].startswith("Only 0 of the board's corners")
    assert rig.capture("static-live").context.geometry == found.cropped(20, 10)


def test_boards_that_do_not_lean_are_refused():
    on_board, rng = np.array(charuco_board().getChessboardCorners(), np.float32), np.random.default_rng(0)
    poses = [
        Corners(on_board, np.float32(on_board[:, :2] * zoom + rng.normal(0, 0.1, (88, 2))), np.full(88, zoom))
        for zoom in (4, 5, 6, 7)
    ]
    with pytest.raises(CalibrationError, match="lean it"):
        analyse_poses(poses, (0, 0, 1384, 1036))


def test_the_board_prints_at_true_scale(tmp_path):
    for name in ("board.png", "board.pdf"):
        assert CliRunner().invoke(app, ["calibrate", "--board", str(tmp_path / name)]).exit_code == 0
    page = Image.open(tmp_path / "board.png")
    small = np.array(page.convert("L").reduce(6))
    corners = cv2.aruco.CharucoDetector(charuco_board()).detectBoard(small)[0].reshape(-1, 2)
    mm_per_px = 6 * 25.4 / page.info["dpi"][0]
    assert np.ptp(corners, axis=0) * mm_per_px == pytest.approx((10 * SQUARE_MM, 7 * SQUARE_MM), rel=0.002)
    assert b"/MediaBox [ 0 0 595.2" in (tmp_path / "board.pdf").read_bytes()  # 210 mm
