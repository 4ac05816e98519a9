"""The side panel: camera, still and video settings."""

from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from lfrig.app.describe import recording_counts, recording_plan
from lfrig.app.window import theme
from lfrig.app.window.drawing import Subject
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.station import Station
from lfrig.app.window.widgets import button, having, pixmap, plain_label, plain_tip
from lfrig.capture import CameraChanges, NextIn, RecordingRequest, Snapshot, State, StillRequest
from lfrig.lightfield.colour import convert
from lfrig.lightfield.instrument import CameraState
from lfrig.models.catalog import shipped_names
from lfrig.storage.still import MAX_AVERAGE

PINHOLES = "25 pinholes"
OTHER = "Other .onnx file…"
UNTIL = {"stopped": "until stopped", "seconds": "seconds", "frames": "frames"}


def _group(title: str, rows: list[tuple[str, QWidget | QHBoxLayout]]) -> QGroupBox:
    box = QGroupBox(title)
    form = QFormLayout(box)
    form.setVerticalSpacing(4)
    for name, field in rows:
        form.addRow(name, field) if name else form.addRow(field)
    return box


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row


class Controls(QWidget):
    def __init__(self, station: Station, preferences: Preferences) -> None:
        super().__init__()
        self._station, self._preferences = station, preferences
        self._camera_shown: CameraState | None = None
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
        self._folder = button("", self._choose_folder)
        self._folder.setIcon(theme.icon("folder-outline"))
        self._show_folder()
        self._pattern = having(QLabel(), toolTip="The pattern in the aperture")
        self._pattern_name = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._pattern.setFixedSize(72, 72)
        self._pattern.setFrameShape(QLabel.Shape.Box)
        self._pattern_name.setFixedWidth(18)
        self._histogram = pg.PlotWidget(background=None, enableMenu=False)
        self._histogram.setToolTip("Raw counts from zero to saturation, on a log scale")
        self._histogram.setFixedHeight(70)
        self._histogram.setMinimumWidth(100)
        self._histogram.hideButtons()
        self._histogram.setMouseEnabled(False, False)
        for axis in ("left", "bottom"):
            self._histogram.hideAxis(axis)
        self._bins = self._histogram.plot(pen=theme.ACCENT, fillLevel=0, brush=theme.ACCENT)
        self._histogram.addLine(x=63, pen=theme.ALARM)

        layout = QVBoxLayout(self)
        layout.addWidget(
            _group(
                "Camera",
                [
                    ("Exposure", self.exposure),
                    ("Gain", self.gain),
                    ("", _row(self._pattern, self._pattern_name, self._histogram)),
                ],
            )
        )
        layout.addWidget(
            _group(
                "Live and Record",
                [("Decoder", self.live_model), ("Length", _row(self.amount, self.until)), ("", self.plan)],
            )
        )
        layout.addWidget(_group("Capture", [("Decoder", self.still_model), ("Average", self.average)]))
        layout.addWidget(_group("Files", [("Folder", self._folder), ("Note", self.note)]))
        layout.addStretch(1)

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

    def refresh(self, snapshot: Snapshot, subject: Subject) -> None:
        rig, video, take = snapshot.rig, snapshot.video, snapshot.take
        for widget in (
            self.exposure,
            self.gain,
            self.live_model,
            self.still_model,
            self.average,
            self.until,
            self.note,
            self._folder,
        ):
            widget.setEnabled(rig is not None and not snapshot.recording)
        self.amount.setEnabled(self.until.isEnabled())
        self.amount.setVisible(self.until.currentData() != "stopped")
        if rig and rig.camera != self._camera_shown:
            self._read_back()
        if snapshot.state is State.RECORDING and take:
            self.plan.setText(f"{take.path.name}\n{recording_counts(take)}")
        elif rig:
            request = self.recording_request()
            self.plan.setText(recording_plan(rig, self._preferences.folder, request.seconds, request.frames))
        if video and video.frame:
            shown = 1 - video.frame.pattern
            pattern = video.context.model.card.distinct_patterns[shown]
            self._pattern.setPixmap(pixmap(convert(pattern, np.uint8), 70, 70, smooth=False))
            self._pattern_name.setText("AB"[shown])
        if coded := [counts[::7, ::7].ravel() for name, counts in subject.raw.items() if name != "Black"][:2]:
            bins = np.concatenate(coded).astype(np.int64) * 63 // subject.saturation
            self._bins.setData(np.log1p(np.bincount(bins, minlength=64)))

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
        box = having(QComboBox(minimumContentsLength=12), toolTip=tip)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.addItems([*dict.fromkeys([*names, getattr(preferences, setting)]), OTHER])
        box.setCurrentText(getattr(preferences, setting))

        def chosen(name: str) -> None:
            if name == OTHER:
                name, _ = QFileDialog.getOpenFileName(self, "Choose a decoder", "", "lfrig models (*.onnx)")
                name = name or getattr(preferences, setting)
                if box.findText(name) < 0:
                    box.insertItem(0, name)
                box.setCurrentText(name)
            setattr(preferences, setting, name)
            if box is self.live_model and self._station.engine.snapshot.live_model is not None:
                self._station.follow(self._station.engine.set_live(name))

        box.textActivated.connect(chosen)
        return box

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(
            self, "Save captures and recordings in", str(self._preferences.folder)
        ):
            self._preferences.folder = Path(folder)
            self._show_folder()

    def _show_folder(self) -> None:
        folder = self._preferences.folder
        self._folder.setText(
            self.fontMetrics()
            .elidedText(folder.name or str(folder), Qt.TextElideMode.ElideMiddle, 140)
            .replace("&", "&&")
        )
        self._folder.setToolTip(plain_tip(str(folder)))
