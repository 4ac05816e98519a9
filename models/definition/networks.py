"""The networks. They use only operations that ONNX Runtime runs in 8 bits."""

import itertools
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, scale: float = 1.0) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)
    nn.init.normal_(layer.weight, std=scale * (inputs * size * size) ** -0.5)
    assert layer.bias is not None
    nn.init.zeros_(layer.bias)
    return layer


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = conv(width, width, scale=1.4), conv(width, width, scale=0.3)

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(x, self.second(torch.relu(self.first(x))))


class Trunk(nn.Module):
    """A gated U-Net. Given the disparity the best decoder is a linear filter; the gates choose it."""

    def __init__(
        self, inputs: int, outputs: int, fine: int, middle: int, roomy: bool, deep: bool = True
    ) -> None:
        """A `roomy` trunk first mixes its many inputs down, and has a 3×3 layer after the gates.

        A `deep` one has two blocks, not one, before its gates.
        """
        super().__init__()
        self.stem = conv(inputs, fine, 1 if roomy else 3)
        self.filters = conv(fine, fine) if roomy else nn.Identity()
        self.probe = conv(fine, fine, 1)
        self.down = conv(fine, middle, 2, 2, 1.4)
        self.before, self.after = Block(middle), Block(middle) if deep else nn.Identity()
        self.up = conv(middle, 4 * fine, 1, scale=0.5)
        self.gate = conv(middle, 4 * fine, 1, scale=0.5)
        self.mix = conv(fine, fine, 3 if roomy else 1)
        self.head = conv(fine, outputs, 1, scale=0.05)

    def forward(self, features: Tensor) -> Tensor:
        linear = self.stem(features)
        fine = torch.relu(self.probe(linear))
        middle = self.after(self.before(self.down(fine)))
        gated = self.filters(linear) * unfold_cells(self.gate(middle)) + unfold_cells(self.up(middle))
        return self.head(gated + torch.relu(self.mix(gated + fine)))  # type: ignore[no-any-return]


def unfold_cells(x: Tensor) -> Tensor:
    """ONNX's DepthToSpace, which unlike `pixel_shuffle` moves whole runs of channels."""
    batch, channels, height, width = x.shape
    cells = x.permute(0, 2, 3, 1).reshape(batch, height, width, 2, channels // 2)
    return cells.transpose(2, 3).reshape(batch, 2 * height, 2 * width, channels // 4).permute(0, 3, 1, 2)


torch.fx.wrap("unfold_cells")


class PaperNetwork(nn.Module):
    """Inagaki et al. 2018: widen the frames to all views linearly, then refine. One colour at a time."""

    def __init__(self, widen: Sequence[nn.Conv2d], refine: Sequence[nn.Conv2d]) -> None:
        super().__init__()
        self.widen = nn.Sequential(*widen)
        self.refine = nn.Sequential(
            *(part for layer in refine[:-1] for part in (layer, nn.ReLU())), refine[-1]
        )

    @classmethod
    def for_frames(cls, frames: int, views: int) -> "PaperNetwork":
        widths = [frames, max(frames, views // 5), views // 2, views]  # the release has 2, 5, 12, 25
        hidden = [conv(inputs, 64, scale=1.4) for inputs in [views] + [64] * 18]
        return cls(
            [conv(a, b, 5) for a, b in itertools.pairwise(widths)], [*hidden, conv(64, views, scale=0.05)]
        )

    @classmethod
    def shaped_as(cls, weights: Mapping[str, Tensor]) -> "PaperNetwork":
        def layers(part: str) -> list[nn.Conv2d]:
            shapes = [
                value.shape for name, value in weights.items() if name.startswith(part) and value.ndim == 4
            ]
            return [conv(inputs, outputs, size) for outputs, inputs, size, _ in shapes]

        return cls(layers("widen"), layers("refine"))

    def forward(self, frames: Tensor) -> Tensor:
        tentative = self.widen(frames)
        return torch.add(tentative, self.refine(tentative))
