"""From a stored graph to the table of layers that `running` works through."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import onnx

from lfrig.core.arrays import Array
from lfrig.models.graphs import Range, rectified_names, select_stage, step_and_zero
from lfrig.models.kernels.network.weights import UnusualNetworkError, Weights, arranged, joined
from lfrig.models.kernels.vectors import LANES
from lfrig.models.layout import STEP_CHANNELS

INPUT, CONVOLUTION, UNFOLDING, COMBINATION = range(4)
_MOST_TERM, _LEAST_FRACTION_BITS = 32_700, 2
_OPERATIONS = {"Conv", "Relu", "DepthToSpace", "Add", "Mul"}
_STRIDES = {1: 1, 2: 2, 3: 1}  # for each side of a kernel


class Layers(NamedTuple):
    """Each array has an entry for each layer. The first is the input, and the last is the output."""

    kind: Array
    source: Array  # the number of the layer that it reads
    other: Array  # and of the second one, for a combination
    channels: Array
    zero: Array  # the level that stands for 0
    shrink: Array  # how many of the input's rows one of its own spans
    lag: Array  # how many of the input's rows it is behind
    kept_rows: Array  # how many of its latest rows are still read
    side: Array  # of a convolution's kernel
    # Where its part of the weights starts. These two have an entry more, for the end.
    first_block: Array
    first_run: Array
    terms: Array  # (layer, 5), of a combination: see `_whole_terms`


@dataclass(frozen=True)
class _Layer:
    kind: int
    channels: int
    span: Range
    source: int = 0
    other: int = 0
    shrink: int = 1
    lag: int = 0
    side: int = 1
    weights: Weights | None = None
    terms: tuple[int, ...] = (0, 0, 0, 0, 0)


def tabled(stored: onnx.GraphProto, stage: str, ranges: Mapping[str, Range]) -> tuple[Layers, Weights]:
    """Every size is checked here, since the kernels check none."""
    nodes, constants = select_stage(stored, stage)
    if unknown := {node.op_type for node in nodes} - _OPERATIONS:
        raise UnusualNetworkError(f"it holds {', '.join(unknown)}")
    rectified = rectified_names(nodes)
    layers = [_Layer(INPUT, constants[nodes[0].input[1]].shape[1], ranges[f"{stage}.input"])]
    numbers = {f"{stage}.input": 0}
    for node in (node for node in nodes if node.op_type != "Relu"):
        output, source = rectified.get(node.output[0], node.output[0]), numbers[node.input[0]]
        if node.op_type == "Conv":
            kernel, bias = (constants[name].astype(np.float32) for name in node.input[1:])
            layer = _convolution(node, layers[source], kernel, bias, ranges[output])
        elif node.op_type == "DepthToSpace":
            layer = _unfolding(layers[source])
        else:
            other = numbers[node.input[1]]
            layer = _combination(node.op_type, layers[source], layers[other], ranges[output])
            layer = replace(layer, other=other)
        numbers[output] = len(layers)
        layers.append(replace(layer, source=source))
    if numbers[f"{stage}.output"] != len(layers) - 1 or layers[-1].shrink != 1:
        raise UnusualNetworkError("the last layer is not an output of the input's size")
    return _table(layers), joined([layer.weights for layer in layers if layer.weights])


def _convolution(node: onnx.NodeProto, given: _Layer, kernel: Array, bias: Array, span: Range) -> _Layer:
    outputs, inputs, side, _ = kernel.shape
    if kernel.shape != (len(bias), given.channels, side, side) or inputs % STEP_CHANNELS or outputs < LANES:
        raise UnusualNetworkError(f"a kernel of {kernel.shape} cannot follow {given.channels} channels")
    settings = {item.name: list(item.ints) for item in node.attribute}
    if settings != {"pads": [(side - 1) // 2] * 4, "strides": [_STRIDES.get(side)] * 2}:
        raise UnusualNetworkError(f"a kernel of side {side} has {settings}")
    return _Layer(
        CONVOLUTION,
        outputs,
        span,
        shrink=given.shrink * _STRIDES[side],
        lag=given.lag + side // 2 * given.shrink,
        side=side,
        weights=arranged(kernel, bias, given.span, span),
    )


def _unfolding(given: _Layer) -> _Layer:
    if given.channels % (4 * LANES) or given.shrink == 1:
        raise UnusualNetworkError(f"{given.channels} channels cannot be unfolded")
    return _Layer(UNFOLDING, given.channels // 4, given.span, shrink=given.shrink // 2, lag=given.lag)


def _combination(operation: str, first: _Layer, second: _Layer, span: Range) -> _Layer:
    if (first.channels, first.shrink) != (second.channels, second.shrink):
        raise UnusualNetworkError(f"{operation} is given layers of two sizes")
    (a_step, a_zero), (b_step, b_zero) = step_and_zero(first.span), step_and_zero(second.span)
    by_operation = {
        "Add": np.array([0, a_step, b_step, -a_step * a_zero - b_step * b_zero]),
        "Mul": np.array([1, -b_zero, -a_zero, a_zero * b_zero]) * a_step * b_step,
    }
    step, zero = step_and_zero(span)
    terms = _whole_terms(by_operation[operation] / step + [0, 0, 0, zero + 0.5])
    lag = max(first.lag, second.lag)
    return _Layer(COMBINATION, first.channels, span, shrink=first.shrink, lag=lag, terms=terms)


def _whole_terms(terms: Array) -> tuple[int, ...]:
    """From the factors of ab, a, b and 1, where a and b are levels, to those for 16-bit arithmetic.

    That counts a and b as fractions of 256. A fifth number says how many bits of its result are a fraction.
    """
    of_both, of_first, of_second, constant = whole = terms * [256**2, 256, 256, 1]
    corners = constant + np.array([0, of_first, of_second, of_both + of_first + of_second])
    largest = np.abs([*whole, of_both + of_first, *corners]).max()
    bits = math.floor(math.log2(_MOST_TERM / largest))
    if bits < _LEAST_FRACTION_BITS:
        raise UnusualNetworkError("the ranges of a sum or product are too unlike")
    return (*(round(term * 2**bits) for term in whole), bits)


def _table(layers: list[_Layer]) -> Layers:
    kept_rows = np.ones(len(layers), int)
    for reader in layers[1:]:
        for number in (reader.source, reader.other) if reader.kind == COMBINATION else (reader.source,):
            rows_behind = -((layers[number].lag - reader.lag) // layers[number].shrink)
            kept_rows[number] = max(kept_rows[number], rows_behind + (reader.side - 1) // 2 + 1)

    def column(name: str) -> Array:
        return np.array([getattr(layer, name) for layer in layers])

    def starts_in(name: str) -> Array:
        return np.cumsum([0, *(len(getattr(layer.weights, name, ())) for layer in layers)])

    return Layers(
        **{name: column(name) for name in ("kind", "source", "other", "channels", "shrink", "lag", "side")},
        zero=np.array([step_and_zero(layer.span)[1] for layer in layers]),
        kept_rows=kept_rows,
        first_block=starts_in("runs"),
        first_run=starts_in("levels"),
        terms=column("terms"),
    )
