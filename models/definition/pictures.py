"""Small operations on pictures. All of them trace to graphs that take any size."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lfrig.models.layout import ROOT_TOE


class Crop(NamedTuple):
    """The rows and columns of a part of a picture."""

    ys: Tensor
    xs: Tensor

    def moved(self, down: int, across: int) -> "Crop":
        return Crop(self.ys + down, self.xs + across)

    def of(self, pictures: Tensor) -> Tensor:
        return pictures.index_select(-2, self.ys).index_select(-1, self.xs)


def to_root(light: Tensor) -> Tensor:
    """Nearly the square root: shot noise is then even, and errors count about as they do in sRGB."""
    return light / ((light.abs() + ROOT_TOE**2).sqrt() + ROOT_TOE)


def from_root(root: Tensor) -> Tensor:
    return root * (root.abs() + 2 * ROOT_TOE)


def ramp(values: Tensor, span: tuple[float, float]) -> Tensor:
    """Rises from 0 to 1 as the values' size crosses `span`."""
    return ((values.abs() - span[0]) / (span[1] - span[0])).clamp(0, 1)


def mirror(pictures: Tensor, top: int, bottom: int, left: int, right: int) -> Tensor:
    """Pad by any amount with reflections about the edge pixels, which keep a mosaic's colours in step."""
    for axis, before, after in ((-2, top, bottom), (-1, left, right)):
        places = torch.arange(-before, pictures.shape[axis] + after, device=pictures.device).abs()
        period = torch.full_like(places, 2) * (pictures.shape[axis] - 1)
        places = places % period.clamp(min=1)
        pictures = pictures.index_select(axis, torch.minimum(places, period - places))
    return pictures


def repeat_edges(pictures: Tensor, top: int, bottom: int, left: int, right: int) -> Tensor:
    for axis, before, after in ((-2, top, bottom), (-1, left, right)):
        places = torch.arange(-before, pictures.shape[axis] + after, device=pictures.device)
        last = torch.ones_like(places) * (pictures.shape[axis] - 1)
        pictures = pictures.index_select(axis, torch.minimum(places.clamp(min=0), last))
    return pictures


def shortfall(extent: int, multiple: int) -> int:
    return (multiple - extent % multiple) % multiple


def smooth(pictures: Tensor, taps: list[float], stride: int = 1) -> Tensor:
    """Filter along both axes, with mirrored edges."""
    reach, channels = len(taps) // 2, int(pictures.shape[1])
    row = pictures.new_tensor(taps).expand(channels, 1, 1, -1)
    padded = mirror(pictures, reach, reach, reach, reach)
    across = functional.conv2d(padded, row, stride=(1, stride), groups=channels)
    return functional.conv2d(across, row.transpose(2, 3), stride=(stride, 1), groups=channels)


def halve(frames: Tensor) -> Tensor:
    return functional.avg_pool3d(frames, (1, 2, 2))


def shrinking(frames: Tensor, count: int) -> list[Tensor]:
    """The frames and their halves, the smallest first."""
    return [*shrinking(halve(frames), count - 1), frames] if count > 1 else [frames]


def enlarge(pictures: Tensor, factor: int = 2) -> Tensor:
    return functional.interpolate(pictures, scale_factor=float(factor), mode="bilinear")


def spread(cells: Tensor, factor: int = 2) -> Tensor:
    """Give every pixel its cell's value."""
    return functional.interpolate(cells, scale_factor=float(factor))


def coordinates(pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel's y, as a column, and x, as a row."""
    y, x = (torch.arange(pictures.shape[axis], device=pictures.device).float() for axis in (-2, -1))
    return y[:, None], x


def look_up(pictures: Tensor, shifts: Tensor, window: Crop | None = None) -> Tensor:
    """(batch, channel, shift, y, x): the pictures at each pixel plus (batch, shift, xy, y, x), bilinearly."""
    y, x = coordinates(pictures)
    extent = torch.stack([x[-1], y[-1, 0]])[:, None, None] + 1
    if window:
        y, x = window.ys.float()[:, None], window.xs.float()
    still = (torch.stack([x + 0 * y, y + 0 * x]) * 2 + 1) / extent - 1
    grid = torch.addcmul(still, shifts, 2 / extent).flatten(3).transpose(2, 3)
    found = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
    return found.reshape(pictures.shape[0], pictures.shape[1], shifts.shape[1], -1, x.shape[0])


def lattice_filter(frames: Tensor, spacing: Tensor, taps: Tensor) -> Tensor:
    """(batch, channel, y, x): all frames through their (frame, row, column) taps, `spacing` pixels apart.

    Going along rows first, and then down columns, takes a sixth of the lookups.
    """
    batch, _, channels, height, width = frames.shape
    side = int(taps.shape[-1])
    steps = ((side - 1) / 2 - torch.arange(side).to(spacing))[:, None, None] * spacing
    still = torch.zeros_like(steps)
    along = look_up(frames.transpose(1, 2).flatten(1, 2), torch.stack([steps, still], 2))
    rows = mix(taps.transpose(0, 1).flatten(1), along.reshape(batch, channels, -1, height, width))
    down = torch.stack([still, steps], 2).flatten(0, 1)[:, None]
    return (
        look_up(rows.transpose(1, 2).flatten(0, 1), down).reshape(batch, side, channels, height, width).sum(1)
    )


def mix(matrix: Tensor, pictures: Tensor) -> Tensor:
    """Each row of the matrix weighs the channels of (..., channel, y, x)."""
    mixed = matrix @ pictures.flatten(-2)
    return mixed.reshape(*mixed.shape[:-1], pictures.shape[-2], pictures.shape[-1])
