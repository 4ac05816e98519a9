"""Commands that describe and compare files."""

from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lfrig.app.cli import common
from lfrig.app.cli.advice import fit_advice
from lfrig.app.cli.common import (
    conclude,
    frame_range,
    name_kinds,
    print_json,
    print_table,
    progress_bar,
    warn,
)
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, as_plain

if TYPE_CHECKING:
    from lfrig.storage.sources import ImportOptions
    from lfrig.storage.summary import FileSummary

_EQUALLY_BRIGHT = 0.01


def info(
    paths: Annotated[list[Path], typer.Argument(help="Files, or folders of captures and recordings.")],
    find: Annotated[
        str,
        typer.Option(
            metavar="WORDS", help="List only files with these in their name, date, note, decoder or findings."
        ),
    ] = "",
    as_json: common.Json = False,
    flip: common.Flip = None,
    grid: common.Grid = None,
    gamma: common.Gamma = None,
    white: common.White = None,
) -> None:
    """Describe one file in full, or list many."""
    from lfrig.storage.library import HDF5_SUFFIXES, summarise

    options: ImportOptions = {"flip": flip, "grid": grid, "gamma": gamma, "white": white}
    files = [file for path in paths for file in _inside(path) or [path]]
    is_one_file = len(paths) == 1 and files == paths
    if is_one_file and not find:
        _describe(_facts(files[0], options), as_json)
        return
    summaries = [
        summarise(file) if file.suffix.lower() in HDF5_SUFFIXES else _summarise_other(file, options)
        for file in files
    ]
    _list([summary for summary in summaries if summary.matches(find)], as_json)
    named = set(paths)
    if any(not summary.kind and summary.path in named for summary in summaries):
        raise typer.Exit(1)


def _inside(path: Path) -> list[Path]:
    """The captures and recordings in a folder, unless that is itself an export."""
    from lfrig.storage.library import raw_files

    if not path.is_dir() or (path / "lfrig.json").exists():
        return []
    if files := raw_files(path):
        return files
    from lfrig.lightfield.formats.images import list_images  # slow to import

    if not list_images(path):
        raise LfrigError(
            f"{path} holds no captures, recordings or views. Choose the folder that they are in."
        )
    return []


def _facts(path: Path, options: "ImportOptions") -> dict[str, Any]:
    from lfrig.storage.sources import open_source

    with closing(open_source(path, **options)) as source:
        return source.info()


def _summarise_other(path: Path, options: "ImportOptions") -> "FileSummary":
    from lfrig.storage.library import summarise
    from lfrig.storage.sources import is_lfrig_file, open_source
    from lfrig.storage.summary import FileSummary, in_brief

    if is_lfrig_file(path):
        return summarise(path)
    try:
        source = open_source(path, **options)
        field = source.light_field(source.frames[0])
    except (LfrigError, OSError) as error:
        return FileSummary(path, findings=(Finding("unreadable", "spoiled", str(error)),))
    return FileSummary(
        path,
        "light fields" if source.is_video else "light field",
        size=(field.width, field.height),
        frames=len(source.frames),
        findings=in_brief([*source.findings, *field.findings]),
    )


def _describe(facts: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    rows = []
    for key, item in facts.items():
        if key == "warnings":
            rows += [["warning", fit_advice(sentence)] for sentence in item]
        elif key != "findings":
            for name, value in (item if isinstance(item, dict) else {key: item}).items():
                if value not in (None, ""):
                    rows.append([name.replace("_", " "), _as_text(value)])
    print_table(rows)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_as_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _list(summaries: list["FileSummary"], as_json: bool) -> None:
    if as_json:
        print_json(
            [
                vars(each)
                | {"path": str(each.path), "created": each.created and each.created.isoformat()}
                | as_plain(each.findings)
                for each in summaries
            ]
        )
        return
    rows = [["file", "kind", "date", "frames", "exposure", "findings", "note"]]
    for each in summaries:
        exposure = "" if each.exposure_ms is None else f"{each.exposure_ms:.4g} ms"
        frames = str(each.frames) if each.kind else ""
        rows.append(
            [str(each.path), each.kind, each.date, frames, exposure, name_kinds(each.findings), each.note]
        )
    warn(each.findings[0].sentence for each in summaries if not each.kind)
    print_table(rows)


def compare(
    first: Annotated[Path, typer.Argument(metavar="A", help="A capture, a recording or a light field.")],
    second: Annotated[
        Path | None,
        typer.Argument(metavar="[B]", help="The reference. By default A itself, through another decoder."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="Given twice: the decoders of A and of B. Given once: that of both, or without B that of A."
        ),
    ] = None,
    frames: common.Frames = ":",
    as_json: common.Json = False,
    flip: common.Flip = None,
    grid: common.Grid = None,
    gamma: common.Gamma = None,
    white: common.White = None,
) -> None:
    """Score two files, or two decoders, by PSNR and SSIM."""
    from lfrig.storage.comparing import compare_sources
    from lfrig.storage.sources import is_lfrig_file, open_source

    paths, names = (first, second or first), model or []
    raw = [is_lfrig_file(path) for path in paths]
    if len(names) > 2 or not (second or names):
        raise LfrigError("Give two files; or one file, and --model for each of two decoders.")
    given = names[0] if names else None
    models: list[str | None]
    if len(names) == 2:
        models = list(names)
    elif second is None:
        models = [given, None]
    else:
        # Where neither can take an option, both get it, and refuse it.
        models = [given if is_raw or not any(raw) else None for is_raw in raw]
    options: ImportOptions = {"flip": flip, "grid": grid, "gamma": gamma, "white": white}
    with ExitStack() as opened, progress_bar() as progress:
        sources = []
        for path, name, is_raw in zip(paths, models, raw, strict=True):
            own_options = options if not is_raw or all(raw) else {}
            sources.append(opened.enter_context(closing(open_source(path, name, **own_options))))
        result = compare_sources(sources[0], sources[1], frame_range(frames), progress)
    if as_json:
        print_json(asdict(result) | as_plain(result.findings))
        return
    line = f"PSNR {result.psnr:.2f} dB, SSIM {result.ssim:.4f}"
    if len(result.frames) > 1:
        line += f", as the mean of {len(result.frames)} light fields"
    if abs(result.brightness - 1) > _EQUALLY_BRIGHT:
        line += f"; {result.matched_psnr:.2f} dB with A's values times {result.brightness:.3f}"
    conclude(line, result.findings)
