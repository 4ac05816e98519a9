"""What every form of export shares: its light fields one by one, their findings, and its sidecar."""

import hashlib
import math
import secrets
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from lfrig.core.errors import DamagedError, LfrigError, NoLightFieldError
from lfrig.core.files import require_space
from lfrig.core.findings import Finding, merged
from lfrig.core.output import Output
from lfrig.core.prompts import Progress
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.sidecar import Sidecar, free_sidecar_name, listed_paths
from lfrig.lightfield.formats.writers import FORMATS, PictureStyle
from lfrig.storage.sources import Source

CHECKPOINT_S = 1.0  # a killed export does this much again
_LEFT_OUT = "left-out"


@dataclass
class ExportJob:
    source: Source
    frames: Sequence[int]  # those that were chosen
    out: Path
    form: str
    style: PictureStyle
    overwrite: bool
    progress: Progress

    def __post_init__(self) -> None:
        self._found: list[Finding] = []

    @property
    def is_video(self) -> bool:
        return self.source.is_video

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The source's, and those of every light field so far."""
        self._found = list(merged(self._found))
        return merged((*self.source.findings, *self._found))

    def claim(self, *, folder: bool, resumable: bool = False, joins: bool = False) -> Output:
        """`joins` leaves it to the caller whether what is there may be written to."""
        output = Output(
            self.out, self.overwrite or joins, folder=folder, resumable=resumable, inputs=self.source.inputs
        )
        try:
            if folder and self.overwrite:
                output.spare_inputs(listed_paths(output.target))
            elif not folder:
                free_sidecar_name(output.target)
        except BaseException:
            output.release()
            raise
        return output

    @cached_property
    def _first(self) -> tuple[int, LightField]:
        errors: list[LfrigError] = []
        for index in self.frames:
            try:
                return index, self.source.light_field(index)
            except (NoLightFieldError, DamagedError) as error:
                errors = errors or [error]
        raise errors[0]

    @property
    def first(self) -> LightField:
        return self._first[1]

    def fields(self, frames: Sequence[int]) -> Iterator[tuple[int, LightField | None]]:
        """Each of these frames' light fields, or None for one that turns out to have none."""
        for done, index in enumerate(frames, len(self.frames) - len(frames)):
            self.progress("Exporting", done, len(self.frames))
            try:
                field = self.first if index == self._first[0] else self.source.light_field(index)
            except (NoLightFieldError, DamagedError) as error:
                cause = f"Light fields were left out. {error}"
                self._found.append(Finding(_LEFT_OUT, "doubtful", cause, frames=(index,)))
                yield index, None
            else:
                self._found += field.findings
                yield index, field
        self.progress("Exporting", len(self.frames), len(self.frames))

    def recall(self, earlier: Sidecar, redone: Collection[int]) -> None:
        """Carry on with the findings of an earlier run, but for the frames that are done again."""
        again = set(redone)
        for finding in earlier.findings:
            frames = tuple(frame for frame in finding.frames if frame not in again)
            if frames or not finding.frames:
                self._found.append(replace(finding, frames=frames))

    @cached_property
    def _description(self) -> Sidecar:
        first = self.first
        keeps_values = self.form in FORMATS and FORMATS[self.form].keeps_values
        red, green, blue = first.white_balance if keeps_values else NEUTRAL
        return Sidecar(
            format=self.form,
            source=self.source.name.encode(errors="replace").decode(),
            encoding=first.encoding if keeps_values else "srgb",
            white_balance=(red, green, blue),
            grid=first.grid,
            geometry=first.geometry,
            provenance=first.provenance,
            options={name: str(value) for name, value in asdict(self.style).items()},
        )

    @cached_property
    def digest(self) -> str:
        """Equal for two jobs only if they would write the same for each frame."""
        content = self.source.fingerprint() if self.source.fingerprint else secrets.token_hex()
        options = self._description.model_dump_json(exclude={"source"})
        return hashlib.sha256((content + options).encode()).hexdigest()

    @property
    def digest_with_frames(self) -> str:
        return hashlib.sha256(f"{self.digest} {list(self.frames)}".encode()).hexdigest()

    def sidecar(self, frames: Sequence[int], **details: object) -> Sidecar:
        """As it stands now, for an export that holds these frames."""
        details["findings"] = self.findings
        if self.source.times_s is not None:
            details |= {
                "frames": list(frames),
                "times_s": self.source.times_s[list(frames)].round(6).tolist(),
            }
        return self._description.model_copy(update=details)

    def require_space(self, fields: int) -> None:
        require_space(self.out, fields * math.prod(self.first.shape) * FORMATS[self.form].bytes_per_value)

    def write(self, field: LightField, path: Path) -> None:
        """One light field, as a file or a folder."""
        if not FORMATS[self.form].suffix:
            path.mkdir()
        FORMATS[self.form].write(field, path, self.style)
