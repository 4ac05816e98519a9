"""Choosing between the real rig and the simulated bench."""

from dataclasses import dataclass
from pathlib import Path

from lfrig.capture.profile import Profile
from lfrig.capture.rig import Rig
from lfrig.core.prompts import Ask, ask_in_terminal


@dataclass(frozen=True)
class RigChoice:
    simulate: bool = False
    scene: Path | None = None
    misaligned: int | None = None
    flip: str | None = None

    @property
    def simulated(self) -> bool:
        """The bench stands in until a rig is set up, but never for a rig that fails to open."""
        return (
            self.simulate
            or self.scene is not None
            or self.misaligned is not None
            or not Profile.path().exists()
        )

    def open(self, grid: int = 5, ask: Ask = ask_in_terminal) -> Rig:
        if self.simulated:
            return Rig.simulated(self.scene, self.misaligned, grid=grid, flip=self.flip)
        return Rig.open(ask=ask)
