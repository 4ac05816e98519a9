"""What the window and the commands do about kernels that are not compiled yet."""

import os
import sys
from pathlib import Path

from lfrig.core import compile_helpers

# `python tests/first_start.py` writes it. Its jobs: `bench` is the simulated bench, `picture` draws what a
# stand-in decodes, `live` is the live view, and `still` is a capture decoded to PNG views.
KERNEL_LIST = Path(__file__).with_name("kernels.json")


def help_commands() -> None:
    """A command that has to compile the decoder does so on all cores."""
    compile_helpers.allow(KERNEL_LIST, ["still"], on_start=_explain_the_wait)


def help_window(simulated: bool) -> None:
    """Start now on what the window's first pictures lack. `simulated` says whether they are the bench's."""
    jobs = ["bench", "picture", "live", "still"] if simulated else ["picture", "live", "still"]
    compile_helpers.allow(KERNEL_LIST, jobs)
    if _has_never_compiled():
        compile_helpers.start()
    compile_helpers.is_compiling(jobs[0])


def _has_never_compiled() -> bool:
    """A guess that needs no Numba, whose import would hold the helpers back. They end if it was wrong."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).parent.parent / "lightfield")
    return os.access(folder.parent, os.W_OK) and not any(folder.glob("*/*.nbc"))


def _explain_the_wait() -> None:
    if sys.stderr and sys.stderr.isatty():
        print("Compiling lfrig's code for this processor. That happens only once.", file=sys.stderr)
