"""Everything that can be wrong with the simulated bench, readable as ground truth."""

import math
from dataclasses import dataclass, field

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import PanelInfo

PANEL = PanelInfo(identity="simulated panel")


@dataclass(frozen=True)
class Faults:
    """The defaults are a well-aligned bench whose pupil just holds 5×5 regions of 150 px."""

    pupil_centre_px: tuple[float, float] = (PANEL.width / 2, PANEL.height / 2)
    pupil_diameter_px: float = 750 * math.sqrt(2)
    pupil_softness_px: float = 3.0
    orientation: int = 0  # see `lightfield.arrays.reorient`
    gammas: tuple[float, float, float] = (1.0, 1.0, 1.0)
    inverted: bool = False
    unevenness: Array = field(default_factory=lambda: np.ones((1, 1), np.float32))  # spread over the grid
    vignetting: float = 0.0  # what outer regions gain or lose at the image's edges
    leakage: float = 0.01
    delay_refreshes: float = 2.0
    scan_out_ms: float = 0.0
    rolling_ms: float = 0.0
    flicker: float = 0.0
    flicker_hz: float = 100.0
    lamp_colour: tuple[float, float, float] = (1.0, 1.0, 1.0)
    offset: float = 0.01  # this and the rest are shares of the sensor's range
    read_noise: float = 0.0007
    shot_noise: float = 0.007  # in a full pixel: 20,000 electrons
    hot_pixels: float = 0.0  # share of all pixels

    @property
    def grid_px(self) -> float:
        """The side of the largest centred grid in the pupil and on the panel. The scene's views span it."""
        x, y = self.pupil_centre_px
        return min(self.pupil_diameter_px / math.sqrt(2), 2 * min(x, y, PANEL.width - x, PANEL.height - y))

    @property
    def delay_ms(self) -> float:
        return 1000 * self.delay_refreshes / PANEL.refresh_hz

    @property
    def settle_ms(self) -> float:
        """From handing over a pattern until the last panel row in the pupil shows it."""
        lowest = min(1.0, (self.pupil_centre_px[1] + self.pupil_diameter_px / 2) / PANEL.height)
        return self.delay_ms + self.scan_out_ms * lowest

    def grey_curves(self) -> Array:
        """(rgb, level): the share of light passed, leakage aside."""
        levels = np.linspace(0, 1, 256)[:: -1 if self.inverted else 1]
        return np.asarray(levels ** np.array(self.gammas)[:, None], np.float32)

    @classmethod
    def random(cls, seed: int) -> "Faults":
        rng = np.random.default_rng(seed)
        distance, angle = 120 * math.sqrt(rng.random()), rng.uniform(0, 2 * math.pi)
        red, green, blue = np.clip(rng.uniform(0.6, 2.6) * rng.uniform(0.97, 1.03, 3), 0.6, 2.6).tolist()
        return cls(
            pupil_centre_px=(
                PANEL.width / 2 + distance * math.cos(angle),
                PANEL.height / 2 + distance * math.sin(angle),
            ),
            pupil_diameter_px=rng.uniform(850, 1300),
            pupil_softness_px=rng.uniform(3, 8),
            orientation=int(rng.integers(8)),
            gammas=(red, green, blue),
            unevenness=(1 - rng.uniform(0.05, 0.15) * rng.integers(0, 3, (5, 5)) / 2).astype(np.float32),
            leakage=rng.uniform(0.01, 0.08),
            delay_refreshes=int(rng.integers(1, 6)),
            flicker=rng.uniform(0.02, 0.15),
            flicker_hz=float(rng.choice([100, 120])),
            offset=rng.uniform(0.005, 0.04),
            hot_pixels=rng.uniform(1e-4, 5e-4),
        )


@dataclass(frozen=True)
class Mishaps:
    """The chance, per frame, of each passing fault."""

    lost_trigger: float = 0.0
    dropped: float = 0.0
    incomplete: float = 0.0
    stale: float = 0.0
    late: float = 0.0  # arrives after the reader has given up
    delay_spike: float = 0.0  # the panel takes several refreshes longer
