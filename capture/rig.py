"""The rig for scripts and commands: each method waits until the engine has done it."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from typing_extensions import Self, Unpack

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.result import Calibration
from lfrig.capture.apparatus import Apparatus
from lfrig.capture.engine import Engine
from lfrig.capture.measuring import Report, no_report
from lfrig.capture.profile import Profile
from lfrig.capture.relay import Relay, calling_back
from lfrig.capture.requests import CameraChanges, RecordingRequest, StillRequest
from lfrig.capture.scheduler import NO_VIDEO
from lfrig.capture.simulation import BenchSite, SceneChoice
from lfrig.capture.site import Site
from lfrig.capture.snapshot import RigStatus, Take
from lfrig.capture.watching import ended_take, newest_fields
from lfrig.core.arguments import as_flag, as_path, require_callable, require_type, wrong_argument
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Ask, Progress, no_progress
from lfrig.drivers.clock import Clock
from lfrig.drivers.simulated import Bench, Faults
from lfrig.lightfield.field import LightField
from lfrig.lightfield.geometry import Geometry
from lfrig.lightfield.instrument import Bayer, CameraSettings, CameraState, PanelInfo
from lfrig.models.catalog import load_model
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.still import Capture

Result = TypeVar("Result")


class Rig:
    """A camera and an aperture. It does one thing at a time, and refuses a second.

    Callbacks run in the thread that called the method. Devices that were lost are opened again by the next
    method that needs them.
    """

    def __init__(self, site: Site, ask: Ask | None = None) -> None:
        """Use `Rig.open` or `Rig.simulated`, unless the devices are your own."""
        require_type("site", site, Site, "a Site; use Rig.open() or Rig.simulated()")
        self.ask = site.answer if ask is None else ask
        require_callable("ask", self.ask)
        self._relay, self._in_use = Relay(), threading.Lock()
        self._looping = False
        self._engine = Engine(self._relay.pass_on, retry_s=None)
        weakref.finalize(self, self._engine.close, wait=False)
        try:
            self._wait(lambda: self._engine.open(lambda: site))
        except BaseException:
            self.close()
            raise

    @staticmethod
    def open(profile: Profile | None = None, ask: Ask | None = None) -> "Rig":
        """The real rig, with the calibration that is in use.

        Args:
            profile: Its devices. By default, those saved by Setup.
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
        """The simulated bench.

        Args:
            scene: A path, a `LightField` or an array of views. By default, a procedural scene.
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
        """Let go of the devices for good. Whatever is running ends."""
        self._relay.abandon()
        self._engine.close()

    def reconnect(self) -> None:
        """Open the devices again, after a cable was pulled. Settings are kept."""
        self._wait(self._engine.reconnect)

    @property
    def status(self) -> RigStatus:
        """All that is known about the devices, as of the last command."""
        status = self._engine.snapshot.rig
        assert status
        return status

    @property
    def camera(self) -> CameraState:
        return self.status.camera

    @property
    def settings(self) -> CameraSettings:
        return self.status.settings

    @property
    def panel(self) -> PanelInfo | None:
        return self.status.panel

    @property
    def stored_calibration(self) -> Calibration:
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
        """Change `exposure_ms`, `gain_db`, `bits` or `roi`, and return what the camera made of it.

        `roi` is (left, top, width, height), or None for the whole sensor.
        """
        return self._wait(lambda: self._engine.configure(changes))

    def auto_expose(self) -> CameraState:
        """Set the longest exposure that the brighter pattern allows, and return the camera's state."""
        return self._wait(self._engine.auto_expose)

    def capture(
        self,
        model: ModelChoice | None = None,
        average: int = 1,
        note: str = "",
        progress: Progress = no_progress,
        *,
        patterns: Array | None = None,
    ) -> Capture:
        """Take black, each pattern, then the first again to show up movement and lamp drift.

        Args:
            model: Whose patterns to show. By default `static`, or for a printed mask `rotated`.
            average: How many frames to take of each pattern.
            note: Text to store with the frames.
            progress: Gets what is being done, how much is done, and how much there is.
            patterns: (N, V, V) transmittances from 0 to 1, in place of a model's. They need no decoder.
        """
        request = StillRequest(model, average, note, patterns=patterns)
        return self._use(lambda apparatus: apparatus.capture(request), progress)

    def capture_pinholes(self, average: int = 1, note: str = "", progress: Progress = no_progress) -> Capture:
        """Each of the 25 regions alone: a noisy but direct light field. The arguments are `capture`'s."""
        request = StillRequest(None, average, note, pinholes=True)
        return self._use(lambda apparatus: apparatus.capture(request), progress)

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
        """Record, and return the counts. If it ends early it raises, and the file is kept.

        Args:
            path: The file to write.
            seconds: How long. Without this or `frames`, until Ctrl-C.
            frames: How many frames.
            model: Whose two patterns to alternate.
            note: Text to store with the frames.
            overwrite: Whether a file that is there may be replaced.
            watch: Gets the counts so far, about ten times a second.
        """
        request = RecordingRequest(as_path("path", path), seconds, frames, model, note, overwrite)
        require_callable("watch", watch)
        with self._alone():
            earlier = self._engine.snapshot.take
            try:
                self._serve(lambda: self._engine.record(request))
                take = ended_take(self._engine, watch)
            except BaseException as error:
                # Ctrl-C is how a recording without an end is meant to end.
                meant = isinstance(error, KeyboardInterrupt) and seconds is None and frames is None
                reason = "stopped by the operator" if meant else "interrupted"
                self._engine.stop_recording(reason, complete=meant).exception()
                if self._engine.snapshot.take is earlier:
                    raise
                take = ended_take(self._engine, lambda take: None)
                if not meant:
                    raise
        watch(take)
        if take.failure:
            raise take.failure
        return take

    def live(self, model: ModelChoice = "dynamic-live") -> Iterator[LightField]:
        """The newest light field each time, never one twice. Video runs until the loop is left.

        Those that the loop has no time for are skipped. Other methods may be called within it.

        Args:
            model: Whose two patterns to alternate, and decode with.
        """
        load_model(model)  # so that a wrong one is refused here, and not at the first light field
        return self._live(model)

    def calibrate(
        self,
        ask: Ask | None = None,
        steps: Sequence[str] | None = None,
        progress: Progress = no_progress,
        report: Report = no_report,
    ) -> Calibration:
        """Measure the rig, then apply and save the result. A failure changes nothing.

        Args:
            ask: In place of the rig's own `ask`.
            steps: The names of those to repeat. By default, all.
            progress: As for `capture`.
            report: Gets each step with its outcome.
        """
        require_type("steps", steps, list | tuple | set | None, "a list of the steps' names")
        if not all(isinstance(name, str) for name in steps or ()):
            raise wrong_argument("steps", "a list of the steps' names", steps)
        start = self.calibration if steps else Calibration()
        measured = self._wait(lambda: self._engine.measure(start, steps), ask, progress, report)
        return self.apply(measured, set_exposure=not steps or "exposure" in steps)

    def apply(self, calibration: Calibration, set_exposure: bool = False) -> Calibration:
        """Date a calibration, use it from now on, and save it beside the earlier ones.

        With `set_exposure` the camera also takes the exposure that it recommends.
        """
        require_type("calibration", calibration, Calibration, "a Calibration")
        as_flag("set_exposure", set_exposure)
        return self._use(lambda apparatus: apparatus.apply(calibration, set_exposure))

    def calibration_history(self) -> list[Calibration]:
        """Every calibration that was kept, newest first. `outcomes` has each step's result."""
        return self._wait(self._engine.calibration_history)

    def choose_calibration(self, calibration: Calibration) -> None:
        """Go back to `calibration`, one of the history, until another is chosen or measured."""
        require_type("calibration", calibration, Calibration, "a Calibration")
        self._wait(lambda: self._engine.choose_calibration(calibration))

    def set_geometry(self, geometry: Geometry | None) -> None:
        """Keep the lens's `geometry` with the calibration, and so with every capture. None forgets it."""
        require_type("geometry", geometry, Geometry | None, "a Geometry")
        self._wait(lambda: self._engine.set_geometry(geometry))

    def quick_check(self) -> Outcome:
        """Whether the pupil is still where calibration found it. Any lit, still scene will do."""
        return self._use(Apparatus.quick_check)

    def _live(self, model: ModelChoice) -> Iterator[LightField]:
        if self._looping:
            raise LfrigError("Another loop over `live()` is running. Leave it, or close it, first.")
        if not self._use(lambda apparatus: apparatus.has_video):  # which also opens lost devices again
            raise LfrigError(NO_VIDEO)
        self._looping = True
        try:
            self._wait(lambda: self._engine.set_live(model))
            yield from newest_fields(self._engine, self._relay)
        finally:
            self._looping = False
            self._engine.set_live(None)  # not awaited, since garbage collection may do this on any thread

    def _use(self, job: Callable[[Apparatus], Result], progress: Progress = no_progress) -> Result:
        return self._wait(lambda: self._engine.use(job), progress=progress)

    def _wait(
        self,
        send: Callable[[], Future[Result]],
        ask: Ask | None = None,
        progress: Progress = no_progress,
        report: Report = no_report,
    ) -> Result:
        with self._alone():
            return self._serve(send, ask, progress, report)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        if not self._in_use.acquire(blocking=False):
            raise LfrigError("The rig is busy with another call. Wait for that to return.")
        try:
            yield
        finally:
            self._in_use.release()

    def _serve(
        self,
        send: Callable[[], Future[Result]],
        ask: Ask | None = None,
        progress: Progress = no_progress,
        report: Report = no_report,
    ) -> Result:
        handle = calling_back(self._engine.answer, self.ask if ask is None else ask, progress, report)
        return self._relay.serve(send, handle, self._engine.cancel)


class SimulatedRig(Rig):
    """What `Rig.simulated` returns. `bench.faults` is the ground truth."""

    bench: Bench
