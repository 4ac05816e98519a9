"""Rewrite one stored network for the precision that runs it fastest.

A model file stores each network once, as a plain NCHW graph named `<stage>.input` to `<stage>.output`.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lfrig.core.arrays import Array

Range = tuple[float, float]
NARROWEST = 0.05  # a layer that never fires must not shrink its step until the next one's biases overflow


@functools.cache
def byte_instructions() -> Literal["VNNI", "AVX2", "other"]:
    """The best that this processor has for products of bytes."""
    from llvmlite.binding import get_host_cpu_features  # slow to load

    has = get_host_cpu_features().get
    return "VNNI" if has("avx512vnni") or has("avxvnni") else "AVX2" if has("avx2") else "other"


def weight_levels() -> int:
    """Without VNNI, sums of unsigned × signed 8-bit products saturate, so weights get seven bits."""
    return 127 if byte_instructions() == "VNNI" else 63


def stage_graph(
    stage: str,
    nodes: Iterable[onnx.NodeProto],
    weights: Iterable[TensorProto],
    element: int = TensorProto.FLOAT16,
) -> onnx.GraphProto:
    ends = [
        helper.make_tensor_value_info(f"{stage}.{end}", element, [None] * 4) for end in ("input", "output")
    ]
    return helper.make_graph(list(nodes), stage, ends[:1], ends[1:], list(weights))


def to_model(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def step_and_zero(span: Range) -> tuple[float, int]:
    """The uint8 scale and zero point that cover `span`."""
    low, high = min(span[0], 0.0), max(span[1], NARROWEST)
    step = (high - low) / 255
    return step, round(-low / step)


def rounded_kernel(kernel: Array) -> Array:
    """(output, input, y, x), each rounded up or down so that an input's taps keep their sum.

    Neighbouring pixels are alike, so the taps' errors would otherwise add up.
    """
    taps = kernel.reshape(*kernel.shape[:2], -1)
    lower = np.floor(taps)
    ranks = np.argsort(np.argsort(lower - taps))
    return np.asarray(lower + (ranks < np.rint((taps - lower).sum(2, keepdims=True)))).reshape(kernel.shape)


def with_unit_output(
    stored: onnx.GraphProto, stage: str, limits: Array, planes: Sequence[int]
) -> onnx.GraphProto:
    """One stage that gives only those planes, each divided by its limit to make full use of eight bits."""
    nodes, weights = select_stage(stored, stage)
    kernel, bias = nodes[-1].input[1:]
    shrink = 1 / np.repeat(limits, 4)
    channels = np.add.outer(4 * np.array(planes), range(4)).ravel()
    weights[kernel] = (weights[kernel] * shrink[:, None, None, None])[channels]
    weights[bias] = (weights[bias] * shrink)[channels]
    return stage_graph(
        stage, nodes, [numpy_helper.from_array(value, name) for name, value in weights.items()]
    )


def float_variant(stored: onnx.GraphProto, stage: str, ranges: Mapping[str, Range]) -> onnx.GraphProto:
    """Channels-last in and out, and float32 within. With `ranges` it takes and gives uint8."""
    nodes, weights = select_stage(stored, stage)
    constants = {name: value.astype(np.float32) for name, value in weights.items()}
    first, last = f"{stage}.input", f"{stage}.output"
    if ranges:
        before = helper.make_node(
            "DequantizeLinear", ["run.planar_input", *_scale(first, ranges, constants)], [first]
        )
        after = helper.make_node(
            "QuantizeLinear", [last, *_scale(last, ranges, constants)], ["run.planar_output"]
        )
    else:
        before = helper.make_node("Identity", ["run.planar_input"], [first])
        after = helper.make_node("Identity", [last], ["run.planar_output"])
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    steps = _channels_last("run.planar_input", [before, *nodes, after], "run.planar_output")
    return stage_graph("run", steps, tensors, TensorProto.UINT8 if ranges else TensorProto.FLOAT)


def int8_variant(
    stored: onnx.GraphProto, stage: str, ranges: Mapping[str, Range], rounded: Callable[[Array], Array]
) -> onnx.GraphProto:
    """Channels-last uint8 in and out, in the quantise-dequantise form that ONNX Runtime fuses.

    `rounded` makes whole levels of a kernel.
    """
    originals, weights = select_stage(stored, stage)
    constants: dict[str, Array] = {}
    nodes: list[onnx.NodeProto] = []
    rectified = rectified_names(originals)
    spans = dict(ranges)
    channels = {node.output[0]: len(weights[node.input[1]]) for node in originals if node.op_type == "Conv"}

    for original in originals:
        if original.op_type == "Relu":
            continue
        if original.op_type == "DepthToSpace":
            source = original.input[0]
            spans[original.output[0]] = spans[source]
            nodes += _unfold_cells(source, original.output[0], channels[source] // 4, constants)
            continue
        output = rectified.get(original.output[0], original.output[0])
        node = onnx.NodeProto()
        node.CopyFrom(original)
        for index, name in enumerate(original.input):
            if name in spans:
                node.input[index] = f"{output}:in{index}"
                nodes.append(
                    helper.make_node(
                        "DequantizeLinear", [name, *_scale(name, spans, constants)], [node.input[index]]
                    )
                )
        if node.op_type == "Conv":
            kernel, bias = (weights[name].astype(np.float32) for name in node.input[1:])
            steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)), 1e-4) / weight_levels()
            bias_steps = steps * np.float32(step_and_zero(spans[original.input[0]])[0])
            for name, levels, step in [
                (node.input[1], rounded(kernel / steps[:, None, None, None]).astype(np.int8), steps),
                (node.input[2], np.rint(bias / bias_steps).astype(np.int32), bias_steps),
            ]:
                parts = {
                    f"{name}:q": levels,
                    f"{name}:step": step,
                    f"{name}:zero": np.zeros_like(step, levels.dtype),
                }
                constants |= parts
                nodes.append(helper.make_node("DequantizeLinear", list(parts), [name], axis=0))
        node.output[0] = f"{output}:float"
        nodes += [
            node,
            helper.make_node("QuantizeLinear", [node.output[0], *_scale(output, spans, constants)], [output]),
        ]
    tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    return stage_graph(
        "run", _channels_last(f"{stage}.input", nodes, f"{stage}.output"), tensors, TensorProto.UINT8
    )


def rectified_names(nodes: Iterable[onnx.NodeProto]) -> dict[str, str]:
    """Each ReLU's output, by its input. In eight bits it is free, once that input's range starts at zero."""
    return {node.input[0]: node.output[0] for node in nodes if node.op_type == "Relu"}


def _channels_last(first: str, nodes: list[onnx.NodeProto], last: str) -> list[onnx.NodeProto]:
    """From `run.input` to `run.output`, around nodes that go from `first` to `last` channels-first."""
    return [
        helper.make_node("Transpose", ["run.input"], [first], perm=[0, 3, 1, 2]),
        *nodes,
        helper.make_node("Transpose", [last], ["run.output"], perm=[0, 2, 3, 1]),
    ]


def _unfold_cells(
    source: str, output: str, channels: int, constants: dict[str, Array]
) -> list[onnx.NodeProto]:
    """DepthToSpace on channels-last bytes. The outer transposes cancel against the convolutions' own."""
    steps = [
        ("Transpose", [0, 2, 3, 1]),
        ("Reshape", [0, 0, 0, 2, 2 * channels]),
        ("Transpose", [1, 3, 2, 0, 4]),
        ("Reshape", [0, 0, -1, channels]),
        ("Reshape", [1, -1, 0, 0]),
        ("Transpose", [0, 3, 1, 2]),
    ]
    names = [source, *(f"{output}:{index}" for index in range(len(steps) - 1)), output]
    nodes = []
    for (operation, argument), before, after in zip(steps, names, names[1:], strict=False):
        if operation == "Reshape":
            constants[f"{after}:shape"] = np.array(argument, np.int64)
            nodes.append(helper.make_node(operation, [before, f"{after}:shape"], [after]))
        else:
            nodes.append(helper.make_node(operation, [before], [after], perm=argument))
    return nodes


def reach(stored: onnx.GraphProto, stage: str) -> int:
    """How far the network sees, in its input's pixels. Tiles that overlap by that much join exactly."""
    nodes, weights = select_stage(stored, stage)
    seen = {f"{stage}.input": (0, 1)}  # each tensor's reach, and the size of its pixels
    for node in nodes:
        far, size = max(seen[name] for name in node.input if name in seen)
        if node.op_type == "Conv":
            far += weights[node.input[1]].shape[-1] // 2 * size
            size *= next((item.ints[0] for item in node.attribute if item.name == "strides"), 1)
        elif node.op_type == "DepthToSpace":
            size //= 2
        seen[node.output[0]] = far, size
    return seen[f"{stage}.output"][0]


def select_stage(stored: onnx.GraphProto, stage: str) -> tuple[list[onnx.NodeProto], dict[str, Array]]:
    nodes = [node for node in stored.node if node.output[0].startswith(f"{stage}.")]
    used = {name for node in nodes for name in node.input}
    return nodes, {
        tensor.name: numpy_helper.to_array(tensor) for tensor in stored.initializer if tensor.name in used
    }


def stored_stage(stored: onnx.GraphProto, stage: str) -> onnx.GraphProto:
    nodes, weights = select_stage(stored, stage)
    return stage_graph(
        stage, nodes, [numpy_helper.from_array(value, name) for name, value in weights.items()]
    )


def _scale(tensor: str, ranges: Mapping[str, Range], constants: dict[str, Array]) -> list[str]:
    step, zero = step_and_zero(ranges[tensor])
    constants[f"{tensor}:step"], constants[f"{tensor}:zero"] = np.array(step, "f4"), np.array(zero, "u1")
    return [f"{tensor}:step", f"{tensor}:zero"]
