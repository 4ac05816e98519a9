"""Measuring the panel's grey levels: which shuts it, which opens it, and what those between pass.

Amplitude panels go from one end of the scale to the other. The light of a phase panel between polarisers
rises and falls, differently for each colour, and one that packs its bits into the colours climbs in steps.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import SHORTEST_MS, CalibrationError, Probe, whole_periods
from lfrig.calibration.remedies import COARSEST_GREY_STEP
from lfrig.calibration.sampling import central_mean, fit_sinusoid, row_bands, uneven_pauses_ms
from lfrig.calibration.writer import PatternWriter
from lfrig.core.arrays import Array
from lfrig.lightfield.colour import NEUTRAL

COARSE_LEVELS = (*range(0, 256, 32), 255)
# Closer together at the ends, where a curve may be steep.
LEVELS = (0, 1, 2, 4, 8, 14, 22, *range(32, 225, 16), 233, 241, 247, 251, 253, 254, 255)
TRIAL_SHARES = np.array([0.12, 0.31, 0.47, 0.66, 0.83])
GREY_MISFIT = 0.025  # of the open panel's light, in any colour. Past this, grey is made by area
_AS_GOOD = 0.004  # an end of the scale is kept unless another level beats it by this much
_FLASH_MS = 0.2
_FLASHES = 8
_CHEQUER_PX = 32


def polarity(probe: Probe) -> Outcome:
    """Find roughly which levels shut and open the panel. The grey step refines them."""
    levels = sorted({*COARSE_LEVELS, *probe.calibration.shut_and_open})
    images = [np.full((probe.panel.height, probe.panel.width), level, np.uint8) for level in levels]
    exposure_ms = min(probe.filling_exposure(images[index], 0.5) for index in (0, len(levels) // 2, -1))
    _require_steady_patterns(probe, images[0], images[-1])
    light: list[float] = []
    while len(light) < len(images):
        steady_ms = whole_periods(exposure_ms, probe.calibration, probe.panel)
        counts, _ = probe.shot(images[len(light)], steady_ms)
        if probe.saturated(counts) and exposure_ms > SHORTEST_MS:
            light, exposure_ms = [], exposure_ms / 3  # start again, since all need the same exposure
        else:
            light.append(float(probe.signal(counts, steady_ms).mean()))
    return analyse_polarity(probe, dict(zip(levels, light, strict=True)))


def analyse_polarity(probe: Probe, light: dict[int, float]) -> Outcome:
    """`light` is by grey level. The known levels, or else the ends of the scale, are kept if they will do."""
    darkest, brightest = min(light, key=light.__getitem__), max(light, key=light.__getitem__)
    # Flicker is not yet known, and must pass neither for contrast nor for a better level.
    probe.require_light(light[brightest], light[darkest] * 1.5)
    known_shut, known_open = probe.calibration.shut_and_open
    dark_end, bright_end = sorted((0, 255), key=light.__getitem__)
    dark_enough = 1.3 * light[darkest] + 0.02 * light[brightest]
    shut = next((level for level in (known_shut, dark_end) if light[level] <= dark_enough), darkest)
    bright_enough = max(0.75 * light[brightest], 1.01 * dark_enough)
    opened = next((level for level in (known_open, bright_end) if light[level] >= bright_enough), brightest)
    changes: dict[str, object] = {"levels": (shut, opened), "inverted": shut > opened, "panel": probe.panel}
    if (shut, opened) != (known_shut, known_open):
        changes["grey_curve"] = None  # it was measured between the old levels
    return Outcome(
        changes,
        f"the panel opens at level {opened}, and shuts at {shut}",
        curves={"light": (np.array(list(light)), np.array(list(light.values())))},
        axes=("grey level", "share of range"),
    )


def _require_steady_patterns(probe: Probe, black: Array, white: Array) -> None:
    """Refuse a panel that alternates each image with its inverse.

    Such a panel flashes when its image is plain, but not when it is chequered. A lamp flashes in both cases.
    """

    def swing(image: Array) -> tuple[float, float]:
        """How much the light varies between short exposures, and its mean."""
        probe.shot(image, _FLASH_MS)  # lets it settle
        pauses_ms = uneven_pauses_ms(_FLASHES, 1000 / probe.panel.refresh_hz)
        shots = [probe.shot(image, _FLASH_MS, pause_ms)[0] for pause_ms in pauses_ms]
        bands = np.array([row_bands(probe.signal(counts, _FLASH_MS), 16) for counts in shots])
        return float(bands.std(axis=0).mean()), float(bands.mean())

    plain_swing, level = swing(white)
    if plain_swing > 0.3 * level:
        y, x = np.ogrid[: len(white), : white.shape[1]]
        chequered = np.where((y // _CHEQUER_PX + x // _CHEQUER_PX) % 2, white, black)
        chequered_swing, _ = swing(chequered)
        if plain_swing > 4 * chequered_swing:
            raise CalibrationError(
                "The panel's patterns cancel within an exposure: it alternates each with its inverse, as "
                "ferroelectric panels do. Light the scene only while its illumination output is on, or load "
                "a stored sequence that triggers the camera for each plane."
            )


def grey(probe: Probe) -> Outcome:
    """Measure the light at many levels. Then try the curve, to choose between grey by level and by area."""
    reference = probe.writer.open_grid()
    exposure_ms = probe.steady_exposure(reference, fill=0.6)  # another level may be brighter

    def measure(levels: Sequence[int]) -> dict[int, Array]:
        images = [partial(probe.writer.regions, np.full((1, 1), level)) for level in levels]
        return dict(zip(levels, central_mean(probe.series(images, reference, exposure_ms)), strict=True))

    light = measure(LEVELS)
    inner = [level for level in _best_levels(light) if level not in (0, 255)]
    nearby = {level + step for level in inner for step in (-8, -4, 4, 8)}
    if unmeasured := sorted(level for level in nearby if 0 <= level <= 255 and level not in light):
        light |= measure(unmeasured)
    shut, opened = _best_levels(light)
    changes = _curve(light, shut, opened) | {"levels": (shut, opened), "inverted": shut > opened}

    tried = PatternWriter(probe.panel, probe.calibration.updated(**changes)).levels_for(TRIAL_SHARES).tolist()
    light |= measure(tried)
    shares = {
        level: (each - light[shut]) / (light[opened] - light[shut]) for level, each in sorted(light.items())
    }
    curve = np.array(changes["grey_curve"])
    misfit = max(float(np.abs(shares[level] - curve[level]).max()) for level in tried)
    steps = np.abs(np.diff(curve[min(shut, opened) : max(shut, opened) + 1]))
    by_area = bool(misfit > GREY_MISFIT or steps.max() > COARSEST_GREY_STEP)
    colours = np.array(list(shares.values())).T
    names = ("red", "green", "blue") if len(colours) == 3 else ("light",)
    if by_area:
        how = f"levels between are up to {misfit:.0%} off, so grey is made by area"
    else:
        how = f"level 128 passes {curve[128]:.1%}"
    return Outcome(
        changes | {"by_area": by_area},
        f"shut at {shut}, open at {opened}; {how}",
        curves={name: (np.array(list(shares)), colour) for name, colour in zip(names, colours, strict=True)},
        axes=("grey level", "share of light"),
    )


def _best_levels(light: dict[int, Array]) -> tuple[int, int]:
    """The levels that best shut and open the panel, for all colours together."""
    levels, colours = list(light), np.array(list(light.values()))
    shares = ((colours - colours.min(axis=0)) / np.ptp(colours, axis=0).clip(1e-9)).mean(axis=1)
    bonus = _AS_GOOD * np.isin(levels, (0, 255))
    return levels[int(np.argmin(shares - bonus))], levels[int(np.argmax(shares + bonus))]


def _curve(light: dict[int, Array], shut: int, opened: int) -> dict[str, object]:
    """The calibration's `grey_curve` and `panel_tint`."""
    from scipy.interpolate import PchipInterpolator  # slow to import

    levels = sorted(light)
    colours, swing = np.array([light[level] for level in levels]), light[opened] - light[shut]
    if swing.min() < 0.2 * np.ptp(colours, axis=0)[swing.argmin()] or swing.min() <= 0:
        raise CalibrationError(
            "No two levels open and shut the panel for all colours. "
            "Turn the polarisers to 45° from the panel's axis, or use a colour filter."
        )
    curve = PchipInterpolator(levels, ((colours - light[shut]) / swing).mean(axis=1))(np.arange(256))
    # The panel's tint is the share of each colour's full swing that these two levels reach.
    whole = np.ptp(colours, axis=0)
    if {shut, opened} != {0, 255}:
        evenly = np.array([light[level] for level in range(0, 256, 32)])
        whole = np.array([_whole_swing(*colour) for colour in zip(evenly.T, whole, strict=True)])
    tint = np.broadcast_to(swing / whole, 3)
    neutral = np.ptp(tint) < 2 * _AS_GOOD
    return {
        "grey_curve": tuple(curve.tolist()),
        "panel_tint": NEUTRAL if neutral else tuple((tint / tint[1]).tolist()),
    }


def _whole_swing(light: Array, seen: float) -> float:
    """The full swing of one colour's light, from a sinusoid through its values at evenly spaced levels.

    A panel with coarse steps may miss the crest or the trough. If no sinusoid fits, the swing `seen` is kept.
    """
    fits = []
    for radians in np.linspace(0.3, 2.8, 200):
        amplitude, rest = fit_sinusoid(radians * np.arange(len(light)), light)
        fits.append((float(rest.std()), 2 * float(amplitude)))
    misfit, swing = min(fits)
    return swing if misfit < 0.01 * seen and seen < swing < 1.25 * seen else seen
