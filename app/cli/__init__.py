"""The command line. Commands import what they need when they run, so that help is instant."""

import sys

import typer

from lfrig.app.cli import describing, files, models, rig, training
from lfrig.app.cli.advice import Commands
from lfrig.app.first_start import help_commands
from lfrig.app.log import explain, start_logging
from lfrig.core.process import tune_for_commands

app = typer.Typer(cls=Commands, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.callback(invoke_without_command=True)(rig.window)
for command in (
    rig.capture,
    rig.record,
    rig.calibrate,
    rig.doctor,
    files.decode,
    files.export,
    files.view,
    describing.info,
    describing.compare,
    models.patterns,
    training.train,
    models.evaluate,
):
    app.command()(command)
app.add_typer(models.catalog, name="models")


def main() -> None:
    tune_for_commands()
    try:
        start_logging()
        help_commands()
        app(prog_name="lfrig")
    except Exception as error:
        sys.exit(f"lfrig: {explain(error)}")
