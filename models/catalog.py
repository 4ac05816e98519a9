"""The shipped decoders, and finding one by name or by patterns."""

import functools
import os
from pathlib import Path

import numpy as np

from lfrig.core.arguments import as_path
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.models.card import ModelFile
from lfrig.models.decoder import Decoder

WEIGHTS = Path(__file__).parent / "weights"
# The digests of the shipped models of format 2, whose cards did not yet say that they were shipped.
SHIPPED_FORMAT_2 = frozenset(
    {"5c2b0c6d", "c9a0d85c", "d4be4203", "fb69e5e2", "8fb33ecf", "e997041e", "ea952c7a", "4331a11b"}
)


def shipped_names() -> list[str]:
    return sorted(path.stem for path in WEIGHTS.glob("*.onnx"))


@functools.cache
def shipped_model(name: str) -> ModelFile:
    return ModelFile.read(WEIGHTS / f"{name}.onnx")


@functools.cache
def _shipped_decoder(name: str) -> Decoder:
    return Decoder(shipped_model(name))


def load_model(model: "str | os.PathLike[str] | Decoder") -> ModelFile:
    if isinstance(model, Decoder):
        return model.model
    path = as_path("model", model)
    if model in shipped_names():
        return shipped_model(str(model))
    if not path.is_file():
        raise LfrigError(
            f"There is no decoder {model}. Give an .onnx file or one of: {', '.join(shipped_names())}."
        )
    return ModelFile.read(path)


def load_decoder(model: "str | os.PathLike[str] | Decoder") -> Decoder:
    """A shipped decoder by name, or any lfrig .onnx file by path. A `Decoder` is returned as it is."""
    if isinstance(model, Decoder):
        return model
    file = load_model(model)
    return _shipped_decoder(str(model)) if model in shipped_names() else Decoder(file)


def same_patterns(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool(np.allclose(first, second, atol=1e-4))


def installed_for(model: ModelFile, live: bool) -> Decoder | None:
    """The best, or the fastest, shipped decoder that supersedes `model`. A user's own is never superseded."""
    card = model.card
    if card.runnable and not (card.shipped or model.digest in SHIPPED_FORMAT_2):
        return None
    family = card.name.removesuffix("-live")
    preferred = [f"{family}-live", family] if live else [family]
    for name in sorted(
        shipped_names(),
        key=lambda name: (preferred.index(name) if name in preferred else 2, name.endswith("-live") != live),
    ):
        other = shipped_model(name).card
        if other.recipe.timing == card.recipe.timing and same_patterns(
            other.distinct_patterns, card.distinct_patterns
        ):
            return live_partner(name) if live else load_decoder(name)
    return None


def live_partner(model: "str | os.PathLike[str] | Decoder") -> Decoder:
    """A fast decoder for the same frames. Every refined model holds one, as its first stage."""
    file = load_model(model)
    return Decoder(file.first_stage()) if file.card.recipe.network == "refined" else load_decoder(model)
