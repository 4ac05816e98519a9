"""The JSON with each export: what made it, how its values are encoded, and which files are lfrig's."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, PositiveFloat, computed_field

from lfrig.core.errors import LfrigError
from lfrig.core.files import read_json
from lfrig.core.findings import Finding, sentences
from lfrig.core.output import Output
from lfrig.lightfield.colour import NEUTRAL, Encoding
from lfrig.lightfield.formats.writers import FORMATS
from lfrig.lightfield.geometry import Geometry

FOLDER_SIDECAR = "lfrig.json"
_KEYS = ("format_version", "format", "source", "encoding", "white_balance", "provenance", "complete")
_OPENING = re.compile(r'{\s*"format_version": \d+,\s*"format": "\w+",\s*"source"')
_FRAME_NAME = re.compile(r"frame_(\d{6,})(\.[\w.]+)?")
# Sidecars of lfrig 0.1 list no files, but each format had its own names.
_UNLISTED_FILES = {
    "png": r"view_\d\d_\d\d\.png",
    "tiff": r"view_\d\d_\d\d\.tif",
    "hci": r"input_Cam\d{3,}\.png|parameters\.cfg",
    "refocus": r"focus_\d\d_[+-]\d\.\d\d\.png",
}


class Sidecar(BaseModel, allow_inf_nan=False):
    format_version: Literal[1] = 1
    format: str
    source: str
    encoding: Encoding
    white_balance: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = NEUTRAL
    grid: int | None = Field(default=None, ge=1)
    geometry: Geometry | None = None
    provenance: dict[str, str] = {}
    options: dict[str, object] = {}
    complete: bool = False
    findings: tuple[Finding, ...] = ()
    job: str = ""  # a digest of the source's content and every option
    files: list[Annotated[str, Field(pattern=r"^[^./\\:][^/\\:]*$")]] = []  # in each light field's folder
    frames: list[Annotated[int, Field(ge=0, le=20_000_000)]] = []  # of the recording, in the order written
    times_s: list[float] = []  # of those frames
    pending: list[int] = []  # those of them that are still to be written

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> tuple[str, ...]:
        return sentences(self.findings)

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode()

    def entry(self, frame: int) -> str:
        """The name of one light field in the folder of a recording."""
        return f"frame_{frame:06d}{FORMATS[self.format].suffix if self.format in FORMATS else ''}"

    def lists(self, name: str) -> bool:
        """Whether lfrig wrote a file of this name into a light field's folder."""
        if self.files:
            return name in self.files
        return self.format in _UNLISTED_FILES and bool(re.fullmatch(_UNLISTED_FILES[self.format], name))


def read_sidecar(export: Path) -> Sidecar | None:
    """The export's own, or None. Somebody else's JSON of the same name is passed over."""
    if export.is_dir():
        path = export / FOLDER_SIDECAR
        return read_json(path, Sidecar) if path.is_file() else None
    for path in _names_beside(export) + _names_beside(Path(os.path.realpath(export))):
        try:
            if os.path.isfile(path):  # noqa: PTH113 (the name may be too long)
                return read_json(path, Sidecar)
        except LfrigError:
            if _is_lfrigs(path) or not path.stat().st_size:  # emptied, it may have been lfrig's
                raise
    return None


def read_series_sidecar(entry: Path) -> tuple[Sidecar, int] | None:
    """For one light field in the folder of a recording: that folder's sidecar, and the frame's number."""
    entry = Path(os.path.realpath(entry))
    named = _FRAME_NAME.fullmatch(entry.name)
    sidecar = read_sidecar(entry.parent) if named else None
    return (sidecar, int(named[1])) if named and sidecar and int(named[1]) in sidecar.frames else None


def read_manifest(folder: Path) -> Sidecar | None:
    """As `read_sidecar`, for a writer: a damaged one lists nothing."""
    try:
        return read_sidecar(folder) if folder.is_dir() else None
    except LfrigError:
        return None


def listed_paths(folder: Path) -> list[Path]:
    """What the folder's manifest says is lfrig's. A frame's folder stands for its files if that is all."""
    manifest = read_manifest(folder)
    if manifest is None:
        return []
    entries = [folder / manifest.entry(frame) for frame in manifest.frames] or [folder]
    listed = []
    for entry in entries:
        if entry.is_dir():
            inside = list(entry.iterdir())
            own = [path for path in inside if manifest.lists(path.name) and path.is_file()]
            listed += [entry] if entry != folder and len(own) == len(inside) else own
        elif entry.suffix and entry.is_file():
            listed.append(entry)
    return listed


def publish(output: Output, sidecar: Sidecar) -> None:
    """Publish a whole export with its sidecar, in place of whatever an earlier one left."""
    changes: dict[str, object] = {"complete": True}
    if output.draft.is_dir():
        if not sidecar.frames:
            changes["files"] = sorted(path.name for path in output.draft.iterdir())
        manifest, retired = output.draft / FOLDER_SIDECAR, listed_paths(output.target)
    else:
        manifest, retired = output.draft.with_name(free_sidecar_name(output.target)), []
    manifest.write_bytes(sidecar.model_copy(update=changes).to_bytes())
    output.publish(retired, manifest)


def free_sidecar_name(export: Path) -> str:
    """`NAME.json`, or `NAME.lfrig.json` where the user has a file of that name."""
    names = _names_beside(export)
    usable = [path for path in names if _is_lfrigs(path)] + [p for p in names if not os.path.lexists(p)]
    if not usable:
        raise LfrigError(f"{names[0]} and {names[1].name} are not lfrig's. Move one, or choose another name.")
    return usable[0].name


def _names_beside(export: Path) -> list[Path]:
    return [export.with_name(export.name + suffix) for suffix in (".json", ".lfrig.json")]


def _is_lfrigs(path: Path) -> bool:
    """By most of its keys, so that a damaged sidecar is reported rather than ignored."""
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")
    return sum(f'"{key}"' in text for key in _KEYS) >= 5 or bool(_OPENING.match(text))
