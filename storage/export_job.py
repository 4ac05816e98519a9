"""What every form of export shares: its light fields one by one, their findings, and its sidecar."""

import hashlib
import math
import secrets
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from lfrig.core.cores import CORES
from lfrig.core.errors import DamagedError, LfrigError, NoLightFieldError
from lfrig.core.files import require_space
from lfrig.core.findings import Finding, merged
from lfrig.core.output import Output
from lfrig.core.prompts import Progress
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.sidecar import Sidecar, free_sidecar_name, listed_paths
from lfrig.lightfield.formats.writers import FORMATS, PictureStyle
from lfrig.storage.sources import Source, left_out

CHECKPOINT_S = 1.0  # a killed export does this much again
# Each decode uses all cores, but reading and inspecting use one. So many cores need several at once.
_DECODING_THREADS = 1 + CORES // 8
_MOST_VALUES_AHEAD = 600_000_000  # in the views of the light fields that wait: 8 megapixels in 5×5 colour


@dataclass
class ExportJob:
    """Use it in a `with` block, whose end stops the decoding of light fields that are no longer wanted."""

    source: Source
    frames: Sequence[int]  # those that were chosen
    out: Path
    form: str
    style: PictureStyle
    overwrite: bool
    progress: Progress

    def __post_init__(self) -> None:
        self._found: list[Finding] = []
        self._first: tuple[int, LightField] | None = None
        self._decoding = ThreadPoolExecutor(_DECODING_THREADS, "lfrig-export")

    def __enter__(self) -> "ExportJob":
        return self

    def __exit__(self, *error: object) -> None:
        self._decoding.shutdown(cancel_futures=True)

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

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each light field."""
        return self._common[0]

    @property
    def description(self) -> Sidecar:
        """The part of the sidecar that is the same for every frame."""
        return self._common[1]

    @cached_property
    def _common(self) -> tuple[tuple[int, ...], Sidecar]:
        first = self._first_field()
        return first.shape, self._describe(first)

    def fields(self, frames: Sequence[int]) -> Iterator[tuple[int, LightField | None]]:
        """Each of these frames' light fields, or None for one that turns out to have none.

        While the caller writes one, the next are decoded, as far as memory allows. A caller lets go of each
        before it asks for the next, since two large ones may not fit.
        """
        ahead = min(_DECODING_THREADS, _MOST_VALUES_AHEAD // math.prod(self.shape))
        decodes: dict[int, Future[LightField]] = {}
        for place, index in enumerate(frames):
            self.progress("Exporting", len(self.frames) - len(frames) + place, len(self.frames))
            for upcoming in frames[place : place + 1 + ahead]:
                if upcoming not in decodes:
                    decodes[upcoming] = self._start_decoding(upcoming)
            yield index, self._result(index, decodes.pop(index))
        self.progress("Exporting", len(self.frames), len(self.frames))

    def _first_field(self) -> LightField:
        """That of the first chosen frame which has one. It is kept until `fields` gives it out."""
        errors: list[LfrigError] = []
        for index in self.frames:
            try:
                field = self.source.light_field(index)
            except (NoLightFieldError, DamagedError) as error:
                errors = errors or [error]
            else:
                self._first = index, field
                return field
        raise errors[0]

    def _start_decoding(self, index: int) -> Future[LightField]:
        if self._first is None or self._first[0] != index:
            return self._decoding.submit(self.source.light_field, index)
        ready: Future[LightField] = Future()
        ready.set_result(self._first[1])
        self._first = None
        return ready

    def _result(self, index: int, decode: Future[LightField]) -> LightField | None:
        try:
            field = decode.result()
        except (NoLightFieldError, DamagedError) as error:
            self._found.append(left_out(index, error))
            return None
        self._found += field.findings
        return field

    def recall(self, earlier: Sidecar, redone: Collection[int]) -> None:
        """Carry on with the findings of an earlier run, but for the frames that are done again."""
        again = set(redone)
        for finding in earlier.findings:
            frames = tuple(frame for frame in finding.frames if frame not in again)
            if frames or not finding.frames:
                self._found.append(replace(finding, frames=frames))

    def _describe(self, first: LightField) -> Sidecar:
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
        options = self.description.model_dump_json(exclude={"source"})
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
        return self.description.model_copy(update=details)

    def require_space(self, fields: int) -> None:
        require_space(self.out, fields * math.prod(self.shape) * FORMATS[self.form].bytes_per_value)

    def write(self, field: LightField, path: Path) -> None:
        """One light field, as a file or a folder."""
        if not FORMATS[self.form].suffix:
            path.mkdir()
        FORMATS[self.form].write(field, path, self.style)
