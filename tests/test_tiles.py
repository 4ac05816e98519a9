"""Large frames are decoded in tiles. Small tiles on small pictures must give what one tile does."""

import numpy as np
import pytest
from helpers import encode, mosaic, plane_views, texture
from hypothesis import given, settings
from hypothesis import strategies as st

import lfrig
from lfrig.models.evaluation import shift
from lfrig.models.kernels import tiles
from lfrig.models.kernels.tiles import Tiling


@settings(max_examples=60)
@given(st.integers(1, 16_384), st.integers(1, 16_384), st.sampled_from([4, 8, 32]), st.integers(0, 100))
def test_tiles_cover_a_picture_once_and_keep_their_margins(height, width, grid_px, margin_px):
    size = (height + -height % grid_px, width + -width % grid_px)
    found = list(Tiling(size, grid_px, margin_px, tiles.TILE_PX))
    assert len({(len(tile.ys), len(tile.xs)) for tile in found}) == 1
    assert len(found[0].ys) * len(found[0].xs) <= tiles.TILE_PX
    assert (len(found) == 1) == (size[0] * size[1] <= tiles.TILE_PX)
    down, across = {(tile.ys, tile.kept_ys) for tile in found}, {(tile.xs, tile.kept_xs) for tile in found}
    assert len(found) == len(down) * len(across)
    for spans, extent in zip((down, across), size, strict=True):
        assert sorted(place for _, kept in spans for place in kept) == list(range(extent))
        for read, kept in spans:
            assert read.start % grid_px == read.stop % grid_px == kept.start % 2 == 0
            assert 0 <= read.start <= max(kept.start - margin_px, 0)
            assert min(kept.stop + margin_px, extent) <= read.stop <= extent


def colour_frames(decoder, height, width, disparity):
    """A wall near focus, and before it a bar at that disparity. Every seam crosses both."""
    bar = np.zeros((height, width), np.float32)
    bar[height // 3 :, width // 6 :] = 1
    bar = plane_views(bar, disparity)[..., None]
    views = bar * plane_views(texture(height, width, 1, grain=3), disparity)
    views += (1 - bar) * plane_views(texture(height, width, 2), -1)
    frames = encode(views, decoder.patterns, 0.003).astype(np.float32)
    if decoder.recipe.timing == "v-shape":
        frames = np.stack([shift(frame, 7 * time, -4 * time) for time, frame in enumerate(frames, -1)])
    return frames


def worst_stripe(difference):
    """The largest root mean square in four rows or columns of (view, y, x[, rgb]), as at a seam."""
    squares = np.square(difference).reshape(*difference.shape[:3], -1).mean(axis=(0, 3))
    return max(np.convolve(squares.mean(axis), np.ones(4) / 4).max() for axis in (0, 1)) ** 0.5


@pytest.mark.parametrize(
    ("name", "sensor", "size", "tile_px", "disparity"),
    [
        ("static", "GBRG", (185, 187), 128 * 128, 11),  # two by two tiles
        ("static", "grey", (31, 600), 32 * 144, 4),  # the half-size level has two as well
        ("dynamic", "GRBG", (317, 61), 192 * 64, -8),
        ("static", "colour", (59, 251), 64 * 192, 6),  # with the twin, and blended with the pyramid
        ("dynamic", "colour", (251, 59), 64 * 192, 2),
    ],
)
def test_tiles_change_less_than_rounding_does(name, sensor, size, tile_px, disparity, monkeypatch):
    decoder = lfrig.load_decoder(name)
    frames, bayer = colour_frames(decoder, *size, disparity), None
    if sensor == "grey":
        frames = frames.mean(axis=3)
    elif sensor != "colour":
        frames, bayer = mosaic(frames, sensor), sensor

    def looks(scale=1.0):
        field = decoder.decode(frames * np.float32(scale), bayer=bayer, leak=0.02)
        return field.sample([(0, 0), (4, 4), (0, 3), (2, 2)]) / scale, field._flow_disparity()[None]

    # A slight change of brightness makes the networks round otherwise.
    whole, rounded_otherwise = looks(), looks(1.001)
    monkeypatch.setattr(tiles, "MOST_UNTILED_PX", tile_px)
    monkeypatch.setattr(tiles, "TILE_PX", tile_px)
    for tiled, expected, other in zip(looks(), whole, rounded_otherwise, strict=True):
        assert 0 < worst_stripe(tiled - expected) < worst_stripe(other - expected)
