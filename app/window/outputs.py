"""Whatever the window writes from what is on show: exports, trimmed recordings, pictures and movies."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from lfrig.app.window import tab_pictures
from lfrig.app.window.drawing import Subject
from lfrig.app.window.exporting import ExportDialog, ExportOrder
from lfrig.app.window.pages import Pages
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.subjects import for_export
from lfrig.app.window.widgets import open_once
from lfrig.app.window.workers import Worker
from lfrig.core.errors import ExistsError, LfrigError
from lfrig.lightfield.formats.writers import PictureStyle
from lfrig.storage.export import export
from lfrig.storage.sources import Source

Write = Callable[[bool], tuple[str, ...] | None]  # from whether to overwrite, to the warnings
PICTURES = {"PNG (*.png)": ".png", "TIFF (*.tif)": ".tif", "JPEG (*.jpg)": ".jpg"}
MOVIES = {"MP4 (*.mp4)": ".mp4", "GIF (*.gif)": ".gif"}


class Outputs(QObject):
    wrote = Signal(object, object)  # the path, and the warnings
    failed = Signal(object)

    def __init__(self, parent: QWidget, preferences: Preferences, pages: Pages, review: Review) -> None:
        super().__init__(parent)
        self._parent, self._preferences, self._review = parent, preferences, review
        self._pages, self._viewer = pages, pages.viewer
        self.worker = Worker("export", self)

    def export(self) -> ExportDialog | None:
        """Of the marked frames, or else of the one on show. A preview is first decoded in full."""
        subject = self._viewer.subject
        if subject.portion is None or self._review.source:
            return self._ask_what_to_export(subject)

        def decode() -> Subject:
            self.worker.progress("Decoding at full resolution", 0, 0)
            return subject.in_full()

        self.worker.run(decode, self._ask_what_to_export, self.failed.emit)
        return None

    def _ask_what_to_export(self, subject: Subject) -> ExportDialog | None:
        field, state, timeline = subject.field, self._viewer.state, self._review.timeline
        source = self._review.source or (Source.of_field(field, "live view") if field else None)
        if source is None:
            return None
        style = PictureStyle(
            state.brightness,
            state.pixel(subject.shape) if field else None,
            state.aperture_steps(field) if field else None,
            show_crosshair=state.show_crosshair,
        )
        frames = timeline.span if timeline.is_marked else range(timeline.value(), timeline.value() + 1)
        dialog = ExportDialog(source, frames, field, style, self._stem(), self._parent)
        dialog.accepted.connect(lambda: self._export(source, dialog.order))
        return open_once(dialog)

    def trim(self) -> ExportDialog | None:
        source = self._review.source
        dialog = self.export() if source and source.recording is not None else None
        if dialog:
            dialog.choose_form("raw")
        return dialog

    def save_picture(self) -> None:
        """Of the moment at which it is asked for, though video goes on while the name is chosen."""
        shown, inputs = self._pages.shown(), self._inputs()
        if shown and (out := self._ask_for_name("Save what you see", PICTURES)):
            self._write(out, lambda overwrite: tab_pictures.save_picture(shown, out, overwrite, inputs))

    def save_movie(self) -> None:
        drawing, source, inputs = self._viewer.drawing, self._review.source, self._inputs()
        frames = self._review.timeline.span
        if drawing is None:
            return
        video = source if source and source.is_video else None
        try:
            if video is None:
                tab_pictures.require_movement(drawing)
        except LfrigError as error:
            self.failed.emit(error)
            return
        if (out := self._ask_for_name("Save a movie of this tab", MOVIES)) is None:
            return

        def write(overwrite: bool) -> None:
            if video is None:
                movie = tab_pictures.in_a_loop(drawing)
                tab_pictures.save_movie(movie, out, overwrite, inputs, self.worker.progress)
                return
            with closing(video.reopened()) as own:
                movie = tab_pictures.over_time(own, frames, drawing)
                tab_pictures.save_movie(movie, out, overwrite, inputs, self.worker.progress)

        self._write(out, write)

    def _inputs(self) -> tuple[Path, ...]:
        return self._review.source.inputs if self._review.source else ()

    def _stem(self) -> Path:
        source = self._review.source
        if source and source.recording is not None:
            return source.recording.path.absolute().with_suffix("")
        return self._preferences.folder / (Path(source.name).stem if source else "live")

    def _ask_for_name(self, title: str, kinds: dict[str, str]) -> Path | None:
        proposed = f"{self._stem()}-{self._pages.name.lower()}{next(iter(kinds.values()))}"
        name, kind = QFileDialog.getSaveFileName(
            self._parent, title, proposed, ";;".join(kinds), options=QFileDialog.Option.DontConfirmOverwrite
        )
        if not name:
            return None
        return Path(name if Path(name).suffix[1:2].isalpha() else name + kinds[kind])

    def _export(self, source: Source, order: ExportOrder) -> None:
        def write(overwrite: bool) -> tuple[str, ...]:
            # With a handle of its own, so that the viewer may move on to another file.
            with closing(for_export(source, order.model)) as own:
                return export(
                    own,
                    order.out,
                    order.form,
                    frames=order.frames,
                    geometry=order.geometry,
                    style=order.style,
                    overwrite=overwrite,
                    progress=self.worker.progress,
                )

        self._write(order.out, write)

    def _write(self, out: Path, write: Write, overwrite: bool = False) -> None:
        def failed(error: BaseException) -> None:
            if overwrite or not isinstance(error, ExistsError):
                self.failed.emit(error)
                return
            buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
            text = f"{out} already exists. Replace it?"
            question = QMessageBox(QMessageBox.Icon.Question, "lfrig", text, buttons, self._parent)
            question.setTextFormat(Qt.TextFormat.PlainText)
            question.setDefaultButton(QMessageBox.StandardButton.No)
            question.accepted.connect(lambda: self._write(out, write, overwrite=True))
            open_once(question)

        self.worker.run(
            lambda: write(overwrite), lambda warnings: self.wrote.emit(out, warnings or ()), failed
        )
