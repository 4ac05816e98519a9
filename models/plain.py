"""Decoders as plain graphs, which need only an ONNX runtime."""

from importlib.util import find_spec
from typing import cast, get_args

from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import Bayer
from lfrig.models.card import ModelFile


def export_plain_graph(model: ModelFile, bayer: str | None) -> bytes:
    """For frames in colour, for mosaics of the layout `bayer`, or with "none" for grey frames."""
    layout = bayer and bayer.upper()
    if layout not in (None, "NONE", *get_args(Bayer)):
        raise LfrigError(f"--bayer takes {', '.join(get_args(Bayer))} or none, not {bayer}.")
    if not find_spec("torch"):
        raise LfrigError('Exporting needs PyTorch. Install it with `pip install ".[train]"`.')
    from lfrig.models.definition.tracing import plain_graph

    graph = plain_graph(model, layout is None, None if layout == "NONE" else cast(Bayer | None, layout))
    return bytes(graph.SerializeToString())
