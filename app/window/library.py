"""The library: the files of the capture folder, to search and step through."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QListView, QMenu, QVBoxLayout, QWidget

from lfrig.app.window.library_rows import FileList, RowPainter
from lfrig.app.window.preferences import Preferences
from lfrig.app.window.widgets import ElidedLabel, having, row, tool
from lfrig.app.window.workers import Worker
from lfrig.storage.library import summarise_folder
from lfrig.storage.summary import FileSummary

SETTLE_MS = 300  # changes in a folder come in bursts


class Library(QWidget):
    open_wanted = Signal(object)  # a path
    compare_wanted = Signal(object)
    folder_wanted = Signal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.worker, self.files = Worker("library", self), FileList(self)
        self._summaries: list[FileSummary] = []
        self._open: Path | None = None
        self._outdated, self._held, self._waiting_steps = True, False, 0
        self.search = QLineEdit(placeholderText="Name, date, note or finding")
        self.list = having(QListView(uniformItemSizes=True), minimumWidth=240)
        self.list.setModel(self.files)
        self.list.setItemDelegate(RowPainter(self))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # or it would swallow the window's letter keys
        self.count = having(ElidedLabel(), enabled=False)
        previous = tool("chevron-up", partial(self.step, -1), "Previous file (Page Up)")
        following = tool("chevron-down", partial(self.step, 1), "Next file (Page Down)")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 0, 0)
        layout.setSpacing(3)
        layout.addLayout(row(self.search, previous, following, stretched=self.search))
        layout.addWidget(self.list, 1)
        folder = tool("folder-outline", self.folder_wanted.emit, "Choose the capture folder")
        layout.addLayout(row(self.count, folder, stretched=self.count))

        self._watcher = QFileSystemWatcher(self)
        self._settling = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._watcher.directoryChanged.connect(lambda _: self._settling.start())
        self._settling.timeout.connect(self.relist)
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(lambda: self._open_row(0))
        self.list.clicked.connect(lambda index: self._open_row(index.row()))
        self.list.customContextMenuRequested.connect(self._offer_menu)

    def relist(self) -> None:
        """Now if it is on show, and otherwise when it is next needed."""
        self._outdated = True
        if (self.isVisible() or self._waiting_steps) and not self._held:
            self._outdated, folder = False, self._preferences.folder.absolute()
            for watched in self._watcher.directories():
                self._watcher.removePath(watched)
            if folder.is_dir():
                self._watcher.addPath(str(folder))
            if not self._summaries:
                self.count.setText("Listing…")
            self.worker.run_latest(partial(summarise_folder, folder, self.worker.progress), self._show)

    def hold(self, held: bool) -> None:
        """During a recording the disk is left alone, and so is the file that is being written."""
        released, self._held = self._held and not held, held
        if released:
            self.relist()

    def mark_open(self, path: Path | None) -> None:
        self._open = path.absolute() if path else None
        self.list.setCurrentIndex(self.files.index(self.files.row_of(self._open)))

    def step(self, rows: int) -> None:
        """Open the file that many rows below the open one, among those that match the search."""
        if (self._outdated and not self._held) or self.worker.busy:
            self._waiting_steps += rows
            self.relist()
        else:
            here = self.files.row_of(self._open)
            self._open_row(here + rows if here >= 0 else 0)

    def shut_down(self) -> None:
        self._settling.stop()
        self.worker.close()
        self.files.worker.close()

    def showEvent(self, event: QShowEvent) -> None:
        self.search.setClearButtonEnabled(True)  # only now, since its icon takes 60 ms to load
        if self._outdated:
            self.relist()

    def _show(self, summaries: list[FileSummary]) -> None:
        if summaries != self._summaries or not summaries:
            self._summaries = summaries
            self._filter()
        if self._waiting_steps and not self.worker.busy:
            steps, self._waiting_steps = self._waiting_steps, 0
            self.step(steps)

    def _filter(self) -> None:
        total, query = len(self._summaries), self.search.text()
        self.files.show([summary for summary in self._summaries if summary.matches(query)])
        self.mark_open(self._open)
        share = f"{self.files.rowCount()} of " if query.strip() else ""
        self.count.setText(
            f"{share}{total} {'file' if total == 1 else 'files'} in {self._preferences.folder}"
        )

    def _open_row(self, number: int) -> None:
        if 0 <= number < self.files.rowCount():
            self.mark_open(path := self.files.summaries[number].path)
            self.open_wanted.emit(path)

    def _offer_menu(self, at: QPoint) -> None:
        if (number := self.list.indexAt(at).row()) < 0:
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        path = self.files.summaries[number].path
        menu.addAction("Open", partial(self._open_row, number))
        compare = menu.addAction("Compare with the open file", partial(self.compare_wanted.emit, path))
        compare.setEnabled(self._open is not None)
        menu.aboutToHide.connect(lambda: self.mark_open(self._open))
        menu.popup(self.list.viewport().mapToGlobal(at))
