"""Choosing the decoder of a file."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QWidget

from lfrig.models.catalog import load_model
from lfrig.storage.conditions import ModelChoice
from lfrig.storage.sources import Source

OTHER = "Other .onnx file…"
DEFAULT = "The best that fits"


def ask_for_decoder(parent: QWidget) -> str:
    """Its path, or nothing."""
    return QFileDialog.getOpenFileName(parent, "Choose a decoder", "", "lfrig models (*.onnx)")[0]


class NarrowBox(QComboBox):
    """Its longest entry does not set the width of its panel."""

    def __init__(self) -> None:
        super().__init__(minimumContentsLength=10)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)


def takes_a_decoder(source: Source) -> bool:
    return source.recording is not None and source.recording.kind != "pinholes"


class DecoderBox(NarrowBox):
    chosen = Signal(object)  # a ModelChoice, or None for the file's default

    def __init__(self) -> None:
        super().__init__()
        self._choices: list[ModelChoice | None] = [None]
        self._settled = 0
        self.activated.connect(self._choose)

    @property
    def model_choice(self) -> ModelChoice | None:
        return self._choices[self._settled]

    def offer(self, source: Source) -> None:
        """Those that fit it, with its present one selected."""
        names = source.decoders()
        self._choices, self._settled = [None, *names], 0
        self.clear()
        self.addItems([DEFAULT, *names, OTHER])
        if source.model is not None:
            card = load_model(source.model).card
            if card.shipped and card.name in names:
                self._settle(1 + names.index(card.name))
            else:
                self._add(card.name, source.model)

    def _add(self, name: str, model: ModelChoice) -> None:
        self.insertItem(len(self._choices), name)
        self._choices.append(model)
        self._settle(len(self._choices) - 1)

    def _settle(self, index: int) -> None:
        self._settled = index
        self.setCurrentIndex(index)

    def _choose(self, index: int) -> None:
        if index < len(self._choices):
            self._settle(index)
        elif path := ask_for_decoder(self):
            self._add(Path(path).name, path)
        else:
            self._settle(self._settled)
            return
        self.chosen.emit(self.model_choice)
