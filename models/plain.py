"""Decoders as plain graphs, which need only an ONNX runtime."""

from importlib.util import find_spec
from typing import get_args

from lfrig.core.errors import LfrigError
from lfrig.lightfield.instrument import Bayer
from lfrig.models.card import GraphInput, ModelFile


def graph_input_for(bayer: str | None) -> GraphInput:
    """From the option `--bayer`: frames in colour without it, and grey ones for "none"."""
    if bayer is None:
        return GraphInput(sensor="colour")
    if bayer.lower() == "none":
        return GraphInput(sensor="grey")
    for layout in get_args(Bayer):
        if bayer.upper() == layout:
            return GraphInput(sensor=layout)
    raise LfrigError(f"--bayer takes {', '.join(get_args(Bayer))} or none, not {bayer}.")


def export_plain_graph(model: ModelFile, bayer: str | None) -> bytes:
    """For frames in colour, for mosaics of the layout `bayer`, or with "none" for grey frames."""
    wanted = graph_input_for(bayer)
    if own := model.card.graph_input:
        if bayer and wanted.sensor != own.sensor:
            raise LfrigError(
                f"{model.card.name} is an imported graph for {own.sensor} frames, and is exported as it is. "
                "Leave out --bayer."
            )
        return model.to_bytes()
    if not find_spec("torch"):
        raise LfrigError('Exporting needs PyTorch. Install it with `pip install ".[train]"`.')
    from lfrig.models.definition.tracing import plain_graph

    return bytes(plain_graph(model, wanted.sensor == "colour", wanted.bayer).SerializeToString())
