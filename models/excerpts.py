"""Decoding only a portion of the frames: a window of them, perhaps at a lower resolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import DTypeLike

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.depth.coded import CELL_PX
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.portion import Portion
from lfrig.models.decoder import Decoder
from lfrig.models.kernels.shrinking import FrameReader, at_middle_instant, halved, shrink
from lfrig.models.layout import LAYOUTS

MARGIN_PX = 64  # decoded around a window, so that its edge looks as it does in the whole
FEWEST_SHRUNK_PX = 16  # a side. Smaller windows get a smaller step


@dataclass(frozen=True)
class Excerpt:
    """What is read from frames of one kind to decode a portion of them."""

    shown: Portion  # that the light field covers
    read: Portion  # the same with a margin, and perhaps twice as fine
    bayer: Bayer | None
    in_colour: bool

    @classmethod
    def for_portion(
        cls, wanted: Portion, shape: tuple[int, ...], bayer: Bayer | None, decoder: Decoder
    ) -> "Excerpt | None":
        """One that shows all of `wanted` that lies within frames of `shape`, at least as finely.

        None where the whole frames are to be decoded at full resolution.
        """
        height, width = shape[:2]
        ys, xs = _clipped(wanted.ys, height), _clipped(wanted.xs, width)
        if not (ys and xs):
            return None
        step = 1 if decoder.on_gpu else wanted.step
        while step > 1 and min(len(ys), len(xs)) < FEWEST_SHRUNK_PX * step:
            step //= 2
        # Both start on the grids of the whole frames: that of depth's cells, and that of the networks.
        cell_px, grid_px = CELL_PX * step, LAYOUTS["mosaic"].alignment_px
        shown = Portion(_grown(ys, 0, cell_px, height), _grown(xs, 0, cell_px, width), step)
        # Undoing motion costs 4 dB or more at a quarter of the size, so there it is done at twice that.
        read_step = step // 2 if step > 2 and decoder.recipe.timing == "v-shape" else step
        read_ys, read_xs = _grown(ys, MARGIN_PX, grid_px, height), _grown(xs, MARGIN_PX, grid_px, width)
        read = Portion(read_ys, read_xs, read_step)
        if read == Portion.whole(shape):
            return None
        return cls(shown, read, bayer, in_colour=bool(bayer) or len(shape) == 3)

    def cut(self, read: FrameReader) -> Floats:
        """What `decode` needs of one frame."""
        ys, xs = self.read.ys, self.read.xs
        if self.read.step == 1:
            return read(slice(ys.start, ys.stop), slice(xs.start, xs.stop))
        return shrink(read, self.read, self.bayer, self.in_colour)

    def decode(self, decoder: Decoder, cuts: Sequence[Floats], phase: int, leak: float) -> LightField:
        """The light field of `shown`, from each frame's `cut`. The rest is as for `Decoder.decode`."""
        step = self.shown.step
        if step == 1:
            field = decoder.decode(cuts, phase, self.bayer, leak=leak)
        else:
            frames = list(cuts)
            if decoder.recipe.timing == "v-shape":
                frames = [at_middle_instant(cuts[0], cuts[2]), cuts[1]]
            if self.read.step < step:
                frames = [halved(frame) for frame in frames]
            field = decoder.decode_shrunk(frames[::-1] if phase else frames, step, leak=leak)
        if (self.shown.ys, self.shown.xs) == (self.read.ys, self.read.xs):
            return field
        top = (self.shown.ys.start - self.read.ys.start) // step
        left = (self.shown.xs.start - self.read.xs.start) // step
        height, width = math.ceil(len(self.shown.ys) / step), math.ceil(len(self.shown.xs) / step)
        return _CroppedField(field, range(top, top + height), range(left, left + width))


class _CroppedField(LightField):
    """Those rows and columns of another light field. They start on whole cells of its coded frames."""

    def __init__(self, whole: LightField, ys: range, xs: range) -> None:
        super().__init__((*whole.shape[:2], len(ys), len(xs), *whole.shape[4:]), whole.encoding)
        self._whole, self._ys, self._xs = whole, ys, xs
        self.provenance, self.covered_px = whole.provenance, whole.covered_px
        if coded := whole.coded:
            self.coded = coded._replace(
                cells=lambda: [_cropped(cells, ys, xs, CELL_PX) for cells in coded.cells()]
            )

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        return self._whole._planes(blend, self._ys[ys.start : ys.stop], self._xs[xs.start : xs.stop], dtype)

    def _flow_disparity(self) -> Array | None:
        disparity = self._whole._flow_disparity()
        return None if disparity is None else _cropped(disparity, self._ys, self._xs, 2)


def _cropped(picture: Array, ys: range, xs: range, sample_px: int) -> Array:
    """From a picture that has one sample for each square of `sample_px`."""
    rows, columns = (slice(span.start // sample_px, math.ceil(span.stop / sample_px)) for span in (ys, xs))
    return picture[rows, columns].copy()


def _clipped(span: range, extent: int) -> range:
    return range(max(span.start, 0), min(span.stop, extent))


def _grown(span: range, margin: int, multiple: int, extent: int) -> range:
    """By the margin, and further to multiples, as far as the frames reach."""
    start = (span.start - margin) // multiple * multiple
    stop = math.ceil((span.stop + margin) / multiple) * multiple
    return _clipped(range(start, stop), extent)
