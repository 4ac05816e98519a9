"""Running Python code in a process of its own."""

import sys


def python_command(code: str) -> list[str]:
    """The command line that runs `code` with this Python, without importing from the current folder.

    Python would look there first, so a user's own signal.py or queue.py would replace the standard one.
    """
    return [sys.executable, "-c", f"import sys; sys.path[:] = filter(None, sys.path)\n{code}"]
