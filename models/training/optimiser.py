"""SOAP (Vyas et al. 2024): Adam, in the principal axes of each layer's gradients.

Neighbouring pixels are so alike that plain Adam learns fine detail very slowly.
"""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM, MEMORY = 0.95, 0.99
STEPS_PER_AXES = 100
FIRST_TURNS = (1, 4, 12, 40)  # the axes settle quickly at first
KERNEL_SHARE = 0.5  # of the learning rate


class Optimiser:
    def __init__(self, model: nn.Module, rate: float, dtype: torch.dtype) -> None:
        self._layers = [
            _ConvolutionMatrix(module, dtype)
            for module in model.modules()
            if isinstance(module, nn.Conv2d) and module.weight.requires_grad
        ]
        groups = [
            {"params": [value], "share": 0.4 if name == "patterns" else 0.15}
            for name, value in model.named_parameters()
            if value.requires_grad and not name.endswith((".weight", ".bias"))
        ]
        self._adam = torch.optim.Adam(groups, betas=(0.9, MEMORY), fused=True) if groups else None
        self._model, self._rate = model, rate

    def state(self) -> dict[str, Any]:
        layers = [layer.state for layer in self._layers]
        return {"adam": self._adam and self._adam.state_dict(), "layers": layers}

    def restore(self, state: dict[str, Any]) -> None:
        if self._adam:
            self._adam.load_state_dict(state["adam"])
        for layer, saved in zip(self._layers, state["layers"], strict=True):
            layer.state = saved

    @torch.no_grad()
    def step(self, schedule: float) -> None:
        rate = self._rate * schedule
        if self._adam:
            for group in self._adam.param_groups:
                group["lr"] = rate * group["share"]
            self._adam.step()
        for layer in self._layers:
            layer.step(rate * KERNEL_SHARE)
        self._model.zero_grad()


class _ConvolutionMatrix:
    """A convolution as one matrix, its bias the last column."""

    def __init__(self, layer: nn.Conv2d, dtype: torch.dtype) -> None:
        assert layer.bias is not None
        self._weight, self._bias, self._dtype = layer.weight, layer.bias, dtype
        rows, columns = len(layer.weight), layer.weight[0].numel() + 1
        zeros = layer.weight.new_zeros
        self.state: dict[str, Any] = {
            "steps": 0,
            "mean": zeros(rows, columns),
            "power": zeros(rows, columns),
            "left spread": zeros(rows, rows),
            "right spread": zeros(columns, columns),
            "left": torch.eye(rows).to(layer.weight.device, dtype),
            "right": torch.eye(columns).to(layer.weight.device, dtype),
        }

    def step(self, rate: float) -> None:
        if self._weight.grad is None or self._bias.grad is None:
            return  # this step trained another network
        state, kernel = self.state, self._weight.permute(0, 2, 3, 1)
        count = state["steps"] = state["steps"] + 1
        gradient = torch.cat([self._weight.grad.permute(0, 2, 3, 1).flatten(1), self._bias.grad[:, None]], 1)
        if count < FIRST_TURNS[-1] or count % 4 == 0:
            state["left spread"].addmm_(gradient, gradient.T, beta=0.98)
            state["right spread"].addmm_(gradient.T, gradient, beta=0.98)
        if count % STEPS_PER_AXES == 0 or count in FIRST_TURNS:
            self._turn_axes()
        turned = (state["left"].T @ gradient.to(self._dtype) @ state["right"]).float()
        state["mean"].lerp_(turned, max(1 - MOMENTUM, 1 / count))
        state["power"].lerp_(turned.square_(), max(1 - MEMORY, 1 / count))
        direction = state["mean"] * (state["power"] + 1e-24).rsqrt_()
        update = state["left"] @ direction.to(self._dtype) @ state["right"].T
        kernel.mul_(1 - rate * 0.05).sub_(update[:, :-1].reshape(kernel.shape), alpha=rate)
        self._bias.sub_(update[:, -1], alpha=rate)

    def _turn_axes(self) -> None:
        """One round of power iteration on each side, carrying the moments over to the new axes."""
        state, turns = self.state, []
        for side in ("left", "right"):
            old = state[side].float()
            pulled = state[f"{side} spread"] @ old
            pulled /= pulled.norm() + 1e-30
            order = (old * pulled).sum(0).argsort(descending=True)
            new: Tensor = torch.linalg.qr((pulled + 1e-7 * old)[:, order]).Q
            state[side] = new.to(self._dtype)
            turns.append(old.T @ new)
        left, right = turns
        state["mean"] = left.T @ state["mean"] @ right
        state["power"] = left.square().T @ state["power"] @ right.square()
