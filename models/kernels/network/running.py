"""An 8-bit network for processors that have AVX2 but no VNNI.

ONNX Runtime widens every pair of products to 32 bits there, which takes as long as forming them. Here they
are summed in 16 bits first, and a picture passes through the layers row by row, so that it stays in cache.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import onnx

from lfrig.core.arrays import Array, Bytes
from lfrig.core.cores import CORES
from lfrig.core.parallel import kernel, lean_kernel, over_rows
from lfrig.core.recycling import recycled_empty
from lfrig.models.graphs import Range
from lfrig.models.kernels.network import sums
from lfrig.models.kernels.network.layers import COMBINATION, CONVOLUTION, INPUT, Layers, tabled
from lfrig.models.kernels.network.weights import Weights
from lfrig.models.kernels.vectors import (
    LANES,
    STEP_PX,
    fraction_of,
    load,
    load_edged,
    shorts,
    store,
    store_clipped,
)

_ROWS_PER_BAND = 256  # the rows above and below a band are worked out again for it
_LEAST_ROWS_PER_BAND = 16
_SPARE_PX = 2 * sums.PIXELS + 4  # a row's edges, and what whole vectors overrun it by


class _KeptRows(NamedTuple):
    """The layers' latest rows, each with a pixel of zeros at both ends."""

    rows: Bytes
    starts: Array  # of each layer's part
    row_bytes: Array


class ByteNetwork:
    """From uint8 (y, x, channel) to the same, as `graphs.int8_variant` of that stage."""

    def __init__(self, stored: onnx.GraphProto, stage: str, ranges: Mapping[str, Range]) -> None:
        self._layers, self._weights = tabled(stored, stage, ranges)

    def __call__(self, inputs: Bytes, channels: int) -> Bytes:
        """The result has that many `channels`."""
        layers, (height, width, _) = self._layers, inputs.shape
        ends, grid = (layers.channels[0], layers.channels[-1]), layers.shrink.max()
        if ends != (inputs.shape[2], channels) or height % grid or width % grid:
            raise ValueError(f"this network cannot turn {inputs.shape} into {channels} channels")
        out = recycled_empty((height, width, channels), np.uint8)
        bands = CORES * max(1, height // (CORES * _ROWS_PER_BAND))
        bands = max(1, min(bands, height // _LEAST_ROWS_PER_BAND))
        run = partial(_run_rows, layers, self._weights, inputs.reshape(height, -1), out.reshape(height, -1))

        def run_bands(first: int, last: int) -> None:
            run(height * first // bands, height * last // bands)

        over_rows(run_bands, bands, inputs.size // bands)
        return out


@kernel
def _run_rows(layers: Layers, weights: Weights, inputs: Bytes, out: Bytes, first: int, last: int) -> None:
    """Rows `first` to `last` of the output. Both pictures are (y, x × channel)."""
    count, height, width = len(layers.kind), len(inputs), inputs.shape[1] // layers.channels[0]
    kept, places = _kept_rows(layers, width), np.empty(weights.tap_bytes.shape, np.int64)
    reach = layers.lag[count - 1]
    for newest in range(first - reach, last + reach):
        for layer in range(count):
            # As a row of the input. Above the band, only rows within the later layers' reach are read.
            position, shrink = newest - layers.lag[layer], layers.shrink[layer]
            is_read = position + shrink > first - (reach - layers.lag[layer])
            if is_read and position % shrink == 0:
                is_inside = 0 <= position < height
                pixels = width // shrink if is_inside else 0
                if is_inside:
                    _work_out(layers, weights, kept, places, inputs, layer, position // shrink, pixels)
                _pad(layers, kept, layer, position // shrink, pixels, width // shrink)
        if newest - reach >= first:
            start = _row_start(layers, kept, count - 1, newest - reach)
            for x in range(0, out.shape[1], LANES):
                store_clipped(load(kept.rows, start + x), out, newest - reach, x)


@kernel
def _kept_rows(layers: Layers, width: int) -> _KeptRows:
    count, size = len(layers.kind), 0
    starts, row_bytes = np.empty(count, np.int64), np.empty(count, np.int64)
    for layer in range(count):
        starts[layer] = size
        row_bytes[layer] = (width // layers.shrink[layer] + _SPARE_PX) * layers.channels[layer]
        size += row_bytes[layer] * layers.kept_rows[layer]
    return _KeptRows(np.empty(size, np.uint8), starts, row_bytes)


@lean_kernel
def _row_start(layers: Layers, kept: _KeptRows, layer: int, y: int) -> int:
    """Where the row's first pixel lies in `kept.rows`."""
    slot = y % layers.kept_rows[layer]
    return int(kept.starts[layer] + slot * kept.row_bytes[layer] + layers.channels[layer])


@lean_kernel
def _pad(layers: Layers, kept: _KeptRows, layer: int, y: int, pixels: int, width: int) -> None:
    """Put zeros before a row, and after the `pixels` that it has."""
    start, channels = _row_start(layers, kept, layer, y), layers.channels[layer]
    kept.rows[start - channels : start] = layers.zero[layer]
    kept.rows[start + pixels * channels : start + (width + 1) * channels] = layers.zero[layer]


@lean_kernel
def _work_out(
    layers: Layers,
    weights: Weights,
    kept: _KeptRows,
    places: Array,
    inputs: Bytes,
    layer: int,
    y: int,
    pixels: int,
) -> None:
    """Row `y` of a layer. `places` is scratch."""
    kind, source, channels, rows = layers.kind[layer], layers.source[layer], layers.channels[layer], kept.rows
    start = _row_start(layers, kept, layer, y)
    if kind == INPUT:
        for x in range(0, pixels * channels, LANES):
            store(load_edged(inputs, y, x), rows, start + x)
    elif kind == CONVOLUTION:
        _convolve(layers, weights, kept, places, layer, y, pixels)
    elif kind == COMBINATION:
        first, second = _row_start(layers, kept, source, y), _row_start(layers, kept, layers.other[layer], y)
        _combine(rows[first:], rows[second:], layers.terms[layer], rows[start : start + pixels * channels])
    else:
        half = _row_start(layers, kept, source, y >> 1) + (y & 1) * 2 * channels
        _unfold(rows[half:], 2 * channels, rows[start : start + pixels * channels])


@lean_kernel
def _combine(first: Bytes, second: Bytes, terms: Array, out: Bytes) -> None:
    """A sum or a product. `layers._whole_terms` explains the terms."""
    of_both, of_first, of_second, constant, bits = terms[0], terms[1], terms[2], terms[3], terms[4]
    for x in range(0, len(out), LANES):
        a, b = shorts(load(first, x)) * 128, shorts(load(second, x)) * 128
        total = fraction_of(a, fraction_of(b, of_both) + of_first) + fraction_of(b, of_second) + constant
        store(total >> bits, out, x)


@lean_kernel
def _unfold(cells: Bytes, pair_bytes: int, out: Bytes) -> None:
    """Each of the cells holds a pair of pixels for this row, and then one for its neighbour."""
    for start in range(0, len(out), pair_bytes):
        for x in range(start, start + pair_bytes, STEP_PX):
            store(load(cells, start + x), out, x)
            store(load(cells, start + x + LANES), out, x + LANES)


@lean_kernel
def _convolve(
    layers: Layers, weights: Weights, kept: _KeptRows, places: Array, layer: int, y: int, pixels: int
) -> None:
    """A kernel has at most three rows of taps."""
    source, side = layers.source[layer], layers.side[layer]
    stride, border = layers.shrink[layer] // layers.shrink[source], (side - 1) // 2
    top, left = y * stride - border, border * layers.channels[source]
    first, second = _row_start(layers, kept, source, top), _row_start(layers, kept, source, top + 1)
    row_starts = first, second, _row_start(layers, kept, source, top + 2)
    for run in range(layers.first_run[layer], layers.first_run[layer + 1]):
        for step in range(sums.RUN_STEPS):
            places[run, step] = row_starts[weights.tap_rows[run, step]] - left + weights.tap_bytes[run, step]
    given, made = stride * layers.channels[source], layers.channels[layer]
    out, run = kept.rows[_row_start(layers, kept, layer, y) :], layers.first_run[layer]
    for block in range(layers.first_block[layer], layers.first_block[layer + 1]):
        _convolve_block(weights, block, run, places, kept.rows, given, out, made, pixels)
        run += weights.runs[block]


@lean_kernel
def _convolve_block(
    weights: Weights,
    block: int,
    first_run: int,
    places: Array,
    rows: Bytes,
    given_bytes: int,
    out: Bytes,
    made_bytes: int,
    pixels: int,
) -> None:
    """Sixteen channels of a row. From one pixel to the next, it reads and writes so many bytes further on."""
    gains, levels, first_channel = weights.gains[block:], weights.levels, weights.first_channel[block]
    stop = first_run + weights.runs[block]
    for x in range(0, pixels, sums.PIXELS):
        totals = sums.totals_from(weights.biases, block)
        for run in range(first_run, stop):
            totals = sums.with_run(totals, rows, x * given_bytes, given_bytes, places, levels, run, gains)
        sums.store_totals(totals, out, x * made_bytes + first_channel, made_bytes)
