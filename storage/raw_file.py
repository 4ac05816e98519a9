"""What a capture or recording holds, as far as it is whole, with a finding for whatever is not.

The file is never altered.
"""

import hashlib
from contextlib import ExitStack, suppress
from functools import cached_property, lru_cache
from pathlib import Path

import h5py
import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.core.arrays import Array
from lfrig.core.checksums import checksum, differ_in_one_byte, mendings
from lfrig.core.errors import DamagedError, LfrigError
from lfrig.core.findings import Finding, Severity
from lfrig.lightfield.hdf5 import DAMAGE, is_cut, open_stamped, read_array, reading
from lfrig.lightfield.sealing import is_sealed, unsealed
from lfrig.models.card import ModelFile
from lfrig.models.catalog import same_patterns, shipped_model, shipped_names
from lfrig.models.limits import MAX_PIXELS
from lfrig.storage.conditions import Conditions, Context
from lfrig.storage.container import ENDING
from lfrig.storage.frames import Verdict
from lfrig.storage.raw_frames import RawFrames
from lfrig.storage.raw_index import read_index

RAW_KINDS = ("capture", "recording", "pinholes")
MAX_FRAMES = 20_000_000
CUT_SHORT = "the file was cut short"
_UNSYNCED_FRAMES = 400  # more than a second's worth: after a power cut these may not have reached the disk
_MODEL_LABEL = "The file's decoder"
_COPY_AGAIN = "Copy the file again from its source."
_BLACK_EXCESS = 0.03  # of the range: more than noise could lift black above a lit frame


def incomplete(kind: str, reason: str) -> Finding:
    cause = f"This {'recording' if kind == 'recording' else 'capture'} is incomplete: {reason.rstrip('.')}."
    return Finding("incomplete", "doubtful", cause, "The frames that it holds are good.")


@lru_cache(2)
def _parsed_model(data: bytes) -> ModelFile:
    """Remembered, since the files of one rig nearly all hold the same."""
    return ModelFile.parse(data, _MODEL_LABEL)


class RawFile:
    """A file of raw frames. `kind` is "recording", or for stills "capture" or "pinholes".

    Attributes:
        context: The conditions, calibration and model that the frames were taken with.
        index: A row for each whole frame.
        damaged: Bool for each row: its label cannot be trusted, and `pixels` refuses it.
        black: Raw (n, y, x), through the shut aperture.
        repeat: A still's first pattern once more, or None.
        findings: Of the kinds "damage" and "incomplete", on the file as a whole.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.findings: tuple[Finding, ...] = ()
        with ExitStack() as opened:
            file = opened.enter_context(open_stamped(path, RAW_KINDS))
            self._cut = is_cut(file)
            with reading(path, self._cut):
                self.kind, self.format_version = str(file.attrs["kind"]), int(file.attrs["format_version"])
                self._check_size(file)
                self._read_header(file)
                self._read_ending(file)
                self.index, mended, self.damaged = read_index(
                    file["index"], self.kind == "recording", self.pattern_count
                )
                self._frames = RawFrames(path, file, self.context.conditions.camera, self.index["crc32"])
                opened.callback(self._frames.close)
                self._drop_unfinished_frames(len(file["frames"]))
                self._note_rows(mended)
                if not is_sealed(file) and self.kind != "recording":
                    self._mend_black()
            self.close = opened.pop_all().close

    def __len__(self) -> int:
        return len(self.index)

    @property
    def pattern_count(self) -> int:
        patterns = self.context.patterns
        return patterns[0].size if self.kind == "pinholes" else len(patterns)

    def pixels(self, number: int) -> Array:
        """The raw counts of frame `number`, from 0. Raises DamagedError if they or their label are bad."""
        if self._frames.closed:
            raise LfrigError(
                f"{self.path} has been closed. Read it inside its `with` block, or open it again."
            )
        if self.damaged[number]:
            raise DamagedError(f"The index row of frame {number} of {self.path} is damaged. {_COPY_AGAIN}")
        pixels = self._frames.read(number)
        if pixels is None:
            raise DamagedError(
                f"Frame {number} of {self.path} is damaged: it fails its checksum. {_COPY_AGAIN}"
            )
        return pixels

    @cached_property
    def fingerprint(self) -> str:
        """Equal for files that hold the same frames, taken in the same conditions, whatever their names."""
        conditions, calibration = self.context.conditions, self.context.calibration
        digest = hashlib.sha256((conditions.model_dump_json() + calibration.model_dump_json()).encode())
        arrays = [self.index, self.black]  # the index has each frame's checksum
        if dark := calibration.dark:
            arrays += [dark.offset, dark.per_ms, dark.hot_pixels]
        if shading := calibration.shading:
            arrays += [shading.terms, np.array(shading.roi)]
        for values in arrays:
            digest.update(np.ravel(values).view(np.uint8).data)
        return digest.hexdigest()

    def _note(
        self, severity: Severity, cause: str, remedy: str = _COPY_AGAIN, frames: Array | None = None
    ) -> None:
        numbers = () if frames is None else tuple(frames.tolist())
        self.findings += (Finding("damage", severity, cause, remedy, numbers),)

    def _check_size(self, file: h5py.File) -> None:
        count, height, width = file["frames"].shape
        count = max(count, len(file["index"]))
        if count > MAX_FRAMES or height * width > MAX_PIXELS:
            raise DamagedError(
                f"{self.path} claims {count} frames of {width}×{height}, past the limits of {MAX_FRAMES:,} "
                f"frames and {MAX_PIXELS // 10**6} megapixels. It is probably damaged."
            )

    def _read_header(self, file: h5py.File) -> None:
        with unsealed(file, self.path) as (header, findings):
            self.findings += tuple(findings)
            conditions = Conditions.model_validate_json(header["conditions"][()])
            self.black = read_array(header["black"])
            self.repeat = read_array(header["repeat"]) if "repeat" in header else None
            if conditions.camera.shape != self.black.shape[1:]:
                raise ValueError("its frames are not the size of its camera's")
            calibration = Calibration.read(header["calibration"])
            if self.kind == "capture" and "decoder" in header and not header["decoder"].size:
                self.context = Context(conditions, calibration, None, read_array(header["patterns"]))
            else:
                self.context = Context(conditions, calibration, self._model(header))

    def _model(self, header: h5py.File) -> ModelFile:
        """The file's own; or if that is damaged, a shipped one for the same patterns."""
        try:
            model = _parsed_model(read_array(header["decoder"]).tobytes())
        except DAMAGE as error:
            if isinstance(error, LfrigError) and "newer lfrig" in str(error):
                raise LfrigError(str(error).replace(_MODEL_LABEL, f"The decoder in {self.path}")) from None
        else:
            with suppress(*DAMAGE):
                if not same_patterns(model.card.distinct_patterns, read_array(header["patterns"])):
                    self._note("doubtful", f"{self.path.name} is damaged: its two lists of patterns differ.")
            return model
        video = self.kind == "recording"
        shipped = sorted(
            map(shipped_model, shipped_names()), key=lambda m: (m.card.recipe.timing == "v-shape") != video
        )
        for model in shipped:
            if same_patterns(model.card.distinct_patterns, read_array(header["patterns"])):
                self._note(
                    "corrected", f"The decoder in {self.path.name} is damaged; {model.card.name} stands in."
                )
                return model
        raise ValueError("its decoder is unreadable")

    def _read_ending(self, file: h5py.File) -> None:
        self.complete, self.lost, self.reason = False, 0, "its note on how it ended is damaged"
        with suppress(*DAMAGE):
            data = read_array(file["ending"]).tobytes()
            crc32 = int(file["ending_crc32"][()]) if "ending_crc32" in file else 0
            if crc32 not in (0, checksum(data)) and not differ_in_one_byte(crc32, checksum(data)):
                data = next(mendings(data, crc32), data)
                self._note("doubtful", f"The note on how {self.path.name} ended was damaged or changed.")
            (ending,) = np.frombuffer(data, ENDING)
            self.complete, self.lost = bool(ending["complete"]), int(ending["lost_frames"])
            self.reason = ending["reason"].decode(errors="ignore")

    def _drop_unfinished_frames(self, stored: int) -> None:
        rows = count = len(self)
        if self._cut:
            count = min(count, self._frames.room)
            while count and (not self.index["crc32"][count - 1] or self._frames.search(count - 1) is None):
                count -= 1
            if not count:
                raise ValueError(CUT_SHORT)
        elif not self.complete:
            while count > max(0, rows - _UNSYNCED_FRAMES) and self._frames.read(count - 1) is None:
                count -= 1
        elif stored > rows:
            self._note("spoiled", f"{self.path.name} is damaged: its index lists {rows} of {stored} frames.")
        self.index, self.damaged = self.index[:count], self.damaged[:count]
        if self._cut:
            self.complete, self.reason = False, f"{CUT_SHORT}, and {count} of its {rows} frames are whole"
        if not self.complete:
            self.findings += (incomplete(self.kind, self.reason),)

    def _note_rows(self, mended: Array) -> None:
        if len(numbers := np.flatnonzero(mended[: len(self)])):
            cause = f"A damaged byte in the index of {self.path.name} was mended from its checksum."
            self._note("corrected", cause, "Check the disk that it is on.", numbers)
        if len(numbers := np.flatnonzero(self.damaged)):
            cause = f"The index of {self.path.name} is damaged for {len(numbers)} of its frames."
            self._note("spoiled", cause, frames=numbers)
            # Their times still place them, on a timeline and in a table.
            if len(good := np.flatnonzero(~self.damaged)):
                self.index["time_s"][numbers] = np.interp(numbers, good, self.index["time_s"][good])
            self.index["verdict"][numbers] = Verdict.GAP
        self.index["verdict"][self.index["verdict"] > max(Verdict)] = Verdict.GAP

    def _mend_black(self) -> None:
        """Early files have no checksum for black. But it cannot be brighter than frames with light."""
        lit = [self._frames.read(number) for number in {0, len(self) - 1} if len(self) and len(self.black)]
        if not lit or any(frame is None for frame in lit):
            return
        brightest = np.max(np.array(lit), axis=0) + _BLACK_EXCESS * self.context.conditions.camera.saturation
        wrong = self.black > brightest
        if 0 < wrong.sum() <= 2:
            self.black[wrong] = np.median(self.black[:, ::4, ::4])
            self._note("corrected", f"A damaged pixel in the black frame of {self.path.name} was replaced.")
