"""Between trained networks and model files. Parameters keep their names, so any model can be trained on."""

import operator
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, fx, nn

from lfrig.core.arrays import Array
from lfrig.models import layout
from lfrig.models.card import Card, ModelFile
from lfrig.models.decoder import Decoder
from lfrig.models.evidence import HEADER
from lfrig.models.graphs import stage_graph
from lfrig.models.recipe import Recipe
from lfrig.models.training.batches import draw_batch
from lfrig.models.training.codec import Codec, WarpCodec
from lfrig.models.training.networks import Trunk, unfold_cells
from lfrig.models.training.quantising import choose_plane_limits, choose_ranges, trace

OPERATORS = {
    torch.relu: "Relu",
    torch.add: "Add",
    operator.add: "Add",
    operator.mul: "Mul",
}


def warm_start(codec: Codec, parent: ModelFile) -> None:
    """Copy whatever the parent shares with `codec`. Inputs that it lacks start silent."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in parent.graph.initializer}
    old, new = parent.card.recipe, codec.recipe
    if new.width < old.width and "live.head.weight" in stored:
        _narrow(stored, new.width)
    if old.grid == new.grid:
        stored |= {
            "flow_mix": np.array(parent.card.flow_mix),
            "residual_mix": np.array(parent.card.residual_mix),
        }
        if old.frames == new.frames and (new.patterns != "rotated" or old.patterns == "rotated"):
            stored["patterns"] = np.array(parent.card.patterns)
    for name, value in codec.named_parameters():
        if name in stored and stored[name].size:
            shared = tuple(slice(min(sizes)) for sizes in zip(value.shape, stored[name].shape, strict=True))
            if value.ndim == 4:
                value.data.zero_()
            value.data[shared] = torch.from_numpy(stored[name][shared].astype(np.float32))
    if new.rounding and isinstance(codec, WarpCodec):
        codec.trained_ranges = {
            name: span for name, span in parent.card.ranges.items() if name.startswith("live.")
        }
    if old.timing == "still" and isinstance(codec, WarpCodec):
        # A parent that saw no motion never trained these inputs.
        for stage, start in (("live", 0), ("refiner", HEADER)):
            if f"{stage}.stem.weight" in stored and hasattr(codec, stage):
                stem = getattr(codec, stage).stem.weight.data
                stem[:, start + layout.PHASE_CHANNEL : start + layout.CONTRAST_CHANNEL] = 0


def _narrow(stored: dict[str, Array], width: int) -> None:
    """Keep the live network's finest channels that matter most to its output."""
    head, stem = (stored[f"live.{name}.weight"].astype(np.float32) for name in ("head", "stem"))
    keep = np.argsort(-np.square(head).sum(axis=(0, 2, 3)) * np.square(stem).sum(axis=(1, 2, 3)))[:width]
    for name in ("probe", "down", "mix", "head"):
        stored[f"live.{name}.weight"] = stored[f"live.{name}.weight"][:, keep]
    unfolded = (np.arange(4)[:, None] * len(stem) + keep).ravel()
    for name, rows in {"stem": keep, "probe": keep, "mix": keep, "up": unfolded, "gate": unfolded}.items():
        for part in ("weight", "bias"):
            stored[f"live.{name}.{part}"] = stored[f"live.{name}.{part}"][rows]


@torch.no_grad()
def export_model(codec: Codec, name: str, ancestry: list[Recipe], pool: Array) -> ModelFile:
    stages = dict(codec.named_children())
    extras: dict[str, Any] = {}
    if isinstance(codec, WarpCodec):
        extras = {
            "flow_mix": codec.flow_mix.tolist(),
            "residual_mix": codec.residual_mix.tolist(),
            "ranges": {},
            "plane_limits": {},
        }
        # A refiner mends rounding, so clipping is what costs it most.
        headroom = 1.7 if codec.recipe.network == "refined" else 1.0
        for stage, inputs in _typical_inputs(codec, pool).items():
            limits = choose_plane_limits(stages[stage](inputs))
            ranges = choose_ranges(*trace(stages[stage], stage), inputs)
            extras["plane_limits"][stage] = [limit * headroom for limit in limits]
            extras["ranges"] |= {
                key: (low * headroom, high * headroom) for key, (low, high) in ranges.items()
            }
            extras["ranges"][f"{stage}.input"] = (-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT)
        extras["ranges"] |= codec.trained_ranges
    card = Card(
        name=name, recipes=[*dict.fromkeys(ancestry), codec.recipe], patterns=codec.shown().tolist(), **extras
    )
    model = ModelFile.join(card, [to_graph(network, stage) for stage, network in stages.items()])
    if codec.recipe.network == "live":
        remove_offset(model)
    return model


def remove_offset(model: ModelFile) -> None:
    """Make a flat, dark scene decode to its own level. Rounding leaves an offset that shadows would show."""
    decoder, level = Decoder(model), 0.05
    clean = (
        level * model.card.passed_patterns.mean(axis=1)[list(model.card.recipe.sequence), None, None, None]
    )
    frames = clean + np.random.default_rng(0).normal(0, 0.002, (len(clean), 96, 96, 3))
    frames[0, 0, 0] = 0.5  # one bright pixel, or the decoder would raise its gain
    offset = decoder.decode(frames).views()[:, :, 24:, 24:].mean() - level
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == "live.head.bias")
    bias = numpy_helper.to_array(stored).copy()
    bias[:4] -= offset / layout.COLOUR_UNIT
    stored.CopyFrom(numpy_helper.from_array(bias, stored.name))
    vars(model).pop("digest", None)


def _typical_inputs(codec: Codec, pool: Array) -> dict[str, Tensor]:
    seen: dict[str, list[Tensor]] = {stage: [] for stage, _ in codec.named_children()}
    hooks = [
        network.stem.register_forward_pre_hook(
            lambda _, inputs, stage=stage: seen[stage].append(inputs[0].float())
        )
        for stage, network in codec.named_children()
        if isinstance(network, Trunk)
    ]
    rng = np.random.default_rng(0)
    for _ in range(min(8, len(pool))):
        list(codec.losses(draw_batch(rng, pool, codec.recipe, codec.passed(), codec.scored_views)))
    for hook in hooks:
        hook.remove()
    return {stage: torch.cat(inputs) for stage, inputs in seen.items()}


def to_graph(network: nn.Module, stage: str) -> onnx.GraphProto:
    """A float16 graph from `<stage>.input` to `<stage>.output`."""
    traced, names = trace(network, stage)
    steps = list(traced.graph.nodes)
    weights = [
        numpy_helper.from_array(value.detach().cpu().numpy().astype(np.float16), f"{stage}.{name}")
        for name, value in network.named_parameters()
    ]
    nodes = []
    for step in steps[1:-1]:
        inputs, outputs = [names[arg] for arg in step.args if isinstance(arg, fx.Node)], [names[step]]
        module = traced.get_submodule(step.target) if step.op == "call_module" else None
        if isinstance(module, nn.Identity):
            names[step] = inputs[0]
        elif isinstance(module, nn.Conv2d):
            inputs += [f"{stage}.{step.target}.weight", f"{stage}.{step.target}.bias"]
            nodes.append(
                helper.make_node("Conv", inputs, outputs, strides=module.stride, pads=module.padding * 2)
            )
        elif step.target is unfold_cells:
            nodes.append(helper.make_node("DepthToSpace", inputs, outputs, blocksize=2))
        else:
            operation = "Relu" if isinstance(module, nn.ReLU) else OPERATORS[step.target]
            nodes.append(helper.make_node(operation, inputs, outputs))
    return stage_graph(stage, nodes, weights)
