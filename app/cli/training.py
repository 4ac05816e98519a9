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
    photo_folder: Annotated[
        Path | None,
        typer.Option("--photos", exists=True, file_okay=False, help="More textures for procedural scenes."),
    ] = None,
    # These are named as the recipe's fields, and reach it through `context`.
    network: Annotated[str | None, typer.Option(help="live, refined (needs --from) or paper.")] = None,
    solvers: Annotated[
        list[str] | None,
        typer.Option("--solver", help="mosaic, coarse or colour. Repeat it; by default all."),
    ] = None,
    width: Annotated[
        int | None, typer.Option(help="The trained networks' channels. Fewer are faster.")
    ] = None,
    inner_width: Annotated[
        int | None, typer.Option(help="The channels of the trained networks' blocks.")
    ] = None,
    blocks: Annotated[
        int | None, typer.Option(help="Blocks in each trained network: 2, or 1 for speed.")
    ] = None,
    lean: Annotated[
        bool | None, typer.Option(help="Thin out the live mosaic and coarse solvers, for speed.")
    ] = None,
    passes: Annotated[int | None, typer.Option(help="How many times each refiner runs.")] = None,
    rounding: Annotated[
        bool | None, typer.Option(help="Fine-tune the live networks of --from with values rounded to 8 bits.")
    ] = None,
    twin: Annotated[
        bool | None, typer.Option(help="In full colour, also decode the negative and average.")
    ] = None,
    grid: Annotated[int | None, typer.Option(help="Views per side.")] = None,
    frames: Annotated[int | None, typer.Option(help="Distinct patterns, 1 to 4.")] = None,
    motion_px: Annotated[
        float | None, typer.Option("--motion", help="The fastest motion, in pixels per frame.")
    ] = None,
    disparity_px: Annotated[
        float | None, typer.Option("--disparity", help="The largest disparity, in pixels per view.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Batches to train on.")] = None,
    minutes: Annotated[
        float | None, typer.Option(help="Train for this long, and then write the model.")
    ] = None,
    batch: Annotated[int | None, typer.Option(help="Patches in a batch.")] = None,
    patches: Annotated[int | None, typer.Option(help="Patches held at a time.")] = None,
    patch_px: Annotated[int | None, typer.Option(help="A patch's side.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The peak learning rate.")] = None,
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

    from lfrig.calibration.store import read_calibration
    from lfrig.calibration.writer import shortfall
    from lfrig.core.files import writing
    from lfrig.lightfield.formats.reading import expand_scenes, read_light_field
    from lfrig.models.catalog import load_model
    from lfrig.models.planning import plan_training
    from lfrig.models.recipe import Recipe
    from lfrig.models.training import loop

    if calibration:
        parents, pattern_choice = parents or ["static"], pattern_choice or "fixed"
    ancestors, paths = [load_model(name) for name in parents or ()], expand_scenes(scene_paths or [])
    options = {name: value for name, value in context.params.items() if name in Recipe.model_fields}
    options["scenes"] = tuple(path.name for path in paths)
    options["photos"] = tuple(sorted(path.name for path in photo_folder.glob("*.*"))) if photo_folder else ()
    recipe, fixed = plan_training(ancestors, method, pattern_choice, options)
    if calibration:
        passed = shortfall(read_calibration(calibration), recipe.grid)
        recipe = recipe.model_copy(update={"transmittance": tuple(passed.ravel().tolist())})
    grids = [read_light_field(path, flip=flip, central=recipe.grid).views(np.uint8) for path in paths]
    fields = [views.reshape(-1, *views.shape[2:]) for views in grids]
    with writing(out, overwrite) as draft, common.progress_bar() as progress:
        model = loop.train(
            recipe,
            out,
            parents=ancestors,
            patterns=fixed,
            fields=fields,
            photos=photo_folder,
            progress=progress,
        )
        draft.write_bytes(model.to_bytes())
    loop.checkpoint_path(out).unlink(missing_ok=True)
    typer.echo(f"Wrote {out}")
