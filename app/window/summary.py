"""The window's state in a few words."""

from collections.abc import Sequence

from lfrig.app.log import one_line
from lfrig.app.window import theme
from lfrig.app.window.banner import Chip
from lfrig.app.window.drawing import Drawing
from lfrig.app.window.review import Review
from lfrig.app.window.subjects import decoder_of
from lfrig.app.window.viewer import Viewer
from lfrig.capture import Decoded, RigStatus, Snapshot, State
from lfrig.core.findings import Finding, sentences
from lfrig.storage.sources import Source

SIMULATED = ("SIMULATED", theme.ACCENT)
SLOW_PREVIEW_PER_S = 3


def live_findings(snapshot: Snapshot) -> tuple[Finding, ...]:
    return snapshot.preview.field.findings if isinstance(snapshot.preview, Decoded) else ()


def rig_warnings(snapshot: Snapshot) -> list[str]:
    if snapshot.unreachable:
        return [f"{snapshot.unreachable} lfrig keeps trying to reconnect."]
    found = [
        *(snapshot.rig.calibration_problems if snapshot.rig else ()),
        *sentences(live_findings(snapshot)),
    ]
    if isinstance(snapshot.preview, Exception):
        found.append(f"The preview failed, so raw frames are shown meanwhile. {one_line(snapshot.preview)}")
    video = snapshot.video
    if video and video.mismatched:
        found.append(
            "Frames do not match their patterns, and are not decoded. "
            "Steady the light, or measure the settle time again."
        )
    elif isinstance(snapshot.preview, Decoded) and snapshot.preview.provider.startswith("Compiling"):
        found.append(
            "lfrig is compiling its decoder for this processor, which happens only once. "
            "The live view is slower until then."
        )
    elif video and _preview_is_slow(snapshot):
        is_live = video.context.patterns_name.endswith("-live")
        remedy = "A smaller sensor area" if is_live else "A live decoder or a smaller sensor area"
        found.append(f"The preview skips most frames; recordings keep them all. {remedy} is faster.")
    return found


def _preview_is_slow(snapshot: Snapshot) -> bool:
    video = snapshot.video
    if video is None or snapshot.live_model is None or not isinstance(snapshot.preview, Decoded):
        return False
    return 0 < video.fields_per_s < min(SLOW_PREVIEW_PER_S, video.frames_per_s / 2)


def chips(
    snapshot: Snapshot, source: Source | None, findings: Sequence[Finding], time_lapse: bool
) -> list[Chip]:
    found = [("● TIME LAPSE", theme.ALARM)] if time_lapse else []
    if snapshot.state is State.ARMING:
        found.append(("● ARMING", theme.CAUTION))
    elif snapshot.state is State.RECORDING and snapshot.take:
        found.append((f"● REC {snapshot.take.elapsed_s:.0f} s", theme.ALARM))
    if any(finding.kind == "saturation" for finding in findings):
        found.append(("SATURATED", theme.ALARM))
    if source is None:
        return found + _rig_chips(snapshot)
    found.append(("FILE", theme.NEUTRAL))
    if source.recording is not None and source.recording.context.conditions.simulated:
        found.append(SIMULATED)
    return found


def _rig_chips(snapshot: Snapshot) -> list[Chip]:
    found = []
    if snapshot.simulated is not None:
        found.append(SIMULATED if snapshot.simulated else ("REAL RIG", theme.GOOD))
    if snapshot.state is State.DISCONNECTED or snapshot.rig is None:
        return [
            *found,
            ("CONNECTING", theme.NEUTRAL) if snapshot.connecting else ("DISCONNECTED", theme.ALARM),
        ]
    found.append(_calibration_chip(snapshot.rig))
    if isinstance(snapshot.preview, Decoded):
        found.append((snapshot.preview.provider.split()[0], theme.NEUTRAL))
    return found


def _calibration_chip(rig: RigStatus) -> Chip:
    if not rig.calibration_problems:
        return "CALIBRATED", theme.GOOD
    whole = rig.stored_calibration.is_whole(rig.camera, rig.panel)
    return "POOR CALIBRATION" if whole else "NOT CALIBRATED", theme.CAUTION


def _extent_of(drawing: Drawing | None) -> str:
    """Nothing for a whole picture at full resolution."""
    if drawing is None or drawing.subject.portion is None or drawing.state.mode == "Raw":
        return ""
    parts = ["visible part"] if drawing.subject.is_cropped else []
    if (step := drawing.subject.portion.step) > 1:
        parts.append("half resolution" if step == 2 else f"1/{step} resolution")
    return " at ".join(parts)


def activity(snapshot: Snapshot, review: Review, viewer: Viewer) -> str:
    """The decoder behind the picture, with its rates or with what is still being computed."""
    video, field = snapshot.video, viewer.subject.field
    parts = [decoder_of(field) if field else "", _extent_of(viewer.drawing)]
    if snapshot.aligning:
        return "aligning"
    if video and snapshot.live_model is not None:
        if snapshot.preview is None and not video.mismatched:
            return "Starting the decoder…"
        decoding = f"decode {video.fields_per_s:.1f}/s" if field else "not decoding"
        parts += [f"capture {video.frames_per_s:.1f}/s", decoding, f"lost {video.lost}"]
    elif review.quick.busy or viewer.completer.busy:
        parts.append("decoding…")
    elif review.best.busy:
        parts.append("refining…")
    elif viewer.drawing and viewer.drawing.state.mode != viewer.state.mode and viewer.worker.busy:
        parts.append("drawing…")
    return "   ·   ".join(filter(None, parts))
