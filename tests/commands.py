"""Running a command as a user types it."""

from typer.testing import CliRunner

import lfrig
from lfrig.app.cli import app


def lfrig_command(*arguments):
    """The result, whose `output` has an error's message too."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    if isinstance(result.exception, lfrig.LfrigError):
        result.output_bytes += str(result.exception).encode()
    elif result.exception and not isinstance(result.exception, SystemExit):
        raise result.exception
    return result
