"""Telling screens apart from one boot to the next, when their order changes."""

from collections.abc import Sequence

from lfrig.lightfield.instrument import FrozenModel, PanelInfo


class Screen(FrozenModel):
    """A screen of the desktop. `name` is that of its socket, such as "HDMI-1"."""

    name: str
    model: str = ""
    serial: str = ""
    width: int = 0
    height: int = 0
    refresh_hz: float = 60.0
    primary: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} {self.model}".strip() + f", {self.width}×{self.height}"

    @property
    def panel(self) -> PanelInfo:
        identity = f"{self.model} {self.serial or self.name}".strip()
        return PanelInfo(identity=identity, width=self.width, height=self.height, refresh_hz=self.refresh_hz)

    def find_in(self, screens: Sequence["Screen"]) -> int | None:
        """The index of this screen, or None. It is found by a unique serial number, or else by socket."""
        identity = (self.model, self.serial)
        alike = [index for index, screen in enumerate(screens) if (screen.model, screen.serial) == identity]
        if self.serial and len(alike) == 1:
            return alike[0]
        return next((index for index in alike if screens[index].name == self.name), None)
