"""The JSON beside each export, which says what made it and how its values are encoded."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, PositiveFloat

from lfrig.core.files import read_json
from lfrig.lightfield.colour import NEUTRAL, Encoding


class Sidecar(BaseModel, allow_inf_nan=False):
    format_version: Literal[1] = 1
    format: str
    source: str
    encoding: Encoding
    white_balance: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = NEUTRAL
    provenance: dict[str, str] = {}
    options: dict[str, object] = {}
    frames: list[int] = []  # of the recording, in the order written
    complete: bool = False


def sidecar_path(export: Path, folder: bool) -> Path:
    return export / "lfrig.json" if folder else export.with_name(f"{export.name}.json")


def read_sidecar(export: Path) -> Sidecar | None:
    path = sidecar_path(export, export.is_dir())
    if not path.exists() and export.stem.startswith("frame_"):
        path = sidecar_path(export.parent, True)
    return read_json(path, Sidecar) if path.exists() else None
