"""The two steps that give a network physics: the deblurring filter, and a moved frame's true samples."""

import numpy as np
import pytest
import torch
from helpers import encode, mosaic, plane_views, psnr, texture

from lfrig.models.catalog import shipped_model
from lfrig.models.definition.pictures import enlarge, lattice_filter
from lfrig.models.definition.sensor import ColourFilters, MovedFilters
from lfrig.models.definition.solver import Mixes
from lfrig.models.kernels import features
from lfrig.models.kernels.render import MixTables
from lfrig.models.layout import LIVE_PLANES
from lfrig.models.training.deblurring import deblurring_taps

INNER = np.s_[..., 30:-30, 30:-30]


@pytest.mark.parametrize(("name", "disparity"), [("static", 3), ("static", -4), ("static-8x8", 2)])
def test_the_filter_recovers_a_plane_at_its_own_disparity_only(name, disparity):
    card, picture = shipped_model(name).card, texture(96, 96)
    grid, patterns = card.recipe.grid, card.distinct_patterns
    coded = encode(plane_views(picture, disparity, grid), patterns)
    frames = np.moveaxis(coded / patterns.mean(axis=(1, 2))[:, None, None, None], -1, 1).astype(
        "f4", order="C"
    )
    taps, truth = deblurring_taps(torch.tensor(card.patterns), grid), np.moveaxis(picture, -1, 0)
    scores = []
    for spacing in (np.full((96, 96), value, np.float32) for value in (disparity, -disparity)):
        defined = lattice_filter(torch.from_numpy(frames)[None], torch.from_numpy(spacing)[None, None], taps)
        scores.append(psnr(defined[0].numpy()[INNER], truth[INNER]))
    blurred = psnr(frames.mean(axis=0)[INNER], truth[INNER])
    assert scores[0] > max(blurred, scores[1]) + 6


@pytest.mark.parametrize("name", ["static", "static-8x8", "static-4", "single"])
def test_the_kernel_deblurs_as_the_definition_does(name):
    """An even grid has no tap at the pixel itself."""
    card = shipped_model(name).card
    taps, stored = deblurring_taps(torch.tensor(card.patterns), card.recipe.grid), card.mixes["pyramid"]
    mixes = Mixes(torch.tensor(stored.flow), torch.tensor(stored.residual), taps)
    frames = np.stack([np.moveaxis(texture(44, 60, seed), -1, 0) for seed in range(len(taps))]).copy()
    prior = np.tile(texture(22, 30)[..., 0] * 8 - 4, (LIVE_PLANES, 1, 1))
    grey = torch.from_numpy(frames)[None].mean(2, keepdim=True)
    defined = mixes.deblurred(grey, enlarge(torch.from_numpy(prior)[None])) - grey.mean(1)
    tables = MixTables(mixes.flow.detach().numpy(), mixes.residual.detach().numpy(), taps.numpy())
    assert np.allclose(features._deblurred(frames, prior, tables), defined[0], atol=0.003)


@pytest.mark.parametrize(("down", "across", "bayer"), [(0, 1, "GRBG"), (1, 0, "GBRG"), (1, 1, "BGGR")])
def test_an_odd_shift_makes_the_sensor_another_bayer_layout(down, across, bayer):
    picture, colour = texture(24, 24), torch.zeros(1)
    odd = torch.tensor([across, down]).float().reshape(1, 1, 2, 1, 1).expand(-1, -1, -1, 24, 24)
    sensor = MovedFilters(colour, odd)
    counted = sensor.sample(torch.from_numpy(picture).float().permute(2, 0, 1)[None, None])
    assert np.allclose(counted[0, 0], mosaic(picture[None], bayer))
    as_rggb = ColourFilters(colour).fill(counted[..., down : down + 22, across : across + 22])
    filled = sensor.fill(counted)[..., down : down + 22, across : across + 22]
    assert torch.allclose(filled[..., 2:-2, 2:-2], as_rggb[..., 2:-2, 2:-2], atol=1e-6)
