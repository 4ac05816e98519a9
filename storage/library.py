"""Listing captures and recordings, without decoding them."""

import os
from functools import lru_cache
from pathlib import Path

from lfrig.core.arguments import as_path
from lfrig.core.errors import BusyError, LfrigError
from lfrig.core.findings import Finding
from lfrig.core.prompts import Progress, no_progress
from lfrig.storage.summary import FileSummary, read_slot

HDF5_SUFFIXES = (".h5", ".hdf5")


def raw_files(folder: Path) -> list[Path]:
    """By name, without hidden ones, and without those in folders further down."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith(".") and not entry.is_dir()]
    return [folder / name for name in sorted(names) if name.lower().endswith(HDF5_SUFFIXES)]


def summarise(path: str | os.PathLike[str]) -> FileSummary:
    """Of a capture or a recording. For a file that cannot be read, the one finding says why."""
    path = as_path("path", path)
    try:
        return read_slot(path) or _from_header(path, *_version(path))
    except BusyError as error:
        return FileSummary(path, findings=(Finding("unfinished", "doubtful", str(error)),))
    except LfrigError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{path} cannot be read: {error.strerror}."
    return FileSummary(path, findings=(Finding("unreadable", "spoiled", cause),))


def summarise_folder(folder: str | os.PathLike[str], progress: Progress = no_progress) -> list[FileSummary]:
    """Of each of its `raw_files`, the newest first. A folder that is not there yet has none.

    Args:
        folder: Where the files are.
        progress: Called before each file. It may raise, to interrupt.
    """
    folder = as_path("folder", folder)
    paths, summaries = raw_files(folder) if folder.is_dir() else [], []
    for done, path in enumerate(paths):
        progress("Listing", done, len(paths))
        summaries.append(summarise(path))
    return sorted(summaries, key=lambda each: each.created.timestamp() if each.created else 0)[::-1]


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@lru_cache(20_000)
def _from_header(path: Path, size: int, changed_ns: int) -> FileSummary:
    """Remembered for as long as the file keeps its size and time."""
    from lfrig.storage.summarising import summary_from_header  # slow to import, and seldom needed

    return summary_from_header(path)
