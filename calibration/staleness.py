"""Why a calibration does not hold for a rig: its devices have changed, or steps are missing."""

from lfrig.calibration.dark import covers
from lfrig.calibration.measurements import SAFE_SETTLE_MS, Measurements
from lfrig.lightfield.instrument import CameraState, PanelInfo


def camera_change(values: Measurements, camera: CameraState) -> str:
    """Why nothing holds for this camera. Empty if it is the one that was measured."""
    if values.camera is None or values.camera.serial == camera.serial:
        return ""
    return f"it was made with camera {values.camera.serial}, and this is {camera.serial}"


def panel_change(values: Measurements, panel: PanelInfo | None) -> str:
    """Why only the dark frame holds for this panel. Empty if it is the one that was measured."""
    if values.panel is None or panel is None:
        return ""
    before, now = _describe_panel(values.panel), _describe_panel(panel)
    return "" if before == now else f"it was made with the panel {before}, and this is {now}"


def dark_changes(before: CameraState, now: CameraState) -> list[str]:
    """Why a dark frame that was measured with the settings `before` does not hold for those `now`."""
    reasons = []
    if not covers(before.roi, now.roi):
        reasons.append(f"its dark frame is for the ROI {before.roi}, not {now.roi}")
    for setting, describe in (("the format", _describe_format), ("a gain of", _describe_gain)):
        if describe(before) != describe(now):
            reasons.append(f"its dark frame is for {setting} {describe(before)}, not {describe(now)}")
    return reasons


def missing_steps(values: Measurements, has_panel: bool) -> str:
    """A message that names what has not been measured. Empty if nothing is missing."""
    needed: dict[str, object] = {"dark frame": values.dark}
    if has_panel:
        needed |= {
            "settle time": values.settle_ms,
            "grid": values.grid,
            "grey response": values.grey_curve,
            "region gains": values.region_gains,
            "orientation": values.orientation,
        }
    missing = [name for name, value in needed.items() if value is None]
    if not missing:
        return ""
    message = f"The rig is not calibrated: it lacks {', '.join(missing)}. Run Calibrate."
    if "settle time" in missing:
        message += f" Until then each pattern gets {SAFE_SETTLE_MS:.0f} ms to settle, so video is slow."
    return message


def _describe_panel(panel: PanelInfo) -> str:
    return f"{panel.identity} ({panel.width}×{panel.height}, {panel.refresh_hz:.0f} Hz)"


def _describe_format(camera: CameraState) -> str:
    return f"{camera.bayer or 'mono'} {camera.bits}-bit"


def _describe_gain(camera: CameraState) -> str:
    return f"{camera.gain_db:.1f} dB"
