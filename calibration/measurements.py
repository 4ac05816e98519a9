"""The values that a calibration holds."""

from datetime import datetime
from typing import Annotated

import numpy as np
from pydantic import Field

from lfrig.calibration.dark import Dark
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import Grid, Pupil
from lfrig.calibration.shading import Shading
from lfrig.calibration.timing import Timing
from lfrig.core.arrays import Array
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.grid import reorient
from lfrig.lightfield.instrument import CameraState, FrozenModel, PanelInfo

SAFE_SETTLE_MS = 300.0
GreyLevel = Annotated[int, Field(ge=0, le=255)]


class Measurements(FrozenModel, arbitrary_types_allowed=True):
    """What has been measured of a rig. A value that has not is None, and lfrig then uses a safe default.

    Attributes:
        created: When the calibration was saved.
        camera: The camera, with the settings that `dark` was measured with.
        panel: The panel that was measured.
        dark: The dark frame and the hot pixels.
        dark_clipped: The share of the dark frame's counts that are zero.
        read_noise: The noise without light, as a share of the sensor's range.
        full_noise: The noise of a full pixel, likewise.
        inverted: Whether the panel is shut at a higher grey level than it is open.
        levels: The grey levels that shut and open the panel. By default, the two ends of the scale.
        by_area: Whether grey is made by opening a part of each region, and not by levels in between.
        panel_tint: The share of red, green and blue that those two levels switch, relative to green.
        flicker_hz: The frequency of the lamp's flicker, or zero for a steady lamp.
        settle_ms: How long a new pattern needs, after it is sent, until every row of the sensor sees it.
        hold_ms: How long the old pattern stays, at least, after a new one is sent.
        timing: The timing of the sensor's rows.
        pupil: Where the lens's pupil lies on the panel.
        grid: Where the regions lie on the panel.
        orientation: How the relay optics turn and mirror the panel, from 0 to 7.
        grey_curve: The light at each of the 256 grey levels, from 0 when shut to 1 when open.
        region_gains: The light through each region, along the panel's axes. The brightest is 1.
        shading: How the lens shades each region across the picture. It is also None if there is hardly any.
        usable_share: The share of the picture in which every region keeps enough of its light.
        leakage: The light through the shut panel, as a share of that through the open one.
        white_balance: The gains of red, green and blue that make the white card grey.
        exposure_ms: The exposure that suited the scene.
        exposure_fill: The share of the sensor's range that the scene filled at that exposure.
        geometry: The lens's geometry. Its principal point is in pixels of the whole sensor.
        outcomes: Each step's summary, plot, verdict and date, by the step's name. lfrig 0.1 stored none.
    """

    created: datetime | None = None
    camera: CameraState | None = None
    panel: PanelInfo | None = None
    dark: Dark | None = Field(default=None, exclude=True)
    dark_clipped: float | None = None
    read_noise: float | None = None
    full_noise: float | None = None
    inverted: bool = False
    levels: tuple[GreyLevel, GreyLevel] | None = None
    by_area: bool = False
    panel_tint: tuple[float, float, float] = NEUTRAL
    flicker_hz: float | None = None
    settle_ms: float | None = Field(default=None, ge=0, le=5000)
    hold_ms: float = Field(default=0, ge=0, le=5000)
    timing: Timing | None = None
    pupil: Pupil | None = None
    grid: Grid | None = None
    orientation: int | None = Field(default=None, ge=0, le=7)
    grey_curve: tuple[float, ...] | None = Field(default=None, min_length=256, max_length=256)
    region_gains: tuple[tuple[float, ...], ...] | None = None
    shading: Shading | None = Field(default=None, exclude=True)
    usable_share: float | None = None
    leakage: float | None = None
    white_balance: tuple[float, float, float] = NEUTRAL
    exposure_ms: float | None = None
    exposure_fill: float | None = None
    geometry: Geometry | None = None
    outcomes: dict[str, Outcome] = Field(default={}, exclude=True)

    @property
    def label(self) -> str:
        """Its date and time as text, or "none" if it was never saved."""
        return self.created.isoformat(timespec="seconds") if self.created else "none"

    @property
    def safe_settle_ms(self) -> float:
        """The settle time, or a cautious one if it has not been measured."""
        return SAFE_SETTLE_MS if self.settle_ms is None else self.settle_ms

    @property
    def shut_and_open(self) -> tuple[int, int]:
        """The grey levels that shut and open the panel."""
        return self.levels or ((255, 0) if self.inverted else (0, 255))

    @property
    def hot_pixels(self) -> Array:
        """The (y, x) of each hot pixel. There are none without a dark frame."""
        return self.dark.hot_pixels if self.dark else np.empty((0, 2), np.int64)

    def to_panel_axes(self, pattern: Array) -> Array:
        """A pattern as the panel must show it: turned and mirrored to undo the relay optics.

        Args:
            pattern: (V, V), along the rows and columns of the views.
        """
        return reorient(pattern, self.orientation or 0, inverse=True)
