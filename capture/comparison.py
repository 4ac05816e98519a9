"""Checking a whole rig, by comparing a decoded capture with one through pinholes."""

import cv2
import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.capture.measuring import require_panel
from lfrig.capture.rig import Rig
from lfrig.core.arrays import Array
from lfrig.core.prompts import Progress, no_progress
from lfrig.lightfield.field import LightField
from lfrig.models.evaluation import psnr
from lfrig.storage.still import Capture

GOOD_AGREEMENT = 0.6  # the correlation of their parallax
_CROSSHAIR_COLOUR = (255, 210, 0)


def compare_with_pinholes(rig: Rig, progress: Progress = no_progress) -> Outcome:
    """Capture the scene both ways, and compare the two."""
    require_panel(rig.panel)
    return compare_captures(rig.capture(progress=progress), rig.capture_pinholes(progress=progress))


def compare_captures(coded: Capture, pinholes: Capture) -> Outcome:
    """The verdict rests on the parallax, which is how each view differs from the mean of all."""
    decoded, direct = coded.light_field(), pinholes.light_field()
    ours, theirs = _smooth_grey(decoded), _smooth_grey(direct)
    decibels = psnr(ours, theirs * (ours.mean() / theirs.mean()))
    agreement = float(np.corrcoef(_parallax(ours), _parallax(theirs))[0, 1])
    remedy = "Use a still, textured scene with depth. If it is one, calibrate again."
    return Outcome(
        {},
        f"decoded (left) and direct (right) agree to {decibels:.1f} dB; "
        f"their parallax correlates by {agreement:.2f}",
        "" if agreement > GOOD_AGREEMENT else remedy,
        picture=np.hstack(
            [view_with_epis(field, field.width // 2, field.height // 2) for field in (decoded, direct)]
        ),
    )


def view_with_epis(field: LightField, x: int, y: int) -> Array:
    """The central view, with the EPI of row `y` below it and that of column `x` beside it."""
    stretch, gap = max(4, field.height // 60), max(2, field.height // 150)
    view = field.picture(field.view(field.grid // 2, field.grid // 2))
    below, beside = (
        np.repeat(field.picture(epi), stretch, axis=0) for epi in (field.epi(y=y), field.epi(x=x))
    )
    figure = np.full((field.height + gap + len(below), field.width + gap + len(beside), 3), 255, np.uint8)
    for part, top, left in (
        (view, 0, 0),
        (below, field.height + gap, 0),
        (beside.swapaxes(0, 1), 0, field.width + gap),
    ):
        figure[top : top + part.shape[0], left : left + part.shape[1]] = part.reshape(*part.shape[:2], -1)
    figure[y, : field.width : 2] = _CROSSHAIR_COLOUR
    figure[: field.height : 2, x] = _CROSSHAIR_COLOUR
    return figure


def _parallax(views: Array) -> Array:
    equally_bright = views / views.mean(axis=(1, 2), keepdims=True)
    return np.ravel(equally_bright - equally_bright.mean(axis=0))


def _smooth_grey(field: LightField) -> Array:
    """The views as (view, y, x), blurred, since pinhole views are too noisy to compare pixel by pixel."""
    views = (field.view(*index) for index in np.ndindex(field.grid, field.grid))
    return np.stack(
        [cv2.GaussianBlur(view.reshape(*view.shape[:2], -1).mean(axis=2), (0, 0), 1.5) for view in views]
    )
