"""The training run: resumable, and ending in a model file."""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lfrig.core.arrays import Array
from lfrig.core.cores import CORES
from lfrig.core.errors import LfrigError
from lfrig.core.files import replacing
from lfrig.core.prompts import Progress, no_progress
from lfrig.models.card import ModelFile
from lfrig.models.definition.decoder import Definition
from lfrig.models.definition.networks import Trunk
from lfrig.models.graphs import Range
from lfrig.models.layout import LAYOUTS, stage_name
from lfrig.models.recipe import Recipe
from lfrig.models.training.deblurring import fit_deblurring
from lfrig.models.training.export import export_model
from lfrig.models.training.lean import Leanness
from lfrig.models.training.lessons import Lesson, scene_uses
from lfrig.models.training.optimiser import Optimiser
from lfrig.models.training.pattern_search import turned_pair
from lfrig.models.training.pool import Maker, cutter, read_photos
from lfrig.models.training.quantising import rounding
from lfrig.models.training.scenes import Atlas, Staging, render_scenes
from lfrig.models.training.starting import starting_point

CHECKPOINT_STEPS = 500
WARM_UP_STEPS = 30
MOST_TEXTURES = 1500


def train(
    recipe: Recipe,
    out: Path,
    *,
    parents: Sequence[ModelFile] = (),
    patterns: Array | None = None,
    fields: Sequence[Array] = (),
    photos: Path | None = None,
    progress: Progress = no_progress,
) -> ModelFile:
    """The model for `out`. A checkpoint beside that lets the same call carry on after an interruption.

    `fields` are the user's scenes, each uint8 (view, y, x[, rgb]). Without them, scenes are procedural.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(min(torch.get_num_threads(), CORES))  # torch's own count ignores a quota
    torch.manual_seed(recipe.seed)
    definition = starting_point(recipe, parents, patterns)
    definition.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    ranges = (
        {name: span for parent in parents for name, span in parent.card.ranges.items()}
        if recipe.rounding
        else {}
    )
    _prepare(definition, ranges, device)
    optimiser = Optimiser(
        definition, recipe.learning_rate, torch.bfloat16 if _has_bfloat16(device) else torch.float32
    )
    makers = _scene_makers(recipe, fields, photos, device)
    lessons = [Lesson(name, definition, makers) for name in LAYOUTS if name in recipe.solvers]
    is_lean = recipe.lean and recipe.network == "live"
    lean = [Leanness(lesson) for lesson in lessons if is_lean and LAYOUTS[lesson.name].in_pyramid]

    checkpoint, step, seconds = checkpoint_path(out), 0, 0.0
    identity = {"recipe": recipe.model_dump(), "parents": [parent.digest for parent in parents]}
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        if saved.get("identity") != identity:
            raise LfrigError(f"{checkpoint} belongs to a run with other options. Repeat those, or delete it.")
        definition.load_state_dict(saved["definition"])
        fit_deblurring(definition)
        optimiser.restore(saved["optimiser"])
        step, seconds = saved["step"], saved["seconds"]

    started, error, first_step = time.monotonic() - seconds, torch.zeros((), device=device), step
    while (done := _share_done(recipe, step, time.monotonic() - started)) < 1:
        rng = np.random.default_rng([recipe.seed, step])
        for lesson in lessons:
            for loss in lesson.losses(rng, step):
                loss.backward()
                optimiser.step(min(1, (step + 1) / WARM_UP_STEPS, 1.1 * (1 - done)))
                for leanness in lean:
                    leanness.restore()
        _constrain_patterns(definition)
        step += 1
        error += (loss.detach() - error) / min(step - first_step, 300)
        progress(
            f"Training, error {error:.4f}", step, max(step, round(step / max(done, step / recipe.steps)))
        )
        if step % CHECKPOINT_STEPS == 0:
            state = {
                "definition": definition.state_dict(),
                "optimiser": optimiser.state(),
                "identity": identity,
            }
            with replacing(checkpoint) as draft:
                torch.save(state | {"step": step, "seconds": time.monotonic() - started}, draft)

    definition.recipe = recipe.model_copy(update={"steps": step})
    return export_model(definition, out.stem, parents, makers)


def checkpoint_path(out: Path) -> Path:
    return out.with_suffix(".checkpoint")


def _share_done(recipe: Recipe, step: int, seconds: float) -> float:
    return max(step / recipe.steps, seconds / 60 / recipe.minutes if recipe.minutes and step else 0)


def _prepare(definition: Definition, ranges: dict[str, Range], device: torch.device) -> None:
    """Free what the recipe trains, and choose how its networks compute."""
    recipe = definition.recipe
    definition.requires_grad_(recipe.network == "paper")
    is_live = recipe.network != "refined"
    # Patterns, and view weights, must suit every solver that uses them.
    everything = set(recipe.solvers) >= set(definition.solvers)
    definition.patterns.requires_grad_(recipe.patterns != "fixed" and is_live and everything)
    for name in recipe.solvers if not definition.paper else ():
        solver = definition.solver(name)
        (solver.refiner or solver.live).requires_grad_(True)
        if name == "colour" or {"coarse", "mosaic"} <= set(recipe.solvers):
            definition.mixes_of(name).requires_grad_(True)
        network = rounding(solver.live, stage_name(name, "live"), ranges) if ranges and is_live else None
        solver.run = partial(_run, network, _has_bfloat16(device))


def _run(
    rounded: Callable[[Tensor], Tensor] | None, half_precision: bool, network: Trunk, inputs: Tensor
) -> Tensor:
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=half_precision):
        outputs: Tensor = (rounded or network)(inputs.contiguous(memory_format=torch.channels_last))
    return outputs.to(torch.float32, memory_format=torch.contiguous_format)


@torch.no_grad()
def _constrain_patterns(definition: Definition) -> None:
    definition.patterns.clamp_(0, 1)
    if definition.recipe.patterns == "rotated":
        # Each of the two has taken its own step, so their mean follows both gradients.
        first, second = definition.patterns.unflatten(1, (definition.recipe.grid, -1))
        definition.patterns.copy_(turned_pair((first + second.rot90(-1)).reshape(1, -1) / 2, len(first)))
    if definition.patterns.requires_grad:
        fit_deblurring(definition)


def _scene_makers(
    recipe: Recipe, fields: Sequence[Array], photos: Path | None, device: torch.device
) -> Callable[[Staging, int], Maker]:
    if fields:
        grids = [torch.from_numpy(views).to(device).reshape(*views.shape[:3], -1) for views in fields]
        return partial(cutter, [views.movedim(-1, 0).expand(3, -1, -1, -1) for views in grids])
    scenes = recipe.patches + recipe.steps * recipe.batch // scene_uses(recipe)
    atlas = Atlas(np.random.default_rng(recipe.seed), min(MOST_TEXTURES, scenes), read_photos(photos), device)
    return lambda staging, shrink: lambda rng, count: render_scenes(rng, atlas, staging, recipe.grid, count)


@cache
def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu._is_avx512_bf16_supported())  # elsewhere it is emulated, and slow
