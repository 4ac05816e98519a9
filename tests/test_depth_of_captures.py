"""Disparity and confidence of decoded light fields."""

import numpy as np
import pytest
from helpers import encode, layered_views, mosaic, plane_views, region_views, texture
from hypothesis import given
from hypothesis import strategies as st

import lfrig

MIDDLE = np.s_[..., 24:-24, 24:-24, :]


def decoded(views, name="static-live", gains=1):
    decoder = lfrig.load_decoder(name)
    frames = mosaic(encode(views, decoder.patterns, noise=0.003), "GRBG")
    return decoder.decode(frames * np.reshape(gains, (-1, 1, 1)), bayer="GRBG")


@pytest.mark.parametrize("disparity", [-8, -2.6, 0.5, 8])
def test_a_textured_plane_is_measured_within_two_percent(disparity):
    field = decoded(region_views(texture(192, 192), disparity)[MIDDLE])
    field.geometry = lens = lfrig.Geometry.from_lens(25, 1.4, 6.45, 500)
    assert np.nanmedian(field.depth_mm()) == pytest.approx(float(lens.distance_mm(disparity)), rel=0.02)
    assert np.median(np.abs(field.disparity() - disparity)) < 0.2


@pytest.mark.parametrize("name", ["static", "static-live"])
def test_what_is_sure_is_right_and_is_most_of_a_textured_scene(name):
    field, truth = decoded(layered_views(160, 192, near=1.5, far=-1), name), np.full((160, 192), -1.0)
    truth[40:-40, 48:-48] = 1.5
    assert field.disparity_at(96, 80) == pytest.approx(1.5, abs=0.1)
    sure = field.confidence() > 0.9
    assert sure.mean() > 0.7 and np.mean(np.abs(field.disparity() - truth)[sure] < 0.3) > 0.95


def test_a_faint_wall_is_not_taken_to_be_in_focus_even_if_the_light_wavers():
    wall = 0.5 + 0.05 * (texture(192, 192) - 0.45)
    assert np.median(decoded(plane_views(wall, -2.5), gains=(1, 1.005)).disparity()) == pytest.approx(
        -2.5, abs=0.4
    )


@pytest.mark.parametrize("name", ["static", "static-live"])
def test_a_blank_wall_is_a_guess(name):
    assert np.mean(decoded(np.full((5, 5, 96, 96, 3), 0.5), name).confidence() < 0.5) > 0.95


@pytest.mark.parametrize("phase", [0, 1])
def test_motion_and_leakage_are_not_taken_for_depth(phase):
    decoder, views = lfrig.load_decoder("dynamic-live"), plane_views(texture(176, 176), 2)
    patterns = decoder.patterns[[phase, 1 - phase, phase]]
    frames = np.concatenate(
        [encode(np.roll(views, (t, -2 * t), (2, 3)), patterns[[t + 1]], 0.002) for t in (-1, 0, 1)]
    )[MIDDLE]
    frames += 0.1 * (frames[0] + frames[1]) / 2
    field = decoder.decode(frames, phase, leak=0.1 / 1.1)
    frames[:] = 0  # a camera reuses its buffers
    assert np.percentile(np.abs(field.disparity() - 2), 80) < 0.2


@given(
    st.integers(2, 40), st.integers(2, 40), st.sampled_from([None, "BGGR"]), st.sampled_from([0, 1e-5, 50])
)
def test_any_size_and_brightness_gives_finite_answers(height, width, bayer, gain):
    frames = gain * np.random.default_rng(0).random((3, height, width))
    field = lfrig.load_decoder("dynamic-live").decode(frames, bayer=bayer)
    disparity, confidence = field.disparity(), field.confidence()
    assert disparity.shape == confidence.shape == (height, width) and np.isfinite(disparity).all()
    assert (
        disparity.dtype == confidence.dtype == np.float32 and 0 <= confidence.min() <= confidence.max() <= 1
    )
