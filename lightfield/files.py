"""Writing files without ever leaving a half-written one under its real name."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lfrig.lightfield.errors import LfrigError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, with the same suffix, that takes its place once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".partial-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise LfrigError(f"{path} already exists. Choose another name, or allow it with --overwrite.")


def free_bytes(path: Path) -> int:
    """Room on the disk that `path` is, or would be, on."""
    path = path.absolute()
    return shutil.disk_usage(next(folder for folder in (path, *path.parents) if folder.exists())).free


def require_space(path: Path, needed: float) -> None:
    if needed > (free := free_bytes(path)):
        raise LfrigError(
            f"{path} needs {needed / 1e9:.1f} GB, and its disk has {free / 1e9:.1f} GB free. "
            "Make room, choose another disk, or ask for fewer frames."
        )
