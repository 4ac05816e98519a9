"""Working out a file's summary."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lfrig.core.findings import Finding
from lfrig.lightfield.hdf5 import is_cut, open_stamped, reading
from lfrig.storage.conditions import Conditions, stored_finding
from lfrig.storage.raw_file import CUT_SHORT, RAW_KINDS, incomplete
from lfrig.storage.recording import Recording
from lfrig.storage.summary import FileSummary, fill_slot, in_brief

_WINDOWS_LOOKED_AT = 8


def store_summary(path: Path) -> None:
    """For the writer of a recording, once it has closed the file. It never fails."""

    def summarise() -> FileSummary:
        with Recording(path) as recording:
            context, times = recording.context, recording.index["time_s"]
            return replace(
                context.conditions.summary(path, recording.kind, len(recording)),
                duration_s=float(np.ptp(times)) if len(times) else 0.0,
                patterns=context.patterns_name,
                findings=in_brief(recording.survey(_WINDOWS_LOOKED_AT)),
            )

    fill_slot(path, summarise)


def summary_from_header(path: Path) -> FileSummary:
    """For a file that carries none: it is from lfrig 0.1, or was cut or never closed. No frame is read."""
    with open_stamped(path, RAW_KINDS) as file, reading(path, is_cut(file)):
        conditions = Conditions.model_validate_json(file["conditions"][()])
        kind, index, ending = str(file.attrs["kind"]), file["index"], file["ending"][()]
        findings = [stored_finding(text) for text in conditions.warnings]
        if is_cut(file) or not ending["complete"]:
            reason = CUT_SHORT if is_cut(file) else ending["reason"].decode(errors="ignore")
            findings.append(incomplete(kind, reason))
        if lost := int(ending["lost_frames"]):
            findings.append(Finding("gap", "doubtful", f"{lost} of its frames were lost."))
        timed = kind == "recording" and len(index) and not is_cut(file)
        return replace(
            conditions.summary(path, kind, len(index)),
            duration_s=float(index[-1]["time_s"] - index[0]["time_s"]) if timed else 0.0,
            findings=in_brief([*findings, *conditions.inherited]),
        )
