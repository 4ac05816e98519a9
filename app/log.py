"""The log file, which the Help menu opens."""

import logging
import os
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

from lfrig.core.errors import LfrigError
from lfrig.core.home import home


def log_path() -> Path:
    return home() / "lfrig.log"


def start_logging() -> None:
    """Where the home cannot be written, lfrig runs without a log."""
    logging.raiseExceptions = False
    with suppress(OSError):
        home().mkdir(parents=True, exist_ok=True)
    handler = RotatingFileHandler(log_path(), maxBytes=2_000_000, backupCount=1, encoding="utf-8", delay=True)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    logging.getLogger("lfrig.models.runtime").setLevel(logging.INFO)  # why CUDA is not used


def explain(error: BaseException) -> str:
    """One line for the user. The traceback goes to the log."""
    logging.getLogger("lfrig").error("%s", error, exc_info=error)
    return one_line(error)


def one_line(error: BaseException) -> str:
    if isinstance(error, LfrigError):
        return " ".join(str(error).splitlines())
    if isinstance(error, OSError):
        return (
            f"{error.filename or 'A file'} cannot be used: {error.strerror or error}. "
            "Check the name, its permissions and the disk."
        )
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Close other programs, or use smaller frames."
    details = f" The details are in {log_path()}." if os.access(log_path(), os.W_OK) else ""
    return f"lfrig met an unexpected {type(error).__name__} ({' '.join(str(error).split())[:200]}).{details}"
