"""Prepare a trained trunk for 8-bit inference."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, fx, nn

from lfrig.models.graphs import Range, step_and_zero

# The activations around the gates, where nearly all that rounding costs is lost.
SENSITIVE = {"stem", "after_second", "add_1", "gate", "mul", "up", "add_2", "add_4"}
SHARES = torch.linspace(0.1, 1, 19)


def trace(network: nn.Module, stage: str) -> tuple[fx.GraphModule, dict[object, str]]:
    """The network as steps that share its parameters, and the name of each step's result."""
    traced = fx.symbolic_trace(network)
    steps = list(traced.graph.nodes)
    names: dict[object, str] = {step: f"{stage}.{step.name}" for step in steps}
    names[steps[0]], names[steps[-1].args[0]] = f"{stage}.input", f"{stage}.output"
    return traced, names


def rounding(network: nn.Module, stage: str, ranges: Mapping[str, Range]) -> Callable[[Tensor], Tensor]:
    """The network with its activations rounded as at inference, so that training can allow for that."""
    traced, names = trace(network, stage)

    class Rounder(fx.Interpreter):
        def run_node(self, n: fx.Node) -> Tensor:
            value: Tensor = super().run_node(n)
            if n.name not in SENSITIVE:
                return value
            step, zero = step_and_zero(ranges[names[n]])
            value = nn.functional.hardtanh(value, -zero * step, (255 - zero) * step)
            value.data.div_(step).round_().mul_(step)  # unseen by the gradient
            return value

    return Rounder(traced).run


@torch.no_grad()
def choose_ranges(traced: fx.GraphModule, names: Mapping[object, str], inputs: Tensor) -> dict[str, Range]:
    """For each activation, the range that loses least between rounding and clipping."""
    ranges = {}

    class RangeObserver(fx.Interpreter):
        def run_node(self, n: fx.Node) -> Tensor:
            value: Tensor = super().run_node(n)
            ranges[names[n]] = _best_range(value.flatten(1)[:, :: max(1, value.numel() // 300_000) | 1])
            return value

    RangeObserver(traced).run(inputs)
    return ranges


def _best_range(patches: Tensor) -> Range:
    """Each patch's loss counts against its own strength, as in training, so a few harsh ones do not rule."""
    weights = 1 / (patches.std(1) + 1e-6)

    def loss(span: Range) -> float:
        clipping = (patches - patches.clamp(*span)).square().mean(1)
        return float(((clipping + (span[1] - span[0]) ** 2 / (12 * 255**2)).sqrt() * weights).sum())

    low, high = patches.min().item(), patches.max().item()
    return min(((low * share, high * share) for share in SHARES.tolist()), key=loss)


def choose_plane_limits(outputs: Tensor) -> list[float]:
    """How far from zero each plane of (patch, 4 × plane, y, x) is worth representing."""
    planes = outputs.unflatten(1, (-1, 4)).flatten(2)[..., ::3].transpose(0, 1)
    return [1.25 * _best_range(torch.cat([plane, -plane], 1))[1] + 1e-3 for plane in planes]
