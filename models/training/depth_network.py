"""The networks that `lightfield.depth.refining` runs: small U-Nets that weigh each pixel's rivals."""

import warnings
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lfrig.lightfield.depth.clues import PLANES, RIVALS, Source
from lfrig.lightfield.depth.refining import COARSEST_PX
from lfrig.models.definition.tracing import OPSET

_MOST_NUDGE = 0.2  # a change that no rival offers. With more, the network invents relief in plain areas
_FIRST_LOG_WEIGHT, _MOST_LOG_WEIGHT = -3.0, 12.0  # of a rival, where the present disparity has 0


class _Shape(NamedTuple):
    channels: tuple[int, int, int, int]  # at full size, a half, a quarter and an eighth
    residuals_on_way_down: int  # at half size, and again at a quarter


# An import's depth has little time to spare, and a capture's has more to put right.
_SHAPES: dict[Source, _Shape] = {
    "views": _Shape((16, 16, 24, 32), residuals_on_way_down=0),
    "frames": _Shape((24, 32, 48, 48), residuals_on_way_down=1),
}


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, values: Tensor) -> Tensor:
        return torch.relu(self.convolution(values) + values)


def _halving(inputs: int, outputs: int, residuals: int) -> nn.Module:
    blocks = [_Residual(outputs) for _ in range(residuals)]
    return nn.Sequential(nn.Conv2d(inputs, outputs, 2, stride=2), nn.ReLU(), *blocks)


def _doubling(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.Upsample(scale_factor=2, mode="bilinear"))


class DepthNetwork(nn.Module):
    """From the planes of `clues.network_inputs` to a change of disparity and a confidence."""

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.planes, self.rivals = PLANES[source], RIVALS[source]
        (full, half, quarter, eighth), residuals = _SHAPES[source]
        self.first = nn.Conv2d(self.planes, full, 1)
        self.to_half = _halving(full, half, residuals)
        self.to_quarter = _halving(half, quarter, residuals)
        self.to_eighth = _halving(quarter, eighth, residuals=2)
        self.from_eighth, self.at_quarter = _doubling(eighth, quarter), _Residual(quarter)
        self.from_quarter, self.at_half = _doubling(quarter, half), _Residual(half)
        self.from_half, self.at_full = _doubling(half, full), _Residual(full)
        self.last = nn.Conv2d(full, self.rivals + 2, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """Each is (picture, 1, y, x)."""
        full = torch.relu(self.first(planes))
        half = self.to_half(full)
        quarter = self.to_quarter(half)
        quarter = self.at_quarter(quarter + self.from_eighth(self.to_eighth(quarter)))
        half = self.at_half(half + self.from_quarter(quarter))
        full = self.at_full(full + self.from_half(half))
        log_weights, nudge, log_odds = self.last(full).split([self.rivals, 1, 1], 1)

        weights = (log_weights + _FIRST_LOG_WEIGHT).clamp(-_MOST_LOG_WEIGHT, _MOST_LOG_WEIGHT).exp()
        votes = (weights * planes[:, : self.rivals]).sum(1, keepdim=True)
        change = votes / (1 + weights.sum(1, keepdim=True)) + _MOST_NUDGE * torch.tanh(nudge / 2)
        return change, log_odds.sigmoid()

    def save(self, path: Path) -> None:
        """As an ONNX file for pictures of any size."""
        example, outputs = torch.zeros(1, self.planes, COARSEST_PX, COARSEST_PX), ["change", "confidence"]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a newer exporter exists
            torch.onnx.export(
                self,
                (example,),
                path,
                input_names=["planes"],
                output_names=outputs,
                dynamic_axes={name: {2: "height", 3: "width"} for name in ["planes", *outputs]},
                opset_version=OPSET,
                dynamo=False,
            )
