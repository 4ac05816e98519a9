"""Bring the outer frames of an A, B, A window to the middle frame's instant.

The outer two share a pattern, so what differs between them is motion alone. Each is moved halfway towards
the other, which makes an error in the flow a slight blur instead of a shift.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lfrig.models import layout
from lfrig.models.definition.pictures import coordinates, look_up, repeat_edges, shortfall, smooth, spread
from lfrig.models.layout import BLOCK_PX


def block_means(frames: Tensor) -> Tensor:
    """(batch, 1, block y, block x): the brightness that the flow is found from."""
    below, beside = (shortfall(extent, BLOCK_PX) for extent in frames.shape[-2:])
    return functional.avg_pool2d(repeat_edges(frames.mean(1, keepdim=True), 0, below, 0, beside), BLOCK_PX)


def estimate_flow(before: Tensor, after: Tensor, rounds: tuple[int, ...]) -> Tensor:
    """(batch, xy, block y, block x) in pixels per frame, from block means: symmetric Lucas-Kanade.

    There are `rounds` at each level of a pyramid, the coarsest first.
    """
    levels = [smooth(torch.cat([before, after], 1).detach(), layout.FIRST_BLUR)]
    while len(levels) < len(rounds):
        levels.insert(0, smooth(levels[0], layout.PYRAMID_BLUR, stride=2))
    flow = torch.zeros_like(levels[0])
    for pair, count in zip(levels, rounds, strict=True):
        flow = functional.interpolate(flow * 2, size=pair.shape[-2:], mode="bilinear")
        for _ in range(count):
            flow = _improve(pair, flow)
    return flow.clamp(-layout.FASTEST_BLOCKS, layout.FASTEST_BLOCKS) * BLOCK_PX


def _improve(pair: Tensor, flow: Tensor) -> Tensor:
    first = look_up(pair[:, :1], -flow[:, None])[:, 0]
    last = look_up(pair[:, 1:], flow[:, None])[:, 0]
    y, x = coordinates(pair)
    inside = ((y > 0) & (y < y[-1]) & (x > 0) & (x < x[-1])).float()
    both = functional.pad(first + last, [1, 1, 1, 1])
    across = (both[..., 1:-1, 2:] - both[..., 1:-1, :-2]) * inside / 4
    down = (both[..., 2:, 1:-1] - both[..., :-2, 1:-1]) * inside / 4
    change = across * flow[:, :1] + down * flow[:, 1:] + (first - last) * layout.STEP_SHARE
    terms = torch.cat([across * across, across * down, down * down, across * change, down * change], 1)
    xx, xy, yy, u, v = smooth(terms, layout.WINDOW_BLUR).unbind(1)
    prior_u, prior_v = smooth(flow, [1 / layout.PRIOR_BLOCKS] * layout.PRIOR_BLOCKS).unbind(1)
    damping = layout.DAMPING + layout.DAMPING_SHARE * (xx + yy)
    xx, yy, u, v = xx + damping, yy + damping, u + damping * prior_u, v + damping * prior_v
    return torch.stack([yy * u - xy * v, xx * v - xy * u], 1) / (xx * yy - xy * xy)[:, None]


def align(before: Tensor, after: Tensor, flow: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the two frames at the middle instant, and the grey difference that remains."""
    flow = spread(flow, BLOCK_PX)[..., : before.shape[-2], : before.shape[-1]]
    early, late = _move(before, -flow), _move(after, flow)
    return (early + late) / 2, (late - early).mean(1, keepdim=True) / 2


def _move(frames: Tensor, flow: Tensor) -> Tensor:
    y, x = coordinates(frames)
    whole = flow.floor()
    weights = _cubic(flow - whole)
    pixels, moved = frames.flatten(2), torch.zeros_like(frames)
    for row in range(4):
        rows = torch.minimum((y + whole[:, 1:] + (row - 1)).clamp(min=0), y[-1]).long() * frames.shape[-1]
        for column in range(4):
            columns = torch.minimum((x + whole[:, :1] + (column - 1)).clamp(min=0), x[-1]).long()
            found = pixels.gather(2, (rows + columns).flatten(2).expand_as(pixels)).view_as(frames)
            moved = moved + found * (weights[row][:, 1:] * weights[column][:, :1])
    return moved


def _cubic(fraction: Tensor) -> list[Tensor]:
    rest = 1 - fraction
    first, last = layout.KEYS * fraction * rest * rest, layout.KEYS * rest * fraction * fraction
    step = fraction * fraction * (3 - 2 * fraction)
    return [first, 1 - step - last, step - first, last]
