"""The shipped decoders, and finding one by name or by patterns.

`Decoder` is imported only where one is made, so that reading a model's card needs no ONNX Runtime.
"""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lfrig.core.arguments import as_path
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.models.card import Card, ModelFile

if TYPE_CHECKING:
    from lfrig.models.decoder import Decoder

WEIGHTS = Path(__file__).parent / "weights"
# The digests of the shipped models of format 2, whose cards did not yet say that they were shipped.
SHIPPED_FORMAT_2 = frozenset(
    {"5c2b0c6d", "c9a0d85c", "d4be4203", "fb69e5e2", "8fb33ecf", "e997041e", "ea952c7a", "4331a11b"}
)


@functools.cache
def shipped_names() -> list[str]:
    return sorted(path.stem for path in WEIGHTS.glob("*.onnx"))


@functools.cache
def shipped_model(name: str) -> ModelFile:
    return ModelFile.read(WEIGHTS / f"{name}.onnx")


@functools.cache
def _shipped_decoder(name: str) -> "Decoder":
    return _new_decoder(shipped_model(name))


def _new_decoder(model: ModelFile) -> "Decoder":
    from lfrig.models.decoder import Decoder

    return Decoder(model)


def _as_decoder(model: object) -> "Decoder | None":
    if isinstance(model, str | os.PathLike):
        return None
    from lfrig.models.decoder import Decoder

    return model if isinstance(model, Decoder) else None


def load_model(model: "str | os.PathLike[str] | Decoder") -> ModelFile:
    """Read a model's file, without preparing it to decode.

    Args:
        model: As for `load_decoder`.
    """
    if decoder := _as_decoder(model):
        return decoder.model
    path = as_path("model", model)
    if model in shipped_names():
        return shipped_model(str(model))
    if not path.is_file():
        raise LfrigError(
            f"There is no decoder {model}. Give an .onnx file or one of: {', '.join(shipped_names())}."
        )
    return ModelFile.read(path)


def load_decoder(model: "str | os.PathLike[str] | Decoder") -> "Decoder":
    """Load a decoder. A shipped one is loaded only once, however often it is asked for.

    Args:
        model: The name of a shipped decoder, or the path of an lfrig .onnx file. A `Decoder` is returned
            as it is.
    """
    if decoder := _as_decoder(model):
        return decoder
    file = load_model(model)
    return _shipped_decoder(str(model)) if model in shipped_names() else _new_decoder(file)


def same_patterns(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool(np.allclose(first, second, atol=1e-4))


def installed_name(model: ModelFile, live: bool) -> str | None:
    """The shipped model that supersedes `model`: the best one, or if `live` the fastest.

    A user's own model is never superseded.
    """
    card = model.card
    if card.runnable and not (card.shipped or model.digest in SHIPPED_FORMAT_2):
        return None
    family = card.name.removesuffix("-live")
    relatives = [f"{family}-live", family] if live else [family]
    same_speed = [name for name in shipped_names() if name.endswith("-live") == live]
    for name in [*relatives, *same_speed, *shipped_names()]:
        if name in shipped_names() and _takes_same_frames(shipped_model(name).card, card):
            return name
    return None


def _takes_same_frames(one: Card, other: Card) -> bool:
    same_timing = one.recipe.timing == other.recipe.timing
    return same_timing and same_patterns(one.distinct_patterns, other.distinct_patterns)


def installed_for(model: ModelFile, live: bool) -> "Decoder | None":
    """The decoder of `installed_name`, or if `live` its `live_partner`."""
    name = installed_name(model, live)
    if name is None:
        return None
    return live_partner(name) if live else load_decoder(name)


def live_partner(model: "str | os.PathLike[str] | Decoder") -> "Decoder":
    """A fast decoder for the same frames. Every refined model holds one, as its first stage."""
    file = load_model(model)
    return _new_decoder(file.first_stage()) if file.card.recipe.network == "refined" else load_decoder(model)
