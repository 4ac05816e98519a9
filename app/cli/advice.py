"""Advice that names only options which the running command has."""

import re
from contextvars import ContextVar
from typing import Any

from typer.core import TyperGroup

from lfrig.core.errors import LfrigError

_IMPORT_OPTIONS = {"--flip", "--grid", "--gamma", "--white"}
_CONVERT_FIRST = "Convert it first with `lfrig export`, which has an option for that."
_OPTION = re.compile(r"(?<![\w/-])--[a-z-]+")  # but not inside a file's name
_running: ContextVar[Any] = ContextVar("running", default=None)  # typer's context of `lfrig` itself


class Commands(TyperGroup):
    """All commands. An error that one raises has its advice fitted to that command."""

    def invoke(self, ctx: Any) -> Any:
        token = _running.set(ctx)
        try:
            return super().invoke(ctx)
        except LfrigError as error:
            error.args = (fit_advice(str(error)),)
            raise
        finally:
            _running.reset(token)


def fit_advice(message: str) -> str:
    """Leave out the sentences of advice that cannot be followed. The first sentence is the cause."""
    context = _running.get()
    if context is None or "--" not in message:
        return message
    root, name = context.command, context.invoked_subcommand
    own = _options(root.commands[name]) if name else {option for part in root.params for option in part.opts}
    lacking = _options(root) - own
    cause, *advice = re.split(r"(?<=\.) (?=[A-Z])", message)
    kept = [cause]
    for sentence in advice:
        # A whole command in backticks brings its own options.
        without_commands = re.sub(r"`[^`]*`", "", sentence)
        named = lacking.intersection(_OPTION.findall(without_commands))
        if not named:
            kept.append(sentence)
        elif named & _IMPORT_OPTIONS:
            kept.append(_CONVERT_FIRST)
    return " ".join(kept)


def _options(command: Any) -> set[str]:
    """With those of the commands under it."""
    names = {name for parameter in command.params for name in parameter.opts}
    return names.union(*map(_options, getattr(command, "commands", {}).values()))
