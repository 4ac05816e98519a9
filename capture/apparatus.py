"""The open devices, and what can be done with them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from lfrig.calibration import sensor
from lfrig.calibration.dark import Dark
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import REGIONS
from lfrig.calibration.probe import Probe, whole_periods
from lfrig.calibration.pupil import check_pupil
from lfrig.calibration.result import Calibration
from lfrig.calibration.staleness import camera_change, panel_change
from lfrig.calibration.steps import run_steps
from lfrig.capture.aligning import Glimpse, Opening, Viewfinder
from lfrig.capture.dialogue import Dialogue
from lfrig.capture.measuring import StepReport, possible_steps, probing, require_panel, sensor_offset
from lfrig.capture.pacing import pace
from lfrig.capture.requests import CameraChanges, StillRequest, changed_settings
from lfrig.capture.scheduler import MaskScheduler, RunningVideo
from lfrig.capture.site import Site
from lfrig.capture.snapshot import RigStatus
from lfrig.capture.stills import take_still
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Prompt
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import CameraSettings, CameraState
from lfrig.models.card import ModelFile
from lfrig.models.catalog import load_model
from lfrig.storage.conditions import Conditions, Context
from lfrig.storage.still import Capture

PINHOLE_EXPOSURES = 4  # times the usual exposure. With more, the light that leaks would fill the sensor


class Apparatus:
    """Opens a site's devices, and captures, films and calibrates with them. Only the engine's thread uses it.

    Args:
        site: Opens the devices, and stores calibrations.
        dialogue: Gets progress and prompts.
        show: Gets the camera's picture while a prompt waits, and None afterwards.
        settings: The camera settings to restore, after a cable was pulled.
    """

    def __init__(
        self,
        site: Site,
        dialogue: Dialogue,
        show: Callable[[Glimpse | None], None],
        settings: CameraSettings | None = None,
    ) -> None:
        self.site, self._dialogue, self._show = site, dialogue, show
        self._devices = site.connect(dialogue.ask)
        self._shutter, self.panel = self._devices.shutter, self._devices.panel
        try:
            self._set(settings or self._shutter.settings)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._devices.cleanup.close()

    @property
    def camera(self) -> CameraState:
        return self._shutter.state

    @property
    def has_video(self) -> bool:
        return not isinstance(self._devices.scheduler, MaskScheduler)

    @property
    def calibration(self) -> Calibration:
        """The part of the stored calibration that holds for the present settings."""
        return self.site.calibration.valid_for(self.camera, self.panel)[0]

    def status(self) -> RigStatus:
        camera, panel, stored = self.camera, self.panel, self.site.calibration
        planned = pace(self._shutter, panel, self.calibration) if panel else None
        return RigStatus(
            camera=camera,
            settings=self._shutter.settings,
            panel=panel,
            has_video=self.has_video,
            frames_per_s=1 / (planned.period_s if planned else camera.busy_s),
            transfer_ms=1000 * self._shutter.transfer_s,
            slow_link=planned.slow_link if planned else "",
            stored_calibration=stored,
            calibration=self.calibration,
            calibration_problems=tuple(stored.problems(camera, panel) if self.site.needs_calibration else ()),
        )

    def configure(self, changes: CameraChanges, remember: bool = False) -> CameraState:
        """Change the camera's settings. With `remember`, the next start has them too."""
        self._set(changed_settings(self._shutter.settings, changes))
        if remember:
            self.site.keep_settings(self.camera.serial, self._shutter.settings)
        return self.camera

    def capture(self, request: StillRequest) -> Capture:
        """Capture a still through a decoder's patterns, the user's own, or pinholes."""
        if request.pinholes:
            return self._pinholes(request)
        if request.patterns is not None:
            if self.panel is None:
                raise LfrigError("Patterns of your own need an LCoS that lfrig drives as a display.")
            return self._still(None, request.patterns, request)
        default = "static" if self.has_video else "rotated"
        model = load_model(default if request.model is None else request.model)
        return self._still(model, model.card.distinct_patterns, request)

    @contextmanager
    def video(self, model: ModelFile) -> Iterator[tuple[Context, RunningVideo]]:
        """Alternate a model's two patterns for the length of a `with` block, and then stop the camera."""
        if model.card.recipe.frames != 2:
            raise LfrigError(
                f"Video alternates two patterns, and {model.card.name} has {model.card.recipe.frames}. "
                "Use `dynamic`."
            )
        context = self._context(model, model.card.distinct_patterns)
        try:
            video = self._devices.scheduler.video(model.card.distinct_patterns, context.calibration)
            self.site.set_filming(True)
            yield context, video
        finally:
            self.site.set_filming(False)
            self._shutter.rest()

    @contextmanager
    def aligning(self, opening: Opening) -> Iterator[Viewfinder]:
        """A viewfinder through `opening`, for the length of a `with` block."""
        with self.probe(self.calibration) as probe:
            self.site.set_filming(True)
            try:
                yield Viewfinder(probe, opening)
            finally:
                self.site.set_filming(False)

    def auto_expose(self, opening: Opening | None) -> CameraState:
        """Set the exposure that nearly fills the sensor through `opening`, or else the brighter pattern."""
        with self.probe(self.calibration) as probe:
            if probe.calibration.dark is None:
                level = np.array(sensor_offset(probe), np.float32)
                stand_in = Dark(level, np.zeros_like(level), probe.calibration.hot_pixels)
                probe.calibration = probe.calibration.updated(dark=stand_in)
            if opening:
                image = opening.image(probe.writer)
            else:
                image = sensor.brightest_image(probe, load_model("static-live").card.distinct_patterns)
            ideal_ms = probe.filling_exposure(image, sensor.FILL)
            exposure_ms = whole_periods(ideal_ms, probe.calibration, probe.panel)
        return self.configure({"exposure_ms": exposure_ms}, remember=True)

    def measure(self, start: Calibration, steps: Sequence[str] | None, report: StepReport) -> Calibration:
        """Run calibration steps on top of `start`, without applying them."""
        chosen = possible_steps(self.panel, steps)
        try:
            with self.probe(start) as probe:
                for step, outcome in run_steps(probe, chosen, self._dialogue.progress):
                    report(step, outcome)
                return probe.calibration
        finally:
            self.site.clear_targets()

    def apply(self, calibration: Calibration, set_exposure: bool = False) -> Calibration:
        """Date a calibration, save it and use it. If it has no geometry, it gets the present one."""
        if calibration.geometry is None:
            for_new_grid = self.calibration.updated(grid=calibration.grid).geometry
            calibration = calibration.updated(geometry=for_new_grid)
        calibration = self._keep(calibration)
        if set_exposure and calibration.exposure_ms:
            self.configure({"exposure_ms": calibration.exposure_ms}, remember=True)
        return calibration

    def set_geometry(self, geometry: Geometry | None) -> None:
        """Save the calibration again, with this geometry."""
        stored = self.site.calibration
        is_other_rig = camera_change(stored, self.camera) or panel_change(stored, self.panel)
        # `self.calibration` lacks a dark frame that is for other settings, and that is worth keeping.
        calibration = self.calibration if is_other_rig else stored
        self._keep(calibration.updated(geometry=geometry, outcomes=calibration.outcomes_but("geometry")))

    def quick_check(self) -> Outcome:
        require_panel(self.panel)
        with self.probe(self.calibration) as probe:
            return check_pupil(probe)

    def probe(self, calibration: Calibration) -> AbstractContextManager[Probe]:
        """The rig as a calibration step sees it."""
        return probing(self._devices, calibration, self._ask)

    def _set(self, settings: CameraSettings) -> None:
        self._shutter.configure(settings)
        if self.panel:  # the predicted frame rate depends on the link
            self._shutter.time_link()

    def _ask(self, prompt: Prompt, so_far: Calibration) -> int:
        self.site.place_target(prompt)
        with self.probe(so_far) as probe:
            viewfinder = Viewfinder(probe, Opening(), self_exposing=True)
            try:
                return self._dialogue.ask(prompt, lambda: self._show(viewfinder.glimpse()))
            finally:
                self._show(None)

    def _keep(self, calibration: Calibration) -> Calibration:
        created, latest = datetime.now().astimezone(), self.site.calibration.created
        if created == latest:  # dates tell calibrations apart, and some clocks tick slowly
            created += timedelta(microseconds=1)
        calibration = calibration.uncut()
        calibration = calibration.updated(
            created=created, camera=calibration.camera or self.camera, panel=self.panel
        )
        self.site.keep_calibration(calibration)
        return calibration

    def _pinholes(self, request: StillRequest) -> Capture:
        require_panel(self.panel)
        usual_ms = self.camera.exposure_ms
        pinholes = np.eye(REGIONS**2).reshape(-1, REGIONS, REGIONS)
        with self._shutter.borrowed():
            self._shutter.expose_for(usual_ms * PINHOLE_EXPOSURES)
            capture = self._still(load_model("static-live"), pinholes, request)
        # The views get the brightness of a coded capture. The camera may have cut the exposure short.
        conditions = capture.context.conditions
        scale = conditions.scale * len(pinholes) * usual_ms / conditions.camera.exposure_ms
        context = replace(capture.context, conditions=conditions.model_copy(update={"scale": scale}))
        return replace(capture, context=context, pinholes=REGIONS)

    def _still(self, model: ModelFile | None, patterns: Array, request: StillRequest) -> Capture:
        context = self._context(model, model.card.distinct_patterns if model else patterns, request.note)
        return take_still(
            self._devices.scheduler, context, patterns, request.average, self._dialogue.progress
        )

    def _context(self, model: ModelFile | None, patterns: Array, note: str = "") -> Context:
        calibration = self.calibration
        brightest = float(patterns.mean(axis=(1, 2)).max())
        self.site.light_for(brightest)
        if calibration.dark:
            offset = float(calibration.dark.offset.mean())
        else:
            with self.probe(calibration) as probe:
                offset = sensor_offset(probe)
        conditions = Conditions(
            created=datetime.now().astimezone(),
            simulated=self.site.simulated,
            camera=self.camera,
            offset=offset,
            scale=brightest / max(self.camera.saturation - offset, 1),
            note=note,
            warnings=self.status().calibration_problems,
        )
        return Context(conditions, calibration, model, None if model else patterns)
