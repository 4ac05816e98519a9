"""What differs between the real rig and the simulated bench."""

from collections.abc import Callable

from lfrig.calibration.result import Calibration
from lfrig.calibration.store import (
    calibration_history,
    calibrations_folder,
    choose_calibration,
    latest_calibration,
    save_calibration,
)
from lfrig.capture.devices import Devices, open_devices
from lfrig.capture.profile import Profile
from lfrig.core.prompts import Ask, Prompt, ask_in_terminal
from lfrig.lightfield.instrument import CameraSettings


class Site:
    """Opens the real rig's devices, and stores its calibrations and settings.

    The last four methods do nothing here, since a person sets the light and places the targets. The
    simulated bench's subclass does that itself.

    Args:
        connect: Opens the devices. It gets a function with which to ask for a mask to be turned by hand.
        calibration: The one in use.
    """

    simulated = False
    needs_calibration = True

    def __init__(self, connect: Callable[[Ask], Devices], calibration: Calibration) -> None:
        self.connect, self.calibration = connect, calibration

    @staticmethod
    def of_profile(profile: Profile) -> "Site":
        """The devices that the profile names, with the calibration in use."""
        return Site(lambda ask: open_devices(profile, ask), latest_calibration(calibrations_folder()))

    def answer(self, prompt: Prompt) -> int:
        """Answer a prompt for a script that gave no `ask` of its own."""
        return ask_in_terminal(prompt)

    def keep_calibration(self, calibration: Calibration) -> None:
        save_calibration(calibration, calibrations_folder())
        self.calibration = calibration

    def calibration_history(self) -> list[Calibration]:
        return calibration_history(calibrations_folder())

    def choose_calibration(self, calibration: Calibration) -> None:
        self.calibration = choose_calibration(calibration.created, calibrations_folder())

    def keep_settings(self, serial: str, settings: CameraSettings) -> None:
        """Save the settings in the profile, if that is for the camera with this serial number."""
        if Profile.path().exists() and (profile := Profile.load()).serial == serial:
            profile.model_copy(update={"settings": settings}).save()

    def light_for(self, brightest_mean: float) -> None:
        """Frames are about to be taken through patterns that pass at most this share of the light."""

    def set_filming(self, filming: bool) -> None:
        """Video starts or ends."""

    def place_target(self, prompt: Prompt) -> None:
        """The operator is about to be asked this."""

    def clear_targets(self) -> None:
        """A calibration run is over."""
