import math

import cv2
import numpy as np
import pytest

import lfrig
from lfrig import Geometry, LfrigError

PAPERS = Geometry.from_lens(25, 1.4, 6.45, 500)


def through_a_thin_lens(point_mm, at_aperture_mm):
    """The pixel of an upright picture, from the ray that leaves the lens towards the point's image."""
    sensor, image = 1 / (1 / 25 - 1 / 500), 1 / (1 / 25 - 1 / point_mm[2])
    image_point = -np.array(point_mm[:2]) * image / point_mm[2]
    return -(at_aperture_mm + (image_point - at_aperture_mm) * sensor / image) / 6.45e-3


@pytest.mark.parametrize("distance", [300, 400, 500, 2000])
def test_the_law_and_the_points_are_a_thin_lenss(distance):
    step = np.array([25 / 1.4 / 2**0.5 / 5, 0])
    point = (40 * distance / PAPERS.focal_px, -30 * distance / PAPERS.focal_px, distance)
    central, beside = through_a_thin_lens(point, 0 * step), through_a_thin_lens(point, step)
    assert PAPERS.distance_mm(central[0] - beside[0]) == pytest.approx(distance, rel=1e-5)
    assert PAPERS.disparity_px(distance) == pytest.approx(central[0] - beside[0], abs=1e-6)
    x, y = np.rint(central + 50).astype(int)
    assert PAPERS.points_mm(np.full((101, 101), distance))[y, x] == pytest.approx(point, rel=1e-5)


def test_limits_grids_and_crops():
    assert PAPERS.focus_mm == pytest.approx(500)
    assert PAPERS.disparity_px(np.array(PAPERS.limits_mm(12))) == pytest.approx([12, -12], abs=1e-4)
    assert PAPERS.limits_mm(30)[1] == math.inf and np.isnan(PAPERS.distance_mm(-30))
    assert Geometry.from_lens(25, 1.4, 6.45, math.inf).focus_mm == math.inf
    assert PAPERS.for_grid(8).disparity_px(400) == pytest.approx(PAPERS.disparity_px(400) * 5 / 8)
    measured = PAPERS.model_copy(update={"principal_px": (700.0, 500.0)})
    assert measured.cropped(100, 20).principal_point(64, 64) == (600, 480)
    assert Geometry.model_validate_json(measured.model_dump_json()) == measured


def test_measurements_give_the_law_back():
    distances = np.array([380, 500, 700])
    fitted = Geometry.from_measurements(PAPERS.focal_px, distances, PAPERS.disparity_px(distances))
    assert (fitted.baseline_mm, fitted.focus_mm) == pytest.approx((PAPERS.baseline_mm, 500))
    with pytest.raises(LfrigError, match="one distance"):
        Geometry.from_measurements(4000, [500, 501], [0, -0.04])
    with pytest.raises(LfrigError, match="orientation"):
        Geometry.from_measurements(4000, [400, 500], [-5, 0])


@pytest.mark.parametrize(
    ("figures", "cause"),
    [
        ((25, 1.4, 6.45, 0.5), "millimetres"),
        ((25, 0, 6.45, 500), "f_number"),
        (("25", 2, 3, 500), "focal_mm"),
    ],
)
def test_impossible_lenses_are_named(figures, cause):
    with pytest.raises(LfrigError, match=cause):
        Geometry.from_lens(*figures)


def test_depth_needs_a_geometry_and_something_to_see():
    texture = cv2.GaussianBlur(np.random.default_rng(0).random((64, 80), np.float32), (0, 0), 1)
    views = np.array(
        [[np.roll(texture, (-2 * r, -2 * c), (0, 1)) for c in range(-2, 3)] for r in range(-2, 3)]
    )
    field, plain = lfrig.ArrayField(views), lfrig.ArrayField(np.full_like(views, 0.5))
    with pytest.raises(LfrigError, match="no geometry"):
        field.depth_mm()
    field.geometry = plain.geometry = PAPERS
    assert field.depth_mm()[12:-12, 12:-12] == pytest.approx(float(PAPERS.distance_mm(2)), rel=0.003)
    assert np.isnan(plain.depth_mm()).all() and np.isfinite(plain.depth_mm(0)).all()
