"""The panel's grey levels: which shuts, which opens, and whether those between can be trusted.

Amplitude panels go from one end of the scale to the other. The light of a phase panel between polarisers
rises and falls, differently for each colour, and one that packs its bits into the colours climbs in steps.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import SHORTEST_MS, CalibrationError, Probe, middle, row_bands, whole_periods
from lfrig.calibration.result import COARSEST_GREY_STEP
from lfrig.calibration.writer import PatternWriter
from lfrig.core.arrays import Array
from lfrig.lightfield.colour import NEUTRAL

COARSE_LEVELS = (*range(0, 256, 32), 255)
# Closer together at the ends, where a curve may be steep.
LEVELS = (0, 1, 2, 4, 8, 14, 22, *range(32, 225, 16), 233, 241, 247, 251, 253, 254, 255)
TRIAL_SHARES = np.array([0.12, 0.31, 0.47, 0.66, 0.83])
GREY_MISFIT = 0.025  # of open's light, in any colour: past this, grey is made by area
_AS_GOOD = 0.004  # an end of the scale is kept unless another level beats it by this much
_FLASH_MS, _FLASHES = 0.2, 8


def polarity(probe: Probe) -> Outcome:
    """Whether light gets through at all, and roughly at which levels. The grey step refines them."""
    levels = sorted({*COARSE_LEVELS, *probe.calibration.shut_and_open})
    images = [np.full((probe.panel.height, probe.panel.width), level, np.uint8) for level in levels]
    exposure_ms = min(probe.filling_exposure(images[index], 0.5) for index in (0, len(levels) // 2, -1))
    _require_steady_patterns(probe, images[0], images[-1])
    light: list[float] = []
    while len(light) < len(images):
        counts, _ = probe.shot(images[len(light)], whole_periods(exposure_ms, probe.calibration, probe.panel))
        if probe.saturated(counts) and exposure_ms > SHORTEST_MS:
            light, exposure_ms = [], exposure_ms / 3
        else:
            light.append(
                float(probe.signal(counts, whole_periods(exposure_ms, probe.calibration, probe.panel)).mean())
            )
    return analyse_polarity(probe, dict(zip(levels, light, strict=True)))


def analyse_polarity(probe: Probe, light: dict[int, float]) -> Outcome:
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
        changes["grey_curve"] = None  # it ran between the other two
    return Outcome(
        changes,
        f"the panel opens at level {opened}, and shuts at {shut}",
        curves={"light": (np.array(list(light)), np.array(list(light.values())))},
        axes=("grey level", "share of range"),
    )


def _require_steady_patterns(probe: Probe, black: Array, white: Array) -> None:
    """A panel that alternates an image with its inverse flashes when it is plain, but not when chequered."""

    def swing(image: Array) -> tuple[float, float]:
        probe.shot(image, _FLASH_MS)  # lets it settle
        pauses_ms = (np.arange(_FLASHES) * 0.618 % 1) * 1000 / probe.panel.refresh_hz
        shots = [probe.shot(image, _FLASH_MS, pause_ms)[0] for pause_ms in pauses_ms]
        bands = np.array([row_bands(probe.signal(counts, _FLASH_MS), 16) for counts in shots])
        return float(bands.std(axis=0).mean()), float(bands.mean())

    plain, level = swing(white)
    if plain > 0.3 * level:
        y, x = np.ogrid[: len(white), : white.shape[1]]
        if plain > 4 * swing(np.where((y // 32 + x // 32) % 2, white, black))[0]:
            raise CalibrationError(
                "The panel's patterns cancel within an exposure: it alternates each with its inverse, as "
                "ferroelectric panels do. Light the scene only while its illumination output is on, or load "
                "a stored sequence that triggers the camera for each plane."
            )


def grey(probe: Probe) -> Outcome:
    reference = probe.writer.opened(np.ones((1, 1)))
    exposure_ms = probe.steady_exposure(reference, fill=0.6)  # another level may be brighter

    def measure(levels: Sequence[int]) -> dict[int, Array]:
        images = [partial(probe.writer.regions, np.full((1, 1), level)) for level in levels]
        return dict(zip(levels, middle(probe.series(images, reference, exposure_ms)), strict=True))

    light = measure(LEVELS)
    inner = [level for level in _best_levels(light) if level not in (0, 255)]
    if nearby := {level + step for level in inner for step in (-8, -4, 4, 8)} & set(range(256)) - set(light):
        light |= measure(sorted(nearby))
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
    how = f"levels between are up to {misfit:.0%} off, so grey is made by area"
    return Outcome(
        changes | {"by_area": by_area},
        f"shut at {shut}, open at {opened}; {how if by_area else f'level 128 passes {curve[128]:.1%}'}",
        curves={name: (np.array(list(shares)), colour) for name, colour in zip(names, colours, strict=True)},
        axes=("grey level", "share of light"),
    )


def _best_levels(light: dict[int, Array]) -> tuple[int, int]:
    """Shut and open, for all colours together."""
    levels, colours = list(light), np.array(list(light.values()))
    shares = ((colours - colours.min(axis=0)) / np.ptp(colours, axis=0).clip(1e-9)).mean(axis=1)
    bonus = _AS_GOOD * np.isin(levels, (0, 255))
    return levels[int(np.argmin(shares - bonus))], levels[int(np.argmax(shares + bonus))]


def _curve(light: dict[int, Array], shut: int, opened: int) -> dict[str, object]:
    from scipy.interpolate import PchipInterpolator

    levels = sorted(light)
    colours, swing = np.array([light[level] for level in levels]), light[opened] - light[shut]
    if swing.min() < 0.2 * np.ptp(colours, axis=0)[swing.argmin()] or swing.min() <= 0:
        raise CalibrationError(
            "No two levels open and shut the panel for all colours. "
            "Turn the polarisers to 45° from the panel's axis, or use a colour filter."
        )
    curve = PchipInterpolator(levels, ((colours - light[shut]) / swing).mean(axis=1))(np.arange(256))
    # Each colour's whole swing is the lamp's; what is lost of it between these two levels is the panel's.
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
    """Of one colour, at evenly spaced levels. A panel with coarse steps may miss its crest or its trough."""
    fits = []
    for radians in np.linspace(0.3, 2.8, 200):
        angles = radians * np.arange(len(light))
        basis = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
        weights = np.linalg.lstsq(basis, light, rcond=None)[0]
        fits.append((float(np.std(light - basis @ weights)), 2 * float(np.hypot(*weights[1:]))))
    misfit, swing = min(fits)
    return swing if misfit < 0.01 * seen and seen < swing < 1.25 * seen else seen
