"""What the window and the commands do about kernels that are not compiled yet."""

import sys
from pathlib import Path

from lfrig.core import compile_helpers

# `python tests/first_start.py` writes it. Its jobs: `picture` is all that the window needs while a stand-in
# decodes, `live` is the live view, and `still` is a capture decoded to PNG views.
KERNEL_LIST = Path(__file__).with_name("kernels.json")


def help_commands() -> None:
    """A command that has to compile the decoder does so on all cores."""
    compile_helpers.allow(KERNEL_LIST, ["still"], on_start=_explain_the_wait)


def help_window(live: bool) -> None:
    """Start now on whatever is missing for the first picture. `live` says whether a rig is being opened."""
    compile_helpers.allow(KERNEL_LIST, ["picture", "live", "still"] if live else ["live", "still"])
    compile_helpers.is_compiling("picture")


def _explain_the_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("Compiling lfrig's code for this processor. That happens only once.", file=sys.stderr)
