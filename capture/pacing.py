"""How fast video can go: the one sum behind both the rate that is promised and the schedule that is kept."""

import math
from dataclasses import dataclass

from lfrig.calibration.result import USEFUL_HOLD_REFRESHES, Calibration
from lfrig.capture.shutter import LINK_REMEDY, Shutter
from lfrig.lightfield.instrument import PanelInfo

HANDOVER_REFRESHES = 0.5  # how long before the refresh that is to show it a pattern is best sent
_HANDLING_S = 0.003  # of a frame that has arrived, before the next trigger
_WORTH_NAMING = 1.1  # how much longer the link must make a frame take


@dataclass(frozen=True)
class Pace:
    period_s: float
    send_s: float  # from one handover until the next pattern is best sent
    clear_s: float  # from a trigger until the next pattern may be sent
    slow_link: str  # the cause and the remedy, if it is the link that holds video back


def pace(shutter: Shutter, panel: PanelInfo, calibration: Calibration) -> Pace:
    """Exposure and settling, or exposure and transfer. The former overlap a little if the panel lags."""
    camera, timing, refresh_s = shutter.state, calibration.timing, 1 / panel.refresh_hz
    # Unless rows were timed for such frames, they may stay open until the frame arrives.
    late_s = timing.late_ms / 1000 if timing and timing.holds_for(camera) else shutter.transfer_s
    clear_s = camera.busy_s + late_s - min(calibration.hold_ms / 1000, USEFUL_HOLD_REFRESHES * refresh_s)
    panel_s = shutter.triggering_s + calibration.safe_settle_ms / 1000 + clear_s
    link_s = shutter.triggering_s + camera.busy_s + shutter.transfer_s + _HANDLING_S
    if timing and not timing.swap_waits:
        lead_s = timing.show_ms / 1000
        panel_s += lead_s
    else:
        lead_s = HANDOVER_REFRESHES * refresh_s
        panel_s += min(lead_s, calibration.hold_ms / 1000)
        panel_s, link_s = (math.ceil(each / refresh_s - 1e-6) * refresh_s for each in (panel_s, link_s))
    period_s, slow_link = max(panel_s, link_s), ""
    if link_s > _WORTH_NAMING * panel_s:
        slow_link = (
            f"Each frame takes {shutter.transfer_s * 1000:.0f} ms to arrive, which holds video to "
            f"{1 / period_s:.1f} frames/s where the panel allows {1 / panel_s:.1f}. {LINK_REMEDY}"
        )
    return Pace(period_s, period_s - lead_s, clear_s, slow_link)
