"""Everyday forms of `Output`, room on the disk, and JSON files."""

import json
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from lfrig.core.errors import LfrigError
from lfrig.core.output import Output, missing_drive

Stored = TypeVar("Stored", bound=BaseModel)
TURN_S = 30


@contextmanager
def writing(
    path: Path,
    overwrite: bool = False,
    *,
    inputs: Collection[Path] = (),
    wait_s: float = 0,
) -> Iterator[Path]:
    """Claim `path`, and yield a draft of the same name that takes its place once the block succeeds.

    Enter it before the work starts, so that a name that cannot be used costs nothing. The arguments are
    those of `Output`.
    """
    with Output(path, overwrite, inputs=inputs, wait_s=wait_s) as output:
        yield output.draft
        output.publish()


def replacing(path: Path) -> AbstractContextManager[Path]:
    """`writing` for lfrig's own files, such as settings, where writers take turns and the last one counts."""
    return writing(path, overwrite=True, wait_s=TURN_S)


def refuse_existing(path: Path, overwrite: bool = False) -> None:
    """Raise now whatever claiming `path` would. It holds nothing: prefer `writing` around the work."""
    Output(path, overwrite, folder=path.is_dir() and overwrite).release()


def free_bytes(path: Path) -> int:
    """Room on the disk that `path` is, or would be, on."""
    whole = path.absolute()
    for folder in (whole, *whole.parents):
        with suppress(OSError):  # it is yet to be made, or its drive has gone
            return shutil.disk_usage(folder).free
    raise missing_drive(path)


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
    data = path.read_bytes()
    try:
        return model.model_validate_json(data.decode(json.detect_encoding(data)))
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
