"""Muon for convolution kernels, Adam for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Optimiser:
    """Muon steps along the orthogonalised momentum, which suits short runs better than Adam."""

    def __init__(self, named: Iterable[tuple[str, nn.Parameter]], rate: float, dtype: torch.dtype) -> None:
        trained = {name: value for name, value in named if value.requires_grad}
        self.kernels = [value for name, value in trained.items() if value.ndim == 4 and ".head." not in name]
        self.momenta = [torch.zeros_like(kernel) for kernel in self.kernels]
        self.rate, self.dtype = rate, dtype
        shares = {
            name: 0.3 if name == "patterns" else 0.1
            for name, value in trained.items()
            if all(value is not kernel for kernel in self.kernels)
        }
        groups = [{"params": [trained[name]], "share": share} for name, share in shares.items()]
        self.adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)

    def state(self) -> dict[str, Any]:
        return {"adam": self.adam.state_dict(), "momenta": self.momenta}

    def restore(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state["adam"])
        self.momenta = state["momenta"]

    @torch.no_grad()
    def step(self, schedule: float) -> None:
        rate = self.rate * schedule
        for group in self.adam.param_groups:
            group["lr"] = rate * group["share"]
        self.adam.step()
        self.adam.zero_grad()
        for kernel, momentum in zip(self.kernels, self.momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 0.05)
            direction = kernel.grad.lerp_(momentum, 0.95).permute(0, 2, 3, 1)
            update = _orthogonalise(direction.flatten(1).to(self.dtype)).reshape(direction.shape)
            kernel.mul_(1 - rate * 0.02).sub_(update.permute(0, 3, 1, 2), alpha=rate)
            kernel.grad = None


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that push every singular value towards one."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x
