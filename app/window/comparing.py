"""Two light fields side by side, flickering, or as their difference."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QGridLayout, QMenu, QPushButton, QTabBar, QVBoxLayout, QWidget

from lfrig.app.window.canvas import Canvas
from lfrig.app.window.decoder_box import ask_for_decoder, takes_a_decoder
from lfrig.app.window.drawing import Drawing, Subject, ViewState, draw
from lfrig.app.window.opening import Opener
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.subjects import best_field, decoder_of, has_field
from lfrig.app.window.view_bar import NamedSlider, brightness_slider
from lfrig.app.window.widgets import ElidedLabel, check_box, row
from lfrig.app.window.workers import Worker
from lfrig.core.arrays import Array
from lfrig.core.errors import CancelledError, NoLightFieldError
from lfrig.core.findings import Finding
from lfrig.lightfield.field import LightField
from lfrig.storage.comparing import Comparison, comparable, compare
from lfrig.storage.sources import Source

WAYS = ("Side by side", "Flicker", "Difference")
FLICKER_MS = 500
NOTABLE_BRIGHTNESS = 0.02
Pair = tuple[LightField, LightField]


def load_pair(first: Source, second: Source, index: int) -> Pair:
    """At one frame of the first. A still is compared with any frame, and a recording against the same one."""
    fields = []
    for source in (first, second):
        frame = index if first.is_video and source.is_video else next(iter(source.frames), 0)
        if source.is_video and not has_field(source, frame):
            raise NoLightFieldError(f"{source.title} has no light field at frame {frame}.")
        fields.append(best_field(source, frame))
    return comparable(*fields)


def draw_pair(pair: Pair, state: ViewState, gain: float, magnify: float) -> list[Drawing]:
    """The first, `gain` times as bright; the second; and `magnify` times the difference of those pictures."""
    one = draw(Subject(pair[0], {}), replace(state, brightness=state.brightness * gain), None)
    other = draw(Subject(pair[1], {}), state, None)
    assert one and one.epis and other and other.epis

    def difference(a: Array, b: Array) -> Array:
        return cv2.convertScaleAbs(cv2.absdiff(a, b), alpha=magnify)

    below, beside = map(difference, one.epis, other.epis)
    return [one, other, replace(one, picture=difference(one.picture, other.picture), epis=(below, beside))]


def describe(result: Comparison) -> str:
    text = f"PSNR {result.psnr:.2f} dB   SSIM {result.ssim:.4f}"
    if abs(result.brightness - 1) > NOTABLE_BRIGHTNESS:
        text += f"   ({result.matched_psnr:.2f} dB with A × {result.brightness:.2f})"
    return text


class ComparePage(QWidget):
    """A is the open file. B is opened here, and closed when the comparison ends."""

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences, self.state = preferences, ViewState()
        self.first: Source | None = None
        self.second: Source | None = None
        self.result: Comparison | None = None
        self.shown: list[Drawing] = []
        self.opener = Opener(self)
        self.worker, self._scorer = Worker("compare", self), Worker("score", self)
        self._pair: Pair | None = None
        self._drawings: list[Drawing] = []
        self._index = self._generation = self._flickered = 0
        self.tabs = QTabBar(drawBase=False, usesScrollButtons=False, expanding=False)
        for way in WAYS:
            self.tabs.addTab(way)
        self.choose = QPushButton("Compare with…")
        self.choose.setMenu(menu := QMenu(self))
        menu.aboutToShow.connect(self._list_choices)
        self.score, self.captions = ElidedLabel(), [ElidedLabel(), ElidedLabel()]
        self.score.setStyleSheet("font-size: 15px; font-weight: bold")
        self.score.setToolTip("Of the values of all views")
        self.brightness = brightness_slider()
        self.magnify = NamedSlider("Magnify", (1, 32), 8, "{:.0f} ×".format, "The pictures' difference")
        self.match = check_box("Match brightness", tip="Of A's picture to B's")
        self.canvases = [Canvas(), Canvas()]
        self._flicker = QTimer(self, interval=FLICKER_MS)
        self._lay_out()
        self._connect()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.result.findings if self.result else ()

    def set_first(self, source: Source | None, index: int = 0) -> None:
        """None ends the comparison."""
        self.first, self._index = source, index
        for canvas in self.canvases:
            canvas.set_epi_size(self._preferences.epi_px)
        if source is None:
            self.opener.abandon()
            self._set_second(None)
        else:
            self._load()

    def show_frame(self, index: int) -> None:
        if self.first:
            self._index = index
            self._load()

    def change(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
        if self._pair:
            gain = self.result.brightness if self.result and self.match.isChecked() else 1.0
            job = partial(draw_pair, self._pair, self.state, max(gain, 0), self.magnify.value)
            self.worker.run_latest(job, partial(self._present, self._pair))

    def recentre(self) -> None:
        for canvas in self.canvases:
            canvas.fit()
        self.change(viewpoint=(0.5, 0.5))

    def shut_down(self) -> None:
        self._generation += 1
        self.opener.close()
        self.worker.close()
        self._scorer.close()
        if self.second:
            self.second.close()

    def _lay_out(self) -> None:
        layout, self._grid = QVBoxLayout(self), QGridLayout()
        self._grid.setSpacing(4)
        layout.setContentsMargins(6, 0, 6, 0)
        layout.setSpacing(2)
        layout.addLayout(top := row(self.tabs, self.score, self.choose, stretched=self.score))
        layout.addLayout(controls := row(self.brightness, self.match, self.magnify))
        layout.addLayout(self._grid, 1)
        controls.addStretch()
        for line in (top, controls):
            line.setSpacing(14)
        for column, (caption, canvas) in enumerate(zip(self.captions, self.canvases, strict=True)):
            self._grid.addWidget(caption, 0, column)
            self._grid.addWidget(canvas, 1, column)
        self._grid.setColumnStretch(0, 1)

    def _connect(self) -> None:
        self.opener.opened.connect(self._set_second)
        self.opener.reopened.connect(self._set_second)
        self.tabs.currentChanged.connect(self._show)
        self._flicker.timeout.connect(self._flick)
        self.brightness.changed.connect(lambda stops: self.change(brightness=2**stops))
        for signal in (self.magnify.changed, self.match.toggled):
            signal.connect(lambda _: self.change())
        for canvas, other in (self.canvases, self.canvases[::-1]):
            canvas.dragged.connect(lambda x, y: self.change(viewpoint=self.state.dragged_viewpoint(x, y)))
            canvas.crosshair_moved.connect(lambda x, y: self.change(crosshair=(x, y)))
            canvas.reframed.connect(partial(other.follow, canvas))
            canvas.epis_pulled.connect(canvas.set_epi_size)
            canvas.epis_pulled.connect(other.set_epi_size)

    def _list_choices(self) -> None:
        menu, first = self.choose.menu(), self.first
        menu.clear()
        if first is None:
            return
        folder = first.inputs[0].parent if first.inputs else self._preferences.folder
        menu.addAction("Another file…", partial(self.opener.choose_file, folder))
        menu.addAction("A folder of views…", partial(self.opener.choose_folder, folder))
        if takes_a_decoder(first):
            menu.addSeparator()
            for name in first.decoders():
                menu.addAction(f"This file, by {name}", partial(self.opener.reopen, first, name))
            menu.addAction("This file, by another decoder…", partial(self._ask_for_decoder, first))

    def _ask_for_decoder(self, first: Source) -> None:
        if path := ask_for_decoder(self):
            self.opener.reopen(first, Path(path))

    def _set_second(self, source: Source | None) -> None:
        previous, self.second, self._pair = self.second, source, None
        self._load()
        if previous:
            self._scorer.run(previous.close)  # behind whatever still reads from it

    def _load(self) -> None:
        self._generation += 1
        self.result, generation = None, self._generation
        if not (self.first and self.second):
            self._clear("Choose what to compare it with.")
            return
        self.score.setText("Decoding…")
        self._scorer.run_latest(
            partial(load_pair, self.first, self.second, self._index),
            partial(self._loaded, generation),
            partial(self._fail, generation),
        )

    def _loaded(self, generation: int, pair: Pair) -> None:
        def stop_if_outdated(what: str, done: int, total: int) -> None:
            if generation != self._generation:
                raise CancelledError("Cancelled.")

        if generation == self._generation:
            self._pair = pair
            self.change()
            self.score.setText("Scoring…")
            job = partial(compare, *pair, stop_if_outdated)
            self._scorer.run(job, partial(self._scored, generation), partial(self._fail, generation))

    def _scored(self, generation: int, result: Comparison) -> None:
        if generation == self._generation:
            self.result = result
            self.score.setText(describe(result))
            self.change()

    def _fail(self, generation: int, error: BaseException) -> None:
        if generation != self._generation:
            return
        if isinstance(error, NoLightFieldError):
            self._clear(str(error))
        else:
            self._clear("They cannot be compared.")
            self.worker.failed.emit(error)

    def _clear(self, why: str) -> None:
        self.score.setText(why)
        self._pair, self._drawings = None, []
        self._show()

    def _present(self, pair: Pair, drawings: list[Drawing]) -> None:
        if pair is self._pair:
            self._drawings = drawings
            self._show()

    def _flick(self) -> None:
        self._flickered = 1 - self._flickered
        self._show()

    def _show(self) -> None:
        way = WAYS[self.tabs.currentIndex()]
        chosen = {"Side by side": [0, 1], "Flicker": [self._flickered], "Difference": [2]}[way]
        names = [self._name(0, self.first), self._name(1, self.second), "|A − B|"]
        self.shown = [self._drawings[index] for index in chosen] if self._drawings else []
        self.magnify.setVisible(way == "Difference")
        self._grid.setColumnStretch(1, len(chosen) - 1)
        for widget in (self.captions[1], self.canvases[1]):
            widget.setVisible(len(chosen) > 1)
        for index, caption, canvas in zip(chosen, self.captions, self.canvases, strict=False):
            caption.setText(names[index])
            canvas.present(self._drawings[index] if self._drawings else None)
        if way != "Flicker" or not self._drawings:
            self._flicker.stop()
        elif not self._flicker.isActive():
            self._flicker.start()

    def _name(self, index: int, source: Source | None) -> str:
        decoder = decoder_of(self._pair[index]) if self._pair else ""
        return f"{'AB'[index]}: {source.title if source else ''}" + (f", by {decoder}" if decoder else "")
