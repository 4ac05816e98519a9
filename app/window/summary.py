"""The window's state in a few words."""

from lfrig.app.window import look
from lfrig.app.window.banner import Chip
from lfrig.app.window.review import Review
from lfrig.app.window.station import Station
from lfrig.app.window.viewer import Viewer
from lfrig.storage.sources import Source

SIMULATED = ("SIMULATED", look.ACCENT)


def chips(station: Station, source: Source | None, warnings: list[str]) -> list[Chip]:
    found = [(f"● REC {station.recorder.elapsed_s:.0f} s", look.ALARM)] if station.recorder else []
    if any("saturated" in warning for warning in warnings):
        found.append(("SATURATED", look.ALARM))
    if source is None:
        return found + _rig_chips(station)
    found.append(("FILE", look.NEUTRAL))
    if source.recording is not None and source.recording.context.conditions.simulated:
        found.append(SIMULATED)
    return found


def _rig_chips(station: Station) -> list[Chip]:
    found, rig, preview = [], station.rig, station.preview
    if station.choice:
        found.append(SIMULATED if station.choice.simulated else ("REAL RIG", look.GOOD))
    if station.lost or rig is None:
        connecting = station.worker.busy and not station.lost
        return [*found, ("CONNECTING", look.NEUTRAL) if connecting else ("DISCONNECTED", look.ALARM)]
    found.append(("NOT CALIBRATED", look.CAUTION) if rig.calibration_problems else ("CALIBRATED", look.GOOD))
    return [*found, (preview.decoder.provider.split()[0], look.NEUTRAL)] if preview else found


def activity(station: Station, review: Review, viewer: Viewer) -> str:
    """The decoder behind the picture, with its rates or with what is still being computed."""
    stream, preview, field = station.stream, station.preview, viewer.subject.field
    parts = [field.provenance.get("decoder", "").split(" (")[0] if field else ""]
    if stream and preview:
        if preview.newest is None:
            return "Starting the decoder. The very first start compiles it, in about ten seconds."
        parts += [f"capture {stream.frames_per_s:.1f}/s", f"decode {preview.fields_per_s:.1f}/s"]
        parts.append(f"lost {stream.lost}")
    elif review.quick.busy:
        parts.append("decoding…")
    elif review.best.busy:
        parts.append("refining…")
    elif viewer.drawing and viewer.drawing.state.mode != viewer.state.mode and viewer.worker.busy:
        parts.append("drawing…")
    return "   ·   ".join(filter(None, parts))
