"""Everything that can be wrong with the simulated bench, readable as ground truth."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import PanelInfo

PANEL = PanelInfo(identity="simulated panel")
_WAVELENGTHS_NM = np.array([610.0, 535.0, 465.0])


@dataclass(frozen=True)
class PhaseResponse:
    """A phase panel between polarisers: its light rises and falls with the level, fastest for blue."""

    shut_level: float  # where green is darkest
    open_level: float  # where it is next brightest
    colour_shifts: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of each colour's darkest level
    packed: bool = False  # it takes ten bits from the tops of red, green and blue, so greys climb in steps

    def curves(self) -> Array:
        levels = np.arange(256)
        drive = ((levels >> 5) * 0b0010010000 + (levels >> 4)) * 255 / 1023 if self.packed else levels
        past_shut = drive - self.shut_level - np.array(self.colour_shifts)[:, None]
        half_waves = past_shut / (self.open_level - self.shut_level) * (535 / _WAVELENGTHS_NM)[:, None]
        return np.asarray(np.sin(np.pi / 2 * half_waves) ** 2, np.float32)


@dataclass(frozen=True)
class Faults:
    """The defaults are a well-aligned bench whose pupil just holds 5×5 regions of 150 px."""

    pupil_centre_px: tuple[float, float] = (PANEL.width / 2, PANEL.height / 2)
    pupil_diameter_px: float = 750 * math.sqrt(2)
    pupil_softness_px: float = 3.0
    orientation: int = 0  # see `lightfield.grid.reorient`
    gammas: tuple[float, float, float] = (1.0, 1.0, 1.0)
    inverted: bool = False
    phase: PhaseResponse | None = None  # in place of `gammas` and `inverted`
    balanced: bool = False  # it shows the inverse image for half of each refresh, as ferroelectric panels do
    unevenness: Array = field(default_factory=lambda: np.ones((1, 1), np.float32))  # spread over the grid
    vignetting: float = 0.0  # what an outer region loses at the picture's edge on its side
    leakage: float = 0.01
    delay_refreshes: float = 2.0
    scan_out_ms: float = 0.0
    swap_blocks: bool = True  # otherwise `show` returns before the refresh that takes the pattern
    rolling_ms: float = 0.0  # how much later the last row closes than the first; the camera does not say
    global_reset: bool = False  # all rows open together all the same
    readout_ms: float = 0.0  # from the last row closing until a whole 16-bit frame has arrived
    loses_first_trigger: bool = False  # after every start
    leftover_frame: bool = False  # one from before a start is delivered after it
    timestamps: bool = True
    first_frame_id: int = 1  # ids wrap from 65535 to 1, as over GigE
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
        next_refresh_ms = 0 if self.swap_blocks else 1000 / PANEL.refresh_hz
        return next_refresh_ms + self.delay_ms + self.scan_out_ms * lowest

    def grey_curves(self) -> Array:
        """(rgb, level): the share of light passed, leakage aside."""
        if self.phase:
            return self.phase.curves()
        levels = np.linspace(0, 1, 256)[:: -1 if self.inverted else 1]
        return np.asarray(levels ** np.array(self.gammas)[:, None], np.float32)

    @classmethod
    def random(cls, seed: int) -> "Faults":
        rng = np.random.default_rng(seed)
        distance, angle = 120 * math.sqrt(rng.random()), rng.uniform(0, 2 * math.pi)
        red, green, blue = np.clip(rng.uniform(0.6, 2.6) * rng.uniform(0.97, 1.03, 3), 0.6, 2.6).tolist()
        optics = cls(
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
        swap_blocks = bool(rng.random() < 0.6)
        return replace(
            optics,
            phase=_random_phase(rng) if rng.random() < 0.5 else None,
            vignetting=rng.uniform(0.05, 0.25),
            swap_blocks=swap_blocks,
            scan_out_ms=rng.uniform(0, 16) if swap_blocks else 0.0,
            rolling_ms=rng.uniform(5, 35) if rng.random() < 0.6 else 0.0,
            readout_ms=rng.uniform(5, 90),
            loses_first_trigger=bool(rng.random() < 0.5),
            leftover_frame=bool(rng.random() < 0.5),
            timestamps=bool(rng.random() < 0.7),
            first_frame_id=int(rng.integers(65_000, 65_536)),
        )


def _random_phase(rng: np.random.Generator) -> PhaseResponse:
    shut_level = rng.uniform(20, 80)
    open_level = shut_level + rng.uniform(110, 160)
    if rng.random() < 0.5:
        shut_level, open_level = 255 - shut_level, 255 - open_level
    shifts = (rng.uniform(-10, 10), 0.0, rng.uniform(-10, 10))
    return PhaseResponse(shut_level, open_level, shifts, packed=bool(rng.random() < 0.3))


@dataclass(frozen=True)
class Mishaps:
    """The chance, per frame, of each passing fault."""

    lost_trigger: float = 0.0
    dropped: float = 0.0
    incomplete: float = 0.0
    stale: float = 0.0
    late: float = 0.0  # arrives after the reader has given up
    delay_spike: float = 0.0  # the panel takes several refreshes longer
    extra: float = 0.0  # a frame that nobody asked for follows, with an id of its own
