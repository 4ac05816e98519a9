"""A slider over a recording's frames, with its findings and the in and out marks."""

from collections.abc import Iterable, Sequence

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Signal
from PySide6.QtGui import QColor, QHelpEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QStyle, QToolTip

from lfrig.app.window import theme
from lfrig.app.window.widgets import JumpingSlider, plain_tip
from lfrig.core.arrays import Array
from lfrig.core.findings import Finding, merged

COLOURS = {"corrected": theme.ACCENT, "doubtful": theme.AMBER, "spoiled": theme.RED}
LANE_PX = 6
REACH_PX = 4  # within which the pointer finds a mark


class Timeline(JumpingSlider):
    """Findings are marked above the groove, and frames without a light field below it, in grey."""

    marked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(32)
        self.gaps: Array = np.empty(0, int)
        self.findings: tuple[Finding, ...] = ()
        self.first, self.last = 0, 0  # the in and the out mark, both included

    @property
    def is_marked(self) -> bool:
        return (self.first, self.last) != (0, self.maximum())

    @property
    def span(self) -> range:
        return range(self.first, self.last + 1)

    def start(self, frames: int, at: int) -> None:
        """For another recording, without announcing the change of frame."""
        self.blockSignals(True)
        self.setRange(0, max(0, frames - 1))
        self.setValue(at)
        self.blockSignals(False)
        self.findings = ()
        self.clear_marks()

    def show_gaps(self, decodable: Sequence[int]) -> None:
        self.gaps = np.setdiff1d(np.arange(1, self.maximum()), decodable)
        self.update()

    def add_findings(self, findings: Iterable[Finding]) -> None:
        """Those that name frames."""
        if placed := [finding for finding in findings if finding.frames]:
            self.findings = merged((*self.findings, *placed))
            self.update()

    def mark_in(self) -> None:
        self._mark(self.value(), self.last if self.last >= self.value() else self.maximum())

    def mark_out(self) -> None:
        self._mark(self.first if self.first <= self.value() else 0, self.value())

    def clear_marks(self) -> None:
        self._mark(0, self.maximum())

    def next_finding(self) -> int | None:
        """The frame at which the next run of any finding starts, going round at the end."""
        runs = [np.array(finding.frames) for finding in self.findings]
        starts = sorted({int(start) for run in runs for start in np.setdiff1d(run, run + 1)})
        return next((start for start in starts if start > self.value()), starts[0] if starts else None)

    def x_of(self, frames: Array | int) -> Array:
        handle = self.style().pixelMetric(QStyle.PixelMetric.PM_SliderLength, None, self)
        return np.asarray(handle / 2 + frames * (self.width() - handle) / max(1, self.maximum()))

    def findings_near(self, x: float) -> list[Finding]:
        reach = max(REACH_PX, self._frame_px / 2)
        return [
            finding
            for finding in self.findings
            if np.abs(self.x_of(np.array(finding.frames)) - x).min() <= reach
        ]

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (near := self.findings_near(event.x())):
            QToolTip.showText(
                event.globalPos(), plain_tip(" ".join(finding.sentence for finding in near)), self
            )
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.is_marked:
                left, right = self.x_of(np.array([self.first, self.last])).tolist()
                shade = QColor(theme.ACCENT)
                for x in (left - 2, right):
                    painter.fillRect(QRectF(x, 0, 2, self.height()), shade)
                shade.setAlpha(70)
                painter.fillRect(QRectF(left, 0, right - left, self.height()), shade)
            for finding in reversed(self.findings):  # the gravest on top
                self._paint_lane(painter, np.array(finding.frames), 0, COLOURS[finding.severity])
            self._paint_lane(painter, self.gaps, self.height() - LANE_PX, theme.ICON)
        super().paintEvent(event)

    @property
    def _frame_px(self) -> float:
        return float(self.x_of(1) - self.x_of(0))

    def _paint_lane(self, painter: QPainter, frames: Array, top: int, colour: str) -> None:
        width = int(np.clip(self._frame_px + 1, 3, 24))
        for x in np.unique(self.x_of(frames).astype(int)).tolist():
            painter.fillRect(x - width // 2, top, width, LANE_PX, QColor(colour))

    def _mark(self, first: int, last: int) -> None:
        self.first, self.last = first, last
        self.update()
        self.marked.emit()
