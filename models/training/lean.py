"""Lean solvers for mosaics: they leave out the work that adds least to the views.

A live network's first layer holds a third of its weights, and many of its inputs change so little from cell
to cell that it need not read them at all nine taps. Coloured residuals add little to what a mosaic shows.
The weights for both are held at zero, which the kernels notice.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lfrig.models.layout import STEP_CHANNELS
from lfrig.models.training.lessons import Lesson

STEM_SHARE = 0.53
GREY_RESIDUALS = 6
_DAMPING = 0.01  # for inputs that are constant, or copies of others
_SAMPLE_STRIDE = 3


class Leanness:
    """Makes the lesson's solver lean, and keeps it so."""

    def __init__(self, lesson: Lesson) -> None:
        network = lesson.definition.solver(lesson.name).live
        self._stem, self._residual = network.stem.weight, lesson.definition.mixes_of(lesson.name).residual
        self._kept = _pruned(network.stem, lesson.typical_inputs(network))
        self._stem.register_hook(self._kept.mul)  # type: ignore[no-untyped-call,unused-ignore]
        self.restore()

    def restore(self) -> None:
        """After a step of the optimiser."""
        self._stem.data.mul_(self._kept)
        self._residual.data[:] = self._residual.data.mean(1, keepdim=True)
        self._residual.data[..., GREY_RESIDUALS:] = 0


def _pruned(stem: nn.Conv2d, inputs: Tensor) -> Tensor:
    """Zero all but a share of the kernel, and return the mask of what is kept.

    Weights go in groups, of a tap's four neighbouring channels, since the processor skips only those. Each
    time the group goes whose loss the others can best make up for, and they do (Hassibi and Stork 1993).
    """
    outputs, channels, side, _ = stem.weight.shape
    seen = functional.unfold(inputs, side, stride=_SAMPLE_STRIDE).unflatten(1, (channels, -1))
    seen = seen.permute(2, 1, 0, 3).reshape(side * side * channels, -1).double()
    identity = torch.eye(len(seen)).to(seen)
    inverse = torch.linalg.inv(seen @ seen.T / seen.shape[1] + _DAMPING * identity)
    weights = stem.weight.detach().permute(0, 2, 3, 1).flatten(1).double()
    groups = [slice(first, first + STEP_CHANNELS) for first in range(0, len(seen), STEP_CHANNELS)]

    def error_without(group: slice) -> float:
        part = weights[:, group].T
        return float((part * torch.linalg.solve(inverse[group, group], part)).sum())

    kept = torch.ones_like(weights[0])
    for _ in range(len(groups) - max(1, round(STEM_SHARE * len(groups)))):
        group = min(groups, key=error_without)
        making_up = torch.linalg.solve(inverse[group, group], inverse[group])
        weights, inverse = weights - weights[:, group] @ making_up, inverse - inverse[:, group] @ making_up
        kept[group] = 0
        groups.remove(group)
    mask = kept.reshape(1, side, side, channels).permute(0, 3, 1, 2).to(stem.weight)
    stem.weight.data.copy_(weights.reshape(outputs, side, side, channels).permute(0, 3, 1, 2) * mask)
    return mask
