"""The side panel: camera, still and video settings."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QLabel,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from lfrig.app.describe import recording_counts, recording_plan
from lfrig.app.window import theme, wording
from lfrig.app.window.curves import Histogram
from lfrig.app.window.decoder_box import OTHER, NarrowBox, ask_for_decoder
from lfrig.app.window.drawing import Subject
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.station import Station
from lfrig.app.window.widgets import (
    FormRows,
    button,
    group,
    having,
    pixmap,
    plain_label,
    plain_tip,
    row,
    tool,
)
from lfrig.capture import CameraChanges, NextIn, RecordingRequest, Snapshot, State, StillRequest
from lfrig.lightfield.colour import convert
from lfrig.lightfield.instrument import CameraState
from lfrig.models.catalog import shipped_names
from lfrig.storage.still import MAX_AVERAGE

PINHOLES = "25 pinholes"
UNTIL = {"stopped": "until stopped", "seconds": "seconds", "frames": "frames"}


class Controls(QWidget):
    folder_changed = Signal()

    def __init__(self, station: Station, preferences: Preferences) -> None:
        super().__init__()
        self._station, self._preferences = station, preferences
        self._camera_shown: CameraState | None = None
        self.covered_px: float | None = None  # by the decoder that was last seen live
        self.exposure = having(
            QDoubleSpinBox(suffix=" ms", minimum=0.02, maximum=30_000),
            keyboardTracking=False,
            toolTip="50 ms cancels the flicker of mains and panel",
        )
        self.gain = having(
            QDoubleSpinBox(suffix=" dB", decimals=1, maximum=48),
            keyboardTracking=False,
            toolTip="Another gain needs another dark frame",
        )
        self.exposure.valueChanged.connect(lambda value: self._configure({"exposure_ms": value}))
        self.gain.valueChanged.connect(lambda value: self._configure({"gain_db": value}))
        names = shipped_names()
        self.live_model = self._chooser(
            "live_model",
            [name for name in names if name.startswith(("dynamic", "static-live"))],
            "Decodes the preview, and sets the patterns that are recorded",
        )
        self.still_model = self._chooser(
            "still_model",
            [*(name for name in names if not name.startswith("dynamic")), PINHOLES],
            "Sets the patterns of a capture",
        )
        self.average = having(
            QSpinBox(minimum=1, maximum=MAX_AVERAGE, value=preferences.average, suffix=" ×"),
            toolTip="Frames averaged for each pattern",
        )
        self.average.valueChanged.connect(lambda value: setattr(preferences, "average", value))
        self.until = having(QComboBox(), toolTip="When a recording ends")
        self.amount = QSpinBox(minimum=1, maximum=10**7, value=preferences.record_amount)
        for key, text in UNTIL.items():
            self.until.addItem(text, key)
        self.until.setCurrentIndex(self.until.findData(preferences.record_until))
        self.until.currentIndexChanged.connect(
            lambda: setattr(preferences, "record_until", self.until.currentData())
        )
        self.amount.valueChanged.connect(lambda value: setattr(preferences, "record_amount", value))
        self.note = QLineEdit(placeholderText="Stored with the next file")
        self.plan = plain_label()
        self._folder = button("", self.choose_folder)
        self._folder.setIcon(theme.icon("folder-outline"))
        self._show_folder()
        self._pattern = having(QLabel(), toolTip="The pattern in the aperture")
        self._pattern_name = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._pattern.setFixedSize(64, 64)
        self._pattern.setFrameShape(QLabel.Shape.Box)
        self._pattern_name.setFixedWidth(18)
        self._histogram = Histogram()
        self.auto_exposure = tool(
            "auto-fix", lambda: station.follow(station.engine.auto_expose()), "Auto exposure"
        )
        self.interval = QSpinBox(minimum=1, maximum=86_400, value=preferences.lapse_interval_s, suffix=" s")
        self.stills = QSpinBox(maximum=10**6, value=preferences.lapse_stills, suffix=" ×")
        having(self.interval, toolTip="From one still of a time lapse to the next")
        having(self.stills, specialValueText="no end", toolTip="How many stills a time lapse takes")
        self.interval.valueChanged.connect(lambda value: setattr(preferences, "lapse_interval_s", value))
        self.stills.valueChanged.connect(lambda value: setattr(preferences, "lapse_stills", value))
        self.time_lapse, self.lens = having(QPushButton(), minimumWidth=1), QPushButton("Lens…")
        self.depths = plain_label()
        self._lay_out()

    def _lay_out(self) -> None:
        camera: FormRows = [
            ("Exposure", row(self.exposure, self.auto_exposure, stretched=self.exposure)),
            ("Gain", self.gain),
            ("", row(self._pattern, self._pattern_name, self._histogram)),
        ]
        video: FormRows = [
            ("Decoder", self.live_model),
            ("Length", row(self.amount, self.until)),
            ("", self.plan),
        ]
        stills: FormRows = [
            ("Decoder", self.still_model),
            ("Average", self.average),
            ("Every", row(self.interval, self.stills)),
            ("", self.time_lapse),
        ]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 4, 6, 0)
        layout.setSpacing(2)
        layout.addWidget(group("Camera", camera))
        layout.addWidget(group("Live and Record", video))
        layout.addWidget(group("Capture", stills))
        layout.addWidget(group("Files", [("Folder", self._folder), ("Note", self.note)]))
        layout.addWidget(group("Distances", [("", self.depths), ("", self.lens)]))
        layout.addStretch(1)
        self.amount.setMinimumWidth(60)
        self.stills.setMinimumWidth(60)

    def still_request(self) -> StillRequest:
        chosen, note = self._preferences.still_model, self.note.text()
        # With `static`, the default, a printed mask gets its own decoder.
        model = None if chosen in (PINHOLES, "static") else chosen
        return StillRequest(model, self._preferences.average, note, pinholes=chosen == PINHOLES)

    def recording_request(self) -> RecordingRequest:
        until, amount = self.until.currentData(), self.amount.value()
        return RecordingRequest(
            NextIn(self._preferences.folder),
            seconds=amount if until == "seconds" else None,
            frames=amount if until == "frames" else None,
            model=self._preferences.live_model,
            note=self.note.text(),
        )

    def refresh(self, snapshot: Snapshot, subject: Subject | None, lapse_report: str) -> None:
        """`subject` is the camera's, if that is on show. `lapse_report` is empty unless one is running."""
        rig, video, take = snapshot.rig, snapshot.video, snapshot.take
        for widget in (
            self.exposure,
            self.gain,
            self.live_model,
            self.still_model,
            self.average,
            self.until,
            self.note,
            self.auto_exposure,
            self.lens,
            self.interval,
            self.stills,
        ):
            widget.setEnabled(rig is not None and not snapshot.recording and not lapse_report)
        self._folder.setEnabled(not snapshot.recording and not lapse_report)
        self.time_lapse.setEnabled(bool(lapse_report) or self.interval.isEnabled())
        self.time_lapse.setText(f"Stop ({lapse_report})" if lapse_report else "Start a time lapse")
        if subject and subject.field:
            self.covered_px = subject.field.covered_px
        self.depths.setText(wording.depth_limits(rig.calibration.geometry if rig else None, self.covered_px))
        self.amount.setEnabled(self.until.isEnabled())
        self.amount.setVisible(self.until.currentData() != "stopped")
        if rig and rig.camera != self._camera_shown:
            self._read_back()
        if snapshot.state is State.RECORDING and take:
            self.plan.setText(f"{take.path.name}\n{recording_counts(take)}")
        elif rig:
            request = self.recording_request()
            plan = recording_plan(rig, self._preferences.folder, request.seconds, request.frames)
            self.plan.setText(f"{plan}\n{rig.slow_link}".strip())
        for label in (self._pattern, self._pattern_name):
            label.setVisible(not snapshot.aligning and bool(self._pattern_name.text()))
        if video and video.frame:
            shown = 1 - video.frame.pattern
            pattern = video.context.patterns[shown]
            self._pattern.setPixmap(pixmap(convert(pattern, np.uint8), 62, 62, smooth=False))
            self._pattern_name.setText("AB"[shown])
        if subject:
            self._histogram.display(subject)

    def _configure(self, changes: CameraChanges) -> None:
        def refused(error: BaseException) -> None:
            self._read_back()
            self._station.failed.emit(error)

        command = self._station.engine.configure(changes, remember=True)
        self._station.follow(command, lambda _: self._read_back(), refused)

    def _read_back(self) -> None:
        if rig := self._station.engine.snapshot.rig:
            self._camera_shown = rig.camera
            for box, value in ((self.exposure, rig.camera.exposure_ms), (self.gain, rig.camera.gain_db)):
                box.blockSignals(True)
                box.setValue(value)
                box.blockSignals(False)

    def _chooser(self, setting: str, names: list[str], tip: str) -> QComboBox:
        preferences = self._preferences
        box = having(NarrowBox(), toolTip=tip)
        box.addItems([*dict.fromkeys([*names, getattr(preferences, setting)]), OTHER])
        box.setCurrentText(getattr(preferences, setting))

        def chosen(name: str) -> None:
            if name == OTHER:
                name = ask_for_decoder(self) or getattr(preferences, setting)
                if box.findText(name) < 0:
                    box.insertItem(0, name)
                box.setCurrentText(name)
            setattr(preferences, setting, name)
            if box is self.live_model and self._station.engine.snapshot.live_model is not None:
                self._station.follow(self._station.engine.set_live(name))

        box.textActivated.connect(chosen)
        return box

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self, "Save captures and recordings in", str(self._preferences.folder)
        ):
            self._preferences.folder = Path(folder)
            self._show_folder()
            self.folder_changed.emit()

    def _show_folder(self) -> None:
        folder = self._preferences.folder
        self._folder.setText(
            self.fontMetrics()
            .elidedText(folder.name or str(folder), Qt.TextElideMode.ElideMiddle, 140)
            .replace("&", "&&")
        )
        self._folder.setToolTip(plain_tip(str(folder)))
