"""The live decoders' graphs as they are shipped, so that running them needs no torch.

Their networks' weights are left out, since the model file has them.
"""

import zipfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from lfrig.models.card import ModelFile

FOLDER = Path(__file__).parent / "stand_ins"
_PARTS = ("decoding.onnx", "drawing.onnx")


def stand_in_path(model: ModelFile) -> Path:
    """Where the graphs of exactly these weights would be."""
    return FOLDER / f"{model.digest}.zip"


def write_stand_in(model: ModelFile) -> None:
    """Trace the graphs for RGGB mosaics. It needs torch."""
    from lfrig.models.definition.tracing import split_graphs

    name_of = {values: name for name, values in _weights(model).items()}
    FOLDER.mkdir(exist_ok=True)
    with zipfile.ZipFile(stand_in_path(model), "w") as archive:
        for part, graph in zip(_PARTS, split_graphs(model, False, "RGGB"), strict=True):
            for node in graph.graph.node:
                node.ClearField("name")
            for tensor in graph.graph.initializer:
                if tensor.raw_data in name_of:
                    tensor.doc_string, tensor.raw_data = name_of[tensor.raw_data], b""
            # Without a date, so that the same graphs give the same file.
            archive.writestr(zipfile.ZipInfo(part), graph.SerializeToString(), zipfile.ZIP_DEFLATED)


def read_stand_in(model: ModelFile) -> list[onnx.ModelProto]:
    """The graph that decodes and the one that draws, with their weights."""
    with zipfile.ZipFile(stand_in_path(model)) as archive:
        graphs = [onnx.load_model_from_string(archive.read(part)) for part in _PARTS]
    weights = _weights(model)
    for graph in graphs:
        for tensor in graph.graph.initializer:
            if tensor.doc_string:
                tensor.raw_data = weights[tensor.doc_string]
    return graphs


def _weights(model: ModelFile) -> dict[str, bytes]:
    """As float32, by their names in the model file."""
    return {
        tensor.name: numpy_helper.to_array(tensor).astype(np.float32).tobytes()
        for tensor in model.graph.initializer
    }
