"""A part of a recording, or a copy of a capture, as a raw file of its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lfrig.core.errors import DamagedError, LfrigError
from lfrig.core.files import require_space, writing
from lfrig.core.findings import Finding, merged
from lfrig.core.prompts import Progress
from lfrig.storage.conditions import Context
from lfrig.storage.container import FrameWriter
from lfrig.storage.frames import Verdict
from lfrig.storage.recording import Recording
from lfrig.storage.sources import Source
from lfrig.storage.summarising import store_summary

_HEADER_FRAMES = 8  # black and the dark frames take about this much room


def write_raw(
    source: Source, out: Path, frames: slice, overwrite: bool, progress: Progress
) -> tuple[Finding, ...]:
    """Write the frames that the chosen light fields need, and return the findings of the new file."""
    recording = source.recording
    if recording is None:
        raise LfrigError(
            f"{source.title} holds no raw frames of lfrig's, and lfrig does not export views as {out.suffix} "
            "files. Give .npy, or a folder."
        )
    context = _context(source, recording)
    with writing(out, overwrite, inputs=source.inputs) as draft:
        if recording.kind == "recording":
            left_out = _write_part(recording, context, frames, draft, progress)
        else:
            require_space(draft, (len(recording) + _HEADER_FRAMES) * context.conditions.camera.frame_bytes)
            replace(recording.capture(), context=context).write(draft)
            left_out = []
        with Recording(draft) as written:
            return merged([*left_out, *written.survey()])


def _context(source: Source, recording: Recording) -> Context:
    """With the decoder and the geometry that were chosen. New checksums must not vouch for damaged values."""
    context = recording.context
    lasting = [
        finding
        for finding in recording.raw.findings
        if finding.kind == "damage" and finding.severity != "corrected" and not finding.frames
    ]
    changes = {
        "geometry": source.geometry or context.conditions.geometry,
        "trimmed_from": recording.path.name.encode(errors="replace").decode(),
        "inherited": (*context.conditions.inherited, *lasting),
    }
    context = replace(context, conditions=context.conditions.model_copy(update=changes))
    if source.model is None:
        return context
    decoder = context.decoder(source.model)
    if decoder.recipe.frames != len(context.patterns):
        raise LfrigError(f"{decoder.name} cannot be stored with a still. Name it when you decode the still.")
    return replace(context, model=decoder.model)


def _write_part(
    recording: Recording, context: Context, frames: slice, draft: Path, progress: Progress
) -> list[Finding]:
    chosen = range(len(recording))[frames]
    if not chosen:
        raise LfrigError(
            f"{recording.path.name} has frames 0 to {len(recording) - 1}. Choose other --frames."
        )
    # A light field needs a frame on each side.
    kept = np.unique(np.add.outer(chosen, (-1, 0, 1)).clip(0, len(recording) - 1)).tolist()
    require_space(draft, (len(kept) + _HEADER_FRAMES) * context.conditions.camera.frame_bytes)
    writer, left_out = FrameWriter(draft, "recording", context, recording.black), []
    written: list[int] = []
    try:
        for done, number in enumerate(kept):
            progress("Trimming", done, len(kept))
            try:
                frame = recording.frame(number)
            except DamagedError as error:
                left_out.append(
                    Finding("left-out", "doubtful", f"Frames were left out. {error}", "", (number,))
                )
                writer.lost += 1
                continue
            if number - 1 not in chosen:
                verdict = Verdict.LEFT_OUT
            elif written[-2:] != [number - 2, number - 1]:
                verdict = Verdict.GAP
            else:
                verdict = Verdict(recording.verdicts[number])
            if written[-1:] == [number - 1]:
                writer.lost += max(0, frame.slot - int(recording.index["slot"][number - 1]) - 1)
            writer.append(replace(frame, verdict=verdict))
            written.append(number)
        progress("Trimming", len(kept), len(kept))
    finally:
        writer.close("trimmed", complete=True)
    if not written:
        raise DamagedError(left_out[0].cause)
    store_summary(draft)
    return left_out
