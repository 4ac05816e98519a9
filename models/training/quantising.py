"""Choose the ranges for 8-bit inference."""

from collections.abc import Mapping

import torch
from torch import Tensor, fx

from lfrig.models.graphs import Range

SHARES = torch.linspace(0.1, 1, 19)


@torch.no_grad()
def choose_ranges(traced: fx.GraphModule, names: Mapping[object, str], inputs: Tensor) -> dict[str, Range]:
    """For each activation, the range that loses least between rounding and clipping."""
    ranges = {}

    class Recorder(fx.Interpreter):
        def run_node(self, n: fx.Node) -> Tensor:
            value: Tensor = super().run_node(n)
            ranges[names[n]] = _best_range(value.flatten(1)[:, :: max(1, value.numel() // 300_000) | 1])
            return value

    Recorder(traced).run(inputs)
    return ranges


def _best_range(patches: Tensor) -> Range:
    """Each patch's loss counts against its own strength, as in training, so a few harsh ones do not rule."""
    weights = 1 / (patches.std(1) + 1e-6)

    def loss(span: Range) -> float:
        clipping = (patches - patches.clamp(*span)).square().mean(1)
        return float(((clipping + (span[1] - span[0]) ** 2 / (12 * 255**2)).sqrt() * weights).sum())

    low, high = patches.min().item(), patches.max().item()
    return min(((low * share, high * share) for share in SHARES.tolist()), key=loss)
