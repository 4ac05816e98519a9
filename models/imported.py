"""Run a plain graph that a user brought, on whichever frames the camera gives."""

from collections.abc import Sequence

import numpy as np
import onnx

from lfrig.core.arrays import Array, Floats
from lfrig.core.cores import CORES
from lfrig.core.errors import LfrigError
from lfrig.core.inference import CUDA, open_session
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic, red_site, to_mosaic
from lfrig.models.card import ModelFile
from lfrig.models.exposure import without_leak


class ImportedGraph:
    """Converts frames to the kind that the graph takes, and checks what it gives.

    Args:
        model: One that `lfrig models import` made.
        provider: ONNX Runtime's, to run it on.
    """

    def __init__(self, model: ModelFile, provider: str) -> None:
        assert model.imported and model.card.graph_input
        self._name, self._recipe, self._input = model.card.name, model.card.recipe, model.card.graph_input
        phase = next((item for item in model.graph.input if item.name == "phase"), None)
        self._phase_type = phase.type.tensor_type if phase else None
        try:
            self._session = open_session(model.imported.SerializeToString(), provider, CORES)
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise LfrigError(f"ONNX Runtime does not load the graph of {self._name}: {error}") from None
        self.on_gpu: bool = self._session.get_providers()[0] == CUDA

    def decode(
        self, frames: Sequence[Floats], phase: int, bayer: Bayer | None, leak: float, shape: tuple[int, ...]
    ) -> LightField:
        clean = without_leak(frames, leak, self._recipe.frames)
        if self._input.bayer:
            views = self._from_mosaics(clean, phase, bayer, self._input.bayer)
        else:
            pictures = np.stack([demosaic(frame, bayer) for frame in clean]) if bayer else clean
            views = self._from_pictures(pictures, phase)
        return ArrayField(views if len(shape) == 5 else views.mean(axis=-1))

    def _from_mosaics(self, frames: Array, phase: int, bayer: Bayer | None, wanted: Bayer) -> Array:
        """Grey frames are the mosaics of a grey scene. Another layout starts a pixel earlier."""
        if frames.ndim == 4:
            return self._padded(to_mosaic(frames, wanted), phase)
        top, left = np.not_equal(red_site(bayer or wanted), red_site(wanted)).astype(int)
        return self._padded(frames, phase, top, left)

    def _from_pictures(self, frames: Array, phase: int) -> Array:
        if self._input.sensor == "colour":
            return self._padded(frames if frames.ndim == 4 else np.stack([frames] * 3, axis=-1), phase)
        if frames.ndim == 3:
            return self._padded(frames, phase)
        return np.stack([self._padded(frames[..., colour], phase).mean(axis=-1) for colour in range(3)], -1)

    def _padded(self, frames: Array, phase: int, top: int = 0, left: int = 0) -> Array:
        height, width, multiple = *frames.shape[1:3], self._input.multiple_px
        margins = [(0, 0), (top, -(top + height) % multiple), (left, -(left + width) % multiple), (0, 0)]
        views = self._run(np.pad(frames, margins[: frames.ndim], "reflect"), phase)
        return views[:, :, top : top + height, left : left + width]

    def _run(self, frames: Array, phase: int) -> Array:
        inputs = {"frames": frames}
        if declared := self._phase_type:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
            inputs["phase"] = np.full((1,) * len(declared.shape.dim), phase, dtype)
        try:
            views: Array = self._session.run(["views"], inputs)[0]
        except Exception as error:
            raise LfrigError(f"{self._name} fails on `frames` of {frames.shape}: {error}") from None
        expected = (self._recipe.grid, self._recipe.grid, *frames.shape[1:3], 3)
        if views.shape != expected:
            raise LfrigError(
                f"{self._name} gives `views` of {views.shape} for `frames` of {frames.shape}. "
                f"With {self._recipe.grid}×{self._recipe.grid} patterns they must be {expected}."
            )
        if not np.isfinite(views.sum()):
            raise LfrigError(f"{self._name} gives `views` with NaN or infinite values.")
        return views
