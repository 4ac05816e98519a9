"""Sentences that the window and the command line both show."""

from pathlib import Path

from lfrig.capture.snapshot import RigStatus, Take
from lfrig.core.errors import LfrigError
from lfrig.core.files import free_bytes


def recording_plan(rig: RigStatus, path: Path, seconds: float | None, frames: int | None) -> str:
    """How large a recording to `path` of that many `seconds` or `frames` will be, and what room there is."""
    try:
        free = free_bytes(path)
    except LfrigError as error:
        return str(error)
    rate, frame_bytes = rig.frames_per_s, rig.camera.frame_bytes
    count = rig.expected_frames(seconds, frames)
    minute_bytes = 60 * rate * frame_bytes
    size = f"{count * frame_bytes / 1e9:.2f} GB" if count else f"{minute_bytes / 1e9:.2f} GB a minute"
    return f"{size} at {rate:.1f} frames/s; {free / 1e9:.0f} GB free ({free / minute_bytes:.0f} min)"


def recording_counts(take: Take) -> str:
    return f"{take.captured} captured, {take.written} written, {take.lost} lost"
