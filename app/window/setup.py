"""Choosing the camera and the aperture."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from lfrig.app.log import explain
from lfrig.app.window.widgets import Message, button, check_box, having, row
from lfrig.app.window.workers import Worker
from lfrig.capture import Profile
from lfrig.capture.devices import list_cameras
from lfrig.capture.doctor import VENDORS, Diagnosis, examine
from lfrig.core.errors import LfrigError
from lfrig.drivers.display import Screen, identify_screens, list_screens
from lfrig.lightfield.instrument import CameraSettings

APERTURE_KINDS = {
    "display": "LCoS as a second display",
    "sequence": "LCoS playing a stored sequence",
    "hand": "Printed mask, turned by hand",
    "ell14": "Printed mask on a Thorlabs ELL14",
}
WIDEST_PX = 20_000  # more than any sensor has, so the camera takes it for all of a side


def _combo(options: dict[Any, str]) -> QComboBox:
    box = QComboBox()
    for key, text in options.items():
        box.addItem(text, key)
    return box


class SetupDialog(QDialog):
    def __init__(self, folder: Path, parent: QWidget) -> None:
        super().__init__(parent)
        having(self, windowTitle="Set up the rig", minimumWidth=620)
        self.worker = Worker("setup", self)
        self.vendor = _combo(VENDORS)
        self.aperture = _combo(APERTURE_KINDS)
        self.bits = _combo({16: "16 bits", 8: "8 bits"})
        self.serial, self.screens = QComboBox(editable=True), QComboBox()
        self.roi = [
            QSpinBox(maximum=WIDEST_PX, prefix=f"{name} ") for name in ("left", "top", "width", "height")
        ]
        for offset, extent in zip(self.roi[:2], self.roi[2:], strict=True):
            extent.setSpecialValueText(f"full {extent.prefix()}")
            offset.setEnabled(False)  # a full side starts at zero
            extent.valueChanged.connect(lambda pixels, offset=offset: offset.setEnabled(pixels > 0))
        self.line, self.port = QLineEdit("Line0"), QLineEdit(placeholderText="COM3 or /dev/ttyUSB0")
        self.clockwise = check_box("Its angle rises clockwise, seen from behind the camera")
        self.message = Message()
        self._settings = CameraSettings()
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Save | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.addButton(
            button(
                "Check this computer",
                lambda: self.worker.run(lambda: examine(folder), self._show_diagnoses),
            ),
            QDialogButtonBox.ButtonRole.ActionRole,
        )
        buttons.accepted.connect(self.save)
        buttons.rejected.connect(self.reject)
        self._form = form = QFormLayout(self)
        identify = button("Identify", self._identify, "Show each screen's name on it")
        find = button("Find", self.find_cameras, "List the connected cameras")
        self._screen_row = row(self.screens, identify, stretched=self.screens)
        form.addRow("Camera", self.vendor)
        form.addRow("Serial", row(self.serial, find, stretched=self.serial))
        form.addRow("Bit depth", self.bits)
        form.addRow("Sensor area", row(*self.roi))
        form.addRow("Aperture", self.aperture)
        form.addRow("Screen", self._screen_row)
        form.addRow("Trigger line", self.line)
        form.addRow("Serial port", self.port)
        form.addRow("", self.clockwise)
        form.addRow(self.message)
        form.addRow(buttons)
        self.aperture.currentIndexChanged.connect(self._show_rows)
        self.worker.failed.connect(lambda error: self.message.setText(explain(error)))
        self.finished.connect(self.worker.close)
        if Profile.path().exists():
            self._fill()
        self._show_rows()
        self.worker.run(list_screens, self._show_screens)

    def _fill(self) -> None:
        try:
            profile = Profile.load()
        except LfrigError as error:
            self.message.setText(str(error))
            return
        self._settings = settings = profile.settings
        for box, value in (
            (self.vendor, profile.camera),
            (self.aperture, profile.aperture),
            (self.bits, settings.bits),
        ):
            box.setCurrentIndex(box.findData(value))
        self.serial.setCurrentText(profile.serial)
        for spin, number in zip(self.roi, settings.roi or (), strict=False):
            spin.setValue(number if number < spin.maximum() else 0)
        self.line.setText(settings.trigger if profile.aperture == "sequence" else "Line0")
        self.port.setText(profile.port)
        self.clockwise.setChecked(profile.clockwise)
        if profile.screen:
            self.screens.addItem(profile.screen.label, profile.screen)

    def _show_rows(self) -> None:
        kind = self.aperture.currentData()
        self._form.setRowVisible(self._screen_row, kind == "display")
        for widget, needed_by in ((self.line, "sequence"), (self.port, "ell14"), (self.clockwise, "ell14")):
            self._form.setRowVisible(widget, kind == needed_by)

    def find_cameras(self) -> None:
        kind = self.vendor.currentData()
        self.worker.run(lambda: list_cameras(kind), self._show_cameras)

    def _show_cameras(self, cameras: dict[str, str]) -> None:
        self.serial.clear()
        self.serial.addItems(list(cameras))
        self.message.setText(
            "; ".join(f"{serial}: {model}" for serial, model in cameras.items())
            or "No camera was found. Check its cable and power."
        )

    def _identify(self) -> None:
        self.worker.run(list_screens, self._show_screens)
        self.worker.run(identify_screens)

    def _show_screens(self, screens: list[Screen]) -> None:
        chosen: Screen | None = self.screens.currentData()
        if chosen and chosen.find_in(screens) is None:
            screens = [*screens, chosen]  # unplugged for now, but still the choice
        self.screens.clear()
        for screen in screens if len(screens) > 1 else ():
            self.screens.addItem(f"{screen.label} (main screen)" if screen.primary else screen.label, screen)
        others = [index for index, screen in enumerate(screens) if not screen.primary]
        self.screens.setCurrentIndex(
            (chosen.find_in(screens) or 0) if chosen else others[0] if others else -1
        )
        self.screens.setPlaceholderText("No second screen: extend the desktop to the LCoS")

    def _show_diagnoses(self, diagnoses: list[Diagnosis]) -> None:
        self.message.setText(
            "\n".join(f"{diagnosis.topic}: {diagnosis.summary} {diagnosis.remedy}" for diagnosis in diagnoses)
        )

    def save(self) -> None:
        kind, (left, top, width, height) = self.aperture.currentData(), (box.value() for box in self.roi)
        changes = {
            "bits": self.bits.currentData(),
            "roi": (left, top, width or WIDEST_PX, height or WIDEST_PX) if width or height else None,
            "trigger": self.line.text().strip() if kind == "sequence" else "Software",
        }
        try:
            Profile(
                camera=self.vendor.currentData(),
                serial=self.serial.currentText().strip(),
                settings=self._settings.model_copy(update=changes),
                aperture=kind,
                screen=self.screens.currentData() if kind == "display" else None,
                port=self.port.text().strip(),
                clockwise=self.clockwise.isChecked(),
            ).save()
        except ValidationError as error:
            self.message.setText(f"Not saved: {error.errors()[0]['msg'].removeprefix('Value error, ')}.")
        else:
            self.accept()
