"""The labels that give the rig's state, and the bars for warnings, errors and questions."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from lfrig.app.window import theme
from lfrig.app.window.widgets import button, having, plain_label

Chip = tuple[str, str]  # text and colour


def _paint(widget: QWidget, style: str) -> None:
    if widget.styleSheet() != style:
        widget.setStyleSheet(style)


class Chips(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._labels = [QLabel(textFormat=Qt.TextFormat.PlainText) for _ in range(6)]
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 6, 0)
        layout.addStretch()
        for label in self._labels:
            layout.addWidget(label, 0, Qt.AlignmentFlag.AlignVCenter)

    @property
    def texts(self) -> list[str]:
        return [label.text() for label in self._labels if not label.isHidden()]

    def display(self, chips: Sequence[Chip]) -> None:
        for index, label in enumerate(self._labels):
            label.setVisible(index < len(chips))
            if index < len(chips):
                label.setText(chips[index][0])
                _paint(
                    label,
                    f"background: {chips[index][1]}; color: white; font-size: 17px; font-weight: bold; "
                    "padding: 6px 10px; border-radius: 5px",
                )


class Notices(QWidget):
    """Warnings last as long as their cause. An error or a question stays until it is dealt with."""

    def __init__(self) -> None:
        super().__init__()
        self.error, self.warning = plain_label(), plain_label()
        self.error.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._error_row = having(QFrame(), objectName="error", visible=False)
        row = QHBoxLayout(self._error_row)
        row.setContentsMargins(8, 4, 4, 4)
        row.addWidget(self.error, 1)
        row.addWidget(button("Dismiss", lambda: self.show_error("")))
        self._error_row.setStyleSheet(
            f"#error {{ background: {theme.ALARM}; border-radius: 4px }} QLabel "
            f"{{ color: white; font-size: 15px }}"
        )
        self.warning.setStyleSheet(
            f"background: {theme.CAUTION}; color: white; font-size: 15px; "
            "padding: 6px 8px; border-radius: 4px"
        )
        self.warning.hide()
        self.question, self.answers = plain_label(), list[QPushButton]()
        self._question_row = having(QFrame(), objectName="question", visible=False)
        self._question_row.setStyleSheet(
            f"#question {{ background: {theme.NEUTRAL}; border-radius: 4px }} "
            "QLabel { color: white; font-size: 15px }"
        )
        self._asking = QHBoxLayout(self._question_row)
        self._asking.setContentsMargins(8, 4, 4, 4)
        self._asking.addWidget(self.question, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 2, 6, 2)
        layout.setSpacing(3)
        layout.addWidget(self._error_row)
        layout.addWidget(self._question_row)
        layout.addWidget(self.warning)

    def ask(self, question: str, answers: Mapping[str, Callable[[], object]]) -> None:
        """In place of the last question. An empty one takes that away."""

        def answered(act: Callable[[], object]) -> None:
            self.ask("", {})
            act()

        for old in self.answers:
            old.hide()
            old.deleteLater()
        self.answers = [button(text, partial(answered, act)) for text, act in answers.items()]
        for answer in self.answers:
            self._asking.addWidget(answer)
        self.question.setText(question)
        self._question_row.setVisible(bool(question))

    def show_error(self, text: str) -> None:
        self.error.setText(text)
        self._error_row.setVisible(bool(text))

    def show_warnings(self, warnings: Sequence[str]) -> None:
        self.warning.setText("\n".join(dict.fromkeys(warnings)))
        self.warning.setVisible(bool(warnings))
