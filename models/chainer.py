"""Convert the 2018 authors' release: three Chainer files of convolution weights."""

import math
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.formats.images import decoding
from lfrig.models.card import Card, ModelFile
from lfrig.models.graphs import stage_graph
from lfrig.models.recipe import PAPER_NOISE, Recipe

Convolution = tuple[Array, Array]  # its weights and its biases


def convert_release(folder: Path, name: str) -> ModelFile:
    """The model called `name`, from the `folder` that holds shot.npz, reconstruct.npz and vdsr.npz."""
    shot, widen, refine = (_layers(folder / f"{part}.npz") for part in ("shot", "reconstruct", "vdsr"))
    frames, views = shot[0][0].shape[:2]
    widths = [frames, *(len(kernel) for kernel, _ in widen + refine)]
    each_reads_the_last = [kernel.shape[1] for kernel, _ in widen + refine] == widths[:-1]
    both_give_the_views = widths[len(widen)] == widths[-1] == views
    if not (each_reads_the_last and both_give_the_views and math.isqrt(views) ** 2 == views):
        raise LfrigError(
            f"The layers in {folder} do not fit together. Take all three files from one model of the release."
        )
    # The release decodes the undivided sum of the views.
    widen[0] = widen[0][0] * views, widen[0][1]
    recipe = Recipe(network="paper", grid=math.isqrt(views), frames=frames, noise=(PAPER_NOISE, PAPER_NOISE))
    patterns = shot[0][0].reshape(frames, views).clip(0, 1).tolist()
    card = Card(
        name=name, recipes=[recipe], patterns=patterns, origin="Inagaki et al. 2018, the authors' release"
    )
    return paper_model(card, widen, refine)


def paper_model(card: Card, widen: list[Convolution], refine: list[Convolution]) -> ModelFile:
    """With the parameter names of `definition.networks.PaperNetwork`, so that it can be trained on."""
    nodes, weights, tensor, tentative = [], [], "paper.input", ""
    for part, layers, stride in (("widen", widen, 1), ("refine", refine, 2)):
        tentative = tensor
        for index, (kernel, bias) in enumerate(layers):
            layer = f"paper.{part}.{index * stride}"
            weights += [
                numpy_helper.from_array(kernel, f"{layer}.weight"),
                numpy_helper.from_array(bias, f"{layer}.bias"),
            ]
            nodes.append(
                helper.make_node(
                    "Conv",
                    [tensor, f"{layer}.weight", f"{layer}.bias"],
                    [layer],
                    pads=[kernel.shape[2] // 2] * 4,
                )
            )
            tensor = layer
            if part == "refine" and index < len(layers) - 1:
                tensor = f"{layer}.relu"
                nodes.append(helper.make_node("Relu", [layer], [tensor]))
    nodes.append(helper.make_node("Add", [tentative, tensor], ["paper.output"]))
    return ModelFile(
        card, stage_graph("paper", nodes, weights, helper.np_dtype_to_tensor_dtype(np.dtype(np.float32)))
    )


def _layers(path: Path) -> list[Convolution]:
    if not path.is_file():
        raise LfrigError(
            f"{path} is missing. Choose the release's folder with shot.npz, reconstruct.npz and vdsr.npz."
        )
    with decoding(path, "a Chainer file of convolutions"), np.load(path) as stored:
        names = sorted(key.removesuffix("/W") for key in stored if key.endswith("/W"))
        kernels = [stored[f"{name}/W"].astype(np.float32) for name in names]
        if {kernel.ndim for kernel in kernels} != {4}:
            raise ValueError(path)
        return [
            (kernel, stored.get(f"{name}/b", np.zeros(len(kernel))).astype(np.float32))
            for name, kernel in zip(names, kernels, strict=True)
        ]
