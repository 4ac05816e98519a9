"""The shipped decoders, and finding one by name or by patterns."""

import functools
import os
from pathlib import Path

import numpy as np

from lfrig.lightfield.arrays import Array
from lfrig.lightfield.errors import LfrigError
from lfrig.models.card import Card, ModelFile
from lfrig.models.decoder import Decoder

WEIGHTS = Path(__file__).parent / "weights"


def shipped_names() -> list[str]:
    return sorted(path.stem for path in WEIGHTS.glob("*.onnx"))


@functools.cache
def shipped_model(name: str) -> ModelFile:
    return ModelFile.read(WEIGHTS / f"{name}.onnx")


@functools.cache
def _shipped_decoder(name: str) -> Decoder:
    return Decoder(shipped_model(name))


def load_decoder(model: "str | os.PathLike[str] | Decoder") -> Decoder:
    """A shipped decoder by name, or any lfrig .onnx file by path."""
    if isinstance(model, Decoder):
        return model
    if isinstance(model, str) and model in shipped_names():
        return _shipped_decoder(model)
    if not Path(model).is_file():
        raise LfrigError(f"There is no decoder {model}. Give an .onnx file or one of: {', '.join(shipped_names())}.")
    return Decoder(ModelFile.read(Path(model)))


def same_patterns(first: Array, second: Array) -> bool:
    return first.shape == second.shape and bool(np.allclose(first, second, atol=1e-4))


def installed_for(card: Card, live: bool) -> Decoder | None:
    """The best, or else the fastest, shipped decoder for the frames that `card` decodes."""
    matches = [
        name
        for name in shipped_names()
        if same_patterns(shipped_model(name).card.sequence_patterns, card.sequence_patterns)
        and shipped_model(name).card.recipe.timing == card.recipe.timing
    ]
    matches.sort(key=lambda name: (shipped_model(name).card.recipe.network == "live") != live)
    return load_decoder(matches[0]) if matches else None


def live_partner(decoder: Decoder) -> Decoder:
    """A fast decoder for the same frames. Every refined model holds one, as its first stage."""
    return Decoder(decoder.model.first_stage()) if decoder.recipe.network == "refined" else decoder
