"""What a list of files shows of each. A file carries it near its start, where it is read without HDF5."""

import logging
import os
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lfrig.core.findings import Finding, merged

_MARK = b"lfrig summary "
SLOT = _MARK.ljust(8192)  # as it is reserved; a summary that does not fit is left out
_HEAD_BYTES = 32_768  # the slot lies within these
_FILLED = re.compile(re.escape(_MARK) + rb"([0-9a-f]{8}) ([^\n]*)\n")
_WRITTEN_LENGTH = slice(40, 48)  # of the whole file, in HDF5's superblock


@dataclass(frozen=True)
class FileSummary:
    """Its findings are those of a quick look when the file was written. Opening it works them out anew."""

    path: Path
    kind: str = ""  # "capture", "pinholes" or "recording"; empty if the file cannot be read
    created: datetime | None = None
    note: str = ""
    exposure_ms: float | None = None
    gain_db: float | None = None
    size: tuple[int, int] | None = None  # (width, height)
    frames: int = 0
    duration_s: float = 0.0
    patterns: str = ""  # the name of the decoder that they belong to
    simulated: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def date(self) -> str:
        """By the clock of the place where it was taken."""
        return f"{self.created:%Y-%m-%d %H:%M}" if self.created else ""

    def matches(self, query: str) -> bool:
        """Whether each word of `query` occurs, in any case, in the name, date, note, kind or findings."""
        parts = [self.path.name, self.date, self.note, self.kind, self.patterns]
        parts += [f"{finding.kind} {finding.severity} {finding.cause}" for finding in self.findings]
        text = " ".join(parts).casefold()
        return all(word in text for word in query.casefold().split())


_STORED = TypeAdapter(FileSummary)


def in_brief(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Without their frames, of which there may be thousands."""
    return tuple(replace(finding, frames=()) for finding in merged(findings))


def fill_slot(path: Path, summarise: Callable[[], FileSummary]) -> None:
    """Note the summary of a file that was just closed. The file is whole without one, so this never fails."""
    try:
        text = _STORED.dump_json(replace(summarise(), path=Path()))
        filled = b"%s%08x %s\n" % (_MARK, zlib.crc32(text), text)
        with path.open("r+b") as file:
            start = file.read(_HEAD_BYTES).find(SLOT)
            if start >= 0 and len(filled) <= len(SLOT):
                file.seek(start)
                file.write(filled)
    except Exception:
        logging.getLogger(__name__).exception("%s has no summary", path)


def read_slot(path: Path) -> FileSummary | None:
    """None if the file has no summary, or is not as it was when that was noted."""
    try:
        with path.open("rb", buffering=0) as file:
            head, length = file.read(_HEAD_BYTES), os.fstat(file.fileno()).st_size
        filled, cut = _FILLED.search(head), length < int.from_bytes(head[_WRITTEN_LENGTH], "little")
        if cut or not filled or zlib.crc32(filled[2]) != int(filled[1], 16):
            return None
        return replace(_STORED.validate_json(filled[2]), path=path)
    except (OSError, ValidationError):
        return None
