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
    # A row's verdict is on the window that ends with it.
    windows = [Verdict(verdict) for verdict in recording.verdicts[1:]] + [Verdict.GAP]
    with (
        writing(out, overwrite, inputs=source.inputs) as draft,
        draft.open("w", newline="", encoding="utf-8") as file,
    ):
        table = csv.writer(file)
        table.writerow(COLUMNS.split(","))
        for number in chosen:
            row, window = recording.index[number], windows[number]
            taken = [row["slot"], f"{row['time_s']:.6f}", row["pattern"], row["camera_id"]]
            table.writerow([number, *taken, int(number in decodable), window.name.lower(), *made_by])


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.startswith(tuple("=+-@\t\r")) else cell
