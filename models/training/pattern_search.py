"""Starting patterns, from a model that is cheap enough to restart many times.

An untrained network cannot undo a fine code, so patterns trained with it from scratch melt into smooth
halves and stay there. Here the decoder is instead the best linear one, per spatial frequency, for a
textured plane whose disparity is known only roughly.
"""

import torch
from torch import Tensor

from lfrig.lightfield.grid import view_offsets
from lfrig.models.recipe import PAPER_NOISE, Recipe

DISPARITIES = torch.tensor([0.15, 0.4, 0.7, 1.1, 1.6, 2.2, 2.8])
SHARES = torch.tensor([0.2, 0.25, 0.17, 0.13, 0.1, 0.09, 0.06])
DOUBT_PX = 0.06 * (1 + DISPARITIES)
ROUNDS = 70


def turned_pair(patterns: Tensor, grid: int) -> Tensor:
    """The first of (pattern, view), and the same a quarter turn on."""
    first = patterns[0].view(grid, grid)
    return torch.stack([first, first.rot90()]).flatten(1)


def search_patterns(recipe: Recipe) -> Tensor:
    """(pattern, view). Longer runs are worth more restarts."""
    views = recipe.grid**2
    covariance, power = _plane_statistics(recipe.grid, 10_000 // views)
    squared = covariance @ covariance
    noise = (PAPER_NOISE / 1.6) ** 2 * torch.eye(recipe.frames)  # colours share their detail, which helps

    def error(patterns: Tensor) -> Tensor:
        shown = turned_pair(patterns, recipe.grid) if recipe.patterns == "rotated" else patterns
        weights = (shown / views).to(covariance.dtype)
        seen, useful = (weights @ (matrix @ weights.T) for matrix in (covariance, squared))
        explained = torch.einsum("dfab,dfba->df", torch.linalg.inv(seen + noise), useful).real / views
        return torch.dot(SHARES, (power - explained).mean(1).sqrt())

    candidates = []
    for _ in range(min(8, 1 + recipe.steps // 500)):
        patterns = torch.rand(recipe.frames, views, requires_grad=True)
        optimiser = torch.optim.Adam([patterns], 0.1)
        for _ in range(min(ROUNDS, recipe.steps)):
            optimiser.zero_grad()
            error(patterns).backward()
            optimiser.step()
            patterns.data.clamp_(0, 1)
        candidates.append(patterns.detach())
    best = min(candidates, key=lambda patterns: error(patterns).item())
    return turned_pair(best, recipe.grid) if recipe.patterns == "rotated" else best


def _plane_statistics(grid: int, samples: int) -> tuple[Tensor, Tensor]:
    """The views' covariance (disparity, frequency, view, view), and one view's power."""
    frequencies = torch.rand(len(DISPARITIES), samples, 2) - 0.5
    radii = frequencies.norm(dim=-1)
    power = 8e-5 / (radii**2 + 1e-3) ** 1.2 * torch.exp(-((radii / 0.55) ** 2))
    phases = 2 * torch.pi * frequencies @ torch.from_numpy(view_offsets(grid)).T
    apart = phases[..., :, None] - phases[..., None, :]
    disparities = DISPARITIES[:, None] * (1 + 0.15 * torch.randn_like(radii))
    shared = torch.exp(
        1j * apart * disparities[..., None, None] - (apart * DOUBT_PX[:, None, None, None]) ** 2 / 2
    )
    return power[..., None, None] * (shared + 0.01 * torch.eye(grid**2)), power * 1.01
