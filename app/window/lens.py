"""Typing in the lens's figures, which turn disparity into distance."""

import math

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QDoubleSpinBox, QFormLayout, QWidget

from lfrig.app.window import wording
from lfrig.app.window.widgets import Message, check_box, having, row
from lfrig.core.errors import LfrigError
from lfrig.lightfield.geometry import Geometry

PAPERS_LENS = Geometry.from_lens(25, 1.4, 6.45, 500)


class LensDialog(QDialog):
    chosen = Signal(object)  # the Geometry

    def __init__(
        self, purpose: str, present: Geometry | None, covered_px: float | None, grid: int, parent: QWidget
    ) -> None:
        """
        Args:
            purpose: What the figures will be used for.
            present: Fills the form, where it was typed too.
            covered_px: The ± disparity of the decoder in use.
            grid: The views a side.
            parent: The window.
        """
        super().__init__(parent)
        having(self, windowTitle="The lens", minimumWidth=440)
        self._covered_px, self._grid = covered_px, grid
        typed = present if present and present.focal_mm else PAPERS_LENS
        self.focal = QDoubleSpinBox(decimals=1, minimum=1, maximum=2000, suffix=" mm")
        self.f_number = QDoubleSpinBox(minimum=0.5, maximum=64, singleStep=0.1, prefix="F")
        self.pixel = QDoubleSpinBox(minimum=0.3, maximum=100, singleStep=0.05, suffix=" µm")
        self.focus = QDoubleSpinBox(decimals=0, minimum=1, maximum=10**7, singleStep=10, suffix=" mm")
        self.infinite = check_box("Infinity")
        self.f_number.setToolTip("Of the pupil that the grid of views fits in")
        self.focus.setToolTip("From the lens to what is sharp")
        self.message = Message()
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self._ok = buttons.button(QDialogButtonBox.StandardButton.Ok)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.accepted.connect(lambda: self.chosen.emit(self._geometry()))
        form = QFormLayout(self)
        form.addRow(Message(purpose))
        form.addRow("Focal length", self.focal)
        form.addRow("Aperture", self.f_number)
        form.addRow("Pixel size", self.pixel)
        form.addRow("Focused at", row(self.focus, self.infinite, stretched=self.focus))
        form.addRow(self.message)
        form.addRow(buttons)
        focus_mm = (present or typed).focus_mm
        self.infinite.setChecked(math.isinf(focus_mm))
        self.infinite.toggled.connect(self._preview)
        for box, value in (
            (self.focal, typed.focal_mm),
            (self.f_number, typed.f_number),
            (self.pixel, typed.pixel_um),
            (self.focus, focus_mm),
        ):
            box.setValue(value or 0)
            box.valueChanged.connect(self._preview)
        self._preview()

    def _geometry(self) -> Geometry:
        focus_mm = math.inf if self.infinite.isChecked() else self.focus.value()
        return Geometry.from_lens(
            self.focal.value(), self.f_number.value(), self.pixel.value(), focus_mm, self._grid
        )

    def _preview(self) -> None:
        self.focus.setEnabled(not self.infinite.isChecked())
        try:
            text, usable = wording.depth_limits(self._geometry(), self._covered_px), True
        except LfrigError as error:
            text, usable = str(error), False
        self.message.setText(text)
        self._ok.setEnabled(usable)
