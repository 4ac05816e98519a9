"""How much light the panel passes: in each region, across the picture, and when black."""

from functools import partial

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import Probe, require_steady
from lfrig.calibration.shading import SHADING_TILES, Shading
from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import Roi

REGIONS = 5
LEAST_USABLE = 0.6  # of a region's light mid-picture: its frames can be evened out, but it counts for less
SLIGHTEST_SHADING = 0.006  # root mean square; less is left alone


def measure_regions(probe: Probe) -> Array:
    """(row, column, tile y, tile x), along the panel's axes."""
    singles = np.eye(REGIONS**2).reshape(-1, REGIONS, REGIONS)
    reference = probe.writer.opened(np.pad(np.ones((1, 3)), ((2, 2), (1, 1))))
    images = [partial(probe.writer.opened, single) for single in singles]
    light = probe.series(images, reference, probe.steady_exposure(reference, 100), SHADING_TILES).mean(
        axis=-1
    )
    return np.asarray(light.reshape(REGIONS, REGIONS, *light.shape[1:]))


def regions(probe: Probe) -> Outcome:
    return analyse_regions(measure_regions(probe), probe.camera.roi)


def analyse_regions(light: Array, roi: Roi) -> Outcome:
    central = slice(SHADING_TILES * 3 // 8, SHADING_TILES * 5 // 8)
    gains = light[..., central, central].mean(axis=(2, 3)).clip(0)
    lit = gains > 0.2 * gains.max()
    relative = light / gains.clip(1e-9)[..., None, None]
    # Dividing by the central region takes out the card's own lighting. Unlit corners say nothing.
    card = relative[REGIONS // 2, REGIONS // 2]
    shares = np.where(lit[..., None, None] & (card > 0.1), relative / card.clip(0.1), 1)
    usable = float(np.mean(shares.min(axis=(0, 1)) > LEAST_USABLE))
    shaded = np.sqrt(np.mean((shares - 1) ** 2)) > SLIGHTEST_SHADING
    gains = gains / gains.max()
    evened = (
        f"outer ones lose up to {1 - shares.min():.0%} at the picture's edge, which is evened out; "
        if shaded
        else ""
    )
    return Outcome(
        {
            "region_gains": tuple(map(tuple, gains.tolist())),
            "shading": Shading.fit(shares, roi) if shaded else None,
            "usable_share": usable,
        },
        f"the darkest passes {gains.min():.0%} of the brightest; {evened}"
        f"{usable:.0%} of the picture is usable",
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
