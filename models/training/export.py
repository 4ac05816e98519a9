"""Between trained networks and model files. Parameters keep their names, so any model can be trained on."""

import operator
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import fx, nn

from lfrig.models import layout
from lfrig.models.card import Card, MixWeights, ModelFile
from lfrig.models.definition.decoder import Definition
from lfrig.models.definition.networks import Trunk, unfold_cells
from lfrig.models.definition.solver import Mixes
from lfrig.models.graphs import Range, stage_graph
from lfrig.models.layout import SolverName, stage_name
from lfrig.models.training.lessons import Lesson
from lfrig.models.training.pool import Maker
from lfrig.models.training.quantising import choose_plane_limits, choose_ranges, trace
from lfrig.models.training.scenes import Staging

OPERATORS = {torch.relu: "Relu", torch.add: "Add", operator.add: "Add", operator.mul: "Mul"}
REFINER_HEADROOM = 1.5  # its next pass mends rounding, so clipping is what costs it most


@torch.no_grad()
def export_model(
    definition: Definition, name: str, parents: Sequence[ModelFile], makers: Callable[[Staging, int], Maker]
) -> ModelFile:
    """Networks that the run trained get new 8-bit ranges, unless it trained them within their old ones."""
    recipe = definition.recipe
    ranges: dict[str, Range] = {}
    limits: dict[str, list[float]] = {}
    graphs = [to_graph(definition.paper, "paper")] if definition.paper else []
    passes = {
        solver: definition.solver(solver).passes for solver in layout.LAYOUTS if solver in definition.solvers
    }
    for solver in passes:
        for stage, network in _networks(definition, solver).items():
            graphs.append(to_graph(network, stage))
            source = next(
                (p.card for p in reversed(parents) if p.card.runnable and stage in p.card.plane_limits), None
            )
            if source and (recipe.rounding or not network.head.weight.requires_grad):
                ranges |= {key: span for key, span in source.ranges.items() if key.startswith(f"{stage}.")}
                limits[stage] = source.plane_limits[stage]
                continue
            inputs = Lesson(solver, definition, makers).typical_inputs(network)
            headroom = 1.0 if network is definition.solver(solver).live else REFINER_HEADROOM
            limits[stage] = [limit * headroom for limit in choose_plane_limits(network(inputs))]
            for key, (low, high) in choose_ranges(*trace(network, stage), inputs).items():
                ranges[key] = low * headroom, high * headroom
            ranges[f"{stage}.input"] = (-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT)
    card = Card(
        name=name,
        recipes=[*dict.fromkeys(past for parent in parents for past in parent.card.recipes), recipe],
        patterns=definition.patterns.tolist(),
        passes=passes,
        mixes={layout.LAYOUTS[solver].mixes: _stored(definition.mixes_of(solver)) for solver in passes},
        ranges=ranges,
        plane_limits=limits,
    )
    return ModelFile.join(card, graphs)


def _stored(mixes: Mixes) -> MixWeights:
    taps = [] if mixes.deblurring is None else mixes.deblurring.tolist()
    return MixWeights(flow=mixes.flow.tolist(), residual=mixes.residual.tolist(), deblurring=taps)


def _networks(definition: Definition, name: SolverName) -> dict[str, Trunk]:
    solver = definition.solver(name)
    networks = {stage_name(name, "live"): solver.live}
    return networks | ({stage_name(name, "refiner"): solver.refiner} if solver.refiner else {})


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
