"""Commands that drive the rig."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lfrig.app.cli import common
from lfrig.app.cli.common import conclude, print_json, print_table, progress_bar, warn
from lfrig.app.cli.files import parse_lens
from lfrig.core.errors import LfrigError

if TYPE_CHECKING:
    from lfrig.calibration.outcome import Outcome
    from lfrig.calibration.steps import Step
    from lfrig.capture.rig import Rig


def window(
    context: typer.Context,
    simulate: common.Simulate = False,
    scene: common.Scene = None,
    misaligned: common.Misaligned = None,
    flip: common.Flip = None,
) -> None:
    """The coded-aperture light-field camera. Without a command, open the window."""
    if context.invoked_subcommand is None:
        from lfrig.app.rigs import RigChoice
        from lfrig.app.window import run

        run(RigChoice(simulate, scene, misaligned, flip))
    elif simulate or scene or misaligned is not None or flip:
        raise LfrigError(
            f"Options go after the command, as in `lfrig {context.invoked_subcommand} --simulate`."
        )


def _open(
    simulate: bool,
    scene: Path | None,
    misaligned: int | None,
    flip: str | None,
    model: str | None = None,
    exposure_ms: float | None = None,
    gain_db: float | None = None,
    grid: int | None = None,
) -> "Rig":
    """`grid` is that of the user's own patterns. The bench has as many views, if it can."""
    from lfrig.app.rigs import USUAL_GRID, RigChoice
    from lfrig.capture.rig import Rig
    from lfrig.capture.simulation import MAX_GRID
    from lfrig.models.catalog import load_model

    if grid is None or not 2 <= grid <= MAX_GRID:
        grid = load_model(model).card.recipe.grid if model else USUAL_GRID
    site = RigChoice(simulate, scene, misaligned, flip).site(grid)
    rig = Rig(site)
    try:
        if exposure_ms is not None:
            rig.configure(exposure_ms=exposure_ms)
        if gain_db is not None:
            rig.configure(gain_db=gain_db)
    except BaseException:
        rig.close()
        raise
    if site.simulated:
        typer.echo("Using the simulated bench.", err=True)
    return rig


def capture(
    out: Annotated[Path, typer.Argument(help="The .h5 file to write.")],
    simulate: common.Simulate = False,
    scene: common.Scene = None,
    model: common.Model = None,
    patterns: Annotated[
        Path | None,
        typer.Option(
            help="A .npy or .csv file with your own patterns, in place of a model's. They need no decoder."
        ),
    ] = None,
    average: Annotated[int, typer.Option(help="Frames to average for each pattern.")] = 1,
    pinholes: Annotated[
        bool, typer.Option("--pinholes", help="Take the 25 views one by one instead.")
    ] = False,
    exposure_ms: common.Exposure = None,
    gain_db: common.Gain = None,
    note: common.Note = "",
    misaligned: common.Misaligned = None,
    flip: common.Flip = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Capture a still scene."""
    from lfrig.capture.requests import StillRequest
    from lfrig.capture.stills import keep_still
    from lfrig.core.output import Output
    from lfrig.models.pattern_tables import read_patterns

    own = read_patterns(patterns) if patterns else None
    StillRequest(model, average, note, pinholes, own)  # refuses what cannot work, before the rig is opened
    grid = None if own is None else own.shape[1]
    with (
        Output(out, overwrite, inputs=[patterns] if patterns else ()) as output,
        _open(simulate, scene, misaligned, flip, model, exposure_ms, gain_db, grid) as rig,
    ):
        taken = (
            rig.capture_pinholes(average, note)
            if pinholes
            else rig.capture(model, average, note, patterns=own)
        )
        keep_still(taken, output)
    conclude(f"Saved {out}", taken.findings)


def record(
    out: Annotated[Path, typer.Argument(help="The .h5 file to write.")],
    seconds: Annotated[
        float | None, typer.Option(help="How long. Without this or --frames, until Ctrl-C.")
    ] = None,
    frames: Annotated[int | None, typer.Option(help="How many frames.")] = None,
    simulate: common.Simulate = False,
    scene: common.Scene = None,
    model: common.Model = None,
    exposure_ms: common.Exposure = None,
    gain_db: common.Gain = None,
    note: common.Note = "",
    misaligned: common.Misaligned = None,
    flip: common.Flip = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Record a moving scene. Exits with 1 if most of it cannot be decoded."""
    from lfrig.app.describe import recording_counts, recording_plan
    from lfrig.app.takes import report_on
    from lfrig.capture.requests import RecordingRequest
    from lfrig.core.output import Output

    # Before the rig is opened and a plan is printed, refuse what cannot work.
    RecordingRequest(out, seconds, frames)
    Output(out, overwrite).release()
    with _open(simulate, scene, misaligned, flip, model, exposure_ms, gain_db) as rig:
        warn(rig.calibration_problems)
        if rig.status.slow_link:
            warn([rig.status.slow_link])
        typer.echo(recording_plan(rig.status, out, seconds, frames), err=True)
        expected = round(rig.status.expected_frames(seconds, frames))
        with progress_bar() as progress:
            take = rig.record(
                out,
                seconds,
                frames=frames,
                model=model or "dynamic",
                note=note,
                overwrite=overwrite,
                watch=lambda running: progress(recording_counts(running), running.written, expected),
            )
    report = report_on(take)
    conclude(report.summary, report.findings)
    if report.unusable:
        raise typer.Exit(1)


def calibrate(
    simulate: common.Simulate = False,
    misaligned: common.Misaligned = None,
    scene: common.Scene = None,
    step: Annotated[
        list[str] | None,
        typer.Option(help="Repeat only this step, such as dark, settle, pupil or geometry. May be repeated."),
    ] = None,
    quick: Annotated[
        bool,
        typer.Option("--quick", help="Only check that the pupil has not moved, and that the grid fits it."),
    ] = False,
    compare: Annotated[
        bool, typer.Option("--compare", help="Only compare a decoded capture with 25 pinholes.")
    ] = False,
    board: Annotated[
        Path | None, typer.Option(help="Only write the board that `--step geometry` needs, as .pdf or .png.")
    ] = None,
    lens: Annotated[
        str | None,
        typer.Option(
            metavar="FOCAL_MM,F_NUMBER,PIXEL_UM,FOCUS_MM",
            help="Only store the lens's figures, such as 25,1.4,6.45,500, in place of `--step geometry`.",
        ),
    ] = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Measure the rig, and save the result for later captures."""
    from lfrig.app.rigs import RigChoice
    from lfrig.capture.board_file import write_board
    from lfrig.capture.comparison import compare_with_pinholes

    if sum(map(bool, (step, quick, compare, board, lens))) > 1:
        raise LfrigError("Give only one of --step, --quick, --compare, --board and --lens.")
    if board:
        write_board(board, overwrite)
        typer.echo(f"Saved {board}. Print it at 100%.")
        return
    geometry = parse_lens(lens) if lens else None
    rows: list[dict[str, str]] = []

    def report(name: str, outcome: "Outcome") -> None:
        rows.append(
            {"step": name, "verdict": outcome.verdict, "summary": outcome.summary, "remedy": outcome.remedy}
        )
        typer.echo(f"{outcome.headline(name)} {outcome.remedy}".strip(), err=as_json)

    def report_step(done: "Step", outcome: "Outcome") -> None:
        report(done.name, outcome)

    simulated = RigChoice(simulate, scene, misaligned).simulated
    with _open(simulate, scene, misaligned, None) as rig:
        if geometry:
            rig.set_geometry(geometry)
            carriers = "The bench now has" if simulated else "Captures now carry"
            typer.echo(f"{carriers} this lens, in focus at {geometry.focus_mm:.0f} mm.", err=as_json)
        elif quick:
            report("quick", rig.quick_check())
        elif compare:
            report("compare", compare_with_pinholes(rig))
        else:
            rig.calibrate(steps=step or None, report=report_step)
        if simulated and not (quick or compare):
            instead = " Give --lens to `lfrig export` instead." if geometry else ""
            typer.echo(f"The simulated bench keeps no calibration after this command.{instead}", err=True)
        if as_json:
            print_json(rig.calibration.model_dump(mode="json") | {"steps": rows})
    if (quick or compare) and rows[0]["remedy"]:
        raise typer.Exit(1)


def doctor(
    folder: Annotated[Path, typer.Option(help="Where recordings will go.")] = Path(),
    report: Annotated[
        Path | None,
        typer.Option(
            help="Also describe the rig in a text file, for whoever helps you. lfrig sends nothing."
        ),
    ] = None,
    overwrite: common.Overwrite = False,
) -> None:
    """Check this computer and its cameras.

    It checks the SDK, the cameras and their link, the screens, decoding, the disk and USB.
    """
    from lfrig.app.log import log_path
    from lfrig.capture.doctor import examine
    from lfrig.capture.report import doctor_report
    from lfrig.core.files import writing

    with writing(report, overwrite) if report else nullcontext() as draft:
        diagnoses = examine(folder)
        print_table([[each.status, each.topic, f"{each.summary} {each.remedy}"] for each in diagnoses])
        if draft:
            draft.write_text(
                doctor_report(diagnoses, log_path()), encoding="utf-8", errors="backslashreplace"
            )
    if report:
        typer.echo(f"Saved {report}")
    if any(each.status == "fail" for each in diagnoses):
        raise typer.Exit(1)
