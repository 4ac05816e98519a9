"""Between the engine and the views: what each action on the rig does, and what is shown of it."""

import random
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from lfrig.app.rigs import RigChoice
from lfrig.app.takes import TakeReport, report_on
from lfrig.app.window import wording
from lfrig.app.window.browsing import Browser
from lfrig.app.window.controls import Controls
from lfrig.app.window.lens import LensDialog
from lfrig.app.window.pages import Pages
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.station import Station
from lfrig.app.window.time_lapse import TimeLapse
from lfrig.app.window.widgets import open_once
from lfrig.app.window.workers import Worker
from lfrig.calibration.placement import REGIONS
from lfrig.capture import NextIn, Profile, Snapshot, Take
from lfrig.core.prompts import Prompt
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.geometry import Geometry
from lfrig.storage.sources import Source

if TYPE_CHECKING:  # these dialogs are slow to import
    from lfrig.app.window.calibrating import CalibrationDialog
    from lfrig.app.window.setup import SetupDialog


def open_rig(station: Station, choice: RigChoice, preferences: Preferences) -> None:
    """Connect and go live. Devices that are out of reach show in the snapshot, and are no error."""

    def failed(error: BaseException) -> None:
        if not isinstance(error, DeviceLostError):
            station.failed.emit(error)

    station.follow(station.engine.open(choice.site), failed=failed)
    station.follow(station.engine.set_live(preferences.live_model))


class Controller(QObject):
    said = Signal(str)
    failed = Signal(object)
    asked = Signal(str, object)  # a question, and what each answer does
    rig_chosen = Signal()
    saved = Signal()  # a capture or a recording
    take_reported = Signal(object)

    def __init__(
        self,
        parent: QWidget,
        choice: RigChoice | None,
        *,
        station: Station,
        preferences: Preferences,
        controls: Controls,
        pages: Pages,
        browser: Browser,
    ) -> None:
        """`choice` is the rig that `station` is opening, if any."""
        super().__init__(parent)
        self._parent, self._choice, self._preferences = parent, choice, preferences
        self._station, self._engine = station, station.engine
        self._controls, self._pages, self._browser = controls, pages, browser
        self._reporter = Worker("report", self)
        self.time_lapse = TimeLapse(station)
        self.last_capture: Path | None = None  # until something else is shown
        self._calibrating = self._lens_was_questioned = False
        station.changed.connect(self._show_snapshot)
        station.prompted.connect(self._prompt)
        station.recording_ended.connect(self._recorded)
        browser.source_shown.connect(self._make_way_for)
        controls.time_lapse.clicked.connect(self.toggle_time_lapse)
        controls.lens.clicked.connect(self.describe_lens)
        self.time_lapse.captured.connect(self._lapse_captured)
        self.time_lapse.ended.connect(self.said)
        self._reporter.failed.connect(self.failed)

    def use_rig(self, choice: RigChoice) -> None:
        self._choice, self._lens_was_questioned = choice, False
        self.asked.emit("", {})
        self._browser.show_source(None)
        self.rig_chosen.emit()
        open_rig(self._station, choice, self._preferences)

    def use_real_rig(self) -> None:
        if Profile.path().exists():
            self.use_rig(RigChoice())
        else:
            self.set_up()

    def use_bench(self) -> None:
        self.use_rig(RigChoice(simulate=True))

    def practise(self) -> None:
        self.use_rig(RigChoice(misaligned=random.randrange(10**6)))

    def toggle_live(self) -> None:
        snapshot = self._engine.snapshot
        if snapshot.rig is None:
            self.use_rig(self._choice or RigChoice())
            return
        live = self._browser.source is not None or snapshot.live_model is None or bool(snapshot.aligning)
        self._browser.show_source(None)
        self._set_live(live)

    def toggle_aligning(self) -> None:
        if self._engine.snapshot.aligning:
            self._set_live(True)
        else:
            self._browser.show_source(None)
            self._station.follow(self._engine.set_aligning(self._pages.align.opening))

    def toggle_time_lapse(self) -> None:
        preferences = self._preferences
        if self.time_lapse.running:
            self.time_lapse.stop()
        else:
            self._browser.show_source(None)
            request = self._controls.still_request()
            self.time_lapse.start(
                request, preferences.folder, preferences.lapse_interval_s, preferences.lapse_stills
            )

    def describe_lens(self) -> LensDialog:
        purpose = "These go into every capture from now on. Type them again whenever you refocus."
        dialog = LensDialog(purpose, self._geometry, self._controls.covered_px, REGIONS, self._parent)
        dialog.chosen.connect(self._set_geometry)
        return open_once(dialog)

    def question_lens(self) -> None:
        """Nothing tells lfrig that the focus ring was turned, so it asks whenever that is likely."""
        if geometry := self._geometry:
            self.asked.emit(
                "Has the lens been refocused? "
                f"Distances take it to be focused at {wording.distance(geometry.focus_mm)}.",
                {
                    "No": lambda: None,
                    "Type the new focus…": self.describe_lens,
                    "Forget distances": lambda: self._set_geometry(None),
                },
            )

    def capture(self) -> None:
        command = self._engine.capture(self._controls.still_request(), NextIn(self._preferences.folder))
        self._station.follow(command, self._captured)

    def toggle_recording(self) -> None:
        command: Future[None]
        if self._engine.snapshot.recording:
            command = self._engine.stop_recording()
        else:
            self._browser.show_source(None)
            command = self._engine.record(self._controls.recording_request(), live=True)
        self._station.follow(command)

    def calibrate(self) -> "CalibrationDialog | None":
        from lfrig.app.window.calibrating import CalibrationDialog

        def finished() -> None:
            self._calibrating = False
            self._browser.show_source(None)
            self._set_live(True)

        if (rig := self._engine.snapshot.rig) is None:
            return None
        self._calibrating = True
        self._rest()
        dialog = CalibrationDialog(self._station, rig, self._parent)
        dialog.finished.connect(finished)
        return open_once(dialog)

    def set_up(self) -> "SetupDialog":
        from lfrig.app.window.setup import SetupDialog

        dialog = SetupDialog(self._preferences.folder, self._parent)
        dialog.accepted.connect(lambda: self.use_rig(RigChoice()))
        return open_once(dialog)

    def shut_down(self) -> None:
        self.time_lapse.stop()
        self._reporter.close()

    @property
    def _geometry(self) -> Geometry | None:
        rig = self._engine.snapshot.rig
        return rig.calibration.geometry if rig else None

    def _set_geometry(self, geometry: Geometry | None) -> None:
        self._lens_was_questioned = True
        self.asked.emit("", {})
        self._station.follow(self._engine.set_geometry(geometry))

    def _make_way_for(self, source: Source | None) -> None:
        """A recording goes on meanwhile."""
        if self._browser.path != self.last_capture:
            self.last_capture = None
        if source is not None:
            self._rest()

    def _rest(self) -> None:
        self._set_live(False)
        self._station.follow(self._engine.set_aligning(None))

    def _set_live(self, live: bool) -> None:
        self._station.follow(self._engine.set_live(self._preferences.live_model if live else None))

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        was_aligning = self._pages.currentWidget() is self._pages.align
        self._pages.set_aligning(snapshot.aligning is not None)
        just_connected = snapshot.rig is not None and not self._lens_was_questioned
        if (was_aligning and not snapshot.aligning) or (just_connected and not snapshot.simulated):
            self._lens_was_questioned = True
            self.question_lens()

    def _captured(self, path: Path) -> None:
        self.said.emit(f"Saved {path}")
        self.last_capture = path
        self.saved.emit()
        self._browser.open(path)

    def _lapse_captured(self, path: Path) -> None:
        """It is shown, unless the user is looking at something else."""
        watching = self._browser.source is None or self._browser.path == self.last_capture
        if watching and not self._browser.opener.busy and self._pages.currentWidget() is self._pages.viewer:
            self._captured(path)
        else:
            self.saved.emit()

    def _recorded(self, take: Take) -> None:
        def reported(report: TakeReport) -> None:
            self.said.emit(report.summary)
            self.take_reported.emit(report)

        self._preferences.remember(take.path)
        self.saved.emit()
        if take.failure:
            self.failed.emit(take.failure)
        else:
            self._reporter.run(lambda: report_on(take), reported)

    def _prompt(self, prompt: Prompt) -> None:
        if self._station.busy and not self._calibrating:
            buttons = QMessageBox.StandardButton.Ok | QMessageBox.StandardButton.Cancel
            box = QMessageBox(QMessageBox.Icon.Information, "lfrig", prompt.text, buttons, self._parent)
            box.accepted.connect(lambda: self._engine.answer(0))
            box.rejected.connect(self._station.cancel)
            open_once(box)
