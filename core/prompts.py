"""How long work talks to the person at the rig."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lfrig.core.arrays import Array
from lfrig.core.errors import CancelledError

Topic = Literal["cap", "white", "depth", "scene", "nearer", "near-or-far", "turn", "board"]


@dataclass(frozen=True)
class Prompt:
    """An instruction or a question. The callback returns the index of a choice, once that is done.

    Attributes:
        topic: A stable word for programs.
        text: What the person is to do or to answer.
        choices: The answers that can be given.
        picture: An 8-bit grey picture with the places in question numbered, if there are any.
        places: Their (x, y) in the picture.
    """

    topic: Topic
    text: str
    choices: tuple[str, ...] = ("Done",)
    picture: Array | None = None
    places: tuple[tuple[int, int], ...] = ()


Ask = Callable[[Prompt], int]
# Called with what is being done, how much is done, and how much there is. It may raise CancelledError.
Progress = Callable[[str, int, int], None]


def no_progress(what: str, done: int, total: int) -> None:
    """The default for callers that do not watch."""


def ask_in_terminal(prompt: Prompt) -> int:
    """On standard error, which leaves standard output to results."""
    several = len(prompt.choices) > 1
    options = ", ".join(f"{number} = {choice}" for number, choice in enumerate(prompt.choices, 1))
    while True:
        print(prompt.text, f"[{options}]" if several else "Then press Enter.", file=sys.stderr)
        if not (line := sys.stdin.readline()):
            raise CancelledError("Nobody answered. Run this in a terminal, or pass `ask=` in a script.")
        if not several:
            return 0
        if line.strip() in map(str, range(1, len(prompt.choices) + 1)):
            return int(line) - 1
