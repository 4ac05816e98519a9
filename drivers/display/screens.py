"""Telling screens apart from one boot to the next, when their order changes."""

from collections.abc import Sequence

from lfrig.lightfield.instrument import FrozenModel, PanelInfo


class Screen(FrozenModel):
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
        """A serial number follows the panel to another socket. The socket's name settles twins."""
        alike = [
            i
            for i, screen in enumerate(screens)
            if (screen.model, screen.serial) == (self.model, self.serial)
        ]
        if self.serial and len(alike) == 1:
            return alike[0]
        return next((index for index in alike if screens[index].name == self.name), None)
