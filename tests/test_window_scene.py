"""The scene that the window opens on."""

import cv2
import numpy as np
import pytest

from lfrig.drivers.simulated import Scene

SHAPE = (390, 520)


def shift_between(first, last, x, y):
    """The (x, y) by which a patch moves, to a quarter of a pixel, by plain search."""
    patch = cv2.getRectSubPix(first, (15, 15), (x, y))
    shifts = [(dx, dy) for dx in np.arange(-9, 9.1, 0.25) for dy in (dx, 0)]
    return min(
        shifts, key=lambda s: np.abs(cv2.getRectSubPix(last, (15, 15), (x + s[0], y + s[1])) - patch).sum()
    )


def test_the_streets_views_show_the_depths_that_it_states():
    scene = Scene.procedural(SHAPE)
    centre, corner, right = (scene.backdrop(view)[..., 1].astype(np.float32) for view in (12, 24, 14))
    places = {
        "church": (244, 165),
        "sign": (358, 172),
        "left": (20, 190),
        "right": (490, 170),
        "road": (300, 380),
    }
    stated = {name: scene.disparity_at(*place) for name, place in places.items()}
    assert stated["church"] < -1.3 and stated["sign"] == pytest.approx(0, abs=1e-6) and stated["road"] > 1.5
    for name, place in places.items():
        moved = -2 * stated[name]
        assert shift_between(centre, corner, *place) == pytest.approx((moved, moved), abs=0.3), name
        assert shift_between(centre, right, *place) == pytest.approx((moved, 0), abs=0.3), name


@pytest.mark.parametrize(("shape", "grid", "depth"), [((8, 8), 2, 1), ((33, 301), 8, 1), ((120, 90), 5, 5)])
def test_the_street_fills_any_sensor_in_every_view(shape, grid, depth):
    scene = Scene.procedural(shape, grid, depth=depth)
    for view in (0, grid**2 - 1):
        picture = scene.backdrop(view)
        assert picture.shape == (*shape, 3) and picture.max(axis=2).min() > 200
    assert scene.sprites[-1].disparity == 2 * depth


def test_what_drifts_in_the_street_never_overlaps_nor_hides_nearer_things():
    scene = Scene.procedural(SHAPE)
    for time in range(9):
        covered = np.zeros(SHAPE, int)
        for sprite in scene.sprites:
            ys, xs = (
                np.nonzero(sprite.planes[3] > 0.5) + np.rint(sprite.corner(time)[::-1]).astype(int)[:, None]
            )
            covered[ys, xs] += 1
            behind = max(scene.disparity_at(x, y) for x, y in zip(xs[::17], ys[::17], strict=True))
            assert behind < sprite.disparity + 0.1
        assert covered.max() == 1
