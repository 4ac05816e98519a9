"""Between files and the views: which one is open, by which decoder, and what it is compared with."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from lfrig.app.window.facts import FileFacts
from lfrig.app.window.lens import LensDialog
from lfrig.app.window.library import Library
from lfrig.app.window.opening import Opener
from lfrig.app.window.pages import Pages
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.review import Review
from lfrig.app.window.widgets import open_once
from lfrig.lightfield.geometry import Geometry
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.sources import Source

if TYPE_CHECKING:
    from lfrig.app.window.outcome_view import StoredCalibrationDialog


class Browser(QObject):
    source_shown = Signal(object)  # None for the camera

    def __init__(
        self,
        parent: QWidget,
        *,
        preferences: Preferences,
        pages: Pages,
        review: Review,
        library: Library,
        facts: FileFacts,
    ) -> None:
        super().__init__(parent)
        self._parent, self._preferences = parent, preferences
        self._pages, self._review, self._library, self._facts = pages, review, library, facts
        self.opener = Opener(parent)
        self.opener.opened.connect(self.show_source)
        self.opener.reopened.connect(self._replace_source)
        self.opener.failed.connect(self._show_facts)  # so that they do not name what failed to open
        review.subject_ready.connect(pages.viewer.show_subject)
        review.timeline.valueChanged.connect(pages.compare.show_frame)
        library.open_wanted.connect(self.open)
        library.compare_wanted.connect(self.compare_with)
        facts.decoder.chosen.connect(self._choose_decoder)
        facts.lens.clicked.connect(self.describe_lens)
        facts.calibration.clicked.connect(self.show_calibration)

    @property
    def source(self) -> Source | None:
        return self._review.source

    @property
    def path(self) -> Path | None:
        return self.source.inputs[0] if self.source and self.source.inputs else None

    def open(self, path: Path) -> None:
        self.opener.open(path)

    def choose_file(self) -> None:
        self.opener.choose_file(self._preferences.folder)

    def choose_folder(self) -> None:
        self.opener.choose_folder(self._preferences.folder)

    def show_source(self, source: Source | None) -> None:
        """A file, or with None the camera."""
        self.opener.abandon()
        self._pages.set_comparing(None)
        self._pages.viewer.expect_another_scene()
        self._review.show_source(source)
        self._show_facts()
        if self.path:
            self._preferences.remember(self.path)
        self.source_shown.emit(source)

    def toggle_compare(self) -> None:
        starts = self._pages.compare.first is None
        self._pages.set_comparing(self.source if starts else None, self._review.timeline.value())

    def compare_with(self, path: Path) -> None:
        if self.source:
            self._pages.set_comparing(self.source, self._review.timeline.value())
            self._pages.compare.opener.open(path)

    def describe_lens(self) -> LensDialog | None:
        def chosen(geometry: Geometry) -> None:
            if self.source:
                self._replace_source(self.source.with_geometry(geometry))

        if (field := self._pages.viewer.subject.field) is None:
            return None
        purpose = "The lens as it was for this file, for viewing and exporting. The file is not changed."
        dialog = LensDialog(purpose, field.geometry, field.covered_px, field.grid, self._parent)
        dialog.chosen.connect(chosen)
        return open_once(dialog)

    def show_calibration(self) -> "StoredCalibrationDialog | None":
        from lfrig.app.window.outcome_view import StoredCalibrationDialog  # its plots are slow to import

        if self.source is None or self.source.recording is None:
            return None
        calibration = self.source.recording.context.calibration
        return open_once(StoredCalibrationDialog(calibration, self._parent))

    def _choose_decoder(self, model: ModelChoice | None) -> None:
        if self.source:
            self.opener.reopen(self.source, model)

    def _replace_source(self, source: Source) -> None:
        if self._pages.compare.first:
            self._pages.set_comparing(source, self._review.timeline.value())
        self._review.show_source(source, same_file=True)
        self._show_facts()

    def _show_facts(self) -> None:
        self._library.mark_open(self.path)
        if self.source:
            self._facts.show_source(self.source)
