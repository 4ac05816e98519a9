"""How fast video can go. The rate that lfrig predicts and the schedule that it keeps both come from here."""

import math
from dataclasses import dataclass

from lfrig.calibration.result import Calibration
from lfrig.capture.shutter import LINK_REMEDY, Shutter
from lfrig.lightfield.instrument import PanelInfo

HANDOVER_REFRESHES = 0.5  # a pattern is best sent this long before the refresh that is to show it
USEFUL_HOLD_REFRESHES = 0.85  # just under the one refresh that most panels buffer
_HANDLING_S = 0.003  # to deal with a frame that has arrived, before the next trigger
_WORTH_NAMING = 1.1  # the link is named as slow if it makes a frame take this many times as long


@dataclass(frozen=True)
class Pace:
    """The schedule of video.

    Attributes:
        period_s: From one frame to the next.
        send_s: From the showing of one pattern until the next is best sent.
        clear_s: From a trigger until the next pattern may be sent, without the frame seeing it.
        slow_link: The cause and the remedy, if the camera's link limits the rate. Otherwise empty.
    """

    period_s: float
    send_s: float
    clear_s: float
    slow_link: str


def pace(shutter: Shutter, panel: PanelInfo, calibration: Calibration) -> Pace:
    """After each exposure the panel settles while the frame travels. The slower of the two sets the rate."""
    camera, timing = shutter.state, calibration.timing
    refresh_s, hold_s = 1 / panel.refresh_hz, calibration.hold_ms / 1000
    # Unless rows were timed for such frames, they may stay open until the frame arrives.
    late_s = timing.late_ms / 1000 if timing and timing.holds_for(camera) else shutter.transfer_s
    # While the panel still holds the old pattern, the next can be sent before the exposure ends.
    clear_s = camera.busy_s + late_s - min(hold_s, USEFUL_HOLD_REFRESHES * refresh_s)
    panel_s = shutter.triggering_s + calibration.safe_settle_ms / 1000 + clear_s
    link_s = shutter.triggering_s + camera.busy_s + shutter.transfer_s + _HANDLING_S
    if timing and not timing.swap_waits:
        lead_s = timing.show_ms / 1000
        panel_s += lead_s
    else:
        lead_s = HANDOVER_REFRESHES * refresh_s
        panel_s = _whole_refreshes(panel_s + min(lead_s, hold_s), refresh_s)
        link_s = _whole_refreshes(link_s, refresh_s)
    period_s = max(panel_s, link_s)
    slow_link = ""
    if link_s > _WORTH_NAMING * panel_s:
        slow_link = (
            f"Each frame takes {shutter.transfer_s * 1000:.0f} ms to arrive, which holds video to "
            f"{1 / period_s:.1f} frames/s where the panel allows {1 / panel_s:.1f}. {LINK_REMEDY}"
        )
    return Pace(period_s, period_s - lead_s, clear_s, slow_link)


def _whole_refreshes(duration_s: float, refresh_s: float) -> float:
    return math.ceil(duration_s / refresh_s - 1e-6) * refresh_s
