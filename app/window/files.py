"""Opening and exporting, from the window."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from lfrig.app.window.exporting import ExportDialog
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.viewer import Viewer
from lfrig.app.window.widgets import open_once
from lfrig.app.window.workers import Worker
from lfrig.core.errors import AmbiguousError, ExistsError
from lfrig.lightfield.formats.writers import PictureStyle
from lfrig.storage.export import export
from lfrig.storage.sources import Source, open_source

OPENABLE = (
    "Light fields (*.h5 *.hdf5 *.npy *.mat *.png *.tif *.tiff *.jpg *.ppm *.pgm *.bmp *.webp);;All files (*)"
)


class Files(QObject):
    opened = Signal(object)  # a Source
    wrote = Signal(object, object)  # the path, and the export's warnings
    failed = Signal(object)

    def __init__(self, parent: QWidget, preferences: Preferences, viewer: Viewer, review: Review) -> None:
        super().__init__(parent)
        self._parent, self._preferences, self._viewer, self._review = parent, preferences, viewer, review
        self.opener, self.exporter = Worker("open", self), Worker("export", self)

    def choose_file(self) -> None:
        if name := QFileDialog.getOpenFileName(self._parent, "Open", str(self._preferences.folder), OPENABLE)[
            0
        ]:
            self.open(Path(name))

    def choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(
            self._parent, "Open a folder of views", str(self._preferences.folder)
        ):
            self.open(Path(name))

    def open(self, path: Path, **options: Any) -> None:
        def job() -> Source:
            with ExitStack() as cancelled:
                self.opener.progress("Opening", 0, 0)
                source = cancelled.enter_context(closing(open_source(path, **options)))
                self.opener.progress("Opening", 0, 0)
                cancelled.pop_all()
            return source

        def opened(source: Source) -> None:
            self._preferences.remember(path)
            self.opened.emit(source)

        def failed(error: BaseException) -> None:
            if not isinstance(error, AmbiguousError):
                self.failed.emit(error)
                return
            question = QInputDialog(self._parent)
            question.setWindowTitle(path.name)
            question.setLabelText(error.question)
            question.setComboBoxItems(list(error.choices))
            question.textValueSelected.connect(
                lambda text: self.open(path, **options | {error.option: error.choices[text]})
            )
            open_once(question)

        self.opener.run(job, opened, failed)

    def export(self) -> ExportDialog | None:
        field, source = self._viewer.subject.field, self._review.source
        if source is None:
            if field is None:
                return None
            source = Source.of_field(field, "live view")
        state = self._viewer.state
        style = (
            PictureStyle(
                state.brightness, state.pixel((field.height, field.width)), state.aperture_steps(field)
            )
            if field
            else PictureStyle(state.brightness)
        )
        dialog = ExportDialog(source, self._review.timeline.value(), self._preferences.folder, self._parent)
        dialog.accepted.connect(
            lambda: self._write(
                source, Path(dialog.path.text()).expanduser(), dialog.form, dialog.frames, style
            )
        )
        return open_once(dialog)

    def _write(
        self,
        source: Source,
        out: Path,
        form: str,
        frames: slice,
        style: PictureStyle,
        overwrite: bool = False,
    ) -> None:
        def job() -> tuple[str, ...]:
            # With a handle of its own, so that the viewer may move on to another file.
            with closing(source.reopened()) as own:
                return export(
                    own,
                    out,
                    form,
                    frames=frames,
                    style=style,
                    overwrite=overwrite,
                    progress=self.exporter.progress,
                )

        def failed(error: BaseException) -> None:
            if not isinstance(error, ExistsError):
                self.failed.emit(error)
                return
            buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
            question = QMessageBox(
                QMessageBox.Icon.Question,
                "Export",
                f"{out} already exists. Replace it?",
                buttons,
                self._parent,
            )
            question.setTextFormat(Qt.TextFormat.PlainText)
            question.setDefaultButton(QMessageBox.StandardButton.No)
            question.accepted.connect(lambda: self._write(source, out, form, frames, style, True))
            open_once(question)

        self.exporter.run(job, lambda warnings: self.wrote.emit(out, warnings), failed)
