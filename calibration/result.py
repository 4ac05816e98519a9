"""A calibration: its measurements, and how they are changed and judged."""

from dataclasses import replace
from datetime import datetime

import h5py
from pydantic import Field, ValidationError
from typing_extensions import dataclass_transform

from lfrig.calibration import staleness
from lfrig.calibration.hdf5_group import read_group, write_group
from lfrig.calibration.measurements import Measurements
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import DEFAULT_GRID_PX, Grid
from lfrig.calibration.remedies import remedies_for
from lfrig.core.errors import LfrigError
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import CameraState, PanelInfo

SAME_EXPOSURE = 0.05  # exposures that differ by less than this share count as one
_DARK_FIELDS = ("dark", "dark_clipped", "read_noise")


@dataclass_transform(kw_only_default=True, field_specifiers=(Field,))
class _RaisingLfrigError(type(Measurements)):  # type: ignore[misc]
    """Makes a call with a wrong argument raise `LfrigError`. Readers of files name the file instead."""

    def __call__(cls, *arguments: object, **fields: object) -> object:
        try:
            return super().__call__(*arguments, **fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise LfrigError(f"`{first['loc'][0]}` of a calibration: {first['msg']}.") from None


class Calibration(Measurements, metaclass=_RaisingLfrigError):
    """What is known about a rig. It cannot be changed: its methods return new calibrations.

    `Rig.calibrate` makes one. Its attributes are explained under its base class, `Measurements`.
    """

    def problems(self, camera: CameraState, panel: PanelInfo | None) -> list[str]:
        """A sentence for whatever is stale, missing or poor. Empty if the rig is well calibrated.

        Args:
            camera: The rig's camera, with its present settings.
            panel: The rig's panel, or None for an aperture that lfrig does not drive as a display.
        """
        valid, _ = self.valid_for(camera, panel)
        return [*self._stale_or_missing(camera, panel), *valid.poor_steps(camera)]

    def is_whole(self, camera: CameraState, panel: PanelInfo | None) -> bool:
        """Whether nothing is stale or missing. A step may still be poor.

        Args:
            camera: As for `problems`.
            panel: As for `problems`.
        """
        return not self._stale_or_missing(camera, panel)

    def poor_steps(self, camera: CameraState) -> list[str]:
        """A sentence for each step whose result is usable but poor, with its remedy.

        Args:
            camera: The present settings. The exposure step counts only while its exposure is set.
        """
        remedies = self.remedies()
        if self.exposure_ms is None or abs(camera.exposure_ms / self.exposure_ms - 1) > SAME_EXPOSURE:
            remedies.pop("exposure", None)
        return [f"The calibration's {step} step is poor. {remedy}" for step, remedy in remedies.items()]

    def remedies(self) -> dict[str, str]:
        """The remedy for each poor step, by its name. They are worked out from the values, not stored."""
        return remedies_for(self)

    def updated(self, **changes: object) -> "Calibration":
        """A copy with other values. Another grid drops the region gains, and rescales the geometry.

        Args:
            **changes: The new values, by the names of the attributes.
        """
        grid = changes.get("grid", self.grid)
        if grid != self.grid:
            changes.setdefault("region_gains", None)
            changes.setdefault("shading", None)
            changes.setdefault("outcomes", self.outcomes_but("regions"))
            changes.setdefault("geometry", self._geometry_for(grid if isinstance(grid, Grid) else None))
        return Calibration.model_validate(dict(self) | changes)

    def with_outcome(self, step: str, outcome: Outcome) -> "Calibration":
        """A copy with what one step measured, and with its summary, plot, verdict and date.

        Args:
            step: The step's name.
            outcome: What it found.
        """
        changed = self.updated(**outcome.changes)
        kept = replace(
            outcome,
            changes={},
            remedy=changed.remedies().get(step, outcome.remedy),
            measured=outcome.measured or datetime.now().astimezone(),
        )
        return changed.updated(outcomes=changed.outcomes | {step: kept})

    def outcomes_but(self, *steps: str) -> dict[str, Outcome]:
        """`outcomes` without those of some steps.

        Args:
            *steps: The names of the steps to leave out.
        """
        return {step: outcome for step, outcome in self.outcomes.items() if step not in steps}

    def valid_for(self, camera: CameraState, panel: PanelInfo | None) -> tuple["Calibration", list[str]]:
        """The part that holds for a rig, and the reasons why the rest does not.

        Args:
            camera: As for `problems`. The dark frame is cut to its ROI.
            panel: As for `problems`.
        """
        if reason := staleness.camera_change(self, camera):
            return Calibration(), [reason]
        valid, reasons = self.uncut(), []
        if reason := staleness.panel_change(self, panel):
            valid = valid._only_dark()
            reasons.append(reason)
        if valid.camera is None or valid.dark is None:
            return valid, reasons
        if dark_reasons := staleness.dark_changes(valid.camera, camera):
            return valid._without_dark(), reasons + dark_reasons
        if valid.camera.roi != camera.roi:
            valid = valid.updated(
                dark=valid.dark.cut(valid.camera, camera.roi),
                camera=valid.camera.model_copy(update={"roi": camera.roi}),
            )
        return valid, reasons

    def uncut(self) -> "Calibration":
        """This calibration with the whole dark frame that was measured, if `valid_for` cut it to an ROI."""
        if self.dark and self.dark.cut_from:
            dark, camera = self.dark.cut_from
            return self.updated(dark=dark, camera=camera)
        return self

    def write(self, group: h5py.Group) -> None:
        """Store it in an HDF5 file.

        Args:
            group: An empty group.
        """
        write_group(self, group)

    @classmethod
    def read(cls, group: h5py.Group, with_dark: bool = True) -> "Calibration":
        """Read what `write` stored.

        Args:
            group: The group that it was written to.
            with_dark: False leaves out the dark frame, which is large.
        """
        return cls.model_validate(read_group(group, with_dark))

    def _stale_or_missing(self, camera: CameraState, panel: PanelInfo | None) -> list[str]:
        _, reasons = self.valid_for(camera, panel)
        if reasons:
            return [f"The calibration is stale: {reason}. Calibrate again." for reason in reasons]
        missing = staleness.missing_steps(self, has_panel=panel is not None)
        return [missing] if missing else []

    def _only_dark(self) -> "Calibration":
        kept = {name: getattr(self, name) for name in ("created", "camera", *_DARK_FIELDS)}
        outcomes = {step: outcome for step, outcome in self.outcomes.items() if step == "dark"}
        return Calibration(**kept, outcomes=outcomes)

    def _without_dark(self) -> "Calibration":
        unmeasured = dict.fromkeys((*_DARK_FIELDS, "full_noise"))
        return self.updated(**unmeasured, outcomes=self.outcomes_but("dark", "noise"))

    def _geometry_for(self, grid: Grid | None) -> Geometry | None:
        """The views of a wider grid lie farther apart, in proportion."""
        geometry = self.geometry
        if geometry is None:
            return None
        is_typed = geometry.focal_mm is not None
        if is_typed and (self.grid is None or grid is None):
            return geometry  # typed figures are for the grid that fits the pupil, not for the default one
        factor = _side_px(grid) / _side_px(self.grid)
        return geometry.model_copy(
            update={
                "baseline_mm": geometry.baseline_mm * factor,
                "infinity_px": geometry.infinity_px * factor,
            }
        )


def _side_px(grid: Grid | None) -> float:
    return grid.side_px if grid else DEFAULT_GRID_PX
