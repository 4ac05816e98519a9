"""The side panel of an open file: its own settings, note and calibration."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFormLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from lfrig.app.window import wording
from lfrig.app.window.curves import Histogram
from lfrig.app.window.decoder_box import DecoderBox, takes_a_decoder
from lfrig.app.window.drawing import Subject
from lfrig.app.window.widgets import group, having, plain_label
from lfrig.storage.recording import Recording
from lfrig.storage.sources import Source

LONGEST_NOTE = 600


def facts_of(recording: Recording) -> dict[str, str]:
    context, times = recording.context, recording.index["time_s"]
    conditions, camera, calibrated = (
        context.conditions,
        context.conditions.camera,
        context.calibration.created,
    )
    length = f" in {times[-1] - times[0]:.1f} s" if recording.kind == "recording" and len(times) else ""
    note = conditions.note
    facts = {
        "Note": note if len(note) <= LONGEST_NOTE else note[:LONGEST_NOTE] + "…",
        "Taken": f"{conditions.created:%Y-%m-%d %H:%M:%S}",
        "Frames": f"{len(recording)}{length}",
        "Patterns": "25 pinholes" if recording.kind == "pinholes" else context.patterns_name,
        "Exposure": f"{camera.exposure_ms:.2f} ms",
        "Gain": f"{camera.gain_db:.1f} dB",
        "Area": "{2}×{3} from x {0}, y {1}".format(*camera.roi),
        "Format": f"{camera.bayer or 'mono'}, {camera.bits} bits",
        "Camera": "simulated" if conditions.simulated else f"{camera.model}, {camera.serial}",
        "Calibration": f"{calibrated:%Y-%m-%d %H:%M}" if calibrated else "none",
        "Cut from": conditions.trimmed_from,
    }
    return {name: text for name, text in facts.items() if text}


class FileFacts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.facts: dict[str, str] = {}
        self.decoder, self.depths, self._histogram = DecoderBox(), plain_label(), Histogram()
        self.lens = having(QPushButton("Lens…"), toolTip="Type in the figures of the lens that took it")
        self.calibration = having(QPushButton("Its calibration…"), toolTip="Each step, with its plot")
        self._table = QFormLayout(verticalSpacing=3)
        self._source: Source | None = None
        self._decoding = group("Decoding", [("Decoder", self.decoder)])
        layout = QVBoxLayout(self)
        layout.addLayout(self._table)
        for widget in (self._histogram, self.calibration, self._decoding):
            layout.addWidget(widget)
        layout.addWidget(group("Distances", [("", self.depths), ("", self.lens)]))
        layout.addStretch(1)

    def show_source(self, source: Source) -> None:
        recording, self._source = source.recording, source
        self.decoder.offer(source)
        self._decoding.setVisible(takes_a_decoder(source))
        self._histogram.setVisible(recording is not None)
        self.calibration.setVisible(
            recording is not None and recording.context.calibration.created is not None
        )
        self._list({} if recording is None else facts_of(recording))

    def refresh(self, subject: Subject) -> None:
        field = subject.field
        self._histogram.display(subject)
        self.lens.setEnabled(field is not None)
        if field is None:
            return
        self.depths.setText(wording.depth_limits(field.geometry, field.covered_px))
        if self._source and self._source.recording is None:
            views = f"{field.grid}×{field.grid} of {field.width}×{field.height} px"
            provenance = {name.capitalize(): text for name, text in field.provenance.items()}
            self._list({"Views": views, "Encoding": field.encoding} | provenance)

    def _list(self, facts: dict[str, str]) -> None:
        if facts == self.facts:
            return
        self.facts = facts
        while self._table.rowCount():
            self._table.removeRow(0)
        for name, text in facts.items():
            label, value = QLabel(name, textFormat=Qt.TextFormat.PlainText), plain_label(text)
            label.setEnabled(False)
            value.setMinimumWidth(1)  # a long word must not widen the panel
            value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            self._table.addRow(label, value)
