"""The training run: resumable, and ending in a model file."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import replacing
from lfrig.models.card import ModelFile
from lfrig.models.recipe import Recipe
from lfrig.models.training.batches import draw_batch
from lfrig.models.training.codec import PaperCodec, WarpCodec
from lfrig.models.training.export import export_model, warm_start
from lfrig.models.training.optimiser import Optimiser
from lfrig.models.training.pattern_search import search_patterns
from lfrig.models.training.pool import build_pool

CHECKPOINT_STEPS = 500
Report = Callable[[str, int, int], None]


def checkpoint_path(out: Path) -> Path:
    return out.with_suffix(".checkpoint")


def train(
    recipe: Recipe,
    out: Path,
    cache: Path,
    *,
    parents: Sequence[ModelFile] = (),
    patterns: Array | None = None,
    fields: Sequence[Array] = (),
    report: Report = lambda what, done, total: None,
) -> ModelFile:
    """Train and write `out`. A checkpoint beside it lets the same call carry on after an interruption."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(recipe.seed)
    codec = PaperCodec(recipe) if recipe.network == "paper" else WarpCodec(recipe)
    for parent in parents:
        warm_start(codec, parent)
    if patterns is not None:
        codec.patterns.data.copy_(torch.from_numpy(patterns).flatten(1))
    elif not codec.patterns.any():
        codec.patterns.data.copy_(search_patterns(recipe))
    codec.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    codec.half_precision = _has_bfloat16(device)
    optimiser = Optimiser(
        codec,
        recipe.learning_rate,
        torch.bfloat16 if codec.half_precision else torch.float32,
    )
    checkpoint, start = checkpoint_path(out), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device)
        if saved["recipe"] != recipe.model_dump():
            raise LfrigError(f"{checkpoint} belongs to a run with other options. Repeat those, or delete it.")
        codec.load_state_dict(saved["codec"])
        optimiser.restore(saved["optimiser"])
        start = saved["step"]

    pool = build_pool(recipe, fields, cache, lambda done: report("Making scenes", done, recipe.patches))
    error = 0.0
    for step in range(start, recipe.steps):
        rng = np.random.default_rng([recipe.seed, recipe.steps, step])
        for loss in codec.losses(draw_batch(rng, pool, recipe, codec.passed(), codec.scored_views)):
            loss.backward()
            optimiser.step(min(1, (step + 1) / 50, 1.1 * (1 - step / recipe.steps)))
        codec.patterns.data.clamp_(0, 1)
        error += (loss.item() - error) / min(step - start + 1, 300)
        report(f"Training, error {error:.4f}", step + 1, recipe.steps)
        if (step + 1) % CHECKPOINT_STEPS == 0:
            state = {"codec": codec.state_dict(), "optimiser": optimiser.state(), "step": step + 1}
            with replacing(checkpoint) as draft:
                torch.save(state | {"recipe": recipe.model_dump()}, draft)

    model = export_model(codec, out.stem, [past for parent in parents for past in parent.card.recipes], pool)
    model.write(out)
    checkpoint.unlink(missing_ok=True)
    return model


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported())
    return bool(torch.cpu._is_avx512_bf16_supported())  # elsewhere it is emulated, and slow
