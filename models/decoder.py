"""Coded frames in, a light field out."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from lfrig.core.arguments import as_array, as_number, as_whole, require_type, wrong_argument
from lfrig.core.arrays import Array, Floats
from lfrig.core.errors import LfrigError
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.models.accelerated import Accelerated
from lfrig.models.card import ModelFile
from lfrig.models.imported import ImportedGraph
from lfrig.models.kernels.depth import coded_frames
from lfrig.models.kernels.pipeline import Pipeline
from lfrig.models.runtime import CPU, CUDA, Precision, best_provider

MAX_PIXELS = 70_000_000
MAX_SIDE_PX = 16_384


class Decoder:
    """Trained networks together with the aperture patterns that they were trained for.

    `lfrig.load_decoder` makes one. A `precision` keeps it on the processor; by default it runs there in
    eight bits, or on CUDA where that works.
    """

    def __init__(self, model: ModelFile, precision: Precision | None = None) -> None:
        require_type("model", model, ModelFile, "a model; `lfrig.load_decoder` takes names and paths")
        if not model.card.runnable:
            raise LfrigError(
                f"{model.card.name} is a model of format 1, which no longer runs. "
                "Train one for its patterns: `lfrig train --from` that file, with `--patterns fixed`."
            )
        self.model, self.card, self.name = model, model.card, model.card.name
        self.recipe = model.card.recipe
        self._precision: Precision = precision or ("int8" if model.card.ranges else "float32")
        provider = CPU if precision else best_provider()
        self._accelerated: Accelerated | None = None
        self._pipeline: Pipeline | ImportedGraph
        if model.imported:
            self._pipeline = ImportedGraph(model, provider)
        else:
            self._pipeline = Pipeline(model, self._precision)
            self._accelerated = Accelerated(model, CUDA, self._pipeline) if provider == CUDA else None

    @property
    def patterns(self) -> Array:
        """Float (N, V, V): the pattern of each input frame, in order."""
        return self.card.sequence_patterns

    @property
    def provider(self) -> str:
        """What really runs the decoder."""
        if isinstance(self._pipeline, ImportedGraph):
            return f"{'CUDA' if self._pipeline.on_gpu else 'CPU'}, as imported"
        return "CUDA float32" if self._accelerated and self._accelerated.works() else f"CPU {self._precision}"

    def decode(
        self,
        frames: Array | Sequence[Array],
        phase: int = 0,
        bayer: Bayer | None = None,
        *,
        leak: float = 0.0,
    ) -> LightField:
        """The light field that the frames were taken of.

        Args:
            frames: Floats in the order of `patterns`: (N, H, W, 3) in colour, or (N, H, W).
            phase: 1 gives a dynamic decoder B, A, B in place of A, B, A.
            bayer: The layout, such as "RGGB", of frames that are mosaics. The views are then in colour.
            leak: The share of the mean frame that came through black. It is taken off after motion is
                undone, since before that it would leave a ghost of whatever moved.
        """
        checked, phase, leak = self._checked(frames), as_whole("phase", phase), as_number("leak", leak)
        if phase not in self.recipe.phases:
            raise LfrigError(
                f"{self.name} has no phase {phase}: it takes its frames in the order of `patterns`."
            )
        if not (bayer is None or (isinstance(bayer, str) and bayer in get_args(Bayer))):
            raise wrong_argument("bayer", f"one of {', '.join(get_args(Bayer))}, or None", bayer)
        if bayer and checked[0].ndim == 3:
            raise LfrigError(
                "The frames are in colour already. Leave out `bayer`, or give (N, H, W) mosaics."
            )
        shape = (self.recipe.grid, self.recipe.grid, *checked[0].shape, *((3,) if bayer else ()))
        field = self._accelerated.decode(checked, phase, bayer, leak, shape) if self._accelerated else None
        if field is None:
            field = self._pipeline.decode(checked, phase, bayer, leak, shape)
        field.coded = coded_frames(self.model, checked, phase, leak)
        field.provenance["decoder"] = f"{self.name} ({self.model.digest})"
        field.covered_px = None if self.model.imported else self.recipe.disparity_px
        return field

    def _checked(self, given: Array | Sequence[Array]) -> list[Floats]:
        parts = given if isinstance(given, list | tuple) else np.atleast_1d(as_array("frames", given))
        frames = [as_array("frames", frame) for frame in parts]
        count, shapes = len(self.recipe.sequence), {frame.shape for frame in frames}
        shape = next(iter(shapes), ())
        if (
            len(frames) != count
            or len(shapes) > 1
            or len(shape) < 2
            or shape[2:] not in ((), (3,))
            or 0 in shape
        ):
            raise LfrigError(
                f"{self.name} decodes {count} frames of one shape, (H, W) or (H, W, 3), not {len(frames)} "
                f"of {' and '.join(map(str, shapes))}."
            )
        if any(frame.dtype.kind != "f" for frame in frames):
            raise LfrigError(
                f"Frames must be floats scaled to 0..1, not {frames[0].dtype} counts. "
                "Subtract black and scale them."
            )
        if shape[0] * shape[1] > MAX_PIXELS or max(shape) > MAX_SIDE_PX:
            raise LfrigError(
                f"Frames may have {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE_PX} px a side. Crop them."
            )
        floats = [np.require(frame, np.float32, ["C", "W"]) for frame in frames]
        if not all(np.isfinite(frame).all() for frame in floats):
            raise LfrigError("The frames hold NaN or infinite values. Replace them before decoding.")
        return floats
