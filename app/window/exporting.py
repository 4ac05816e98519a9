"""Choosing what to export."""

from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from lfrig.app.window import wording
from lfrig.app.window.decoder_box import DecoderBox, takes_a_decoder
from lfrig.app.window.lens import LensDialog
from lfrig.app.window.widgets import Message, button, check_box, having, open_once, row
from lfrig.lightfield.field import LightField
from lfrig.lightfield.focus import MAX_DISPARITY_PX
from lfrig.lightfield.formats.writers import PictureStyle
from lfrig.lightfield.geometry import Geometry
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.export import ExportForm, forms_for
from lfrig.storage.sources import Source


@dataclass(frozen=True)
class ExportOrder:
    out: Path
    form: str
    frames: slice
    model: ModelChoice | None
    style: PictureStyle
    geometry: Geometry | None  # in place of the source's own


IN_MILLIMETRES = ("depth", "ply", "hci")


class ExportDialog(QDialog):
    def __init__(
        self,
        source: Source,
        frames: range,
        field: LightField | None,
        style: PictureStyle,
        stem: Path,
        parent: QWidget,
    ) -> None:
        """It writes nothing itself: `order` holds what the user has chosen.

        Args:
            source: What is exported.
            frames: Those that are proposed.
            field: The one on show.
            style: The viewer's.
            stem: How the proposed name starts.
            parent: The window.
        """
        super().__init__(parent)
        having(self, windowTitle="Export", minimumWidth=620)
        self._video, self._style, self._stem = source.is_video, style, stem
        self._forms = [form for form in forms_for(source) if not form.suffix.endswith(".tiff")]  # as .tif
        self._field = field
        self._typed: Geometry | None = None
        self.kind, self.path, self.decoder = QComboBox(maxVisibleItems=30), QLineEdit(), DecoderBox()
        for form in self._forms:
            has_siblings = sum(other.name == form.name for other in self._forms) > 1
            self.kind.addItem(form.description + (f", {form.suffix[1:].upper()}" if has_siblings else ""))
        self.decoder.offer(source)
        self._last_frame = 0 if source.times_s is None else max(0, len(source.times_s) - 1)
        self.first = QSpinBox(maximum=self._last_frame, value=frames[0], prefix="from ")
        self.last = QSpinBox(maximum=self._last_frame, value=frames[-1], prefix="to ")
        self.step = QSpinBox(minimum=1, maximum=max(1, self._last_frame), prefix="every ")
        self.crosshair = check_box("Show the crosshair", style.show_crosshair)
        self.own_depths = check_box("The scene's own", True)
        self.far, self.near = (
            QDoubleSpinBox(minimum=-MAX_DISPARITY_PX, maximum=MAX_DISPARITY_PX, value=value, suffix=" px")
            for value in (-3, 3)
        )
        self.distances, self.lens = Message(), button("Lens…", self._describe_lens)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._rows = rows = QFormLayout(self)
        self._depths = row(self.own_depths, self.far, self.near)
        span = row(self.first, self.last, self.step, button("All", self._choose_all))
        rows.addRow("As", self.kind)
        rows.addRow("Decoder", self.decoder)
        rows.addRow("Frames", span)
        rows.addRow("Depths", self._depths)
        rows.addRow("", self.crosshair)
        self._lens_row = row(self.distances, self.lens, stretched=self.distances)
        rows.addRow("Distances", self._lens_row)
        rows.addRow("To", row(self.path, button("Browse…", self._browse), stretched=self.path))
        self._advice = Message(
            "Pictures take the viewer's brightness, crosshair and aperture. "
            "Repeat an interrupted export to carry on; a movie starts again."
        )
        rows.addRow(self._advice)
        rows.addRow(buttons)
        rows.setRowVisible(span, self._video)
        rows.setRowVisible(self.decoder, takes_a_decoder(source))
        for signal in (self.first.valueChanged, self.last.valueChanged, self.own_depths.toggled):
            signal.connect(self._suggest)
        self.first.valueChanged.connect(lambda first: self.last.setValue(max(first, self.last.value())))
        self.kind.currentIndexChanged.connect(self._change_form)
        self._change_form()

    @property
    def form(self) -> ExportForm:
        return self._forms[self.kind.currentIndex()]

    @property
    def order(self) -> ExportOrder:
        depths = None if self.own_depths.isChecked() else (self.far.value(), self.near.value())
        return ExportOrder(
            # A bare name goes beside the proposed one, not into the folder that lfrig was started in.
            self._stem.parent / Path(self.path.text().strip().strip('"')).expanduser(),
            self.form.name,
            slice(self.first.value(), self.last.value() + 1, self.step.value()),
            self.decoder.model_choice,
            replace(self._style, show_crosshair=self.crosshair.isChecked(), focus_span_px=depths),
            self._typed,
        )

    def choose_form(self, name: str) -> None:
        self.kind.setCurrentIndex([form.name for form in self._forms].index(name))

    @property
    def _geometry(self) -> Geometry | None:
        return self._typed or (self._field.geometry if self._field else None)

    def _describe_lens(self) -> None:
        def chosen(geometry: Geometry) -> None:
            self._typed = geometry
            self._change_form()

        if field := self._field:
            purpose = "The lens as it was for this light field, for this export."
            dialog = LensDialog(purpose, self._geometry, field.covered_px, field.grid, self)
            dialog.chosen.connect(chosen)
            open_once(dialog)

    def _choose_all(self) -> None:
        self.first.setValue(0)
        self.last.setValue(self._last_frame)

    def _change_form(self) -> None:
        name = self.form.name
        self._rows.setRowVisible(self._depths, name == "refocus")
        self._rows.setRowVisible(self.crosshair, name == "figure")
        self._rows.setRowVisible(self._lens_row, name in IN_MILLIMETRES and self._field is not None)
        self._rows.setRowVisible(self._advice, name not in ("times", "raw"))
        self.distances.setText(wording.depth_limits(self._geometry, None))
        if name in ("movie", "times", "raw") and self.first.value() == self.last.value():
            self._choose_all()
        self._suggest()

    def _suggest(self) -> None:
        for box in (self.far, self.near):
            box.setEnabled(not self.own_depths.isChecked())
        if self.path.isModified():
            return
        first, last = self.first.value(), self.last.value()
        suffix = self.form.suffix if first == last or self.form.whole_video else ""
        frames = f"-{first}" if first == last else f"-{first}-{last}"
        self.path.setText(f"{self._stem}-{self.form.name}{frames if self._video else ''}{suffix}")

    def _browse(self) -> None:
        if name := QFileDialog.getSaveFileName(
            self, "Export to", self.path.text(), options=QFileDialog.Option.DontConfirmOverwrite
        )[0]:
            self.path.setText(name)
            self.path.setModified(True)
