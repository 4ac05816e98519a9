"""Choosing what to export."""

from pathlib import Path

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from lfrig.app.window.widgets import button, having, plain_label
from lfrig.lightfield.formats.writers import FORMATS
from lfrig.storage.export import DESCRIPTIONS
from lfrig.storage.sources import Source


class ExportDialog(QDialog):
    def __init__(self, source: Source, current: int, folder: Path, parent: QWidget) -> None:
        super().__init__(parent)
        having(self, windowTitle="Export", minimumWidth=560)
        self._video = source.times_s is not None
        self._stem = (
            source.recording.path.with_suffix("") if source.recording is not None else folder / "light-field"
        )
        self.kind, self.path = QComboBox(), QLineEdit()
        for name, description in DESCRIPTIONS.items():
            if name in ("movie", "orbit"):
                for suffix in (".mp4", ".gif") if self._video or name == "orbit" else ():
                    self.kind.addItem(f"{description}, {suffix[1:].upper()}", (name, suffix))
            elif name != "times" or (self._video and source.recording is not None):
                self.kind.addItem(description, (name, FORMATS[name].suffix if name in FORMATS else ".csv"))
        self._last_frame = len(source.times_s) - 1 if source.times_s is not None else 0
        self.first, self.last = (QSpinBox(maximum=max(0, self._last_frame), value=current) for _ in range(2))
        span, place = QHBoxLayout(), QHBoxLayout()
        for widget in (self.first, self.last, button("All", self._choose_all)):
            span.addWidget(widget)
        place.addWidget(self.path, 1)
        place.addWidget(button("Browse…", self._browse))
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("As", self.kind)
        form.addRow("First and last frame", span)
        form.setRowVisible(span, self._video)
        form.addRow("To", place)
        form.addRow(
            plain_label(
                "Pictures take the viewer's brightness, crosshair and aperture. "
                "Repeat an interrupted export to carry on; a movie starts again."
            )
        )
        form.addRow(buttons)
        for signal in (self.kind.currentIndexChanged, self.first.valueChanged, self.last.valueChanged):
            signal.connect(self._suggest)
        self.kind.currentIndexChanged.connect(self._widen_for_movie)
        self._suggest()

    @property
    def form(self) -> str:
        return str(self.kind.currentData()[0])

    @property
    def frames(self) -> slice:
        return slice(self.first.value(), self.last.value() + 1)

    def _choose_all(self) -> None:
        self.first.setValue(0)
        self.last.setValue(self._last_frame)

    def _widen_for_movie(self) -> None:
        if self.form == "movie" and self.first.value() == self.last.value():
            self._choose_all()

    def _suggest(self) -> None:
        if self.path.isModified():
            return
        single = self.first.value() == self.last.value()
        suffix = (
            self.kind.currentData()[1] if single or self.form in ("npy", "movie", "orbit", "times") else ""
        )
        frames = f"-{self.first.value()}" if single else f"-{self.first.value()}-{self.last.value()}"
        span = frames if self._video else ""
        self.path.setText(f"{self._stem}-{self.form}{span}{suffix}")

    def _browse(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, "Export to", self.path.text(), options=QFileDialog.Option.DontConfirmOverwrite
        )[0]:
            self.path.setText(name)
            self.path.setModified(True)
