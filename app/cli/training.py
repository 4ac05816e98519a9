"""The command that trains a decoder."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from lfrig.app.cli import common
from lfrig.core.errors import LfrigError


def train(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The .onnx file to write. The same command again resumes.")],
    scene_paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SCENES]...", help="Your own light fields. By default, procedural scenes."),
    ] = None,
    parents: Annotated[
        list[str] | None,
        typer.Option("--from", help="Start from this model, and its options. Later ones override."),
    ] = None,
    pattern_choice: Annotated[
        str | None,
        typer.Option("--patterns", help="free, rotated, fixed, or a .npy or .csv file to fix them to."),
    ] = None,
    method: Annotated[str | None, typer.Option(help="static, single, 2-S, 2-D or v-shape.")] = None,
    calibration: Annotated[Path | None, typer.Option(help="Tune to this calibration's dark regions.")] = None,
    # These are named as the recipe's fields, and reach it through `context`.
    network: Annotated[str | None, typer.Option(help="live, refined (needs --from) or paper.")] = None,
    width: Annotated[int | None, typer.Option(help="The live network's channels. Fewer are faster.")] = None,
    passes: Annotated[int | None, typer.Option(help="Of the refining network.")] = None,
    rounding: Annotated[bool | None, typer.Option(help="Finish a live network (--from) for 8 bits.")] = None,
    twin: Annotated[bool | None, typer.Option(help="Have a refined model decode twice and average.")] = None,
    grid: Annotated[int | None, typer.Option(help="Views per side.")] = None,
    frames: Annotated[int | None, typer.Option(help="Distinct patterns, 1 to 4.")] = None,
    motion_px: Annotated[
        float | None, typer.Option("--motion", help="The fastest motion, in pixels per frame.")
    ] = None,
    disparity_px: Annotated[
        float | None, typer.Option("--disparity", help="The largest disparity, in pixels per view.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Batches to train on.")] = None,
    batch: Annotated[int | None, typer.Option(help="Patches in a batch.")] = None,
    patches: Annotated[int | None, typer.Option(help="Patches to draw from.")] = None,
    patch_px: Annotated[int | None, typer.Option(help="A patch's side.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its peak.")] = None,
    seed: Annotated[int | None, typer.Option(help="For scenes, batches and first weights.")] = None,
    flip: common.Flip = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Train a decoder and its patterns."""
    if not (find_spec("torch") and find_spec("skimage")):
        raise LfrigError(
            'Training needs PyTorch and scikit-image. Install them with `pip install ".[train]"`.'
        )
    import numpy as np
    import platformdirs

    from lfrig.calibration.store import read_calibration
    from lfrig.calibration.writer import shortfall
    from lfrig.core.files import refuse_existing
    from lfrig.lightfield.formats.reading import expand_scenes, read_light_field
    from lfrig.models.catalog import load_model
    from lfrig.models.planning import plan_training
    from lfrig.models.recipe import Recipe
    from lfrig.models.training import loop

    refuse_existing(out, overwrite)
    if calibration:
        parents, pattern_choice = parents or ["static"], pattern_choice or "fixed"
    ancestors, paths = [load_model(name) for name in parents or ()], expand_scenes(scene_paths or [])
    options = {name: value for name, value in context.params.items() if name in Recipe.model_fields}
    options["scenes"] = tuple(path.name for path in paths)
    recipe, fixed = plan_training(ancestors, method, pattern_choice, options)
    if calibration:
        passed = shortfall(read_calibration(calibration), recipe.grid)
        recipe = recipe.model_copy(update={"transmittance": tuple(passed.ravel().tolist())})
    grids = [read_light_field(path, flip=flip, central=recipe.grid).views(np.uint8) for path in paths]
    fields = [views.reshape(-1, *views.shape[2:]) for views in grids]
    with common.progress_bar() as progress:
        cache = platformdirs.user_cache_path("lfrig")
        loop.train(recipe, out, cache, parents=ancestors, patterns=fixed, fields=fields, report=progress)
    typer.echo(f"Wrote {out}")
