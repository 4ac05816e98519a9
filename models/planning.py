"""From a user's training options to a recipe."""

import re
from collections.abc import Mapping, Sequence
from itertools import dropwhile
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.formats.images import decoding
from lfrig.models.card import ModelFile
from lfrig.models.recipe import Recipe

# The 2020 paper's names. Its Reference is `static`.
METHODS: dict[str, dict[str, object]] = {
    "static": {"timing": "still", "motion_px": 0},
    "single": {"timing": "still", "motion_px": 0, "frames": 1},
    "2-s": {"timing": "pair", "motion_px": 0},
    "2-d": {"timing": "pair", "motion_px": 4},
    "v-shape": {"timing": "v-shape", "motion_px": 4},
}
INHERITED = {
    "network",
    "width",
    "passes",
    "twin",
    "grid",
    "frames",
    "patterns",
    "timing",
    "disparity_px",
    "motion_px",
    "noise",
}
DEFAULT_POOL_VIEWS = 300_000  # 3.7 GB of 64 px patches


def plan_training(
    parents: Sequence[ModelFile], method: str | None, patterns: str | None, options: Mapping[str, object]
) -> tuple[Recipe, Array | None]:
    """The recipe, and the patterns if they come from a file."""
    if method and method.lower() not in METHODS:
        raise LfrigError(f"There is no method {method}. Choose static, single, 2-S, 2-D or v-shape.")
    fields = parents[-1].card.recipe.model_dump(include=INHERITED) if parents else {}
    fields |= METHODS[method.lower()] if method else {}
    fields |= {name: value for name, value in options.items() if value is not None}
    fixed = None
    if patterns in ("free", "rotated", "fixed"):
        fields["patterns"] = patterns
    elif patterns:
        fixed = read_patterns(Path(patterns))
        fields |= {"patterns": "fixed", "frames": len(fixed), "grid": fixed.shape[1]}
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise LfrigError(
            f"These options cannot be trained. {' '.join(map(str, first['loc']))} {first['msg']}."
        ) from None
    if "patches" not in fields:
        affordable = DEFAULT_POOL_VIEWS // (recipe.grid**2 * (3 if recipe.motion_px else 1))
        recipe = recipe.model_copy(update={"patches": min(affordable, recipe.steps * recipe.batch)})
    alike = any(
        (p.card.recipe.grid, p.card.recipe.frames) == (recipe.grid, recipe.frames)
        and p.card.recipe.network != "paper"
        for p in parents
    )
    if recipe.network == "refined" and not alike:
        raise LfrigError(
            "A refined network builds on a live one with the same grid and frames. "
            "Train that first, and name it with --from."
        )
    if parents and (recipe.network == "refined" or recipe.rounding) and not parents[-1].card.levelled:
        raise LfrigError(
            f"{parents[-1].card.name} is a model of format 1, whose live network cannot be built on as "
            "it is. Train that on first, with --network live."
        )
    if parents and recipe.width > parents[-1].card.recipe.width:
        raise LfrigError("A network can be narrowed, but not widened. Leave out --from or --width.")
    if recipe.patterns == "fixed" and fixed is None and not parents:
        raise LfrigError("Fixed patterns need a source. Give a file to --patterns, or a model to --from.")
    return recipe, fixed


def read_patterns(path: Path) -> Array:
    """(N, V, V) from .npy, or from text with V numbers to a line and the patterns one below another."""
    with decoding(path, "a table of numbers alone, with a line for each row of regions"):
        if path.suffix.lower() == ".npy":
            values = np.load(path).astype(np.float32)
        else:
            text = path.read_text(encoding="utf-8-sig").replace('"', "")
            # Where fields end with semicolons or tabs, a comma is a decimal point.
            lines = (text.replace(",", ".") if re.search("[;\t]", text) else text).splitlines()
            lines = list(dropwhile(lambda line: not re.match(r"[\s,;]*[\d.]", line), lines))  # a title
            values = np.loadtxt([re.sub("[,;]", " ", line) for line in lines], np.float32, ndmin=2)
    side = values.shape[-1] if values.ndim else 0
    if not side or not values.size or values.size % side**2 or not np.all((values >= 0) & (values <= 1)):
        raise LfrigError(f"{path} must hold square patterns of transmittances from 0 to 1.")
    patterns: Array = values.reshape(-1, side, side)
    if not patterns.any(axis=(1, 2)).all():
        raise LfrigError(f"A pattern in {path} passes no light. Remove it.")
    return patterns
