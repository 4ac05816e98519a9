"""How alike two light fields are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from lfrig.core.arguments import require_callable, require_type
from lfrig.core.arrays import Array
from lfrig.core.errors import DamagedError, LfrigError, NoLightFieldError
from lfrig.core.findings import Finding, merged
from lfrig.core.parallel import over_rows
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.colour import convert, to_linear, to_srgb
from lfrig.lightfield.field import LightField
from lfrig.lightfield.grid import central_span
from lfrig.lightfield.similarity import REACH_PX, similarity_sums
from lfrig.storage.sources import Source, check_frames, left_out

_STRIP_ROWS = 64
_LEAST_ERROR = 1e-12  # so that equal values score 120 dB


@dataclass(frozen=True)
class Comparison:
    """Of the values, with 1 as white. Over several light fields, each figure is their mean."""

    psnr: float  # from one mean squared error over all views
    ssim: float  # the mean over views and colours, of the values clipped to 0..1
    brightness: float  # the factor that brings the first closest to the second
    matched_psnr: float  # with that factor applied
    view_psnrs: list[list[float]]  # [row][column]
    findings: tuple[Finding, ...] = ()  # what was converted, and those of both light fields
    frames: tuple[int, ...] = ()  # of a recording


def comparable(first: LightField, second: LightField) -> tuple[LightField, LightField]:
    """The two as `compare` scores them. Their brightness is left as it is.

    A larger grid gives its central views, and colour beside grey turns grey. Where the encodings differ,
    the first gets the encoding and the white balance of the second.

    Args:
        first, second: Light fields whose views have one size.
    """
    for name, field in (("first", first), ("second", second)):
        require_type(name, field, LightField, "a light field")
    if (first.height, first.width) != (second.height, second.width):
        raise LfrigError(
            f"The first has views of {first.width}×{first.height} px and the second of "
            f"{second.width}×{second.height}. Compare light fields of one size."
        )
    grid, view_shape = min(first.grid, second.grid), min(first.shape[2:], second.shape[2:], key=len)
    shape = (grid, grid, *view_shape)
    one, other = (
        field
        if (field.shape, field.encoding) == (shape, second.encoding)
        else _Converted(field, shape, second)
        for field in (first, second)
    )
    return one, other


def compare(first: LightField, second: LightField, progress: Progress = no_progress) -> Comparison:
    """Score one light field against another, once they are `comparable`.

    Args:
        first: Such as a decoded capture.
        second: Such as its pinholes, the truth, or what another decoder made of it.
        progress: Called before each row of views. It may raise, to interrupt.
    """
    require_callable("progress", progress)
    one, other = comparable(first, second)
    means = np.empty((one.grid, one.grid, 4))
    for row in range(one.grid):
        progress("Comparing", row, one.grid)
        means[row] = _means_of_row(one, other, row)
    errors, products, powers, similarities = np.moveaxis(means, 2, 0)
    shortfall = products.mean() / powers.mean() if powers.any() else 0.0
    return Comparison(
        _decibels(errors.mean()),
        float(np.mean(similarities)),
        float(1 + shortfall),
        _decibels(errors.mean() - shortfall * products.mean()),
        [[_decibels(error) for error in row] for row in errors],
        merged([*_conversions(first, second), *first.findings, *second.findings]),
    )


def compare_sources(
    first: Source, second: Source, frames: slice = slice(None), progress: Progress = no_progress
) -> Comparison:
    """Recordings frame by frame, where both have a light field. A still is held against each frame.

    Args:
        first, second: As for `compare`.
        frames: Which frames of a recording.
        progress: Called before each light field, or for two stills each row of views. It may raise.
    """
    check_frames(frames)
    sources = (first, second)
    video = first.is_video or second.is_video
    choices = [
        source.choose_frames(frames if source.is_video or not video else slice(None)) for source in sources
    ]
    if not video:
        return compare(first.light_field(0), second.light_field(0), progress)
    common = set.intersection(
        *(set(each) for each, source in zip(choices, sources, strict=True) if source.is_video)
    )
    still = next((source.light_field(0) for source in sources if not source.is_video), None)
    results, findings = {}, [*first.findings, *second.findings]
    for done, index in enumerate(sorted(common)):
        progress("Comparing", done, len(common))
        try:
            one, other = (
                source.light_field(index) if source.is_video or not still else still for source in sources
            )
        except (NoLightFieldError, DamagedError) as error:
            findings.append(left_out(index, error))
        else:
            results[index] = compare(one, other)
    if not results:
        raise LfrigError(f"No frame has a light field in both {first.title} and {second.title}.")
    mean = _mean(list(results.values()))
    return replace(mean, findings=merged([*findings, *mean.findings]), frames=tuple(results))


class _Converted(LightField):
    """Worked out view by view, since all of them as floats may not fit into memory."""

    def __init__(self, field: LightField, shape: tuple[int, ...], like: LightField) -> None:
        super().__init__(shape, like.encoding)
        self._field, self._span = field, central_span(field.grid, shape[0])
        self.white_balance = field.white_balance if field.encoding == like.encoding else like.white_balance
        self.provenance, self.findings, self.geometry = field.provenance, field.findings, field.geometry

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        field = self._field
        wider = np.zeros((len(blend), field.grid, field.grid), np.float32)
        wider[:, self._span, self._span] = blend.reshape(-1, self.grid, self.grid)
        planes = field._planes(wider.reshape(len(blend), -1), ys, xs, np.float32)
        if (field.encoding, len(field.shape)) != (self.encoding, len(self.shape)):
            light = to_linear(planes) if field.encoding == "srgb" else planes
            if len(self.shape) == 4:
                light = light.mean(axis=1, keepdims=True)
            else:
                light = (
                    light
                    * np.divide(field.white_balance, self.white_balance, dtype=np.float32)[:, None, None]
                )
            planes = to_srgb(light) if self.encoding == "srgb" else light
        return convert(planes.astype(np.float32, copy=False), dtype)


def _means_of_row(first: LightField, second: LightField, row: int) -> Array:
    """(column, 4): the means of `similarity_sums` for one row of views. It works in strips, on all cores."""
    viewpoints, height = [(row, column) for column in range(first.grid)], first.height
    tops = range(0, height, _STRIP_ROWS)
    sums = np.zeros((len(tops), first.grid, 4))

    def work(start: int, stop: int) -> None:
        for strip in range(start, stop):
            top, bottom = tops[strip], min(tops[strip] + _STRIP_ROWS, height)
            read = range(max(0, top - REACH_PX), min(height, bottom + REACH_PX))
            summed = range(top - read.start, bottom - read.start)
            views = zip(first.sample(viewpoints, read), second.sample(viewpoints, read), strict=True)
            for column, pair in enumerate(views):
                for one, other in zip(
                    *(np.moveaxis(np.atleast_3d(view), 2, 0) for view in pair), strict=True
                ):
                    sums[strip, column] += similarity_sums(one, other, summed)

    over_rows(work, len(tops), _STRIP_ROWS * first.width * first.grid)
    return np.asarray(sums.sum(axis=0) / math.prod(first.shape[2:]))


def _conversions(first: LightField, second: LightField) -> list[Finding]:
    causes, grid = [], min(first.grid, second.grid)
    if first.grid != second.grid:
        causes.append(f"The grids differ, so the central {grid}×{grid} views were compared.")
    if first.encoding != second.encoding:
        curve = "sRGB" if second.encoding == "srgb" else "linear"
        causes.append(f"The second is {curve}, so the first was made {curve} too.")
    if len(first.shape) != len(second.shape):
        causes.append("One is grey, so the other was made grey too.")
    return [Finding("conversion", "corrected", cause) for cause in causes]


def _decibels(mean_squared_error: float) -> float:
    return -10 * math.log10(max(mean_squared_error, _LEAST_ERROR))


def _mean(results: Sequence[Comparison]) -> Comparison:
    figures = {
        name: np.mean([getattr(result, name) for result in results], axis=0).tolist()
        for name in ("psnr", "ssim", "brightness", "matched_psnr", "view_psnrs")
    }
    return Comparison(**figures, findings=merged(found for result in results for found in result.findings))
