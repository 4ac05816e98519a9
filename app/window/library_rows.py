"""The library's rows. A thumbnail is made only once its row is on the screen."""

from collections import OrderedDict
from functools import partial
from pathlib import Path

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from lfrig.app.window import theme
from lfrig.app.window.widgets import pixmap, plain_tip
from lfrig.app.window.workers import Worker
from lfrig.core.arrays import Array
from lfrig.core.findings import any_spoiled, sentences
from lfrig.storage.summary import FileSummary
from lfrig.storage.thumbnails import thumbnail

Index = QModelIndex | QPersistentModelIndex
THUMBNAIL = QSize(88, 66)
KEPT_THUMBNAILS = 500
WAITING_THUMBNAILS = 40  # more than fit on a screen; rows that were scrolled past drop out
PADDING_PX = 4


def lines_for(summary: FileSummary) -> list[str]:
    """The name; the date and the exposure; the note, or else what it is; and the kinds of its findings."""
    exposure = "" if summary.exposure_ms is None else f"{summary.exposure_ms:.4g} ms"
    what = f"{summary.frames} frames" if summary.kind == "recording" else summary.kind
    return [
        summary.path.name,
        " · ".join(filter(None, (summary.date, exposure))),
        " ".join(summary.note.split()) or what,
        ", ".join(dict.fromkeys(finding.kind for finding in summary.findings)),
    ]


class FileList(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.worker = Worker("thumbnails", self)
        self.summaries: list[FileSummary] = []
        self._thumbnails: OrderedDict[FileSummary, QPixmap] = OrderedDict()
        self._wanted: list[FileSummary] = []

    def show(self, summaries: list[FileSummary]) -> None:
        self.beginResetModel()
        self.summaries = summaries
        self.endResetModel()

    def row_of(self, path: Path | None) -> int:
        """−1 if it is not listed."""
        return next((number for number, each in enumerate(self.summaries) if each.path == path), -1)

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.summaries)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> object:
        summary = self.summaries[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return "\n".join(lines_for(summary))
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip(" ".join((summary.note, *sentences(summary.findings))).strip() or summary.kind)
        return None

    def thumbnail(self, summary: FileSummary) -> QPixmap | None:
        """None until it is ready, and empty for a file that has no picture."""
        if summary not in self._thumbnails and summary not in self._wanted:
            self._wanted = [*self._wanted[-WAITING_THUMBNAILS:], summary]
            self._make_next()
        return self._thumbnails.get(summary)

    def _make_next(self) -> None:
        if self._wanted and not self.worker.busy:
            summary = self._wanted[0]
            job = partial(thumbnail, summary.path, 2 * THUMBNAIL.width())
            self.worker.run(job, partial(self._keep, summary), lambda error: self._keep(summary, None))

    def _keep(self, summary: FileSummary, pixels: Array | None) -> None:
        doubled = THUMBNAIL * 2  # for dense screens
        self._thumbnails[summary] = (
            QPixmap() if pixels is None else pixmap(pixels, doubled.width(), doubled.height())
        )
        if len(self._thumbnails) > KEPT_THUMBNAILS:
            self._thumbnails.popitem(last=False)
        self._wanted = [each for each in self._wanted if each != summary]
        if (number := self.row_of(summary.path)) >= 0:
            self.dataChanged.emit(self.index(number), self.index(number))
        self._make_next()


class RowPainter(QStyledItemDelegate):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._play = theme.icon("play-circle", "#ffffff")

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, max(THUMBNAIL.height(), 4 * option.fontMetrics.height()) + 2 * PADDING_PX)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        files = index.model()
        assert isinstance(files, FileList)
        summary, room = files.summaries[index.row()], option.rect
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            shade = QColor(theme.ACCENT)
            shade.setAlpha(80)
            painter.fillRect(room, shade)
        frame = QRect(
            room.left() + PADDING_PX, room.top() + PADDING_PX, THUMBNAIL.width(), THUMBNAIL.height()
        )
        painter.fillRect(frame, QColor(theme.BACKDROP))
        if picture := files.thumbnail(summary):
            fitted = QRect(frame.topLeft(), picture.size() / 2)
            fitted.moveCenter(frame.center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawPixmap(fitted, picture)
        if summary.kind == "recording":
            self._play.paint(painter, frame.left() + 2, frame.bottom() - 19, 18, 18)
        ink = option.palette.color(QPalette.ColorRole.Text)
        warning = QColor(theme.RED if any_spoiled(summary.findings) else theme.ORANGE)
        line = QRect(
            frame.right() + 8, frame.top(), room.right() - frame.right() - 10, option.fontMetrics.height()
        )
        for number, text in enumerate(lines_for(summary)):
            font = QFont(option.font)
            font.setBold(number == 0)
            font.setPointSizeF(font.pointSizeF() * (1 if number == 0 else 0.9))
            painter.setFont(font)
            painter.setPen((ink, QColor(theme.ICON), ink, warning)[number])
            elide = Qt.TextElideMode.ElideMiddle if number == 0 else Qt.TextElideMode.ElideRight
            painter.drawText(line, painter.fontMetrics().elidedText(text, elide, line.width()))
            line.translate(0, line.height())
        painter.restore()
