"""Options and output shared by the commands. Options are always written with the prefix `common.`."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, get_args

import typer

from lfrig.app.cli.advice import fit_advice
from lfrig.core.errors import LfrigError
from lfrig.core.findings import Finding, Severity, sentences

Simulate = Annotated[
    bool, typer.Option("--simulate", help="Use the simulated bench, even if a rig is set up.")
]
Scene = Annotated[
    Path | None,
    typer.Option(
        help="A light field on disk for the simulated bench to look at, or `deep` for its own deep scene."
    ),
]
Misaligned = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="SEED", help="Simulate a bench with random faults, to practise calibration on."
    ),
]
Model = Annotated[str | None, typer.Option(help="A name from `lfrig models`, or an .onnx file.")]
Note = Annotated[str, typer.Option(help="Text to store with the frames.")]
Exposure = Annotated[float | None, typer.Option(help="Exposure in milliseconds.")]
Gain = Annotated[float | None, typer.Option(help="Gain in decibels.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Out = Annotated[Path, typer.Option(help="Where to write.")]
Flip = Annotated[str | None, typer.Option(help="Reverse the views' rows, columns, both or none.")]
Grid = Annotated[int | None, typer.Option(min=2, help="A mosaic's or an ESLF's views per side.")]
Gamma = Annotated[str | None, typer.Option(help="How the input is encoded: linear or srgb.")]
White = Annotated[float | None, typer.Option(help="The input's value for white, such as 4095.")]
Frames = Annotated[
    str,
    typer.Option(metavar="A:B:STEP", help="Frames A up to, but not including, B; with STEP, every STEP-th."),
]
Format = Annotated[
    str | None,
    typer.Option(
        "--format",
        help=(
            "png, tiff, ome, hci, npy, mat, mosaic, refocus, figure, disparity, depth, ply, stereo, quilt, "
            "movie, orbit, times or raw. By default --out decides."
        ),
    ),
]
# In a user's text, these would break a row or steer the terminal.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def frame_range(text: str) -> slice:
    """From A:B or A:B:STEP, with any part left out, or from one frame's number."""
    try:
        if ":" in text:
            return slice(*(int(part) if part.strip() else None for part in text.split(":")))
        frame = int(text)
        return slice(frame, None if frame == -1 else frame + 1)
    except (ValueError, TypeError):
        raise LfrigError(f"--frames takes A:B or A:B:STEP, such as 100:200, not {text}.") from None


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda what, done, total: bar.update(
            task, description=what, completed=done, total=total or None
        )


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        typer.echo(f"warning: {fit_advice(warning)}", err=True)


def conclude(result: str, findings: Sequence[Finding]) -> None:
    """Each finding in full, then a last line that does not pass the result off as flawless."""
    warn(sentences(findings))
    typer.echo(f"{result}; {name_kinds(findings)} (see the warnings above)" if findings else result)


def name_kinds(findings: Sequence[Finding]) -> str:
    """Such as "spoiled: motion, noise; corrected: gain"."""
    parts = []
    for severity in reversed(get_args(Severity)):
        if kinds := dict.fromkeys(finding.kind for finding in findings if finding.severity == severity):
            parts.append(f"{severity}: {', '.join(kinds)}")
    return "; ".join(parts)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_table(rows: list[list[str]]) -> None:
    rows = [[_CONTROLS.sub(" ", cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
