"""Between full colour and a sensor's one number per pixel. Mosaics are RGGB here."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from lfrig.models.definition.pictures import coordinates, mirror

# Malvar, He and Cutler 2004, in sixteenths: the colours that a pixel lacks, from the 5×5 around it.
_GREEN = [[0, 0, -2, 0, 0], [0, 0, 4, 0, 0], [-2, 4, 8, 4, -2], [0, 0, 4, 0, 0], [0, 0, -2, 0, 0]]
_BESIDE = [[0, 0, 1, 0, 0], [0, -2, 0, -2, 0], [-2, 8, 10, 8, -2], [0, -2, 0, -2, 0], [0, 0, 1, 0, 0]]
_DIAGONAL = [[0, 0, -3, 0, 0], [0, 4, 0, 4, 0], [-3, 0, 12, 0, -3], [0, 4, 0, 4, 0], [0, 0, -3, 0, 0]]


def _cell_filters() -> Tensor:
    """(12, 1, 6, 6): red, green and blue at the four pixels of a cell."""
    green, beside, diagonal = (torch.tensor(taps) / 16 for taps in (_GREEN, _BESIDE, _DIAGONAL))
    own = functional.pad(torch.ones(1, 1), [2] * 4)
    by_colour = [
        [own, beside, beside.T, diagonal],
        [green, own, own, green],
        [diagonal, beside.T, beside, own],
    ]
    placed = [
        functional.pad(taps, [site % 2, 1 - site % 2, site // 2, 1 - site // 2])
        for colour in by_colour
        for site, taps in enumerate(colour)
    ]
    return torch.stack(placed)[:, None]


_FILTERS = _cell_filters()
_PIXEL_FILTERS = torch.tensor([_GREEN, _BESIDE, list(zip(*_BESIDE, strict=True)), _DIAGONAL])[:, None] / 16


@dataclass(frozen=True)
class ColourFilters:
    mono: Tensor  # per picture of the batch: 1 without colour filters, else 0

    def sample(self, frames: Tensor) -> Tensor:
        """What each pixel counts of frames in full colour."""
        filters = self._filters(frames)
        weights = filters + (1 / 3 - filters) * self._per_frame
        return (frames * weights).sum(2, keepdim=True)

    def fill(self, frames: Tensor) -> Tensor:
        """Full colour by linear interpolation. It keeps every sample, so `sample` undoes it."""
        cells = functional.conv2d(mirror(frames.flatten(0, 1), 2, 2, 2, 2), _FILTERS.to(frames), stride=2)
        colours = functional.pixel_shuffle(cells, 2)
        colours = colours.reshape(frames.shape[0], frames.shape[1], 3, frames.shape[3], frames.shape[4])
        return colours + (frames - colours) * self._per_frame

    def _filters(self, frames: Tensor) -> Tensor:
        """(..., rgb, y, x): 1 for the colour of each pixel's filter."""
        y, x = coordinates(frames)
        colour = y % 2 + x % 2
        return torch.stack([colour == 0, colour == 1, colour == 2]).float()

    @property
    def _per_frame(self) -> Tensor:
        return self.mono[:, None, None, None, None]

    @staticmethod
    def interpolate(mosaics: Tensor) -> Tensor:
        """Full colour from each colour's own nearest samples alone."""
        y, x = coordinates(mosaics)
        colour = y % 2 + x % 2
        apart = mosaics[0] * torch.stack([colour == 0, colour == 1, colour == 2]).float()
        square, cross = [[1, 2, 1], [2, 4, 2], [1, 2, 1]], [[0, 1, 0], [1, 4, 1], [0, 1, 0]]
        filters = mosaics.new_tensor([square, cross, square])[:, None] / 4
        return functional.conv2d(mirror(apart, 1, 1, 1, 1), filters, groups=3)[None]


@dataclass(frozen=True)
class MovedFilters(ColourFilters):
    """The sensor as frames that were moved see it: an odd shift puts other filters on each pixel."""

    odd: Tensor  # (batch, frame, xy, y, x): 1 where the shift is odd, else 0

    def fill(self, frames: Tensor) -> Tensor:
        red, in_red_row, in_blue_row, blue = self._sites(frames)
        filtered = functional.conv2d(mirror(frames.flatten(0, 1), 2, 2, 2, 2), _PIXEL_FILTERS.to(frames))
        filtered = filtered.reshape(frames.shape[0], frames.shape[1], 4, frames.shape[3], frames.shape[4])
        green, beside, upright, diagonal = filtered.split(1, 2)
        reds = red * frames + in_red_row * beside + in_blue_row * upright + blue * diagonal
        greens = (red + blue) * green + (in_red_row + in_blue_row) * frames
        blues = blue * frames + in_blue_row * beside + in_red_row * upright + red * diagonal
        colours = torch.cat([reds, greens, blues], 2)
        return colours + (frames - colours) * self._per_frame

    def _filters(self, frames: Tensor) -> Tensor:
        red, in_red_row, in_blue_row, blue = self._sites(frames)
        return torch.cat([red, in_red_row + in_blue_row, blue], 2)

    def _sites(self, frames: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Where the filter is red, green in a red row, green in a blue row, and blue."""
        y, x = coordinates(frames)
        blue_column, blue_row = (x % 2 - self.odd[:, :, :1]).abs(), (y % 2 - self.odd[:, :, 1:]).abs()
        blue = blue_row * blue_column
        return (1 - blue_row) * (1 - blue_column), blue_column - blue, blue_row - blue, blue
