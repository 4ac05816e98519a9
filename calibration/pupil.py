"""Where the lens's pupil lies on the panel.

Bars give a rough circle. Uneven regions would bias that, so the edge is then found in small sectors,
each compared with the sector just inside it.
"""

from functools import partial

import cv2
import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import CalibrationError, Probe, middle
from lfrig.calibration.result import MOVED_PX, Calibration, Pupil
from lfrig.core.arrays import Array
from lfrig.lightfield.instrument import PanelInfo

BARS = 10
SECTOR_RADIANS = 0.16
ROUNDS = ((10, 48.0), (18, 22.0))  # how many sectors, and how far each reaches either side of the edge


def pupil(probe: Probe) -> Outcome:
    panel = probe.panel
    y, x = np.ogrid[: panel.height, : panel.width]
    masks = [
        np.broadcast_to(along * BARS // extent == bar, (panel.height, panel.width))
        for along, extent in ((x, panel.width), (y, panel.height))
        for bar in range(BARS)
    ]
    reference = probe.writer.masked(masks[BARS // 2 - 1] | masks[BARS // 2])
    exposure_ms = probe.steady_exposure(reference, 100)
    light = middle(
        probe.series([partial(probe.writer.masked, mask) for mask in masks], reference, exposure_ms)
    ).mean(axis=1)
    circle = analyse_bars(light, panel)
    for count, reach_px in ROUNDS:
        edge = measure_edge(probe, circle, count, reach_px, reference, exposure_ms)
        circle, misfit_px = analyse_edge(edge)
    grid = circle.largest_grid(panel)
    if misfit_px > 25 or grid.side_px < 50:
        raise CalibrationError(
            "The lit part of the panel is not round. "
            "Look for something in the light's path, and realign the relay."
        )
    cx, cy = circle.centre_px
    return Outcome(
        {"pupil": circle, "grid": grid, "panel": panel},
        f"centre ({cx:.1f}, {cy:.1f}), {circle.diameter_px:.0f} px across; "
        f"regions of {grid.side_px / 5:.0f} px",
        curves={"pupil": circle.outline(), "edge found": (edge[:, 0], edge[:, 1])},
        axes=("panel x", "panel y"),
    )


def analyse_bars(light: Array, panel: PanelInfo) -> Pupil:
    from scipy.optimize import least_squares

    cells = 8 * BARS
    x, y = ((np.arange(cells) + 0.5) * extent / cells for extent in (panel.width, panel.height))
    shares = light / light.sum()

    def misfit(circle: Array) -> Array:
        lit = 1 + np.tanh((circle[2] - np.hypot(x - circle[0], y[:, None] - circle[1])) / 12)
        bars = np.concatenate([lit.sum(axis=axis).reshape(BARS, -1).sum(axis=1) for axis in (0, 1)])
        return np.asarray(bars / bars.sum() - shares)

    start = [
        2 * part @ along.reshape(BARS, -1).mean(axis=1)
        for part, along in ((shares[:BARS], x), (shares[BARS:], y))
    ]
    cx, cy, radius = least_squares(misfit, [*start, panel.height / 2.5], x_scale=100).x
    return Pupil(centre_px=(cx, cy), diameter_px=2 * radius)


def measure_edge(
    probe: Probe, guess: Pupil, count: int, reach_px: float, reference: Array, exposure_ms: float
) -> Array:
    """(point, xy) on the pupil's edge, wherever that lies on the panel."""
    panel, centre, radius = probe.panel, np.array(guess.centre_px), guess.diameter_px / 2
    reach_px = min(reach_px, radius / 4)

    def sector(angle: float, inner: float, outer: float) -> Array:
        arc = angle + np.linspace(-0.5, 0.5, 7) * SECTOR_RADIANS
        rays = np.stack([np.cos(arc), np.sin(arc)], axis=1)
        return np.concatenate([centre + rays * inner, centre + rays[::-1] * outer])

    def draw(outline: Array) -> Array:
        mask = np.zeros((panel.height, panel.width), np.uint8)
        return cv2.fillPoly(mask, [np.rint((outline - 0.5) * 16).astype(np.int32)], 1, cv2.LINE_8, 4).view(
            bool
        )

    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    visible = [
        angle
        for angle in angles
        if np.all(np.abs(sector(angle, radius, radius + reach_px) / (panel.width, panel.height) - 0.5) < 0.5)
    ]
    if len(visible) < count:
        raise CalibrationError("The pupil's edge is off the panel nearly all round. Close the iris a little.")
    chosen = np.array(visible)[np.linspace(0, len(visible), count, endpoint=False).astype(int)]
    rings = ((radius - 3 * reach_px, radius - reach_px), (radius - reach_px, radius + reach_px))
    masks = [draw(sector(angle, *ring)) for angle in chosen for ring in rings]
    light = probe.series([partial(probe.writer.masked, mask) for mask in masks], reference, exposure_ms).mean(
        axis=(1, 2, 3)
    )
    inner, straddling = (light / [np.count_nonzero(mask) for mask in masks]).reshape(-1, 2).T
    lit_share = np.clip(straddling / np.maximum(inner, 1e-12), 0, 1) * (inner > 0.2 * inner.max())
    radii = np.sqrt(rings[1][0] ** 2 + lit_share * (rings[1][1] ** 2 - rings[1][0] ** 2))
    return np.asarray(centre + radii[:, None] * np.stack([np.cos(chosen), np.sin(chosen)], axis=1))


def analyse_edge(points: Array) -> tuple[Pupil, float]:
    """The best circle, and how far the points stray from it."""
    x, y, offset = np.linalg.lstsq(
        np.c_[2 * points, np.ones(len(points))], (points**2).sum(axis=1), rcond=None
    )[0]
    radius = np.sqrt(offset + x * x + y * y)
    return Pupil(centre_px=(x, y), diameter_px=2 * radius), float(np.std(np.hypot(*(points - (x, y)).T)))


def check_pupil(probe: Probe) -> Outcome:
    """Needs no target: any lit, still scene passes about the same light through each part of the pupil."""
    known = probe.calibration.pupil
    if known is None:
        raise CalibrationError("There is no measured pupil to check against. Calibrate first.")
    reference = probe.writer.opened(np.pad([[True]], 1))
    edge = measure_edge(probe, known, 7, 32, reference, probe.steady_exposure(reference, 60))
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
    """A pupil that has stayed in place is no use to a grid that does not fit it."""
    remedies = calibration.remedies() | calibration.updated(pupil=found).remedies()
    return remedies.get("pupil") or remedies.get("regions", "")
