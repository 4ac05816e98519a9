"""How much light the panel passes: at each grey level, in each region, and when black."""

from functools import partial

import numpy as np

from lfrig.calibration.probe import Outcome, Probe, middle, require_steady
from lfrig.core.arrays import Array

# Closer together at the ends, where a curve may be steep.
LEVELS = np.array([0, 1, 2, 4, 8, 14, 22, *range(32, 225, 16), 233, 241, 247, 251, 253, 254, 255])
REGIONS = 5
EVEN = 0.1


def grey(probe: Probe) -> Outcome:
    opened = probe.writer.opened(np.ones((1, 1)))
    images = [partial(probe.writer.regions, np.full((1, 1), level)) for level in LEVELS]
    return analyse_grey(
        middle(probe.series(images, opened, probe.steady_exposure(opened))), probe.calibration.inverted
    )


def analyse_grey(light: Array, inverted: bool) -> Outcome:
    from scipy.interpolate import PchipInterpolator

    shut, opened = (light[-1], light[0]) if inverted else (light[0], light[-1])
    colours = (light - shut) / (opened - shut)
    curve = PchipInterpolator(LEVELS, colours.mean(axis=1))(np.arange(256))
    names = ("red", "green", "blue") if colours.shape[1] == 3 else ("light",)
    return Outcome(
        {"grey_curve": tuple(curve.tolist())},
        f"mid-grey passes {curve[128]:.1%}",
        curves={name: (LEVELS, colour) for name, colour in zip(names, colours.T, strict=True)},
        axes=("grey level", "share of light"),
    )


def measure_regions(probe: Probe) -> Array:
    """(row, column, tile y, tile x), along the panel's axes."""
    singles = np.eye(REGIONS**2).reshape(-1, REGIONS, REGIONS)
    reference = probe.writer.opened(np.pad(np.ones((1, 3)), ((2, 2), (1, 1))))
    images = [partial(probe.writer.opened, single) for single in singles]
    light = probe.series(images, reference, probe.steady_exposure(reference, 100)).mean(axis=-1)
    return np.asarray(light.reshape(REGIONS, REGIONS, *light.shape[1:]))


def regions(probe: Probe) -> Outcome:
    return analyse_regions(measure_regions(probe))


def analyse_regions(light: Array) -> Outcome:
    gains = middle(light[..., None])[..., 0]
    shares = light / light.sum(axis=(0, 1)) / (gains / gains.sum()).clip(1e-6)[..., None, None]
    gains = (gains / gains.max()).clip(0)
    usable = float(np.mean(np.abs(shares[gains > 0.2] - 1).max(axis=0) < EVEN))
    return Outcome(
        {"region_gains": tuple(map(tuple, gains.tolist())), "usable_share": usable},
        f"the darkest passes {gains.min():.0%} of the brightest; {usable:.0%} of the picture is usable",
        picture=gains,
    )


def leakage(probe: Probe) -> Outcome:
    images = [probe.writer.masked(state) for state in (True, False, False, True)]
    exposure_ms = probe.steady_exposure(images[0])
    return analyse_leakage(probe, [float(probe.picture(image, exposure_ms).mean()) for image in images])


def analyse_leakage(probe: Probe, levels: list[float]) -> Outcome:
    opened, shut = (levels[0] + levels[3]) / 2, max(0.0, (levels[1] + levels[2]) / 2)
    probe.require_light(opened, shut)
    require_steady([levels[0], levels[3]])
    return Outcome(
        {"leakage": shut / opened},
        f"black passes {shut / opened:.1%}",
        curves={"light": (np.arange(4), np.array(levels))},
        axes=("open, black, black, open", "share of range"),
    )
