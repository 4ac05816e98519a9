"""What is known about a rig, and when that stops being true."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated

import h5py
import numpy as np
from pydantic import Field, ValidationError
from typing_extensions import dataclass_transform

from lfrig.calibration.dark import Dark, covers
from lfrig.calibration.outcome import Outcome, outcomes_from_json, outcomes_to_json
from lfrig.calibration.shading import Shading
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.colour import NEUTRAL
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.hdf5 import read_array
from lfrig.lightfield.instrument import CameraState, FrozenModel, PanelInfo

SAFE_SETTLE_MS = 300.0
USEFUL_HOLD_REFRESHES = 0.85  # just under the one refresh that most panels buffer
DEFAULT_GRID_PX = 750.0
# Dimming every region to match one that is darker than this would cost more in noise than it gains.
DARKEST_COMPENSATED = 0.7
MOVED_PX = 8.0  # on the panel: less than this does not show in the views
COARSEST_GREY_STEP = 0.08
_DARK_ARRAYS = ("offset", "per_ms", "hot_pixels")
Level = Annotated[int, Field(ge=0, le=255)]


class Grid(FrozenModel):
    """Where the regions lie on the panel."""

    centre_px: tuple[float, float]
    side_px: float = Field(gt=8)


class Pupil(FrozenModel):
    centre_px: tuple[float, float]
    diameter_px: float

    def outline(self) -> tuple[Array, Array]:
        (x, y), radius, turn = self.centre_px, self.diameter_px / 2, np.linspace(0, 2 * np.pi, 90)
        return x + radius * np.cos(turn), y + radius * np.sin(turn)

    def overhang_px(self, grid: Grid) -> float:
        """How far the grid's furthest corner lies outside the pupil."""
        across, down = np.abs(np.subtract(grid.centre_px, self.centre_px)) + grid.side_px / 2
        return float(np.hypot(across, down) - self.diameter_px / 2)

    def largest_grid(self, panel: PanelInfo) -> Grid:
        x, y = self.centre_px
        side = min(self.diameter_px / 2**0.5, 2 * min(x, y, panel.width - x, panel.height - y))
        return Grid(centre_px=self.centre_px, side_px=5 * round(side / 5))  # equal regions of whole pixels


class Timing(FrozenModel):
    """What the settle step saw of the camera's rows and of the panel's swap."""

    rows: int  # of the frames that were timed
    bits: int
    late_ms: float = Field(ge=0, description="how long after an exposure the next pattern must wait")
    rolling_ms: float = Field(default=0, description="how much later the last row closes than the first")
    stretch_ms: float = Field(default=0, description="how much longer it is open, as with a global reset")
    transfer_ms: float = Field(default=0, description="from the end of an exposure until its frame arrived")
    swap_waits: bool = Field(default=True, description="a pattern is handed over at a refresh")
    show_ms: float = Field(default=0, ge=0, description="how long that takes otherwise")

    def holds_for(self, camera: CameraState) -> bool:
        """More rows or more bits take longer to read out."""
        return camera.shape[0] <= self.rows and camera.bits <= self.bits


@dataclass_transform(kw_only_default=True, field_specifiers=(Field,))
class _NamesWrongArguments(type(FrozenModel)):  # type: ignore[misc]
    """For a call from a script. Readers of files validate without it, and name the file instead."""

    def __call__(cls, *arguments: object, **fields: object) -> object:
        try:
            return super().__call__(*arguments, **fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise LfrigError(f"`{first['loc'][0]}` of a calibration: {first['msg']}.") from None


class Calibration(FrozenModel, metaclass=_NamesWrongArguments, arbitrary_types_allowed=True):
    """Whatever has not been measured is None, and a safe default stands in for it."""

    created: datetime | None = None
    camera: CameraState | None = None  # the settings that `dark` was measured with
    panel: PanelInfo | None = None
    dark: Dark | None = Field(default=None, exclude=True)
    dark_clipped: float | None = None  # the share of dark counts that are zero
    read_noise: float | None = None  # of the sensor's range
    full_noise: float | None = None  # the same, in a full pixel
    inverted: bool = False
    levels: tuple[Level, Level] | None = None  # shut and open; by default the ends of the scale
    by_area: bool = False  # grey is a window of the open level, since levels between would be wrong
    panel_tint: tuple[float, float, float] = NEUTRAL  # how much of each colour's light the two levels switch
    flicker_hz: float | None = None  # zero where the light is steady
    settle_ms: float | None = Field(default=None, ge=0, le=5000)
    hold_ms: float = Field(default=0, ge=0, le=5000, description="the old pattern stays at least this long")
    timing: Timing | None = None
    pupil: Pupil | None = None
    grid: Grid | None = None
    orientation: int | None = Field(default=None, ge=0, le=7)
    grey_curve: tuple[float, ...] | None = Field(
        default=None, min_length=256, max_length=256, description="light at each level, 0..1"
    )
    region_gains: tuple[tuple[float, ...], ...] | None = None  # along the panel's axes; the best is 1
    shading: Shading | None = Field(default=None, exclude=True)  # None also where there is hardly any
    usable_share: float | None = None
    leakage: float | None = None
    white_balance: tuple[float, float, float] = NEUTRAL
    exposure_ms: float | None = None
    exposure_fill: float | None = None  # of the range, at that exposure
    geometry: Geometry | None = None  # its principal point is in pixels of the whole sensor
    outcomes: dict[str, Outcome] = Field(default={}, exclude=True)  # by step; the first release kept none

    @property
    def label(self) -> str:
        return self.created.isoformat(timespec="seconds") if self.created else "none"

    @property
    def safe_settle_ms(self) -> float:
        return SAFE_SETTLE_MS if self.settle_ms is None else self.settle_ms

    @property
    def shut_and_open(self) -> tuple[int, int]:
        return self.levels or ((255, 0) if self.inverted else (0, 255))

    @property
    def hot_pixels(self) -> Array:
        return self.dark.hot_pixels if self.dark else np.empty((0, 2), np.int64)

    def problems(self, camera: CameraState, panel: PanelInfo | None) -> list[str]:
        """What is stale, missing or poor for a rig with these devices. Empty if it is well calibrated."""
        return [*self._gaps(camera, panel), *self.valid_for(camera, panel)[0].poor_steps(camera)]

    def is_whole(self, camera: CameraState, panel: PanelInfo | None) -> bool:
        """Nothing is stale or missing, though a step may be poor."""
        return not self._gaps(camera, panel)

    def poor_steps(self, camera: CameraState) -> list[str]:
        """A sentence for each step whose result is usable but poor, with its remedy."""
        remedies = self.remedies()
        if self.exposure_ms is None or abs(camera.exposure_ms / self.exposure_ms - 1) > 0.05:
            remedies.pop("exposure", None)  # that step was about one scene, at one exposure
        return [f"The calibration's {step} step is poor. {remedy}" for step, remedy in remedies.items()]

    def remedies(self) -> dict[str, str]:
        """By step, where its result is poor. They follow from the values, so they hold for old files too."""
        gains, pupil, grid = self.region_gains, self.pupil, self.grid
        checks = [
            (
                "dark",
                (self.dark_clipped or 0) > 0.05,
                "Dark noise is clipped at zero. Raise the camera's black level.",
            ),
            (
                "settle",
                (self.settle_ms or 0) > 120,
                "The panel is slow, and so is video. Turn off the display's picture processing.",
            ),
            (
                "settle",
                self.timing and self.timing.stretch_ms > 4,
                "Some rows are exposed for longer than others. Turn off the camera's global reset.",
            ),
            (
                "pupil",
                pupil and self.panel and pupil.largest_grid(self.panel).side_px < pupil.diameter_px * 0.55,
                "The panel's edge cuts the grid short, which narrows the parallax. Centre the relay.",
            ),
            (
                "pupil",
                pupil and grid and pupil.overhang_px(grid) > MOVED_PX,
                "The grid reaches outside the pupil, so its outer regions are dark. Move it or shrink it.",
            ),
            (
                "grey",
                self.grey_curve
                and not self.by_area
                and np.abs(np.diff(self.grey_curve)).max() > COARSEST_GREY_STEP,
                "Some shades cannot be shown. Turn off night light, colour profiles and limited range.",
            ),
            (
                "regions",
                gains and self.usable_share is not None and self.usable_share < 0.7,
                "The lens shades outer regions towards the picture's edges. "
                "Close the iris, or keep the subject central.",
            ),
            (
                "regions",
                gains and np.min(gains) < DARKEST_COMPENSATED,
                "Some regions are too dark to make up for. "
                "Shrink the grid, or fine-tune with `lfrig train --calibration`.",
            ),
            (
                "leakage",
                (self.leakage or 0) > 0.1,
                "Light through black wastes the sensor's range. Turn the polariser for the darkest black.",
            ),
            (
                "noise",
                (self.full_noise or 0) > 0.03,
                "The noise is past what the decoders know. Lower the gain and add light.",
            ),
            (
                "white",
                max(self.white_balance) > 4,
                "One colour gets little light. Use a whiter lamp and target.",
            ),
            (
                "exposure",
                self.exposure_fill is not None and self.exposure_fill < 0.4,
                "The scene is dim, so views will be noisy. Add light.",
            ),
        ]
        # Of a step's two checks, the later is the graver.
        return {step: remedy for step, poor, remedy in checks if poor}

    def _gaps(self, camera: CameraState, panel: PanelInfo | None) -> list[str]:
        if stale := self.valid_for(camera, panel)[1]:
            return [f"The calibration is stale: {reason}. Calibrate again." for reason in stale]
        needs: dict[str, object] = {"dark frame": self.dark}
        if panel:
            needs |= {
                "settle time": self.settle_ms,
                "grid": self.grid,
                "grey response": self.grey_curve,
                "region gains": self.region_gains,
                "orientation": self.orientation,
            }
        missing = [name for name, value in needs.items() if value is None]
        text = f"The rig is not calibrated: it lacks {', '.join(missing)}. Run Calibrate."
        if "settle time" in missing:
            text += f" Until then each pattern gets {SAFE_SETTLE_MS:.0f} ms to settle, so video is slow."
        return [text] if missing else []

    def updated(self, **changes: object) -> "Calibration":
        grid = changes.get("grid", self.grid)
        if grid != self.grid:
            changes.setdefault("region_gains", None)  # they belong to the places where they were measured
            changes.setdefault("shading", None)
            changes.setdefault("outcomes", self.outcomes_but("regions"))
            # Typed figures are for the grid that fits the pupil, which the default one need not be.
            if self.geometry and ((self.grid and grid) or self.geometry.focal_mm is None):
                before, now = (
                    each.side_px if isinstance(each, Grid) else DEFAULT_GRID_PX for each in (self.grid, grid)
                )
                changes.setdefault("geometry", _widened(self.geometry, now / before))
        return Calibration.model_validate(dict(self) | changes)

    def with_outcome(self, step: str, outcome: Outcome) -> "Calibration":
        """With the changes of the step of that name, and with its numbers, plot, verdict and date."""
        changed = self.updated(**outcome.changes)
        kept = replace(
            outcome,
            changes={},
            remedy=changed.remedies().get(step, outcome.remedy),
            measured=outcome.measured or datetime.now().astimezone(),
        )
        return changed.updated(outcomes=changed.outcomes | {step: kept})

    def outcomes_but(self, *steps: str) -> dict[str, Outcome]:
        return {step: outcome for step, outcome in self.outcomes.items() if step not in steps}

    def valid_for(self, camera: CameraState, panel: PanelInfo | None) -> tuple["Calibration", list[str]]:
        """The part that still holds, and why the rest does not."""
        if self.camera and self.camera.serial != camera.serial:
            return Calibration(), [
                f"it was made with camera {self.camera.serial}, and this is {camera.serial}"
            ]
        valid, reasons = self.uncut(), []
        if self.panel and panel and _panel_key(self.panel) != _panel_key(panel):
            reasons.append(
                f"it was made with the panel {_panel_key(self.panel)}, and this is {_panel_key(panel)}"
            )
            valid = Calibration(
                created=valid.created,
                camera=valid.camera,
                dark=valid.dark,
                read_noise=valid.read_noise,
                outcomes=valid.outcomes_but(*valid.outcomes.keys() - {"dark"}),
            )
        if (measured_with := valid.camera) and (dark := valid.dark):
            covered_roi = camera.roi if covers(measured_with.roi, camera.roi) else measured_with.roi
            changed = [
                f"its dark frame is for {name} {before}, not {now}"
                for name, before, now in [
                    ("the ROI", covered_roi, camera.roi),
                    ("the format", _format(measured_with), _format(camera)),
                    ("a gain of", f"{measured_with.gain_db:.1f} dB", f"{camera.gain_db:.1f} dB"),
                ]
                if before != now
            ]
            if changed:
                unmeasured = dict.fromkeys(("dark", "dark_clipped", "read_noise", "full_noise"))
                valid = valid.updated(**unmeasured, outcomes=valid.outcomes_but("dark", "noise"))
                reasons += changed
            elif measured_with.roi != camera.roi:
                valid = valid.updated(
                    dark=dark.cut(measured_with, camera.roi),
                    camera=measured_with.model_copy(update={"roi": camera.roi}),
                )
        return valid, reasons

    def uncut(self) -> "Calibration":
        """With all of the dark frame that was measured, where `valid_for` cut it to an ROI."""
        if self.dark and self.dark.cut_from:
            return self.updated(dark=self.dark.cut_from[0], camera=self.dark.cut_from[1])
        return self

    def write(self, group: h5py.Group) -> None:
        group.attrs["json"] = self.model_dump_json()
        if self.outcomes:
            group["outcomes"] = np.frombuffer(outcomes_to_json(self.outcomes), np.uint8)
        if self.shading:
            group["shading"], group["shading_roi"] = self.shading.terms, np.array(self.shading.roi)
        for name in _DARK_ARRAYS if self.dark else ():
            group.create_dataset(f"dark_{name}", data=getattr(self.dark, name))

    @classmethod
    def read(cls, group: h5py.Group, with_dark: bool = True) -> "Calibration":
        calibration = cls.model_validate_json(group.attrs["json"])
        if "outcomes" in group:
            with suppress(ValueError):  # damage is reported by the checksums, and decoding needs no plots
                outcomes = outcomes_from_json(read_array(group["outcomes"]).tobytes())
                calibration = calibration.updated(outcomes=outcomes)
        if "shading" in group:
            roi = tuple(read_array(group["shading_roi"]).tolist())
            calibration = calibration.updated(shading=Shading(read_array(group["shading"]), roi))
        if not with_dark or "dark_offset" not in group:
            return calibration
        offset, per_ms, hot_pixels = (read_array(group[f"dark_{name}"]) for name in _DARK_ARRAYS)
        return calibration.updated(dark=Dark(offset, per_ms, hot_pixels))


def _widened(geometry: Geometry, factor: float) -> Geometry:
    """For a grid `factor` times as wide, whose views lie that much further apart."""
    return geometry.model_copy(
        update={"baseline_mm": geometry.baseline_mm * factor, "infinity_px": geometry.infinity_px * factor}
    )


def _format(camera: CameraState) -> str:
    return f"{camera.bayer or 'mono'} {camera.bits}-bit"


def _panel_key(panel: PanelInfo) -> str:
    return f"{panel.identity} ({panel.width}×{panel.height}, {panel.refresh_hz:.0f} Hz)"
