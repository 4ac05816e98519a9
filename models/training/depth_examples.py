"""Procedural scenes, put through the steps that come before the depth networks."""

import numpy as np
from numpy.random import Generator

from lfrig.core.arrays import Array
from lfrig.lightfield.depth.clues import Clues
from lfrig.lightfield.field import ArrayField
from lfrig.lightfield.instrument import Bayer, colour_sites
from lfrig.lightfield.textures import log_uniform
from lfrig.models.decoder import Decoder

_BAYER: Bayer = "RGGB"
_READ_NOISE_ELECTRONS = 8


def clues_of_import(rng: Generator, views: Array) -> Clues:
    """As if the views came from 8-bit files: clean or noisy, and sometimes grey or only the middle nine."""
    if rng.random() < 0.1:
        views = views[1:-1, 1:-1]
    if rng.random() < 0.1:
        views = views[..., 1]
    values = views ** np.float32(1 / rng.uniform(2, 2.3))
    values += rng.standard_normal(views.shape, np.float32) * np.float32(log_uniform(rng, 0.0005, 0.012))
    return ArrayField(np.rint(255 * values.clip(0, 1)).astype(np.uint8), "srgb")._depth_clues()


def clues_of_capture(rng: Generator, views: Array, decoder: Decoder) -> Clues:
    """As if the views were captured on a noisy sensor, usually a colour one, and decoded."""
    light = np.tensordot(decoder.patterns, views, 2) / decoder.patterns[0].size * rng.uniform(0.6, 1.4)
    bayer = _BAYER if rng.random() < 0.9 else None
    frames = light[..., 1].copy()
    if bayer:
        for (row, column), colour in np.ndenumerate(colour_sites(bayer)):
            frames[:, row::2, column::2] = light[:, row::2, column::2, colour]
    electrons = log_uniform(rng, 4000, 40000)
    frames += rng.normal(0, np.sqrt(frames * electrons + _READ_NOISE_ELECTRONS**2)) / electrons
    clues = decoder.decode(frames, bayer=bayer)._depth_clues()
    return clues if rng.random() < 0.9 else clues._replace(flow=None)  # as on a GPU
