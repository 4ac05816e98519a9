"""`Rig`, the public interface to the devices for scripts and commands."""

import os
from collections.abc import Callable, Iterator, Sequence

from typing_extensions import Self, Unpack

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.result import Calibration
from lfrig.capture.apparatus import Apparatus
from lfrig.capture.blocking import BlockingEngine
from lfrig.capture.engine import Engine
from lfrig.capture.measuring import StepReport, no_report
from lfrig.capture.profile import Profile
from lfrig.capture.requests import CameraChanges, RecordingRequest, StillRequest
from lfrig.capture.simulation import BenchSite, SceneChoice
from lfrig.capture.site import Site
from lfrig.capture.snapshot import RigStatus, Take
from lfrig.core.arguments import as_flag, as_path, require_callable, require_type, wrong_argument
from lfrig.core.arrays import Array
from lfrig.core.prompts import Ask, Progress, no_progress
from lfrig.drivers.clock import Clock
from lfrig.drivers.simulated import Bench, Faults
from lfrig.lightfield.field import LightField
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import Bayer, CameraSettings, CameraState, PanelInfo
from lfrig.models.catalog import load_model
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.still import Capture


class Rig:
    """A camera and an aperture. Open one with `Rig.open` or `Rig.simulated`, in a `with` block.

    Each method returns when its work is done, and a second call meanwhile raises. Callbacks run in the thread
    that called the method. Devices that were lost are opened again by the next method that needs them.

    Args:
        site: Opens the devices, and stores calibrations.
        ask: As for `Rig.open`.
    """

    def __init__(self, site: Site, ask: Ask | None = None) -> None:
        require_type("site", site, Site, "a Site; use Rig.open() or Rig.simulated()")
        ask = site.answer if ask is None else ask
        require_callable("ask", ask)
        self._blocking = BlockingEngine(ask)
        try:
            self._blocking.run(lambda engine: engine.open(lambda: site))
        except BaseException:
            self.close()
            raise

    @staticmethod
    def open(profile: Profile | None = None, ask: Ask | None = None) -> "Rig":
        """Open the real rig, with the calibration that is in use.

        Args:
            profile: Its devices. By default, those that Setup saved.
            ask: Gets each prompt for the operator, and returns the index of a choice. By default the
                terminal is asked.
        """
        require_type("profile", profile, Profile | None, "a Profile")
        return Rig(Site.of_profile(profile or Profile.load()), ask)

    @staticmethod
    def simulated(
        scene: SceneChoice = None,
        misaligned: int | None = None,
        *,
        grid: int = 5,
        flip: str | None = None,
        faults: Faults | None = None,
        bayer: Bayer | None = "RGGB",
        seed: int | None = None,
        clock: Clock | None = None,
    ) -> "SimulatedRig":
        """Open the simulated bench.

        Args:
            scene: A path, a `LightField` or an array of views. By default a street; "deep" is a deeper one.
            misaligned: A seed for random faults, which calibration must then find.
            grid: How many of the scene's views to use on each side.
            flip: For a path, as in `read_light_field`.
            faults: Chosen faults, in place of random ones.
            bayer: The sensor's colour filters, or None for a mono sensor.
            seed: For the sensor's noise.
            clock: With a `VirtualClock`, video does not wait for real time.
        """
        site = BenchSite(
            scene, misaligned, grid=grid, flip=flip, faults=faults, bayer=bayer, seed=seed, clock=clock
        )
        rig = SimulatedRig(site)
        rig.bench = site.bench
        return rig

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End whatever is running, and release the devices. The rig cannot be used afterwards."""
        self._blocking.close()

    def reconnect(self) -> None:
        """Open the devices again, with the same settings."""
        self._blocking.run(Engine.reconnect)

    @property
    def status(self) -> RigStatus:
        """All that is known about the devices, as of the last call."""
        status = self._blocking.snapshot.rig
        assert status
        return status

    @property
    def camera(self) -> CameraState:
        """The camera's identity, and the settings that it really has."""
        return self.status.camera

    @property
    def settings(self) -> CameraSettings:
        """The settings that the camera was asked for."""
        return self.status.settings

    @property
    def panel(self) -> PanelInfo | None:
        """The panel's size and refresh rate. None for a printed mask or a stored sequence."""
        return self.status.panel

    @property
    def stored_calibration(self) -> Calibration:
        """The calibration in use, whether or not it holds for the present settings."""
        return self.status.stored_calibration

    @property
    def calibration(self) -> Calibration:
        """The part of the stored calibration that holds for the present settings."""
        return self.status.calibration

    @property
    def calibration_problems(self) -> list[str]:
        """Why the rig does not count as calibrated. Empty if it does."""
        return list(self.status.calibration_problems)

    def configure(self, **changes: Unpack[CameraChanges]) -> CameraState:
        """Change the camera's settings. It takes the nearest values that it has, and those are returned.

        Args:
            **changes: Any of `exposure_ms`, `gain_db`, `bits` (8 or 16) and `roi`. `roi` is (left, top,
                width, height), or None for the whole sensor.
        """
        return self._blocking.run(lambda engine: engine.configure(changes))

    def auto_expose(self) -> CameraState:
        """Set and save the longest exposure that does not saturate through the brighter pattern."""
        return self._blocking.run(Engine.auto_expose)

    def capture(
        self,
        model: ModelChoice | None = None,
        average: int = 1,
        note: str = "",
        progress: Progress = no_progress,
        *,
        patterns: Array | None = None,
    ) -> Capture:
        """Capture a still: black, each pattern, and the first again to check the scene and the lamp.

        Args:
            model: The decoder whose patterns to show. By default `static`, or for a printed mask `rotated`.
            average: How many frames to take of each pattern.
            note: Text to store with the frames.
            progress: Gets what is being done, how much is done, and how much there is.
            patterns: (N, V, V) transmittances from 0 to 1, in place of a model's. They need no decoder.
        """
        request = StillRequest(model, average, note, patterns=patterns)
        return self._blocking.use(lambda apparatus: apparatus.capture(request), progress)

    def capture_pinholes(self, average: int = 1, note: str = "", progress: Progress = no_progress) -> Capture:
        """Capture through each of the 25 regions alone. That gives a noisy light field without a decoder.

        Args:
            average: How many frames to take through each region.
            note: Text to store with the frames.
            progress: As for `capture`.
        """
        request = StillRequest(None, average, note, pinholes=True)
        return self._blocking.use(lambda apparatus: apparatus.capture(request), progress)

    def record(
        self,
        path: str | os.PathLike[str],
        seconds: float | None = None,
        frames: int | None = None,
        model: ModelChoice = "dynamic",
        note: str = "",
        overwrite: bool = False,
        *,
        watch: Callable[[Take], object] = lambda take: None,
    ) -> Take:
        """Record video, and return its counts. If a fault ends it early, this raises and the file is kept.

        Args:
            path: The file to write.
            seconds: How long. Without this or `frames`, until Ctrl-C.
            frames: How many frames.
            model: The decoder whose two patterns to alternate.
            note: Text to store with the frames.
            overwrite: Whether an existing file may be replaced.
            watch: Gets the counts so far, about ten times a second.
        """
        request = RecordingRequest(as_path("path", path), seconds, frames, model, note, overwrite)
        require_callable("watch", watch)
        take = self._blocking.record(request, watch)
        watch(take)
        if take.failure:
            raise take.failure
        return take

    def live(self, model: ModelChoice = "dynamic-live") -> Iterator[LightField]:
        """Yield the newest light field each time, and never one twice. Video runs until the loop is left.

        Light fields that the loop has no time for are skipped. The loop may call other methods.

        Args:
            model: The decoder to use, whose two patterns alternate.
        """
        load_model(model)  # so that a wrong one is refused here, and not at the first light field
        return self._blocking.live(model)

    def calibrate(
        self,
        ask: Ask | None = None,
        steps: Sequence[str] | None = None,
        progress: Progress = no_progress,
        report: StepReport = no_report,
    ) -> Calibration:
        """Measure the rig, then apply and save the result. A failure changes nothing.

        Args:
            ask: Answers this run's prompts, in place of the `ask` that the rig was opened with.
            steps: The names of the steps to repeat. By default, the whole run.
            progress: As for `capture`.
            report: Gets each step with its outcome.
        """
        require_type("steps", steps, list | tuple | set | None, "a list of the steps' names")
        if not all(isinstance(name, str) for name in steps or ()):
            raise wrong_argument("steps", "a list of the steps' names", steps)
        start = self.calibration if steps else Calibration()
        measured = self._blocking.run(lambda engine: engine.measure(start, steps), ask, progress, report)
        return self.apply(measured, set_exposure=not steps or "exposure" in steps)

    def apply(self, calibration: Calibration, set_exposure: bool = False) -> Calibration:
        """Use a calibration from now on, and save it as the newest. Returns it with its date.

        Args:
            calibration: Such as `rig.calibration.updated(...)`. For an earlier one, use `choose_calibration`.
            set_exposure: Whether the camera also takes the exposure that it recommends.
        """
        require_type("calibration", calibration, Calibration, "a Calibration")
        as_flag("set_exposure", set_exposure)
        return self._blocking.use(lambda apparatus: apparatus.apply(calibration, set_exposure))

    def calibration_history(self) -> list[Calibration]:
        """Every calibration that was saved, newest first. `outcomes` has each step's result."""
        return self._blocking.run(Engine.calibration_history)

    def choose_calibration(self, calibration: Calibration) -> None:
        """Go back to an earlier calibration, until another is chosen or measured.

        Args:
            calibration: One of `calibration_history()`.
        """
        require_type("calibration", calibration, Calibration, "a Calibration")
        self._blocking.run(lambda engine: engine.choose_calibration(calibration))

    def set_geometry(self, geometry: Geometry | None) -> None:
        """Store the lens's geometry in the calibration, and so in every later capture.

        Args:
            geometry: Such as `Geometry.from_lens(...)`. None removes it.
        """
        require_type("geometry", geometry, Geometry | None, "a Geometry")
        self._blocking.run(lambda engine: engine.set_geometry(geometry))

    def quick_check(self) -> Outcome:
        """Check that the pupil is still where calibration found it. Any lit, still scene will do."""
        return self._blocking.use(Apparatus.quick_check)


class SimulatedRig(Rig):
    """What `Rig.simulated` returns. `bench.faults` lists the bench's true faults."""

    bench: Bench
