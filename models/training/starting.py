"""The decoder that a run starts from: its parents' networks where they fit, and new ones elsewhere."""

import itertools
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import view_offsets
from lfrig.models import layout
from lfrig.models.card import ModelFile
from lfrig.models.definition.decoder import Definition
from lfrig.models.definition.loading import Weights, stage_weights, trunk_from
from lfrig.models.definition.networks import PaperNetwork, Trunk
from lfrig.models.definition.solver import Mixes, Solver
from lfrig.models.layout import LAYOUTS, SolverName, stage_name
from lfrig.models.recipe import Recipe
from lfrig.models.training.deblurring import fit_deblurring
from lfrig.models.training.pattern_search import search_patterns

Role = Literal["live", "refiner"]
WIDTH, INNER_WIDTH, PASSES = 48, 64, 2  # of new networks


def starting_point(recipe: Recipe, parents: Sequence[ModelFile], patterns: Array | None) -> Definition:
    """Later parents override earlier ones."""
    newest_first = [parent for parent in reversed(parents) if parent.card.runnable]
    start = _patterns(recipe, parents) if patterns is None else torch.from_numpy(patterns).flatten(1)
    definition = Definition(recipe, start.clone())
    if recipe.network == "paper":
        definition.paper = PaperNetwork.for_frames(len(recipe.sequence), recipe.grid**2)
        for parent in reversed(newest_first):
            _copy_shared(stage_weights(parent, "paper"), definition.paper.state_dict())
        return definition
    held = {name for parent in newest_first if _sees_alike(parent, recipe) for name in parent.card.passes}
    for name in LAYOUTS:
        if name in held or name in recipe.solvers:
            definition.solvers[name] = _solver(name, recipe, newest_first)
            definition.mixes[LAYOUTS[name].mixes] = _mixes(LAYOUTS[name].mixes, recipe, newest_first)
    fit_deblurring(definition)
    return definition


def _sees_alike(parent: ModelFile, recipe: Recipe) -> bool:
    return (parent.card.recipe.grid, parent.card.recipe.frames) == (recipe.grid, recipe.frames)


def _patterns(recipe: Recipe, parents: Sequence[ModelFile]) -> Tensor:
    for parent in reversed(parents):
        if _sees_alike(parent, recipe) and (
            recipe.patterns != "rotated" or parent.card.recipe.patterns == "rotated"
        ):
            return torch.tensor(parent.card.patterns)
    return search_patterns(recipe)


def _solver(name: SolverName, recipe: Recipe, parents: Sequence[ModelFile]) -> Solver:
    trained, live = name in recipe.solvers, _weights(name, "live", recipe, parents)
    if recipe.network == "live":
        return Solver(LAYOUTS[name], trunk_from(_reshaped(live, recipe) if trained else live), None, 0)
    passes = next((parent.card.passes[name] for parent in parents if parent.card.passes.get(name)), 0)
    if trained:
        refiner = trunk_from(_reshaped(_weights(name, "refiner", recipe, parents), recipe))
        return Solver(LAYOUTS[name], trunk_from(live), refiner, recipe.passes or passes or PASSES)
    kept = trunk_from(_weights(name, "refiner", recipe, parents)) if passes else None
    return Solver(LAYOUTS[name], trunk_from(live), kept, passes)


def _reshaped(weights: Weights, recipe: Recipe) -> Weights:
    """Networks can be made smaller, but not larger."""
    if recipe.width:
        weights = _narrowed(weights, recipe.width)
    if recipe.inner_width:
        weights = _narrowed_inside(weights, recipe.inner_width)
    return {
        key: value for key, value in weights.items() if recipe.blocks != 1 or not key.startswith("after.")
    }


def _weights(name: SolverName, role: Role, recipe: Recipe, parents: Sequence[ModelFile]) -> Weights:
    """A parent's network for this solver, or else for full colour, with its ends fitted."""
    channels = LAYOUTS[name]
    if role == "live":
        inputs, deblurred = channels.features(recipe.frames), channels.deblurred_features
    else:
        inputs, deblurred = channels.evidence(recipe.frames), channels.deblurred_evidence
    outputs = 4 * (channels.live_outputs if role == "live" else layout.REFINED_PLANES)
    sources: tuple[SolverName, ...] = (name, "colour")
    for source in sources:
        for parent in parents:
            if not (weights := stage_weights(parent, stage_name(source, role))):
                continue
            if source != name:
                weights["stem.weight"] = _stem_for_pyramid(weights["stem.weight"], name, role)
            elif parent.card.recipe.timing == "still" != recipe.timing:
                _silence_motion_notes(weights["stem.weight"], name, role)
            stem = weights["stem.weight"]
            has_taps = source == name and parent.card.mixes[channels.mixes].deblurring
            before, last = stem.tensor_split([stem.shape[1] - (deblurred if has_taps else 0)], 1)
            weights["stem.weight"] = torch.cat([_fitted(before, 1, inputs), _fitted(last, 1, deblurred)], 1)
            return weights | {key: _fitted(weights[key], 0, outputs) for key in ("head.weight", "head.bias")}
    inputs += deblurred
    if role == "live":
        return Trunk(
            inputs, outputs, recipe.width or WIDTH, recipe.inner_width or INNER_WIDTH, roomy=False
        ).state_dict()
    return Trunk(inputs, outputs, recipe.width or 64, recipe.inner_width or 96, roomy=True).state_dict()


def _fitted(weights: Tensor, axis: int, size: int) -> Tensor:
    """Cut, or filled up with zeros."""
    fitted = weights.new_zeros(*weights.shape[:axis], size, *weights.shape[axis + 1 :])
    _copy_shared({"": weights}, {"": fitted})
    return fitted


def _header_start(role: Role) -> int:
    return 0 if role == "live" else 4 * layout.REFINED_PLANES + 8


def _silence_motion_notes(stem: Tensor, name: SolverName, role: Role) -> None:
    """A parent that saw no motion never trained these inputs."""
    notes = {"colour": [0, 1, 2, 3], "coarse": [], "mosaic": [0, 2, 3]}[name]
    stem[:, [_header_start(role) + layout.FIRST_NOTE + note for note in notes]] = 0


def _stem_for_pyramid(stem: Tensor, name: SolverName, role: Role) -> Tensor:
    """From a colour solver's. The notes and the prior start silent, and a mosaic is read as brightness."""
    start = _header_start(role)
    header, frames = stem.clone().tensor_split([start + layout.HEADER_CHANNELS], 1)
    header[:, start + layout.FIRST_NOTE : start + layout.CONTRAST_CHANNEL] = 0
    parts = [header, torch.zeros_like(stem[:, : len(layout.PRIOR_PLANES)])]
    for frame in frames.split(12 if role == "live" else 36, 1):
        parts += [frame[:, : 4 * LAYOUTS[name].colours], frame[:, 12:]]
    return torch.cat(parts, 1)


def _narrowed(weights: Weights, width: int) -> Weights:
    """Keep the finest channels that matter most to the output."""
    head, stem = weights["head.weight"], weights["stem.weight"]
    if width >= len(stem):
        return weights
    keep = (head.square().sum((0, 2, 3)) * stem.square().sum((1, 2, 3))).argsort(descending=True)[:width]
    unfolded = (torch.arange(4)[:, None] * len(stem) + keep).ravel()
    rows = {"stem": keep, "filters": keep, "probe": keep, "mix": keep, "up": unfolded, "gate": unfolded}
    result = {}
    for key, value in weights.items():
        name, part = key.rsplit(".", 1)
        if part == "weight" and name in ("filters", "probe", "down", "mix", "head"):
            value = value[:, keep]
        result[key] = value[rows[name]] if name in rows else value
    return result


def _narrowed_inside(weights: Weights, width: int) -> Weights:
    """Keep the blocks' channels that are read most."""

    def most_read(*kernels: Tensor) -> Tensor:
        return torch.cat(kernels).square().sum((0, 2, 3)).argsort(descending=True)[:width]

    keep, result = most_read(weights["up.weight"], weights["gate.weight"]), dict(weights)

    def cut(layer: str, rows: Tensor | slice, columns: Tensor | slice) -> None:
        result[f"{layer}.weight"] = weights[f"{layer}.weight"][rows][:, columns]
        result[f"{layer}.bias"] = weights[f"{layer}.bias"][rows]

    cut("down", keep, slice(None))
    for layer in ("up", "gate"):
        cut(layer, slice(None), keep)
    for block in ("before", "after"):
        if f"{block}.first.bias" in weights:
            hidden = most_read(weights[f"{block}.second.weight"])
            cut(f"{block}.first", hidden, keep)
            cut(f"{block}.second", keep, hidden)
    return result


def _copy_shared(source: Weights, target: Weights) -> None:
    for key in source.keys() & target.keys():
        shared = tuple(slice(min(sizes)) for sizes in zip(source[key].shape, target[key].shape, strict=True))
        target[key][shared] = source[key][shared]


def _mixes(name: str, recipe: Recipe, parents: Sequence[ModelFile]) -> Mixes:
    mixes = _plain_mixes(
        recipe.grid, layout.REFINED_PLANES if recipe.network == "refined" else layout.LIVE_PLANES
    )
    cards = [parent.card for parent in parents if parent.card.recipe.grid == recipe.grid]
    # Oldest first, so that each overrides as much as it holds.
    for source, card in itertools.product(dict.fromkeys(["colour", name]), reversed(cards)):
        if source in card.mixes:
            _copy_shared({key: torch.tensor(value) for key, value in card.mixes[source]}, mixes.state_dict())
    return mixes


def _plain_mixes(grid: int, planes: int) -> Mixes:
    """Parallax in proportion to each view's offset, and residuals that are polynomials in it."""
    offsets = torch.from_numpy(view_offsets(grid))
    v, u = offsets.T / ((grid - 1) / 2)
    flow = offsets[:, :, None] * torch.stack([torch.ones_like(u), u * 0.3, v * 0.3], 1)[:, None]
    even = [u * u - 0.5, v * v - 0.5, u * v]
    cubic = [u**3 - 0.8 * u, v**3 - 0.8 * v, u * u * v - v / 2, u * v * v - u / 2]
    grey, red_blue, green = torch.from_numpy(layout.TO_RGB).T
    terms = [(shape, grey) for shape in (u, v, *even)]
    terms += [(shape, colour) for colour in (red_blue, green) for shape in (u, v)]
    terms += [(shape, grey) for shape in cubic] + [(u * v, red_blue), (u * v, green)]
    residual = torch.stack(
        [shape[:, None] * colour for shape, colour in terms[: planes - layout.FIRST_RESIDUAL]], 2
    )
    return Mixes(flow, residual * 0.5 + torch.randn_like(residual) * 0.03)
