"""Coded frames in, a light field out."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from lfrig.core.arguments import as_array, as_number, as_whole, require_type, wrong_argument
from lfrig.core.arrays import Array, Floats
from lfrig.core.errors import LfrigError
from lfrig.core.inference import CPU, CUDA
from lfrig.lightfield.depth.coded import CodedFrames
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.models.accelerated import Accelerated
from lfrig.models.card import ModelFile
from lfrig.models.imported import ImportedGraph
from lfrig.models.kernels.depth import coded_frames
from lfrig.models.kernels.motion import block_means
from lfrig.models.kernels.pipeline import Pipeline
from lfrig.models.limits import MAX_PIXELS, MAX_SIDE_PX
from lfrig.models.runtime import Precision, best_provider

SHRINKING_STEPS = (2, 4, 8)


class Decoder:
    """Trained networks together with the aperture patterns that they were trained for.

    Use `lfrig.load_decoder` to get one.

    Args:
        model: The contents of a model file.
        precision: Runs it on the processor, in "int8" or "float32". By default it runs on CUDA where that
            works, and otherwise on the processor in eight bits.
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
    def on_gpu(self) -> bool:
        """Whether CUDA really runs the decoder."""
        if isinstance(self._pipeline, ImportedGraph):
            return self._pipeline.on_gpu
        return self._accelerated is not None and self._accelerated.works()

    @property
    def provider(self) -> str:
        """What really runs the decoder, such as "CPU int8"."""
        if isinstance(self._pipeline, ImportedGraph):
            return f"{'CUDA' if self.on_gpu else 'CPU'}, as imported"
        return "CUDA float32" if self.on_gpu else f"CPU {self._precision}"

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
        floats = self._as_floats(frames, len(self.recipe.sequence))
        phase, leak = as_whole("phase", phase), as_number("leak", leak)
        if phase not in self.recipe.phases:
            raise LfrigError(
                f"{self.name} has no phase {phase}: it takes its frames in the order of `patterns`."
            )
        if not (bayer is None or (isinstance(bayer, str) and bayer in get_args(Bayer))):
            raise wrong_argument("bayer", f"one of {', '.join(get_args(Bayer))}, or None", bayer)
        if bayer and floats[0].ndim == 3:
            raise LfrigError(
                "The frames are in colour already. Leave out `bayer`, or give (N, H, W) mosaics."
            )
        coded = self._coded(floats, phase, leak)
        shape = (self.recipe.grid, self.recipe.grid, *floats[0].shape, *((3,) if bayer else ()))
        field = self._accelerated.decode(floats, phase, bayer, leak, shape) if self._accelerated else None
        if field is None:
            field = self._pipeline.decode(floats, phase, bayer, leak, shape)
        return self._labelled(field, coded)

    def decode_shrunk(self, frames: Array | Sequence[Array], step: int, *, leak: float = 0.0) -> LightField:
        """A quick preview from shrunk frames of one instant. Its disparities are in their pixels.

        Args:
            frames: One for each distinct pattern, in colour or grey, in the units of `decode`.
            step: Each of their pixels is the mean of a square of the sensor's with this side: 2, 4 or 8.
            leak: As for `decode`.
        """
        floats = self._as_floats(frames, self.recipe.frames)
        step, leak = as_whole("step", step), as_number("leak", leak)
        if step not in SHRINKING_STEPS:
            raise wrong_argument("step", "2, 4 or 8", step)
        in_sequence = [floats[pattern] for pattern in self.recipe.sequence]
        if isinstance(self._pipeline, ImportedGraph) or "coarse" not in self.card.passes:
            return self.decode(in_sequence, leak=leak)
        coded = self._coded(in_sequence, 0, leak)
        shape = (self.recipe.grid, self.recipe.grid, *floats[0].shape)
        return self._labelled(self._pipeline.decode_shrunk(floats, step, leak, shape), coded)

    def _labelled(self, field: LightField, coded: CodedFrames) -> LightField:
        field.coded = coded
        field.provenance["decoder"] = f"{self.name} ({self.model.digest})"
        field.covered_px = None if self.model.imported else self.recipe.disparity_px
        return field

    def _coded(self, frames: list[Floats], phase: int, leak: float) -> CodedFrames:
        """One pass over the frames both checks them and keeps what `disparity()` may need of them."""
        blocks = [block_means(frame) for frame in frames]
        if not all(np.isfinite(means).all() for means in blocks):
            raise LfrigError("The frames hold NaN or infinite values. Replace them before decoding.")
        return coded_frames(self.model, blocks, phase, leak)

    def _as_floats(self, given: Array | Sequence[Array], count: int) -> list[Floats]:
        parts = given if isinstance(given, list | tuple) else np.atleast_1d(as_array("frames", given))
        frames = [as_array("frames", frame) for frame in parts]
        shapes = {frame.shape for frame in frames}
        shape = next(iter(shapes), ())
        is_picture = len(shape) >= 2 and shape[2:] in ((), (3,)) and 0 not in shape
        if len(frames) != count or len(shapes) > 1 or not is_picture:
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
        return [np.require(frame, np.float32, ["C", "W"]) for frame in frames]
