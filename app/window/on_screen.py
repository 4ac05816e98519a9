"""Which portion of the frames the live view decodes, for what the screen can show. No Qt."""

import math
from dataclasses import dataclass

from lfrig.app.window.drawing import ViewState
from lfrig.lightfield.portion import Portion

SMALL_PX = 400_000  # so few pixels are quick to decode, and are never thinned out for speed
COARSEST_STEP = 8
MARGIN_PX = 32  # around what is in sight, for panning and for refocusing
TILE_PX = 32  # a window's edges are multiples of this, so that a small move does not change it


@dataclass(frozen=True)
class OnScreen:
    """What is on the screen, in the frames' pixels. It may reach beyond the frames."""

    top: float
    bottom: float
    left: float
    right: float
    zoom: float  # screen pixels for each of the frames'


def choose_portion(
    shown: OnScreen, state: ViewState, shape: tuple[int, ...], grid: int, affordable_px: float
) -> Portion | None:
    """None stands for the whole frames at full resolution.

    Args:
        shown: Of the viewer's picture.
        state: The viewer's.
        shape: The frames' (height, width).
        grid: The views along a side.
        affordable_px: How many pixels the decoder manages between one frame and the next.
    """
    whole = Portion.whole(shape)
    if whole.decoded_px <= SMALL_PX:
        return None
    if state.mode == "Raw":  # only the findings are needed
        return Portion.whole(shape, COARSEST_STEP // 2)
    if state.mode == "Mosaic":
        ys, xs, zoom = whole.ys, whole.xs, shown.zoom / grid
    else:
        x, y = state.pixel(shape)  # the EPIs pass through it, also when it is out of sight
        ys = _span(min(shown.top, y), max(shown.bottom, y + 1), shape[0])
        xs = _span(min(shown.left, x), max(shown.right, x + 1), shape[1])
        zoom = shown.zoom
    portion = Portion(ys, xs, 1 if state.focus_aid else _unnoticed_step(zoom))
    wants_detail = state.focus_aid or (zoom >= 1 and not _takes_in(shown, shape))
    if not wants_detail and portion.decoded_px > max(affordable_px, SMALL_PX):
        portion = Portion(ys, xs, min(2 * portion.step, COARSEST_STEP))
    return None if portion == whole else portion


def _unnoticed_step(zoom: float) -> int:
    """The coarsest one that still leaves a decoded pixel for each of the screen's."""
    step = 1
    while step < COARSEST_STEP and 2 * step * zoom <= 1:
        step *= 2
    return step


def _takes_in(shown: OnScreen, shape: tuple[int, ...]) -> bool:
    return max(shown.top, shown.left) < 1 and shown.bottom > shape[0] - 1 and shown.right > shape[1] - 1


def _span(low: float, high: float, extent: int) -> range:
    first = math.floor((low - MARGIN_PX) / TILE_PX) * TILE_PX
    last = math.ceil((high + MARGIN_PX) / TILE_PX) * TILE_PX
    return range(max(first, 0), min(last, extent))
