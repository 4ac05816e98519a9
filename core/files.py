"""Writing files without ever leaving a half-written one under its real name."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lfrig.core.errors import ExistsError, LfrigError

Stored = TypeVar("Stored", bound=BaseModel)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, with the same suffix, that takes its place once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Unique, so that two writers of one path never mix their bytes.
    draft = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    if not overwrite and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise ExistsError(f"{path} already exists. Choose another name, or allow it with --overwrite.")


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


def numbered(folder: Path, stem: str, suffix: str, tail: str = "") -> Path:
    """`stem-0001`, or one past the highest number in the folder, so that a name is never reused."""
    names = (re.match(rf"{re.escape(stem)}-(\d+)", path.name) for path in folder.glob("*"))
    return folder / f"{stem}-{max((int(name[1]) for name in names if name), default=0) + 1:04d}{tail}{suffix}"


def read_json(path: Path, model: type[Stored]) -> Stored:
    try:
        return model.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise LfrigError(f"{path} cannot be used (it is not UTF-8 text). Save it as UTF-8.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise LfrigError(
            f"{path} cannot be used ({where + ': ' if where else ''}{first['msg']}). Correct or delete it."
        ) from None


def write_json(path: Path, value: BaseModel) -> None:
    with replacing(path) as draft:
        draft.write_text(value.model_dump_json(indent=2), encoding="utf-8")
