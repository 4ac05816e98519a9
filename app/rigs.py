"""Choosing between the real rig and the simulated bench."""

from dataclasses import dataclass
from pathlib import Path

from lfrig.capture import BenchSite, Profile, Site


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

    def site(self, grid: int = 5) -> Site:
        if self.simulated:
            return BenchSite(self.scene, self.misaligned, grid=grid, flip=self.flip)
        return Site.of_profile(Profile.load())
