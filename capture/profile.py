"""Which devices make up the rig, and where lfrig keeps that."""

from pathlib import Path
from typing import Literal

from pydantic import model_validator

from lfrig.core.errors import LfrigError
from lfrig.core.files import read_json, write_json
from lfrig.core.home import home
from lfrig.drivers.display import Screen
from lfrig.lightfield.instrument import CameraSettings, FrozenModel

CameraKind = Literal["spinnaker", "basler"]
ApertureKind = Literal["display", "sequence", "hand", "ell14"]


class Profile(FrozenModel, extra="forbid"):
    """What Setup saves, as rig.json.

    Attributes:
        camera: Whose SDK drives the camera.
        serial: The camera's serial number.
        settings: The settings that the camera starts with.
        aperture: An LCoS as a "display", a panel with a stored "sequence", or a printed mask that is turned
            by "hand" or on an "ell14".
        screen: The LCoS, for a display.
        port: The serial port, for an ELL14.
        clockwise: Whether the ELL14's angle rises clockwise, seen from behind the camera.
    """

    format_version: Literal[1] = 1
    camera: CameraKind
    serial: str
    settings: CameraSettings = CameraSettings()
    aperture: ApertureKind = "display"
    screen: Screen | None = None
    port: str = ""
    clockwise: bool = False

    @model_validator(mode="after")
    def _complete(self) -> "Profile":
        if not self.serial:
            raise ValueError("the camera needs its serial number")
        if self.aperture == "display" and not self.screen:
            raise ValueError("a display aperture needs its screen")
        if self.aperture == "ell14" and not self.port:
            raise ValueError("an ELL14 needs its serial port")
        needs_line, has_line = self.aperture == "sequence", self.settings.trigger != "Software"
        if needs_line != has_line:
            raise ValueError(
                "a stored sequence needs a trigger line, and other apertures need the trigger Software"
            )
        return self

    @staticmethod
    def path() -> Path:
        return home() / "rig.json"

    @classmethod
    def load(cls) -> "Profile":
        if not cls.path().exists():
            raise LfrigError("No rig is set up. Open `lfrig` and choose Rig, Setup; or use --simulate.")
        return read_json(cls.path(), cls)

    def save(self) -> None:
        write_json(self.path(), self)
