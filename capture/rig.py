"""The one object that the window, the command line and scripts all drive."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from lfrig.calibration.probe import Outcome, Probe
from lfrig.calibration.pupil import check_pupil
from lfrig.calibration.result import Calibration
from lfrig.calibration.steps import run_steps
from lfrig.calibration.store import calibrations_folder, latest_calibration, save_calibration
from lfrig.capture.devices import Devices, open_devices
from lfrig.capture.measuring import Report, possible_steps, probing, require_panel, sensor_offset
from lfrig.capture.profile import Profile
from lfrig.capture.recorder import RESERVE_BYTES, Recorder
from lfrig.capture.scheduler import MaskScheduler, Video, frame_period_s
from lfrig.capture.simulation import SceneChoice, bench_devices, ideal_calibration, make_bench, suit_lamp
from lfrig.capture.stills import take_still
from lfrig.capture.stream import Stream
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import refuse_existing, require_space
from lfrig.core.prompts import Ask, Progress, Prompt, ask_in_terminal, no_progress
from lfrig.drivers.simulated import Bench
from lfrig.lightfield.instrument import CameraSettings, CameraState, PanelInfo
from lfrig.models.card import ModelFile
from lfrig.models.catalog import load_model
from lfrig.storage.conditions import Conditions, Context, ModelChoice
from lfrig.storage.still import Capture

PINHOLE_EXPOSURES = 4  # times the usual; the leak through black limits it


class Rig:
    """A camera and an aperture. Use it from one thread at a time."""

    def __init__(
        self, connect: Callable[[], Devices], calibration: Calibration, ask: Ask, bench: Bench | None = None
    ) -> None:
        self.bench, self.ask = bench, ask
        self.stored_calibration = calibration
        self._connect, self._devices = connect, connect()
        self._stream: Stream | None = None
        self._ideal = False  # an aligned simulated bench, which needs no calibration and lights itself

    @classmethod
    def open(cls, profile: Profile | None = None, ask: Ask = ask_in_terminal) -> "Rig":
        """The real rig, as saved by Setup, with its newest calibration."""
        chosen = profile or Profile.load()
        return cls(lambda: open_devices(chosen, ask), latest_calibration(calibrations_folder()), ask)

    @classmethod
    def simulated(
        cls,
        scene: SceneChoice = None,
        misaligned: int | None = None,
        *,
        grid: int = 5,
        flip: str | None = None,
        **options: Any,
    ) -> "Rig":
        """The simulated bench. `misaligned` seeds its faults; `options` go to `Bench`."""
        bench = make_bench(scene, misaligned, grid, flip, **options)
        rig = cls(
            lambda: bench_devices(bench),
            Calibration() if misaligned is not None else ideal_calibration(bench),
            bench.answer,
            bench,
        )
        rig._ideal = misaligned is None and "faults" not in options
        return rig

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop("lfrig was closed")
        self._devices.cleanup.close()

    def reconnect(self) -> None:
        """Open the devices again, after a cable was pulled. Settings are kept."""
        settings = self.settings
        self.close()
        self._devices = self._connect()
        self._devices.shutter.configure(settings)

    @property
    def camera(self) -> CameraState:
        return self._devices.shutter.state

    @property
    def settings(self) -> CameraSettings:
        return self._devices.shutter.settings

    @property
    def panel(self) -> PanelInfo | None:
        return self._devices.panel

    @property
    def has_video(self) -> bool:
        return not isinstance(self._devices.scheduler, MaskScheduler)

    @property
    def calibration(self) -> Calibration:
        """The part of the stored calibration that holds for the present settings."""
        return self.stored_calibration.valid_for(self.camera, self.panel)[0]

    @property
    def calibration_problems(self) -> list[str]:
        """Why the rig does not count as calibrated. Empty if it does."""
        return [] if self._ideal else self.stored_calibration.problems(self.camera, self.panel)

    @property
    def expected_frames_per_s(self) -> float:
        if self.panel is None:
            return 1 / self.camera.busy_s
        return 1 / frame_period_s(self.camera, self.panel, self.calibration)

    def configure(self, **changes: Any) -> CameraState:
        """Change exposure_ms, gain_db, bits or roi. Returns what the camera made of it."""
        try:
            settings = CameraSettings.model_validate(dict(self.settings) | changes)
        except ValidationError as error:
            first = error.errors()[0]
            raise LfrigError(
                f"The camera setting {first['loc'][0]} cannot be {first['input']}: {first['msg']}."
            ) from None
        self.stop()
        self._devices.shutter.configure(settings)
        return self.camera

    def capture(
        self,
        model: ModelChoice | None = None,
        average: int = 1,
        note: str = "",
        progress: Progress = no_progress,
    ) -> Capture:
        """Black, each pattern, then the first again to show up movement and lamp drift."""
        file = load_model(model or ("static" if self.has_video else "rotated"))
        return self._still(file, file.card.distinct_patterns, average, note, progress)

    def capture_pinholes(self, average: int = 1, note: str = "", progress: Progress = no_progress) -> Capture:
        """Each of the 25 regions alone: a noisy but direct light field, at the brightness of `capture`."""
        file, shutter = load_model("static-live"), self._devices.shutter
        require_panel(self.panel)
        self.stop()
        with shutter.borrowed():
            shutter.expose_for(self.camera.exposure_ms * PINHOLE_EXPOSURES)
            capture = self._still(file, np.eye(25).reshape(25, 5, 5), average, note, progress)
        conditions = capture.context.conditions
        conditions = conditions.model_copy(update={"scale": conditions.scale * 25 / PINHOLE_EXPOSURES})
        return replace(capture, context=replace(capture.context, conditions=conditions), pinholes=5)

    def stream(self, model: ModelChoice = "dynamic") -> Stream:
        """Start alternating A and B, until `stop` or any other use of the rig."""
        return self._new_stream(model).play()

    def stop(self, reason: str = "the camera was stopped") -> None:
        if self._stream:
            self._stream.stop(reason)
            self._stream = None

    def record(
        self,
        path: str | os.PathLike[str],
        seconds: float | None = None,
        *,
        frames: int | None = None,
        model: ModelChoice = "dynamic",
        note: str = "",
        overwrite: bool = False,
        watch: Callable[[Recorder], None] = lambda recorder: None,
    ) -> Recorder:
        """For `seconds`, `frames`, or until interrupted. Raises if it ends early; the file is kept."""
        self.check_recording(Path(path), seconds, frames, overwrite)
        stream = self._new_stream(model)
        try:
            recorder = stream.record(Path(path), seconds, frames, note, overwrite)
            while not recorder.wait(0.1):
                watch(recorder)
        except KeyboardInterrupt:
            if seconds or frames or not stream.recorder:
                raise
            recorder = stream.recorder
            recorder.stop()  # that is how a recording without an end is meant to end
        finally:
            self.stop("interrupted")
        watch(recorder)
        if not recorder.complete:
            raise recorder.failure()
        return recorder

    def expected_frames(self, seconds: float | None, frames: int | None) -> float:
        """Zero for a recording without an end."""
        return min(
            (limit for limit in (frames, seconds and seconds * self.expected_frames_per_s) if limit),
            default=0,
        )

    def check_recording(
        self, path: Path, seconds: float | None, frames: int | None, overwrite: bool = False
    ) -> None:
        """Refuse what cannot work."""
        if any(limit is not None and not 0 < limit < math.inf for limit in (seconds, frames)):
            raise LfrigError("A recording's seconds and frames must be above zero.")
        refuse_existing(path, overwrite)
        require_space(path, self.expected_frames(seconds, frames) * self.camera.frame_bytes + RESERVE_BYTES)

    def calibrate(
        self,
        ask: Ask | None = None,
        steps: Sequence[str] | None = None,
        progress: Progress = no_progress,
        report: Report = lambda step, outcome: None,
    ) -> Calibration:
        """Measure the rig, or repeat some steps, then apply and save. A failure changes nothing."""
        measured = self.measure(self.calibration if steps else Calibration(), ask, steps, progress, report)
        return self.apply(measured, set_exposure=not steps or "exposure" in steps)

    def measure(
        self,
        start: Calibration,
        ask: Ask | None,
        steps: Sequence[str] | None,
        progress: Progress,
        report: Report,
    ) -> Calibration:
        """Run calibration steps on top of `start`, without applying them."""
        chosen = possible_steps(self.panel, steps)

        def relay(prompt: Prompt) -> int:
            """On the simulated bench the targets are placed whoever answers."""
            own = self.bench.answer(prompt) if self.bench else None
            return own if ask is None and own is not None else (ask or self.ask)(prompt) or 0

        try:
            with self.probe(start, relay) as probe:
                for step, outcome in run_steps(probe, chosen, progress):
                    report(step, outcome)
                return probe.calibration
        finally:
            if self.bench:
                self.bench.place(self.bench.scene)

    def apply(self, calibration: Calibration, set_exposure: bool = False) -> Calibration:
        """Date it, use it from now on, and for a real rig save it beside the earlier ones."""
        self.stop()
        calibration = calibration.updated(
            created=datetime.now().astimezone(), camera=calibration.camera or self.camera, panel=self.panel
        )
        if not self.bench:
            save_calibration(calibration, calibrations_folder())
        self.stored_calibration, self._ideal = calibration, False
        if set_exposure and calibration.exposure_ms:
            self.configure(exposure_ms=calibration.exposure_ms)
            self.remember_settings()
        return calibration

    def remember_settings(self) -> None:
        """Make the present camera settings the saved profile's."""
        if (
            not self.bench
            and Profile.path().exists()
            and (profile := Profile.load()).serial == self.camera.serial
        ):
            profile.model_copy(update={"settings": self.settings}).save()

    def quick_check(self) -> Outcome:
        """Whether the pupil is still where calibration found it. Any lit, still scene will do."""
        require_panel(self.panel)
        with self.probe(self.calibration, self.ask) as probe:
            return check_pupil(probe)

    def probe(self, calibration: Calibration, ask: Ask) -> AbstractContextManager[Probe]:
        """The rig as a calibration procedure sees it."""
        self.stop()
        return probing(self._devices, calibration, ask)

    def _context(self, model: ModelFile, note: str = "") -> Context:
        calibration, patterns = self.calibration, model.card.distinct_patterns
        brightest = float(patterns.mean(axis=(1, 2)).max())
        if self.bench and self._ideal:
            suit_lamp(self.bench, brightest)
        if calibration.dark:
            offset = float(calibration.dark.offset.mean())
        else:
            with probing(self._devices, calibration, self.ask) as probe:
                offset = sensor_offset(probe)
        conditions = Conditions(
            created=datetime.now().astimezone(),
            simulated=self.bench is not None,
            camera=self.camera,
            offset=offset,
            scale=brightest / max(self.camera.saturation - offset, 1),
            note=note,
            warnings=tuple(self.calibration_problems),
        )
        return Context(conditions, calibration, model)

    def _still(
        self, model: ModelFile, patterns: Array, average: int, note: str, progress: Progress
    ) -> Capture:
        self.stop()
        return take_still(self._devices.scheduler, self._context(model, note), patterns, average, progress)

    def _new_stream(self, model: ModelChoice) -> Stream:
        file = load_model(model)
        if file.card.recipe.frames != 2:
            raise LfrigError(
                f"Video alternates two patterns, and {file.card.name} has {file.card.recipe.frames}. "
                "Use `dynamic`."
            )
        self.stop()

        def start() -> tuple[Context, Video]:
            context = self._context(file)
            video = self._devices.scheduler.video(file.card.distinct_patterns, context.calibration)
            if self.bench:
                self.bench.play(True)
            return context, video

        def finish() -> None:
            if self.bench:
                self.bench.play(False)
            self._devices.shutter.rest()

        self._stream = Stream(start, finish)
        return self._stream
