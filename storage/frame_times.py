"""A recording's frames as a table."""

import csv
from pathlib import Path

from lfrig.core.errors import LfrigError
from lfrig.core.files import writing
from lfrig.storage.frames import Verdict
from lfrig.storage.sources import Source

COLUMNS = "frame,slot,time_s,pattern,camera_id,has_light_field,window,decoder,calibration"


def write_frame_times(source: Source, out: Path, frames: slice, overwrite: bool) -> None:
    recording = source.recording
    if recording is None:
        raise LfrigError("Only lfrig's own captures and recordings have frame times.")
    chosen = range(len(recording))[frames]
    if not chosen:
        raise LfrigError(f"{source.title} has frames 0 to {len(recording) - 1}. Choose other --frames.")
    decodable, context = set(source.frames), recording.context
    made_by = [_as_text(context.patterns_name), context.calibration.label]
    # A frame's light field has the verdict of the frame after it.
    verdicts = [*recording.verdicts[1:].tolist(), Verdict.GAP]
    names = {verdict: verdict.name.lower() for verdict in Verdict}
    with (
        writing(out, overwrite, inputs=source.inputs) as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
    ):
        table = csv.writer(file)
        table.writerow(COLUMNS.split(","))
        rows = recording.index[["slot", "time_s", "pattern", "camera_id"]][frames].tolist()
        for number, (slot, time_s, pattern, camera_id) in zip(chosen, rows, strict=True):
            judged = [int(number in decodable), names[verdicts[number]]]
            table.writerow([number, slot, f"{time_s:.6f}", pattern, camera_id, *judged, *made_by])


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell
