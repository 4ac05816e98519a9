"""The definition of a stored model, with its weights."""

from collections.abc import Mapping

import numpy as np
import torch
from onnx import numpy_helper
from torch import Tensor

from lfrig.models.card import ModelFile
from lfrig.models.definition.decoder import Definition
from lfrig.models.definition.networks import PaperNetwork, Trunk
from lfrig.models.definition.solver import Mixes, Solver
from lfrig.models.layout import LAYOUTS, stage_name

Weights = dict[str, Tensor]


def stage_weights(model: ModelFile, stage: str) -> Weights:
    """Under the names that the network gives them. Empty if the model lacks that stage."""
    return {
        tensor.name.removeprefix(f"{stage}."): torch.from_numpy(
            numpy_helper.to_array(tensor).astype(np.float32)
        )
        for tensor in model.graph.initializer
        if tensor.name.startswith(f"{stage}.")
    }


def trunk_from(weights: Mapping[str, Tensor]) -> Trunk:
    fine, inputs = weights["stem.weight"].shape[:2]
    outputs, middle = len(weights["head.bias"]), len(weights["down.bias"])
    trunk = Trunk(inputs, outputs, fine, middle, "filters.bias" in weights, "after.first.bias" in weights)
    trunk.load_state_dict(weights)
    return trunk


def load_definition(model: ModelFile) -> Definition:
    card = model.card
    definition = Definition(card.recipe, torch.tensor(card.patterns))
    if card.recipe.network == "paper":
        weights = stage_weights(model, "paper")
        definition.paper = PaperNetwork.shaped_as(weights)
        definition.paper.load_state_dict(weights)
    for name, mixes in card.mixes.items():
        taps = torch.tensor(mixes.deblurring) if mixes.deblurring else None
        definition.mixes[name] = Mixes(torch.tensor(mixes.flow), torch.tensor(mixes.residual), taps)
    for solver, passes in card.passes.items():
        live = trunk_from(stage_weights(model, stage_name(solver, "live")))
        refiner = trunk_from(stage_weights(model, stage_name(solver, "refiner"))) if passes else None
        definition.solvers[solver] = Solver(LAYOUTS[solver], live, refiner, passes)
    return definition.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return,unused-ignore]
