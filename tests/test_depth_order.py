"""Imported light fields whose axes are both reversed."""

import numpy as np
import pytest
from helpers import layered_views, plane_views, texture

import lfrig
from lfrig.lightfield.depth.occlusion import depth_order


@pytest.mark.parametrize("swapped", [False, True])
def test_both_axes_reversed_are_put_right_on_import(tmp_path, swapped):
    views = layered_views(96, 128, near=0.5, far=-1.5)
    np.save(tmp_path / "right.npy", views)
    np.save(tmp_path / "turned.npy", views[::-1, ::-1].swapaxes(0, int(swapped)))
    assert not lfrig.read_light_field(tmp_path / "right.npy").findings
    turned = lfrig.read_light_field(tmp_path / "turned.npy")
    assert np.array_equal(turned.views(), views) and turned.findings[-1].severity == "corrected"
    assert np.array_equal(
        lfrig.read_light_field(tmp_path / "turned.npy", flip="none").views(), views[::-1, ::-1]
    )


def test_an_import_in_which_nothing_is_hidden_says_that_it_was_not_checked(tmp_path):
    views = plane_views(texture(64, 64), 1.5)
    np.save(tmp_path / "plane.npy", views)
    field = lfrig.read_light_field(tmp_path / "plane.npy")
    assert np.array_equal(field.views(), views) and "could not be checked" in field.warnings[0]


@pytest.mark.parametrize(("grid", "near", "far"), [(3, 2, -1), (4, 0.5, -1.5), (5, 6, -4), (9, 0.4, -0.4)])
def test_the_order_is_found_in_any_grid_and_at_any_depth(grid, near, far):
    views = layered_views(112, 128, grid, near, far)[..., 1]
    assert depth_order(views) == "right"
    assert depth_order(views[::-1, ::-1]) == "inside out"


@pytest.mark.parametrize("reflection_px", [-3, -2, 3])
def test_a_reflection_hides_nothing_and_so_turns_nothing(reflection_px):
    patch = np.zeros((112, 112, 3), np.float32)
    patch[30:80, 30:80] = texture(50, 50, 1)
    views = plane_views(texture(112, 112), 0.5) / 2 + plane_views(patch, reflection_px) / 2
    assert depth_order(views) != "inside out"
