"""The side panel: the rig's controls, and on a tab of its own the open file."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QTabWidget, QWidget

RIG, FILE = 0, 1


class SidePanel(QTabWidget):
    def __init__(self, controls: QWidget, facts: QWidget) -> None:
        super().__init__(documentMode=True)
        for widget, title in ((controls, "Rig"), (facts, "File")):
            scroller = QScrollArea(widgetResizable=True)
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
            scroller.setWidget(widget)
            self.addTab(scroller, title)
        self.setMinimumWidth(controls.minimumSizeHint().width() + 16)  # with room for a scroll bar
        self.offer_file(False)

    def offer_file(self, is_open: bool, in_front: bool = False) -> None:
        self.setTabEnabled(FILE, is_open)
        if in_front or not is_open:
            self.setCurrentIndex(FILE if is_open else RIG)
