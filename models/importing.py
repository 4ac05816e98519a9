"""Check a user's plain graph against the contract, and join it with its patterns."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.inference import CPU
from lfrig.lightfield.formats.images import decoding
from lfrig.models.card import MAX_BYTES, METADATA_KEY, Card, GraphInput, ModelFile
from lfrig.models.catalog import load_model, shipped_names
from lfrig.models.imported import ImportedGraph
from lfrig.models.pattern_tables import checked_patterns, read_patterns
from lfrig.models.plain import graph_input_for
from lfrig.models.recipe import GRIDS, MOST_FRAMES, Recipe

TRIAL_SIZES = ((45, 67), (130, 33))
MULTIPLES_PX = (1, 2, 4, 8, 16, 32, 64)  # networks that halve their pictures need whole halves
# What the graph was trained for is unknown, so no scene is said to be beyond it that lfrig can measure.
WIDEST_LIMITS = {"disparity_px": 16, "noise": (0.0, 0.1)}
Shape = list[int | None]  # None where the length is free


def import_plain_graph(path: Path, name: str, patterns: str | None, bayer: str | None) -> ModelFile:
    """The model of a user's graph, once that has decoded trial frames.

    Args:
        path: The graph's file.
        name: What the model is to be called.
        patterns: A file of patterns, or a decoder that has them. By default those noted in the graph.
        bayer: The layout of its mosaics, or "none". By default the one noted in the graph, or else RGGB.
    """
    graph = _read(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    inputs = {item.name: item for item in graph.graph.input}
    if METADATA_KEY in metadata and "frames" not in inputs:
        raise LfrigError(f"{path} is an lfrig model already. Give it to --model as it is.")
    frames = _check_ends(path, graph.graph)
    if len(frames) == 4 and bayer:
        raise LfrigError(f"{path}: `frames` is (N, H, W, 3), so they are no mosaics. Leave out --bayer.")
    graph_input = graph_input_for(None if len(frames) == 4 else bayer or metadata.get("bayer", "RGGB"))
    sequence = _patterns(path, patterns, metadata)
    recipe = _recipe(path, sequence, frames[0], "phase" in inputs)
    card = Card(
        name=name,
        recipes=[recipe],
        patterns=sequence[: recipe.frames].reshape(recipe.frames, -1).tolist(),
        origin=f"imported from {path.name}",
        graph_input=graph_input,
    )
    return _with_least_padding(card, graph_input, graph)


def _read(path: Path) -> onnx.ModelProto:
    """With the weights that PyTorch puts in a second file, since a model must be whole inside a capture."""
    too_large = LfrigError(f"{path} is too large: models are under {MAX_BYTES // 10**6} MB.")
    with decoding(path, "a whole ONNX file"):
        if path.stat().st_size > MAX_BYTES:
            raise too_large
        graph = onnx.load(path, "protobuf", load_external_data=False)
    if sum(np.prod(tensor.dims, dtype=float) for tensor in graph.graph.initializer) > MAX_BYTES:
        raise too_large
    try:
        onnx.load_external_data_for_model(graph, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise LfrigError(
            f"{path} keeps its weights in a second file, which must lie beside it: {error}"
        ) from None
    if graph.ByteSize() > MAX_BYTES:
        raise too_large
    return graph


def _check_ends(path: Path, graph: onnx.GraphProto) -> Shape:
    """The shape of `frames`, if inputs and outputs are as a plain graph's must be."""
    frames = _float_shape(path, "input", "frames", list(graph.input))
    _float_shape(path, "output", "views", list(graph.output))
    optional = {tensor.name for tensor in graph.initializer}
    for item in graph.input:
        if item.name not in {"frames", "phase", *optional}:
            raise LfrigError(f"{path} needs an input `{item.name}`. lfrig gives only `frames` and `phase`.")
    if len(frames) not in (3, 4) or frames[3:] not in ([], [3], [None]):
        shown = ", ".join(str(length or "any") for length in frames)
        raise LfrigError(f"{path}: `frames` is ({shown}). It must be (N, H, W, 3), or (N, H, W) for mosaics.")
    if frames[1] or frames[2]:
        raise LfrigError(
            f"{path}: `frames` has a fixed size, {frames[2] or 'any'}×{frames[1] or 'any'}. "
            "Export it with its height and width as dynamic axes."
        )
    return frames


def _float_shape(path: Path, role: str, name: str, ends: list[onnx.ValueInfoProto]) -> Shape:
    tensor = next((end.type.tensor_type for end in ends if end.name == name), None)
    if tensor is None:
        found = ", ".join(f"`{end.name}`" for end in ends) or "none"
        raise LfrigError(
            f"{path} has no {role} `{name}`. Its {role}s are: {found}. Export it with that name."
        )
    if tensor.elem_type != TensorProto.FLOAT:
        kind = TensorProto.DataType.Name(tensor.elem_type).lower()
        raise LfrigError(f"{path}: the {role} `{name}` is {kind}. It must be float32.")
    return [axis.dim_value if axis.dim_value > 0 else None for axis in tensor.shape.dim]


def _patterns(path: Path, given: str | None, metadata: dict[str, str]) -> Array:
    if given and (given in shipped_names() or given.lower().endswith(".onnx")):
        return load_model(given).card.sequence_patterns
    if given:
        return read_patterns(Path(given))
    if "patterns" not in metadata:
        raise LfrigError(f"{path} does not say which patterns it decodes. Give them with --patterns.")
    with decoding(path, "a graph whose metadata entry `patterns` lists numbers"):
        return checked_patterns(np.array(json.loads(metadata["patterns"]), np.float32), str(path))


def _recipe(path: Path, patterns: Array, frames: int | None, takes_phase: bool) -> Recipe:
    count, grid = patterns.shape[:2]
    if count > MOST_FRAMES or grid not in GRIDS:
        raise LfrigError(
            f"There are {count} patterns of {grid}×{grid}. "
            f"A decoder has at most {MOST_FRAMES}, of {GRIDS[0]} to {GRIDS[-1]} regions a side."
        )
    repeats_first = count == 3 and np.array_equal(patterns[0], patterns[2])
    three_frames_of_two_patterns = count == 2 and frames == 3
    if (repeats_first and frames in (3, None)) or three_frames_of_two_patterns:
        count, timing = 2, "v-shape"
    elif frames not in (count, None):
        raise LfrigError(f"{path}: `frames` holds {frames} frames, and there are {count} patterns.")
    elif takes_phase and count != 2:
        raise LfrigError(f"{path}: the input `phase` swaps two patterns, and there are {count}.")
    else:
        timing = "pair" if takes_phase else "still"
    options = {"network": "imported", "patterns": "fixed", "solvers": (), "both_phases": takes_phase}
    shape = {"grid": grid, "frames": count, "timing": timing, "motion_px": 0 if timing == "still" else 8}
    return Recipe.model_validate(options | shape | WIDEST_LIMITS)


def _with_least_padding(card: Card, graph_input: GraphInput, graph: onnx.ModelProto) -> ModelFile:
    """The model that decodes frames of odd sizes, or the reason that none does."""
    failures = []
    for multiple in MULTIPLES_PX:
        padded = graph_input.model_copy(update={"multiple_px": multiple})
        model = ModelFile(card.model_copy(update={"graph_input": padded}), graph.graph, graph)
        runner = ImportedGraph(model, CPU)
        try:
            _try_sizes(runner, card.recipe)
        except LfrigError as error:
            failures.append(error)
        else:
            return model
    raise failures[-1]


def _try_sizes(runner: ImportedGraph, recipe: Recipe) -> None:
    rng = np.random.default_rng(0)
    for size, phase in zip(TRIAL_SIZES, (0, recipe.phases[-1]), strict=True):
        frames = rng.uniform(0.2, 0.4, (len(recipe.sequence), *size, 3)).astype(np.float32)
        runner.decode(list(frames), phase, None, 0, (recipe.grid, recipe.grid, *size, 3))
