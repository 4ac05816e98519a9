"""Looking through a file: the fast decoder while moving, the best one on pausing."""

import bisect
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QHBoxLayout, QLabel, QPushButton, QWidget

from lfrig.app.window import theme
from lfrig.app.window.drawing import Subject
from lfrig.app.window.steering import Steering
from lfrig.app.window.subjects import Playback, has_field, load_subject
from lfrig.app.window.surveying import Surveyor
from lfrig.app.window.timeline import Timeline
from lfrig.app.window.widgets import having, tool
from lfrig.app.window.workers import Worker
from lfrig.storage.sources import Source

REST_MS = 350


class Review(QWidget):
    subject_ready = Signal(object)

    def __init__(self, steering: Steering) -> None:
        super().__init__()
        having(self, visible=False)
        self.source: Source | None = None
        self._steering = steering
        self._playback: Playback | None = None
        self.quick, self.best = Worker("review", self), Worker("best", self)
        self.timeline, self.position, self.surveyor = Timeline(), QLabel(), Surveyor(self)
        self._play = tool("play", self.toggle_play, "Play or pause (Space)")
        self.trim = having(QPushButton("Trim…"), toolTip="Save the marked frames as a raw file of their own")
        timeline, layout = self.timeline, QHBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        layout.setSpacing(2)
        for widget in (
            tool("skip-previous", lambda: self.step(-1), "Previous frame (,)"),
            self._play,
            tool("skip-next", lambda: self.step(1), "Next frame (.)"),
            timeline,
            self.position,
            tool("alert-outline", self.go_to_finding, "Next finding (N)"),
            tool("contain-start", timeline.mark_in, "Mark in ([)"),
            tool("contain-end", timeline.mark_out, "Mark out (])"),
            tool("close", timeline.clear_marks, "Clear the marks"),
            self.trim,
        ):
            layout.addWidget(widget, int(widget is timeline))
        self._generation, self._refined, self._origin_s = 0, -1, 0.0
        self._rest, self._player = QTimer(self, singleShot=True, interval=REST_MS), QTimer(self, interval=15)
        self._rest.timeout.connect(self._refine)
        self._player.timeout.connect(self._advance)
        timeline.valueChanged.connect(self._seek)
        timeline.sliderPressed.connect(self._pause)
        timeline.marked.connect(self._describe)
        self.surveyor.found.connect(timeline.add_findings)

    @property
    def playing(self) -> bool:
        return self._player.isActive()

    @property
    def decoding(self) -> bool:
        return self.playing or self.quick.busy or self.best.busy

    def show_source(self, source: Source | None, same_file: bool = False) -> None:
        """With `same_file`, the frame, the marks and the findings stay."""
        self._pause()
        self._generation += 1
        previous, self.source = self.source, source
        self._playback = Playback(source) if source else None
        if previous is not None and (source is None or source.recording is not previous.recording):
            # Behind whatever either worker is still reading from it.
            self.quick.cancel()
            self.best.cancel()
            self.quick.run(lambda: None, lambda _: self.best.run(previous.close))
        self.setVisible(source is not None and source.is_video)
        count = 1 if source is None or source.times_s is None else len(source.times_s)
        if not same_file:
            self.timeline.start(count, next(iter(source.frames), 0) if source else 0)
            self.surveyor.start(source)
        if source is not None:
            self.trim.setVisible(source.recording is not None)
            self.timeline.show_gaps(source.frames)
            self.timeline.add_findings(source.findings)
            if count:
                self._seek(self.timeline.value())

    def go_to_finding(self) -> None:
        if (frame := self.timeline.next_finding()) is not None:
            self._pause()
            self.timeline.setValue(frame)

    def step(self, frames: int) -> None:
        self._pause()
        self.timeline.setValue(self.timeline.value() + frames)

    def toggle_play(self) -> None:
        """Between the marks."""
        if self._player.isActive():
            self._pause()
        elif self.source and self.source.times_s is not None and (frames := self._playable()):
            if not frames[0] <= self.timeline.value() < frames[-1]:
                self.timeline.setValue(frames[0])
            self._origin_s = time.monotonic() - self.source.times_s[self.timeline.value()]
            self._play.setIcon(theme.icon("pause"))
            self._player.start()

    def shut_down(self) -> None:
        self._player.stop()
        self._rest.stop()
        self.surveyor.close()
        self.quick.close()
        self.best.close()
        if self.source:
            self.source.close()

    def _playable(self) -> Sequence[int]:
        frames, timeline = self.source.frames if self.source else (), self.timeline
        return frames[bisect.bisect_left(frames, timeline.first) : bisect.bisect_right(frames, timeline.last)]

    def _pause(self) -> None:
        if self._player.isActive():
            self._player.stop()
            self._play.setIcon(theme.icon("play"))
            self._rest.start()

    def _advance(self) -> None:
        """In real time, skipping what the decoder has no time for."""
        assert self.source and self.source.times_s is not None
        frames = self._playable() or [self.timeline.value()]
        due = int(np.searchsorted(self.source.times_s, time.monotonic() - self._origin_s))
        self.timeline.setValue(frames[max(0, bisect.bisect_right(frames, due) - 1)])
        if due >= frames[-1]:
            self._pause()

    def _seek(self, index: int) -> None:
        source = self.source
        if source is None:
            return
        self._generation += 1
        self._describe()
        self.quick.run_latest(
            self._quick_job(source, index), partial(self._deliver, source, self._generation, False)
        )
        self._rest.start()

    def _quick_job(self, source: Source, index: int) -> Callable[[], Subject]:
        """While playing, only what the screen can show is decoded, unless the user has chosen the decoder."""
        recording, times = source.recording, source.times_s
        previewed = self.playing and source.model is None and has_field(source, index)
        if not (previewed and self._playback) or recording is None or times is None:
            return partial(load_subject, source, index, "quick")
        frames_per_s = 1 / max(float(times[index] - times[index - 1]), 1e-3)
        return partial(self._playback.subject, index, self._steering.portion(recording.context, frames_per_s))

    def _describe(self) -> None:
        source, timeline = self.source, self.timeline
        if source is None or source.times_s is None or timeline.value() >= len(source.times_s):
            return
        count, times = len(source.times_s), source.times_s - source.times_s[0]

        def text(frame: int) -> str:
            marks = f"\n  marked {timeline.first} to {timeline.last}" if timeline.is_marked else ""
            return f"  frame {frame} of {count}, {times[frame]:.2f} s{marks}"

        self.position.setText(text(timeline.value()))
        # The widest that it gets, or the timeline would shift under the pointer.
        self.position.setFixedWidth(self.fontMetrics().horizontalAdvance(text(count - 1).split("\n")[0]) + 10)

    def _refine(self) -> None:
        source = self.source
        if self.quick.busy:  # the first picture should not have to share the processor
            self._rest.start()
        elif source and source.recording is not None and source.model is None and not self.playing:
            self.best.run_latest(
                partial(load_subject, source, self.timeline.value(), "best"),
                partial(self._deliver, source, self._generation, True),
            )

    def _deliver(self, source: Source, generation: int, best: bool, subject: Subject) -> None:
        """A late quick result still shows, but never over a better one. A late best one is dropped."""
        if source is self.source and (generation == self._generation if best else generation > self._refined):
            self._refined = generation if best else self._refined
            self.timeline.add_findings(subject.field.findings if subject.field else ())
            self._steering.note(subject)
            self.subject_ready.emit(subject)
