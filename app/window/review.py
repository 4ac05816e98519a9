"""Looking through a file: the fast decoder while moving, the best one on pausing."""

import bisect
import time
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QSlider, QWidget

from lfrig.app.window import theme
from lfrig.app.window.drawing import Subject
from lfrig.app.window.widgets import button, having
from lfrig.app.window.workers import Worker
from lfrig.storage.sources import Source

REST_MS = 350


def load_subject(source: Source, index: int, live: bool) -> Subject:
    recording = source.recording
    if recording is None:
        return Subject(source.light_field(index), {})
    numbers = (
        range(max(0, index - 1), min(len(recording), index + 1))
        if recording.kind == "recording"
        else range(len(recording))
    )
    wanted = {int(recording.index["pattern"][number]): number for number in numbers}
    raw = {
        "ABCD"[pattern] if len(wanted) <= 4 else f"Region {pattern}": recording.frame(wanted[pattern]).pixels
        for pattern in sorted(wanted)
    }
    raw |= {"Black": recording.black[0]} if len(recording.black) else {}
    field = None
    if _has_field(source, index):
        field = recording.light_field(index, live=True) if live else source.light_field(index)
    return Subject(field, raw, recording.context.conditions.camera.saturation)


def _has_field(source: Source, index: int) -> bool:
    place = bisect.bisect_left(source.frames, index)
    return place < len(source.frames) and source.frames[place] == index


class Timeline(QSlider):
    """Frames without a light field are marked in red."""

    gaps = np.empty(0)  # as shares of the length

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            for x in np.unique((self.gaps * (self.width() - 14)).astype(int)).tolist():
                painter.fillRect(x + 6, 0, 2, self.height(), QColor(theme.ALARM))


class Review(QWidget):
    subject_ready = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        having(self, visible=False)
        self.source: Source | None = None
        self.quick, self.best = Worker("review", self), Worker("best", self)
        self.timeline, self._position = Timeline(Qt.Orientation.Horizontal), QLabel()
        self._play = button("", self.toggle_play, "Play or pause (Space)")
        back = button("", lambda: self.step(-1), "Previous frame (,)")
        forward = button("", lambda: self.step(1), "Next frame (.)")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        for widget, name in ((back, "skip-previous"), (self._play, "play"), (forward, "skip-next")):
            widget.setIcon(theme.icon(name))
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            layout.addWidget(widget)
        layout.addWidget(self.timeline, 1)
        layout.addWidget(self._position)
        self._generation, self._refined, self._origin_s = 0, -1, 0.0
        self._rest, self._player = QTimer(self, singleShot=True, interval=REST_MS), QTimer(self, interval=15)
        self._rest.timeout.connect(self._refine)
        self._player.timeout.connect(self._advance)
        self.timeline.valueChanged.connect(self._seek)
        self.timeline.sliderPressed.connect(self._pause)

    def show_source(self, source: Source | None) -> None:
        self._pause()
        self._generation += 1
        previous, self.source = self.source, source
        if previous is not None:
            # Behind whatever either worker is still reading from it.
            self.quick.cancel()
            self.best.cancel()
            self.quick.run(lambda: None, lambda _: self.best.run(previous.close))
        self.setVisible(source is not None and source.times_s is not None)
        if source is not None:
            count = 1 if source.times_s is None else len(source.times_s)
            self.timeline.gaps = np.setdiff1d(np.arange(1, count - 1), source.frames) / max(1, count - 1)
            self.timeline.blockSignals(True)
            self.timeline.setRange(0, max(0, count - 1))
            self.timeline.setValue(source.frames[0] if len(source.frames) else 0)
            self.timeline.blockSignals(False)
            if count:
                self._seek(self.timeline.value())

    def step(self, frames: int) -> None:
        self._pause()
        self.timeline.setValue(self.timeline.value() + frames)

    def toggle_play(self) -> None:
        if self._player.isActive():
            self._pause()
        elif self.source and self.source.times_s is not None and len(self.source.frames):
            if self.timeline.value() >= self.source.frames[-1]:
                self.timeline.setValue(self.source.frames[0])
            self._origin_s = time.monotonic() - self.source.times_s[self.timeline.value()]
            self._play.setIcon(theme.icon("pause"))
            self._player.start()

    def shut_down(self) -> None:
        self._player.stop()
        self._rest.stop()
        self.quick.close()
        self.best.close()
        if self.source:
            self.source.close()

    def _pause(self) -> None:
        if self._player.isActive():
            self._player.stop()
            self._play.setIcon(theme.icon("play"))
            self._rest.start()

    def _advance(self) -> None:
        """In real time, skipping what the decoder has no time for."""
        assert self.source and self.source.times_s is not None
        frames = self.source.frames
        due = int(np.searchsorted(self.source.times_s, time.monotonic() - self._origin_s))
        self.timeline.setValue(frames[max(0, bisect.bisect_right(frames, due) - 1)])
        if due >= frames[-1]:
            self._pause()

    def _seek(self, index: int) -> None:
        source = self.source
        if source is None:
            return
        self._generation += 1
        if source.times_s is not None:
            remark = "" if _has_field(source, index) else ", no light field"
            self._position.setText(
                f"frame {index} of {len(source.times_s)}, {source.times_s[index]:.2f} s{remark}"
            )
        self.quick.run_latest(
            partial(load_subject, source, index, True),
            partial(self._deliver, source, self._generation, False),
        )
        self._rest.start()

    def _refine(self) -> None:
        if self.source and self.source.recording is not None and not self._player.isActive():
            self.best.run_latest(
                partial(load_subject, self.source, self.timeline.value(), False),
                partial(self._deliver, self.source, self._generation, True),
            )

    def _deliver(self, source: Source, generation: int, best: bool, subject: Subject) -> None:
        """A late quick result still shows, but never over a better one. A late best one is dropped."""
        if source is self.source and (generation == self._generation if best else generation > self._refined):
            self._refined = generation if best else self._refined
            self.subject_ready.emit(subject)
