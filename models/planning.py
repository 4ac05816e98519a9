"""From a user's training options to a recipe."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.models.card import ModelFile
from lfrig.models.layout import LAYOUTS
from lfrig.models.pattern_tables import read_patterns
from lfrig.models.recipe import Recipe

# The 2020 paper's names. Its Reference is `static`.
METHODS: dict[str, dict[str, object]] = {
    "static": {"timing": "still", "motion_px": 0},
    "single": {"timing": "still", "motion_px": 0, "frames": 1},
    "2-s": {"timing": "pair", "motion_px": 0},
    "2-d": {"timing": "pair", "motion_px": 8},
    "v-shape": {"timing": "v-shape", "motion_px": 8},
}
INHERITED = {
    "network",
    "twin",
    "grid",
    "frames",
    "patterns",
    "timing",
    "disparity_px",
    "motion_px",
    "noise",
    "lean",
}
CONTINUED_RATE = 0.003  # a faster one undoes what the parents had learned
UNLIMITED_STEPS = 10**9


def plan_training(
    parents: Sequence[ModelFile], method: str | None, patterns: str | None, options: Mapping[str, object]
) -> tuple[Recipe, Array | None]:
    """The recipe, and the patterns if they come from a file.

    Args:
        parents: The models to start from. Later ones override earlier ones.
        method: One of `METHODS`, in any case.
        patterns: "free", "rotated", "fixed", or a file of patterns to fix them to.
        options: Fields of the recipe. Those that are None are left to the parents or the defaults.
    """
    if method and method.lower() not in METHODS:
        raise LfrigError(f"There is no method {method}. Choose static, single, 2-S, 2-D or v-shape.")
    fields: dict[str, Any] = parents[-1].card.recipe.model_dump(include=INHERITED) if parents else {}
    if fields.get("network") == "imported":  # only its patterns can be built on
        fields = {name: fields[name] for name in ("grid", "frames", "patterns", "timing", "motion_px")}
    fields |= METHODS[method.lower()] if method else {}
    fields |= {name: value for name, value in options.items() if value is not None}
    fixed = None
    if patterns in ("free", "rotated", "fixed"):
        fields["patterns"] = patterns
    elif patterns:
        fixed = read_patterns(Path(patterns))
        fields |= {"patterns": "fixed", "frames": len(fixed), "grid": fixed.shape[1]}
    held = [name for parent in parents if parent.card.runnable for name in parent.card.passes]
    if fields.get("network") == "paper":
        fields["solvers"] = ("colour",)
    elif not fields.get("solvers"):
        adds_nothing = fields.get("network") == "refined" or fields.get("rounding")
        only_held = adds_nothing and held
        fields["solvers"] = tuple(name for name in LAYOUTS if name in held or not only_held)
    if "mosaic" in fields["solvers"] and "mosaic" not in held and options.get("disparity_px") is None:
        fields.pop("disparity_px", None)  # the parent had no pyramid, so its range is no guide
    if "minutes" in fields:
        fields.setdefault("steps", UNLIMITED_STEPS)
    if parents:
        if patterns is None and fields["patterns"] == "fixed" and not _keeps_frames(fields, parents[-1]):
            fields["patterns"] = "free"  # the parent has none to fix them to
        fields.setdefault("learning_rate", CONTINUED_RATE)
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise LfrigError(
            f"These options cannot be trained. {' '.join(map(str, first['loc']))} {first['msg']}."
        ) from None
    _refuse_what_cannot_be_trained(recipe, parents, has_patterns=fixed is not None)
    return recipe, fixed


def _refuse_what_cannot_be_trained(recipe: Recipe, parents: Sequence[ModelFile], has_patterns: bool) -> None:
    if recipe.network == "imported":
        raise LfrigError("--network takes live, refined or paper.")
    alike = [parent.card for parent in parents if _keeps_frames(recipe.model_dump(), parent)]
    inherited = {name for card in alike if card.runnable for name in card.passes}
    if (recipe.network == "refined" or recipe.rounding) and not inherited.issuperset(recipe.solvers):
        raise LfrigError(
            "A refiner, or rounding, builds on live networks for the same solvers, grid and frames, of "
            "format 2 or later. Train those first with --network live, and name the result with --from."
        )
    solvers = inherited | set(recipe.solvers)
    if ("coarse" in solvers) != ("mosaic" in solvers):
        raise LfrigError("The coarse and mosaic solvers work together. Train both at first.")
    if recipe.rounding and (recipe.width or recipe.inner_width or recipe.blocks):
        raise LfrigError("Rounding keeps a network's shape. Narrow it in a run before it.")
    if recipe.rounding and recipe.network != "live":
        raise LfrigError("Rounding is for live networks. Add --network live, or leave it out.")
    if recipe.patterns == "fixed" and not has_patterns and not parents:
        raise LfrigError("Fixed patterns need a source. Give a file to --patterns, or a model to --from.")


def _keeps_frames(fields: Mapping[str, Any], parent: ModelFile) -> bool:
    return (fields["grid"], fields["frames"]) == (parent.card.recipe.grid, parent.card.recipe.frames)
