"""Disparity and confidence of light fields whose views are given."""

import numpy as np
import pytest
from helpers import layered_views, plane_views, texture
from hypothesis import given
from hypothesis import strategies as st

import lfrig
from lfrig.lightfield.depth.areas import Areas
from lfrig.lightfield.depth.matching import match_views


def over(front, cover, behind, near, far):
    """Views of the covered part of one picture before another."""
    share = plane_views(np.dstack([cover] * 3).astype(np.float32), near)
    return share * plane_views(front, near) + (1 - share) * plane_views(behind, far)


def noisy(views, sigma=0.003):
    return views + np.random.default_rng(0).normal(0, sigma, views.shape).astype(np.float32)


@pytest.mark.parametrize(("grid", "disparity"), [(2, 3.3), (3, -11.8), (5, 11.6), (8, -2.4), (9, 0.37)])
def test_any_grid_to_twelve_pixels(grid, disparity):
    views = plane_views(texture(160, 160), disparity, grid)[:, :, 28:-28, 28:-28]
    field = lfrig.ArrayField(noisy(views))
    assert np.percentile(np.abs(field.disparity() - disparity), 90) < 0.15
    assert np.mean(field.confidence()[24:-24, 24:-24] > 0.9) > 0.7  # where all views see it


@pytest.mark.parametrize("grid", [4, 5])
def test_outlines_are_sharp_and_seen_from_the_centre(grid):
    field = lfrig.ArrayField(noisy(layered_views(96, 128, grid, near=4, far=-2)))
    truth = np.full((96, 128), -2.0)
    truth[24:-24, 32:-32] = 4
    wrong, sure = np.abs(field.disparity() - truth) > 0.3, field.confidence() > 0.9
    assert wrong.sum() < 2 * (48 + 64)  # less than one pixel all round
    assert sure.mean() > 0.7 and wrong[sure].mean() < 0.01


def test_a_plain_wall_takes_the_depth_of_its_print_and_not_of_what_hides_it():
    wall, cover = np.full((128, 160, 3), 0.6, np.float32), np.zeros((128, 160))
    wall[12:40:6, 10:50] = wall[12:40, 10:50:8] = 0.1
    cover[50:110, 70:130] = 1
    disparity = lfrig.ArrayField(noisy(over(texture(128, 160) / 2, cover, wall, 1.5, -2))).disparity()
    assert np.median(np.abs(disparity + 2)[cover == 0]) < 0.3
    assert np.median(disparity[cover == 1]) == pytest.approx(1.5, abs=0.05)


def test_a_thin_thing_is_kept():
    cover = np.zeros((112, 112))
    cover[:, 55:58] = 1
    views = over(np.full((112, 112, 3), 0.05, np.float32), cover, texture(112, 112), 2, -1)
    across = np.median(lfrig.ArrayField(noisy(views)).disparity(), axis=0)
    assert np.flatnonzero(across > 0.5).tolist() == [55, 56, 57]


def test_pixels_that_straddle_an_outline_go_to_the_side_that_covers_most():
    ys, xs = np.indices((112, 112))
    cover = np.clip(3 - np.abs((xs + 0.37 * ys) % 28 - 14), 0, 1)  # slanted bars, 5 px wide
    field = lfrig.ArrayField(noisy(over(texture(112, 112, 1) / 4, cover, texture(112, 112), 1, -1)))
    error = field.disparity() - np.where(cover > 0.5, 1, -1)
    assert np.mean(error**2) < 0.06
    assert np.mean(np.abs(error[field.confidence() > 0.9]) < 0.3) > 0.98


def test_the_other_views_show_what_lies_behind_a_bar():
    cover, wall = np.zeros((112, 112)), texture(112, 112)
    cover[:, 54:58] = 1
    hidden = over(np.full((112, 112, 3), 0.02, np.float32), cover, wall, 2, -1)
    match = match_views(lambda offset: hidden[2 + offset[0], 2 + offset[1]], 5)
    at_bar = np.s_[8:-8, 54:58]
    assert np.corrcoef(match.behind[0][at_bar].ravel(), wall[at_bar].mean(axis=2).ravel())[0, 1] > 0.95
    assert match.behind[:, 8:-8, 8:40] == pytest.approx(match.guide[:, 8:-8, 8:40], abs=1e-4)


def test_a_slope_is_carried_on_beyond_where_it_is_known():
    ys, xs = np.indices((40, 60), np.float32)
    plane, known = 0.03 * xs - 0.02 * ys, np.where(xs < 30, 1, 1e-9).astype(np.float32)
    areas = Areas(np.ones((3, 40, 60), np.float32), reach=100, texture=0.5)
    assert areas.slanted_mean(plane * (xs < 30), known, stiffness_px=1) == pytest.approx(plane, abs=0.03)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("encoding", ["linear", "srgb"])
def test_whole_numbers_give_the_depth_of_the_same_floats(dtype, encoding):
    stored = lfrig.ArrayField(layered_views(48, 64)).views(dtype)
    whole = lfrig.ArrayField(stored, encoding)
    floats = lfrig.ArrayField(whole.views(), encoding)
    assert np.abs(whole.disparity() - floats.disparity()).mean() < 0.005


@pytest.mark.parametrize("sigma", [0, 0.01])
def test_nothing_to_see_is_a_guess(sigma):
    field = lfrig.ArrayField(noisy(np.full((5, 5, 64, 64, 3), 0.4, np.float32), sigma))
    assert field.confidence().max() < 0.5


def test_a_blank_wall_behind_a_thing_is_a_guess():
    cover = np.zeros((128, 128))
    cover[44:84, 44:84] = 1
    views = over(texture(128, 128), cover, np.full((128, 128, 3), 0.5, np.float32), 1.5, -2)
    confidence = lfrig.ArrayField(noisy(views)).confidence()
    assert np.mean(confidence[:24] < 0.5) > 0.9 and np.median(confidence[cover == 1]) > 0.9


def test_views_of_unequal_brightness_and_a_dark_surround():
    views = layered_views(96, 128) * np.outer(*[[0.7, 0.9, 1, 0.95, 0.8]] * 2)[..., None, None, None]
    lamp = np.pad(plane_views(texture(40, 40), 1), [(0, 0), (0, 0), (80, 80), (80, 80), (0, 0)])
    assert lfrig.ArrayField(views).disparity()[32:64, 40:88] == pytest.approx(1, abs=0.15)
    assert lfrig.ArrayField(lamp).disparity()[90:110, 90:110] == pytest.approx(1, abs=0.15)


def test_tiles_leave_no_seam_and_one_place_can_be_asked_for():
    field = lfrig.ArrayField(plane_views(texture(100, 420)[..., 0], -1.3))
    assert field.disparity_at(419, 0) == pytest.approx(-1.3, abs=0.1)
    assert field.disparity()[8:-8, 8:-8] == pytest.approx(-1.3, abs=0.2)
    with pytest.raises(lfrig.LfrigError, match="outside"):
        field.disparity_at(420, 0)


@given(st.integers(1, 4), st.integers(1, 20), st.integers(1, 20), st.sampled_from([0, 1e-6, 1, 1e4]))
def test_any_size_and_brightness_gives_finite_answers(grid, height, width, gain):
    field = lfrig.ArrayField(gain * np.random.default_rng(0).normal(0.5, 0.5, (grid, grid, height, width)))
    disparity, confidence = field.disparity(), field.confidence()
    assert disparity.shape == confidence.shape == (height, width) and np.abs(disparity).max() < 14
    assert (
        disparity.dtype == confidence.dtype == np.float32 and 0 <= confidence.min() <= confidence.max() <= 1
    )


@pytest.mark.parametrize(
    ("method", "arguments", "name"),
    [
        ("sample", ["x"], "viewpoints"),
        ("sample", [(0, 0)], "viewpoints"),
        ("sample", [[(0, 0)], 1.5], "ys"),
        ("sample", [[(0, 0)], None, None, "text"], "dtype"),
        ("central", ["x"], "grid"),
        ("central", [0], "grid"),
        ("disparity_at", ["x", 1], "x"),
        ("depth_mm", ["x"], "least_confidence"),
    ],
)
def test_wrong_arguments_are_named(method, arguments, name):
    with pytest.raises(lfrig.LfrigError, match=f"`{name}` must be"):
        getattr(lfrig.ArrayField(np.zeros((3, 3, 4, 4))), method)(*arguments)
