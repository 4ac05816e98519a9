"""The filter that undoes the patterns' blur.

A plane at disparity d shows in a frame as one copy per view, on a square lattice of spacing d. So the filter
that undoes this has its taps on that lattice too, and they are the same for every d.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lfrig.models.definition.decoder import Definition

EXTRA_TAPS = 2  # beyond the views, at each side
NOISE_SHARE = 0.01  # frequencies that the patterns pass with less power than this are given up


def fit_deblurring(definition: Definition) -> None:
    """Give the pyramid the taps for the patterns as they are now."""
    if "coarse" in definition.solvers:
        definition.mixes_of("coarse").deblurring = deblurring_taps(
            definition.passed(), definition.recipe.grid
        )


@torch.no_grad()
def deblurring_taps(patterns: Tensor, grid: int) -> Tensor:
    """(pattern, row, column): the Wiener filter for (pattern, view) transmittances."""
    count, side = len(patterns), grid + 2 * EXTRA_TAPS
    weights = (patterns / patterns.sum(1, keepdim=True)).reshape(count, 1, grid, grid)
    each_tap = torch.eye(side**2, device=patterns.device).reshape(-1, 1, side, side)
    # Row by row: what one tap of one frame makes of a single point in the scene.
    responses = functional.conv2d(each_tap, weights, padding=grid - 1).transpose(0, 1)
    responses = responses.reshape(count * side**2, -1)
    noise = NOISE_SHARE * torch.eye(len(responses), device=patterns.device)
    at_the_point = responses[:, responses.shape[1] // 2]
    taps: Tensor = torch.linalg.solve_ex(responses @ responses.T + noise, at_the_point).result
    return (taps / taps.sum()).reshape(count, side, side)
