"""The definition as ONNX graphs that need nothing of lfrig's, and take frames of any size."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn

from lfrig.lightfield.instrument import Bayer
from lfrig.models.card import ModelFile
from lfrig.models.definition.decoder import Definition
from lfrig.models.definition.loading import load_definition
from lfrig.models.definition.pictures import Crop

OPSET = 17
Axes = Mapping[str, Mapping[int, str]]  # for each tensor, the names of the axes whose length may vary


def plain_graph(model: ModelFile, in_colour: bool, bayer: Bayer | None) -> onnx.ModelProto:
    """From `frames`, and for a dynamic decoder an optional `phase`, to `views`.

    The arguments are those of `split_graphs`.
    """
    definition = load_definition(model)
    inputs = _example_inputs(definition, in_colour)
    leak = inputs.pop("leak")
    phase = inputs["phase"] if len(definition.recipe.phases) > 1 else inputs.pop("phase")

    def views(frames: Tensor, phase: Tensor = phase) -> Sequence[Tensor]:
        return [definition(frames, phase, leak, bayer)]

    size = {"frames": {1: "height", 2: "width"}, "views": {2: "height", 3: "width"}}
    graph = _trace(definition, views, inputs, ["views"], size)
    grid = definition.recipe.grid
    shape: list[int | str] = [grid, grid, "height", "width", 3]
    graph.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("views", onnx.TensorProto.FLOAT, shape))
    if "phase" in inputs:  # an input that also has a stored value is optional
        graph.graph.initializer.append(onnx.numpy_helper.from_array(phase.numpy(), "phase"))
    metadata = {"patterns": str(model.card.sequence_patterns.tolist())}
    onnx.helper.set_model_props(graph, metadata | ({} if in_colour else {"bayer": bayer or "none"}))
    return graph


def split_graphs(
    model: ModelFile, in_colour: bool, bayer: Bayer | None
) -> tuple[onnx.ModelProto, onnx.ModelProto]:
    """The two graphs that `models.split_graphs` runs.

    One decodes `frames`, `phase` and `leak` to a solution. The other draws `blend`, `ys` and `xs` of that.

    Args:
        model: Whose definition is traced.
        in_colour: Whether frames are (N, H, W, 3).
        bayer: Otherwise their layout, or None if they are grey.
    """
    definition = load_definition(model)
    inputs = _example_inputs(definition, in_colour)
    with torch.no_grad():
        solution = definition.decode(**inputs, bayer=bayer)
    axes = {
        name: {value.ndim - 2: f"{name}.y", value.ndim - 1: f"{name}.x"}
        for name, value in solution.items()
        if value.ndim
    }

    def decode(frames: Tensor, phase: Tensor, leak: Tensor) -> Sequence[Tensor]:
        return list(definition.decode(frames, phase, leak, bayer).values())

    def draw(blend: Tensor, ys: Tensor, xs: Tensor, *parts: Tensor) -> Sequence[Tensor]:
        return [definition.draw(dict(zip(solution, parts, strict=True)), blend, Crop(ys, xs), bayer)]

    request = {
        "blend": torch.eye(definition.recipe.grid**2)[:2],
        "ys": torch.arange(5),
        "xs": torch.arange(7),
    }
    return (
        _trace(definition, decode, inputs, list(solution), axes | {"frames": {1: "height", 2: "width"}}),
        _trace(
            definition, draw, request | solution, ["pixels"], axes | {name: {0: name} for name in request}
        ),
    )


def _example_inputs(definition: Definition, in_colour: bool) -> dict[str, Tensor]:
    shape = (len(definition.recipe.sequence), 37, 43, *((3,) if in_colour else ()))
    return {"frames": torch.full(shape, 0.3), "phase": torch.tensor(0), "leak": torch.tensor(0.0)}


class _Traced(nn.Module):
    def __init__(self, definition: Definition, work: Callable[..., Sequence[Tensor]]) -> None:
        super().__init__()
        self.definition, self._work = definition, work

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._work(*inputs))


@torch.no_grad()
def _trace(
    definition: Definition,
    work: Callable[..., Sequence[Tensor]],
    inputs: Mapping[str, Tensor],
    outputs: list[str],
    axes: Axes,
) -> onnx.ModelProto:
    stream = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about channel counts, which are indeed constant
        torch.onnx.export(
            _Traced(definition, work),
            tuple(inputs.values()),
            stream,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_model_from_string(stream.getvalue())
