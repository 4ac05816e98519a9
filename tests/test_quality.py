"""What every shipped decoder scores on fixed procedural scenes. New weights must bring new figures."""

import numpy as np
import pytest
from helpers import encode, layered_views, mosaic, psnr, region_views, texture

import lfrig
from lfrig.models.catalog import shipped_model, shipped_names
from lfrig.models.evaluation import shift
from lfrig.models.kernels.network import session

# PSNR in dB: two layers as mosaics, the same in full colour, and a deep plane as mosaics.
PINNED_DB = {
    "dynamic": (30.9, 32.9, 27.7),
    "dynamic-8x8": (27.6, 30.0, 20.8),
    "dynamic-live": (29.7, 31.0, 26.0),
    "rotated": (31.0, 33.3, 24.1),
    "single": (21.0, 21.1, 16.7),
    "static": (31.6, 33.7, 27.8),
    "static-4": (32.6, 35.8, 25.2),
    "static-8x8": (28.2, 30.5, 20.9),
    "static-live": (30.1, 32.2, 26.1),
}
TOLERANCE_DB = 0.3  # processors round the weights differently


def scores(name):
    decoder = lfrig.Decoder(shipped_model(name))
    layers = layered_views(96, 96, decoder.recipe.grid)
    plane = region_views(texture(96, 96), 5, decoder.recipe.grid)
    found = []
    for truth, bayer in ((layers, "RGGB"), (layers, None), (plane, "RGGB")):
        frames = encode(truth, decoder.patterns, 0.003).astype(np.float32)
        if decoder.recipe.timing == "v-shape":  # an odd speed is the hardest for a mosaic
            frames = np.stack([shift(frame, time, 2 * time) for time, frame in enumerate(frames, -1)])
        views = decoder.decode(mosaic(frames, bayer) if bayer else frames, bayer=bayer).views()
        found.append(psnr(views, truth))
    return found


@pytest.mark.parametrize("name", shipped_names())
@pytest.mark.parametrize("own_kernels", [True, False])
def test_each_decoder_keeps_its_quality(name, own_kernels, monkeypatch):
    monkeypatch.setattr(session, "prefers_own_kernels", lambda: own_kernels)
    assert scores(name) == pytest.approx(PINNED_DB[name], abs=TOLERANCE_DB)
