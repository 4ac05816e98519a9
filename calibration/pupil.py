"""Measuring where the lens's pupil lies on the panel.

The light through bars across the panel gives a rough circle. An unevenly lit pupil would bias that, so its
edge is then measured in small sectors. Each sector on the edge is compared with the one just inside it.
"""

from functools import partial

import cv2
import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.placement import MOVED_PX, REGIONS, Pupil
from lfrig.calibration.probe import CalibrationError, Probe
from lfrig.calibration.result import Calibration
from lfrig.calibration.sampling import central_mean
from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import PanelInfo

BARS = 10
SECTOR_RADIANS = 0.16
ROUNDS = ((10, 48.0), (18, 22.0))  # how many sectors, and how far each reaches either side of the edge
MOST_MISFIT_PX = 25
SMALLEST_GRID_PX = 50
_SUBPIXEL_BITS = 4


def pupil(probe: Probe) -> Outcome:
    """Find the pupil, and place the largest grid in it."""
    panel = probe.panel
    y, x = np.ogrid[: panel.height, : panel.width]
    masks = [
        np.broadcast_to(along * BARS // extent == bar, (panel.height, panel.width))
        for along, extent in ((x, panel.width), (y, panel.height))
        for bar in range(BARS)
    ]
    reference = probe.writer.masked(masks[BARS // 2 - 1] | masks[BARS // 2])
    exposure_ms = probe.steady_exposure(reference, longest_ms=100)
    light = central_mean(_light_through(probe, masks, reference, exposure_ms)).mean(axis=1)
    circle = analyse_bars(light, panel)
    for count, reach_px in ROUNDS:
        edge = measure_edge(probe, circle, count, reach_px, reference, exposure_ms)
        circle, misfit_px = analyse_edge(edge)
    grid = circle.largest_grid(panel)
    if misfit_px > MOST_MISFIT_PX or grid.side_px < SMALLEST_GRID_PX:
        raise CalibrationError(
            "The lit part of the panel is not round. "
            "Look for something in the light's path, and realign the relay."
        )
    cx, cy = circle.centre_px
    return Outcome(
        {"pupil": circle, "grid": grid, "panel": panel},
        f"centre ({cx:.1f}, {cy:.1f}), {circle.diameter_px:.0f} px across; "
        f"regions of {grid.side_px / REGIONS:.0f} px",
        curves={"pupil": circle.outline(), "edge found": (edge[:, 0], edge[:, 1])},
        axes=("panel x", "panel y"),
    )


def _light_through(probe: Probe, masks: list[Array], reference: Array, exposure_ms: float) -> Array:
    return probe.series([partial(probe.writer.masked, mask) for mask in masks], reference, exposure_ms)


def analyse_bars(light: Array, panel: PanelInfo) -> Pupil:
    """The circle that best explains the light through the upright bars and then the level ones."""
    from scipy.optimize import least_squares  # slow to import

    cells = 8 * BARS
    x, y = ((np.arange(cells) + 0.5) * extent / cells for extent in (panel.width, panel.height))
    shares = light / light.sum()

    def misfit(circle: Array) -> Array:
        lit = 1 + np.tanh((circle[2] - np.hypot(x - circle[0], y[:, None] - circle[1])) / 12)
        bars = np.concatenate([lit.sum(axis=axis).reshape(BARS, -1).sum(axis=1) for axis in (0, 1)])
        return np.asarray(bars / bars.sum() - shares)

    centroid = [
        2 * part @ along.reshape(BARS, -1).mean(axis=1)
        for part, along in ((shares[:BARS], x), (shares[BARS:], y))
    ]
    cx, cy, radius = least_squares(misfit, [*centroid, panel.height / 2.5], x_scale=100).x
    return Pupil(centre_px=(cx, cy), diameter_px=2 * radius)


def measure_edge(
    probe: Probe, guess: Pupil, count: int, reach_px: float, reference: Array, exposure_ms: float
) -> Array:
    """The (x, y) of points on the pupil's edge, where that is on the panel.

    Args:
        probe: The rig.
        guess: Roughly where the pupil is.
        count: How many points to measure.
        reach_px: How far the edge may be from the guess, either way.
        reference: A panel image by which to check that the lamp is steady.
        exposure_ms: For every frame.
    """
    panel, centre, radius = probe.panel, np.array(guess.centre_px), guess.diameter_px / 2
    reach_px = min(reach_px, radius / 4)

    def sector(angle: float, inner: float, outer: float) -> Array:
        """The (x, y) outline of a sector between two radii."""
        arc = angle + np.linspace(-0.5, 0.5, 7) * SECTOR_RADIANS
        rays = np.stack([np.cos(arc), np.sin(arc)], axis=1)
        return np.concatenate([centre + rays * inner, centre + rays[::-1] * outer])

    def draw(outline: Array) -> Array:
        mask = np.zeros((panel.height, panel.width), np.uint8)
        corners = np.rint((outline - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
        return cv2.fillPoly(mask, [corners], 1, cv2.LINE_8, _SUBPIXEL_BITS).view(bool)

    def is_on_panel(outline: Array) -> bool:
        return bool(np.all((outline > 0) & (outline < (panel.width, panel.height))))

    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    visible = [angle for angle in angles if is_on_panel(sector(angle, radius, radius + reach_px))]
    if len(visible) < count:
        raise CalibrationError("The pupil's edge is off the panel nearly all round. Close the iris a little.")
    chosen = np.array(visible)[np.linspace(0, len(visible), count, endpoint=False).astype(int)]
    edge_from, edge_to = radius - reach_px, radius + reach_px
    rings = ((edge_from - 2 * reach_px, edge_from), (edge_from, edge_to))
    masks = [draw(sector(angle, *ring)) for angle in chosen for ring in rings]
    light = _light_through(probe, masks, reference, exposure_ms).mean(axis=(1, 2, 3))
    inner, straddling = (light / [np.count_nonzero(mask) for mask in masks]).reshape(-1, 2).T
    lit_share = np.clip(straddling / np.maximum(inner, 1e-12), 0, 1)
    lit_share[inner <= 0.2 * inner.max()] = 0  # the edge lies inside even the inner sector
    radii = np.sqrt(edge_from**2 + lit_share * (edge_to**2 - edge_from**2))
    return np.asarray(centre + radii[:, None] * np.stack([np.cos(chosen), np.sin(chosen)], axis=1))


def analyse_edge(points: Array) -> tuple[Pupil, float]:
    """The best circle, and how far the points stray from it."""
    # On a circle, px² + py² = 2 px x + 2 py y + (radius² − x² − y²), which is linear in the unknowns.
    terms = np.column_stack([2 * points, np.ones(len(points))])
    x, y, offset = np.linalg.lstsq(terms, (points**2).sum(axis=1), rcond=None)[0]
    radius = np.sqrt(offset + x * x + y * y)
    distances = np.linalg.norm(points - (x, y), axis=1)
    return Pupil(centre_px=(x, y), diameter_px=2 * radius), float(np.std(distances))


def check_pupil(probe: Probe) -> Outcome:
    """Check that the pupil is where it was measured.

    Any lit, still scene will do, since it sends about the same light through each part of the pupil.
    """
    known = probe.calibration.pupil
    if known is None:
        raise CalibrationError("There is no measured pupil to check against. Calibrate first.")
    reference = probe.writer.opened(np.pad([[True]], 1))  # the central ninth of the grid
    exposure_ms = probe.steady_exposure(reference, longest_ms=60)
    edge = measure_edge(probe, known, count=7, reach_px=32, reference=reference, exposure_ms=exposure_ms)
    found, _ = analyse_edge(edge)
    shift = np.hypot(*np.subtract(found.centre_px, known.centre_px))
    growth = found.diameter_px - known.diameter_px
    faults = []
    if shift > MOVED_PX:
        faults.append("The relay or the panel was bumped.")
    if abs(growth) > 2 * MOVED_PX:
        faults.append("The iris was touched.")
    remedy = " ".join([*faults, "Calibrate again."]) if faults else _grid_remedy(probe.calibration, found)
    return Outcome(
        {},
        f"the pupil moved {shift:.0f} px, and its width changed by {round(growth):+d} px",
        remedy,
        {"edge found": (edge[:, 0], edge[:, 1])},
        ("panel x", "panel y"),
    )


def _grid_remedy(calibration: Calibration, found: Pupil) -> str:
    """The remedy if the grid does not fit the pupil, or its regions are poor. Empty otherwise."""
    remedies = calibration.remedies() | calibration.updated(pupil=found).remedies()
    return remedies.get("pupil") or remedies.get("regions", "")
