"""Choosing between the real rig and the simulated bench."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from lfrig import capture  # its names are imported at first use
from lfrig.core import compile_helpers

USUAL_GRID = 5


@dataclass(frozen=True)
class RigChoice:
    """The options that choose a rig.

    Attributes:
        simulate: Use the bench even if a rig is set up.
        scene: A light field for the bench to look at.
        misaligned: The seed of a bench with random faults.
        flip: How the scene's views are to be reversed.
    """

    simulate: bool = False
    scene: Path | None = None
    misaligned: int | None = None
    flip: str | None = None
    _early: "list[Future[capture.Site]]" = field(default_factory=list, init=False, compare=False, repr=False)

    @property
    def simulated(self) -> bool:
        """The bench stands in until a rig is set up, but never for a rig that fails to open."""
        return (
            self.simulate
            or self.scene is not None
            or self.misaligned is not None
            or not capture.Profile.path().exists()
        )

    def site(self, grid: int = USUAL_GRID) -> "capture.Site":
        """A new site for the rig. A bench gets `grid` views a side."""
        if self._early and grid == USUAL_GRID:
            return self._early.pop().result()
        if self.simulated:
            return capture.BenchSite(self.scene, self.misaligned, grid=grid, flip=self.flip)
        return capture.Site.of_profile(capture.Profile.load())

    def start_building(self) -> None:
        """Build a bench in the background, for the next `site`. It takes about as long as importing Qt."""
        if not self.simulated:
            return
        from lfrig.capture import BenchSite  # now, since two threads that import at once can trip each other

        def build() -> "capture.Site":
            site = BenchSite(self.scene, self.misaligned, grid=USUAL_GRID, flip=self.flip)
            site.bench.paint()
            if compile_helpers.is_compiling("bench"):
                _prepare_stand_in()
                compile_helpers.wait_for("bench")
            site.bench.load_kernels()
            return site

        builder = ThreadPoolExecutor(1, "lfrig-bench")
        self._early.append(builder.submit(build))
        builder.shutdown(wait=False)


def _prepare_stand_in() -> None:
    """At the very first start, when the live decoder is the default one."""
    from lfrig.models import catalog, stand_in

    stand_in.prepare(catalog.load_decoder("dynamic-live"))
