"""The middle of the window: the viewer, align mode or a comparison."""

from PySide6.QtWidgets import QStackedWidget

from lfrig.app.window.aligning import AlignPage
from lfrig.app.window.comparing import ComparePage
from lfrig.app.window.drawing import Drawing
from lfrig.app.window.viewer import Viewer
from lfrig.storage.sources import Source


class Pages(QStackedWidget):
    def __init__(self, viewer: Viewer, align: AlignPage, compare: ComparePage) -> None:
        super().__init__()
        self.viewer, self.align, self.compare = viewer, align, compare
        self._aligning = False
        for page in (viewer, align, compare):
            self.addWidget(page)

    @property
    def name(self) -> str:
        """Of the page on show, or of the viewer's tab."""
        if self.currentWidget() is self.viewer:
            return self.viewer.state.mode
        return "Align" if self.currentWidget() is self.align else "Compare"

    def shown(self) -> list[Drawing]:
        """From left to right."""
        if self.currentWidget() is self.compare:
            return self.compare.shown
        drawing = self.viewer.drawing if self.currentWidget() is self.viewer else self.align.view.drawing
        return [drawing] if drawing else []

    def set_aligning(self, aligning: bool) -> None:
        self._aligning = aligning
        self._turn()

    def set_comparing(self, source: Source | None, index: int = 0) -> None:
        """From that frame of `source`. None ends it."""
        self.compare.set_first(source, index)
        self._turn()

    def show_tab(self, index: int) -> None:
        """Of a comparison, if that is on show, and otherwise of the viewer."""
        page = self.compare if self.currentWidget() is self.compare else self.viewer
        page.tabs.setCurrentIndex(index)

    def recentre(self) -> None:
        self.viewer.recentre()
        self.align.view.fit()
        self.compare.recentre()

    def shut_down(self) -> None:
        self.viewer.shut_down()
        self.align.view.worker.close()
        self.compare.shut_down()

    def _turn(self) -> None:
        others = self.align if self._aligning else self.viewer
        self.setCurrentWidget(self.compare if self.compare.first else others)
