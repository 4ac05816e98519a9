"""A figure for a paper: the central view and its EPIs, with labelled axes."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from lfrig.core.arrays import Array
from lfrig.lightfield.field import LightField

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CLOSE_UP_PX = 96  # across a whole picture, slopes of a pixel per view cannot be seen
# In inches. The figure fits a page's width.
_VIEW, _STRIP, _GAP, _MARGIN, _CLOSE_UP = 5.2, 0.55, 0.08, 0.5, 0.9
_LEFT = 0.7  # wider than the other margins, for a label beside ticks of five digits
_LEAST_DPI, _MOST_PNG_DPI = 300, 600  # matplotlib needs 140 bytes for each pixel of a PNG
_MARK = "#ffd200"
# Text stays text, in a kind of font that journals accept.
_STYLE = {"font.size": 8, "pdf.fonttype": 42, "svg.fonttype": "none"}


def write_figure(field: LightField, path: Path, x: int, y: int, brightness: float, crosshair: bool) -> None:
    """The EPI of row `y` is below the view, and that of column `x` beside it. Close-ups of both follow."""
    import matplotlib.style  # slow to import
    from matplotlib.figure import Figure

    view = field.picture(field.view(field.grid // 2, field.grid // 2), brightness)
    across, down = (field.picture(epi, brightness) for epi in (field.epi(y=y), field.epi(x=x)))
    px_per_inch = max(field.width, field.height) / _VIEW
    width, height = field.width / px_per_inch, field.height / px_per_inch
    close_ups = max(field.width, field.height) > 1.5 * CLOSE_UP_PX
    bottom = _MARGIN + (_CLOSE_UP + _MARGIN if close_ups else 0)
    whole_width = max(width + _GAP + _STRIP, _VIEW / 2)
    size = (_LEFT + whole_width + _MARGIN, bottom + _STRIP + _GAP + height + _GAP)

    dpi = max(_LEAST_DPI, px_per_inch)
    if path.suffix.lower() == ".png" and dpi > _MOST_PNG_DPI:
        dpi, shrunk = _MOST_PNG_DPI, [max(1, round(side * _MOST_PNG_DPI)) for side in (width, height)]
        view = cv2.resize(view, shrunk, interpolation=cv2.INTER_AREA)

    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(size, dpi=dpi)

        def panel(picture: Array, left: float, lower: float, wide: float, high: float) -> "Axes":
            axes = figure.add_axes((left / size[0], lower / size[1], wide / size[0], high / size[1]))
            axes.imshow(picture, "gray", vmin=0, vmax=255, aspect="auto", interpolation="none")
            axes.locator_params(integer=True)
            return axes

        ends, top = [0, field.grid - 1], bottom + _STRIP + _GAP
        main = panel(view, _LEFT, top, width, height)
        main.images[0].set_extent((-0.5, field.width - 0.5, field.height - 0.5, -0.5))
        main.set(ylabel="y (px)", xticks=[])
        panel(across, _LEFT, bottom, width, _STRIP).set(xlabel="x (px)", ylabel="column", yticks=ends)
        beside = panel(down.swapaxes(0, 1), _LEFT + width + _GAP, top, _STRIP, height)
        beside.set(xlabel="row", xticks=ends, yticks=[])
        if crosshair:
            main.axhline(y, color=_MARK, linewidth=0.6)
            main.axvline(x, color=_MARK, linewidth=0.6)
        if close_ups:
            half = (whole_width - _MARGIN) / 2
            for left, epi, at, labels in (
                (_LEFT, across, x, {"xlabel": f"x (px), at y = {y}", "ylabel": "column"}),
                (_LEFT + half + _MARGIN, down, y, {"xlabel": f"y (px), at x = {x}", "ylabel": "row"}),
            ):
                first = max(0, min(at - CLOSE_UP_PX // 2, epi.shape[1] - CLOSE_UP_PX))
                span = (first - 0.5, min(first + CLOSE_UP_PX, epi.shape[1]) - 0.5)
                panel(epi, left, _MARGIN, half, _CLOSE_UP).set(xlim=span, yticks=ends, **labels)
        with path.open("wb") as file:
            figure.savefig(file, format=path.suffix[1:].lower())
