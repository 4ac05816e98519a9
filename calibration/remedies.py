"""Which measured values count as poor, and what to do about each."""

from collections.abc import Iterator

import numpy as np

from lfrig.calibration.measurements import Measurements
from lfrig.calibration.placement import MOVED_PX

# Dimming every region to match one that is darker than this would cost more in noise than it gains.
DARKEST_COMPENSATED = 0.7
COARSEST_GREY_STEP = 0.08  # of the open panel's light, from one grey level to the next
MOST_DARK_CLIPPED = 0.05
SLOWEST_GOOD_SETTLE_MS = 120
MOST_STRETCH_MS = 4
SMALLEST_GRID = 0.55  # of the pupil's diameter. The largest square in a circle has 0.71
LEAST_USABLE_SHARE = 0.7
MOST_LEAKAGE = 0.1
MOST_NOISE = 0.03
MOST_COLOUR_GAIN = 4
LEAST_FILL = 0.4


def remedies_for(values: Measurements) -> dict[str, str]:
    """The remedy for each poor step, by the step's name. Of two for one step, the graver is given."""
    # The graver one comes later, and so replaces the other.
    return dict([*_timing_remedies(values), *_panel_remedies(values), *_sensor_remedies(values)])


def _timing_remedies(values: Measurements) -> Iterator[tuple[str, str]]:
    if (values.settle_ms or 0) > SLOWEST_GOOD_SETTLE_MS:
        yield "settle", "The panel is slow, and so is video. Turn off the display's picture processing."
    if values.timing and values.timing.stretch_ms > MOST_STRETCH_MS:
        yield "settle", "Some rows are exposed for longer than others. Turn off the camera's global reset."


def _panel_remedies(values: Measurements) -> Iterator[tuple[str, str]]:
    pupil, panel, grid, curve = values.pupil, values.panel, values.grid, values.grey_curve
    if pupil and panel and pupil.largest_grid(panel).side_px < SMALLEST_GRID * pupil.diameter_px:
        yield "pupil", "The panel's edge cuts the grid short, which narrows the parallax. Centre the relay."
    if pupil and grid and pupil.overhang_px(grid) > MOVED_PX:
        remedy = "The grid reaches outside the pupil, so its outer regions are dark. Move it or shrink it."
        yield "pupil", remedy
    if curve and not values.by_area and np.abs(np.diff(curve)).max() > COARSEST_GREY_STEP:
        yield "grey", "Some shades cannot be shown. Turn off night light, colour profiles and limited range."
    if values.region_gains and values.usable_share is not None and values.usable_share < LEAST_USABLE_SHARE:
        remedy = (
            "The lens shades outer regions towards the picture's edges. "
            "Close the iris, or keep the subject central."
        )
        yield "regions", remedy
    if values.region_gains and np.min(values.region_gains) < DARKEST_COMPENSATED:
        remedy = (
            "Some regions are too dark to make up for. "
            "Shrink the grid, or fine-tune with `lfrig train --calibration`."
        )
        yield "regions", remedy
    if (values.leakage or 0) > MOST_LEAKAGE:
        remedy = "Light through black wastes the sensor's range. Turn the polariser for the darkest black."
        yield "leakage", remedy


def _sensor_remedies(values: Measurements) -> Iterator[tuple[str, str]]:
    if (values.dark_clipped or 0) > MOST_DARK_CLIPPED:
        yield "dark", "Dark noise is clipped at zero. Raise the camera's black level."
    if (values.full_noise or 0) > MOST_NOISE:
        yield "noise", "The noise is past what the decoders know. Lower the gain and add light."
    if max(values.white_balance) > MOST_COLOUR_GAIN:
        yield "white", "One colour gets little light. Use a whiter lamp and target."
    if values.exposure_fill is not None and values.exposure_fill < LEAST_FILL:
        yield "exposure", "The scene is dim, so views will be noisy. Add light."
