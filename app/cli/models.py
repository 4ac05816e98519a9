"""Commands that list, convert and score decoders."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from lfrig.app.cli import common
from lfrig.app.cli.common import print_json, print_table, progress_bar, warn
from lfrig.core.errors import LfrigError

catalog = typer.Typer(rich_markup_mode=None)


@catalog.callback(invoke_without_command=True)
def models(context: typer.Context, as_json: common.Json = False) -> None:
    """List the shipped decoders, or import or export one."""
    if context.invoked_subcommand:
        return
    from lfrig.models.catalog import shipped_model, shipped_names

    cards = [shipped_model(name).card for name in shipped_names()]
    if as_json:
        print_json([card.model_dump(include={"name", "recipes", "patterns"}) for card in cards])
        return
    rows = [["name", "frames", "views", "noise", "disparity", "motion"]]
    for card in cards:
        recipe = card.recipe
        covers = [
            "{:g} to {:g}".format(*recipe.noise),
            f"±{recipe.disparity_px:g} px",
            f"{recipe.motion_px:g} px",
        ]
        rows.append([card.name, str(len(recipe.sequence)), f"{recipe.grid}×{recipe.grid}", *covers])
    print_table(rows)


@catalog.command("import")
def import_model(
    source: Annotated[
        Path, typer.Argument(help="A plain .onnx graph, or the folder of the 2018 authors' Chainer release.")
    ],
    out: common.Out,
    patterns: Annotated[
        str | None,
        typer.Option(help="The graph's patterns: a .npy or .csv file, or a decoder that has them."),
    ] = None,
    bayer: Annotated[
        str | None, typer.Option(help="The layout of its mosaics, RGGB by default; or none, for grey frames.")
    ] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Make a decoder of your own network, from `frames` to `views`, and its patterns."""
    from lfrig.core.files import writing
    from lfrig.models.chainer import convert_release
    from lfrig.models.importing import import_plain_graph

    with writing(out, overwrite) as draft:
        if source.is_dir():
            model = convert_release(source, out.stem)
        else:
            model = import_plain_graph(source, out.stem, patterns, bayer)
        draft.write_bytes(model.to_bytes())
    typer.echo(f"Wrote {out}")


@catalog.command("export")
def export_plain(
    name: Annotated[str, typer.Argument(help="A name from `lfrig models`, or an .onnx file.")],
    out: common.Out,
    bayer: Annotated[
        str | None, typer.Option(help="Take mosaics of this layout, such as RGGB; or none, for grey frames.")
    ] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a decoder as a plain ONNX graph, from `frames` to `views`, for use outside lfrig."""
    from lfrig.core.files import writing
    from lfrig.models.catalog import load_decoder
    from lfrig.models.plain import export_plain_graph

    model = load_decoder(name).model
    with writing(out, overwrite) as draft:
        draft.write_bytes(export_plain_graph(model, bayer))
    typer.echo(f"Wrote {out}")


def patterns(
    name: Annotated[str, typer.Argument(help="A name from `lfrig models`, or an .onnx file.")],
    out: common.Out,
    mask_mm: Annotated[
        float, typer.Option(min=1, max=150, help="The side of the printed mask's grid, in mm.")
    ] = 10.0,
    overwrite: common.Overwrite = False,
) -> None:
    """Write a decoder's patterns, for a panel or a printed mask."""
    from lfrig.calibration.store import calibrations_folder, latest_calibration
    from lfrig.capture.pattern_files import write_patterns
    from lfrig.models.catalog import load_model

    write_patterns(load_model(name).card, latest_calibration(calibrations_folder()), mask_mm, out, overwrite)
    typer.echo(f"Wrote {out}")


def evaluate(
    scenes: Annotated[list[Path], typer.Argument(help="Light fields, or a folder of them.")],
    model: Annotated[str, typer.Option(help="A name from `lfrig models`, or an .onnx file.")] = "static",
    noise: Annotated[
        float | None, typer.Option(min=0, max=1, help="The frames' σ, without --sensor. By default 0.005.")
    ] = None,
    motion: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=32,
            help="The scene's speed in pixels per frame. By default 2 for dynamic decoders, else 0.",
        ),
    ] = None,
    sensor: Annotated[
        bool,
        typer.Option("--sensor", help="Score as a colour camera sees: linear light on a noisy Bayer sensor."),
    ] = False,
    flip: common.Flip = None,
    grid: common.Grid = None,
    white: common.White = None,
    as_json: common.Json = False,
) -> None:
    """Score a decoder on light fields: PSNR and SSIM."""
    from lfrig.lightfield.colour import to_srgb
    from lfrig.lightfield.formats.reading import expand_scenes, read_light_field
    from lfrig.models import evaluation
    from lfrig.models.catalog import load_decoder
    from lfrig.models.recipe import PAPER_NOISE

    if sensor and noise is not None:
        raise LfrigError("With --sensor the noise is that of the simulated sensor. Leave out --noise.")
    noise = PAPER_NOISE if noise is None else noise
    decoder, paths = load_decoder(model), expand_scenes(scenes)
    rows: list[dict[str, Any]] = []
    with progress_bar() as progress:
        for done, path in enumerate(paths):
            progress(path.name, done, len(paths))
            field = read_light_field(path, flip=flip, grid=grid, white=white, central=decoder.recipe.grid)
            warn(field.warnings if sensor else ())
            if sensor:
                views = field.views() if field.encoding == "srgb" else to_srgb(field.views())
                score = evaluation.camera_score(decoder, views, evaluation.Sensor(), done, motion)
            else:
                score = evaluation.evaluate(decoder, field.views(), noise, motion)
            rows.append({"scene": path.name} | asdict(score))
    mean = {name: sum(row[name] for row in rows) / len(rows) for name in ("psnr", "ssim")}
    if as_json:
        print_json({"model": decoder.name, "noise": None if sensor else noise, "scenes": rows} | mean)
    else:
        rows.append({"scene": "mean"} | mean)
        lines = [[row["scene"], f"{row['psnr']:.2f}", f"{row['ssim']:.4f}"] for row in rows]
        print_table([["scene", "PSNR", "SSIM"], *lines])
