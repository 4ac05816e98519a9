"""Opening and exporting, from the window."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox

from lfrig.app.window.exporting import ExportDialog
from lfrig.app.window.workers import Worker
from lfrig.core.errors import AmbiguousError, ExistsError
from lfrig.lightfield.formats.writers import Look
from lfrig.storage.export import export
from lfrig.storage.sources import Source, open_source

if TYPE_CHECKING:
    from lfrig.app.window.main import MainWindow

OPENABLE = "Light fields (*.h5 *.hdf5 *.npy *.mat *.png *.tif *.tiff);;All files (*)"


class Files(QObject):
    def __init__(self, window: "MainWindow") -> None:
        super().__init__(window)
        self._window = window
        self.opener, self.exporter = Worker("open", self), Worker("export", self)

    def choose_file(self) -> None:
        if name := QFileDialog.getOpenFileName(
            self._window, "Open", str(self._window.preferences.folder), OPENABLE
        )[0]:
            self.open(Path(name))

    def choose_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(
            self._window, "Open a folder of views", str(self._window.preferences.folder)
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
            self._window.preferences.remember(path)
            self._window.show_source(source)

        def failed(error: BaseException) -> None:
            if not isinstance(error, AmbiguousError):
                self._window.report(error)
                return
            question = QInputDialog(self._window)
            question.setWindowTitle(path.name)
            question.setLabelText(error.question)
            question.setComboBoxItems(list(error.choices))
            question.textValueSelected.connect(
                lambda text: self.open(path, **options | {error.option: error.choices[text]})
            )
            question.open()

        self.opener.run(job, opened, failed)

    def export(self) -> ExportDialog | None:
        window = self._window
        field, source = window.viewer.subject.field, window.review.source
        if source is None:
            if field is None:
                return None
            source = Source.of_field(field, "live view")
        state = window.viewer.state
        style = (
            Look(state.brightness, state.pixel((field.height, field.width)), state.aperture_steps(field))
            if field
            else Look(state.brightness)
        )
        dialog = ExportDialog(source, window.review.timeline.value(), window.preferences.folder, window)
        dialog.accepted.connect(
            lambda: self._write(
                source, Path(dialog.path.text()).expanduser(), dialog.form, dialog.frames, style
            )
        )
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()
        return dialog

    def _write(
        self, source: Source, out: Path, form: str, frames: slice, style: Look, overwrite: bool = False
    ) -> None:
        def job() -> None:
            # With a handle of its own, so that the viewer may move on to another file.
            with closing(source.reopened()) as own:
                export(
                    own,
                    out,
                    form,
                    frames=frames,
                    look=style,
                    overwrite=overwrite,
                    progress=self.exporter.progress,
                )

        def failed(error: BaseException) -> None:
            if not isinstance(error, ExistsError):
                self._window.report(error)
                return
            buttons = QMessageBox.StandardButton.Yes | QMessageBox.StandardButton.No
            question = QMessageBox(
                QMessageBox.Icon.Question,
                "Export",
                f"{out} already exists. Replace it?",
                buttons,
                self._window,
            )
            question.setTextFormat(Qt.TextFormat.PlainText)
            question.setDefaultButton(QMessageBox.StandardButton.No)
            question.accepted.connect(lambda: self._write(source, out, form, frames, style, True))
            question.open()

        self.exporter.run(job, lambda _: self._window.say(f"Wrote {out}"), failed)
