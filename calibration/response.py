"""Measuring how much light the panel passes: in each region, across the picture, and when shut."""

from functools import partial

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import REGIONS
from lfrig.calibration.probe import Probe, require_steady
from lfrig.calibration.shading import SHADING_TILES, Shading
from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import Roi

LEAST_USABLE = 0.6  # of a region's light mid-picture. Where it keeps less, its view is decoded poorly
SLIGHTEST_SHADING = 0.006  # root mean square; less is left alone


def measure_regions(probe: Probe) -> Array:
    """The light through each region, as (row, column, tile y, tile x) along the panel's axes."""
    reference = probe.writer.central_regions()
    exposure_ms = probe.steady_exposure(reference, longest_ms=100)
    images = [partial(probe.writer.panel_region, *region) for region in np.ndindex(REGIONS, REGIONS)]
    light = probe.series(images, reference, exposure_ms, SHADING_TILES).mean(axis=-1)
    return np.asarray(light.reshape(REGIONS, REGIONS, *light.shape[1:]))


def regions(probe: Probe) -> Outcome:
    """Measure each region's gain, and its shading across the picture."""
    return analyse_regions(measure_regions(probe), probe.camera.roi)


def analyse_regions(light: Array, roi: Roi) -> Outcome:
    central = slice(SHADING_TILES * 3 // 8, SHADING_TILES * 5 // 8)
    gains = light[..., central, central].mean(axis=(2, 3)).clip(0)
    lit = gains > 0.2 * gains.max()
    relative = light / gains.clip(1e-9)[..., None, None]
    # Dividing by the central region takes out the card's own lighting. Unlit regions and tiles count as 1.
    card = relative[REGIONS // 2, REGIONS // 2]
    shares = np.where(lit[..., None, None] & (card > 0.1), relative / card.clip(0.1), 1)
    usable = float(np.mean(shares.min(axis=(0, 1)) > LEAST_USABLE))
    shaded = np.sqrt(np.mean((shares - 1) ** 2)) > SLIGHTEST_SHADING
    gains = gains / gains.max()
    summary = [f"the darkest passes {gains.min():.0%} of the brightest"]
    if shaded:
        loss = 1 - shares.min()
        summary.append(f"outer ones lose up to {loss:.0%} at the picture's edge, which is evened out")
    summary.append(f"{usable:.0%} of the picture is usable")
    return Outcome(
        {
            "region_gains": tuple(map(tuple, gains.tolist())),
            "shading": Shading.fit(shares, roi) if shaded else None,
            "usable_share": usable,
        },
        "; ".join(summary),
        picture=gains,
    )


def leakage(probe: Probe) -> Outcome:
    """Compare the shut panel with the open one. Open comes first and last, to check the lamp."""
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
