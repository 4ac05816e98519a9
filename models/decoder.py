"""Coded frames in, a light field out."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic
from lfrig.models import layout, motion
from lfrig.models.card import ModelFile
from lfrig.models.evidence import Refinement
from lfrig.models.features import describe_motion, extract_features, require_finite
from lfrig.models.fields import TWIN_SHIFT_PX, TwinnedField, WarpedField, twin_frame
from lfrig.models.levelling import level
from lfrig.models.render import Planes, Warp, central_image
from lfrig.models.runtime import CUDA, Network, Precision

MAX_PIXELS = 70_000_000
MAX_SIDE_PX = 16_384


class Decoder:
    """A trained network together with the aperture patterns that it was trained for."""

    def __init__(self, model: ModelFile, precision: Precision | None = None) -> None:
        self.model, self.card, self.name = model, model.card, model.card.name
        self.recipe = model.card.recipe
        stages = {"live": ["live"], "refined": ["live", "refiner"], "paper": ["paper"]}[self.recipe.network]
        self._networks = [Network(model, stage, precision) for stage in stages]
        self._distinct = self.card.passed_patterns

    @property
    def patterns(self) -> Array:
        """Float (N, V, V): the pattern of each input frame, in order."""
        return self.card.sequence_patterns

    @property
    def provider(self) -> str:
        """What really runs the network."""
        network = self._networks[0]
        return f"{'CUDA' if network.provider == CUDA else 'CPU'} {network.precision}"

    def decode(
        self,
        frames: Array | Sequence[Array],
        phase: int = 0,
        bayer: Bayer | None = None,
        *,
        leak: float = 0.0,
    ) -> LightField:
        """Decode float (N, H, W[, 3]). With `phase=1` a dynamic decoder takes B, A, B.

        `leak` is the share of the mean frame that came through black. It is taken off after motion is
        undone, since before that it would leave a ghost of whatever moved.
        """
        checked = self._check(frames, phase)
        if bayer:
            checked = [demosaic(frame, bayer) for frame in checked]
        shape = (self.recipe.grid, self.recipe.grid, *checked[0].shape)
        if self.recipe.network == "paper":
            field = self._direct(
                np.stack(checked) - np.float32(leak / 2) * (checked[0] + checked[len(checked) > 1]), shape
            )
        else:
            field = self._warp(checked, phase, leak, shape)
        field.provenance["decoder"] = f"{self.name} ({self.model.digest})"
        return field

    def _check(self, given: Array | Sequence[Array], phase: int) -> list[Array]:
        frames = [
            np.asarray(frame) for frame in (np.atleast_1d(given) if isinstance(given, np.ndarray) else given)
        ]
        count = len(self.recipe.sequence)
        shapes = {frame.shape for frame in frames}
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
        if phase not in self.recipe.phases:
            raise LfrigError(
                f"{self.name} has no phase {phase}: it takes its frames in the order of `patterns`."
            )
        return [np.require(frame, np.float32, ["C", "W"]) for frame in frames]

    def _direct(self, frames: Array, shape: tuple[int, ...]) -> LightField:
        require_finite(frames)
        colours = np.moveaxis(frames.reshape(*frames.shape[:3], -1), -1, 0)
        views = np.stack([self._networks[0](colour, self.recipe.grid**2) for colour in colours])
        return ArrayField(np.moveaxis(views, 0, -1).reshape(shape))

    def _warp(self, frames: list[Array], phase: int, leak: float, shape: tuple[int, ...]) -> LightField:
        if frames[0].ndim == 2:
            frames = [cv2.merge([frame] * 3) for frame in frames]
        exposure = _exposure_gain(frames, self._distinct.mean())
        shots, mismatch = motion.one_frame_per_pattern(frames, self.recipe.timing, phase, exposure)
        field = self._solve(shots, mismatch, phase, leak, exposure, shape)
        if self.recipe.network == "live" or not self.recipe.twin:
            return field
        whites = self._distinct.mean(axis=1) / exposure
        whites += leak / (1 - leak) * whites.mean()
        twins = tuple(twin_frame(shot, white) for shot, white in zip(shots, whites, strict=True))
        mismatch = None if mismatch is None else -np.pad(mismatch, (TWIN_SHIFT_PX, 0))
        return TwinnedField(field, self._solve(twins, mismatch, phase, leak, exposure, shape))

    def _solve(
        self,
        shots: tuple[Array, ...],
        mismatch: Array | None,
        phase: int,
        leak: float,
        exposure: float,
        shape: tuple[int, ...],
    ) -> WarpedField:
        # Row k takes the leak off frame k and brings it to unit brightness.
        gains = exposure / self._distinct.mean(axis=1)
        mixing = np.asarray(gains[:, None] * (np.eye(len(shots)) - leak / len(shots)), np.float32)
        features, mean = extract_features(shots, mixing)
        if self.recipe.timing != "still":
            describe_motion(features, phase, mismatch, float(gains[phase]))
        contrast = level(features) if self.card.levelled else np.ones(features.shape[1:], np.float32)

        def run(network: Network, inputs: Array, planes: int) -> Planes:
            return Planes(network(inputs, 4 * planes), contrast, network.steps, float(network.zero))

        planes = run(self._networks[0], features, layout.LIVE_PLANES)
        if self.recipe.network == "refined":
            refinement = Refinement(shots, mixing, features, mean, planes, self._distinct, *self._mixes)
            for _ in range(self.recipe.passes):
                refinement.add(run(self._networks[1], refinement.evidence(), layout.REFINED_PLANES))
            planes = refinement.planes
        return WarpedField(shape, Warp(central_image(mean, planes), planes, *self._mixes), 1 / exposure)

    @cached_property
    def _mixes(self) -> tuple[Array, Array]:
        residual_mix = np.array(self.card.residual_mix, np.float32) * np.float32(layout.COLOUR_UNIT)
        return np.array(self.card.flow_mix, np.float32), residual_mix


def _exposure_gain(frames: Sequence[Array], transmittance: float) -> float:
    """The power of two that brings very dim or over-range frames to where 8 bits serve them well."""
    sample = frames[0][::11, ::11]
    require_finite(sample)
    peak = max(float(sample.max() / transmittance), 1e-3)
    if 0.25 <= peak <= 1.3:
        return 1.0
    gain = 2.0 ** np.floor(np.log2(1 / peak))
    if gain > 1:
        gain = max(1.0, min(gain, 2.0 ** np.floor(np.log2(0.015 / max(estimate_noise(frames), 1e-5)))))
    return float(gain)


def estimate_noise(frames: Sequence[Array]) -> float:
    """A robust σ from the finest diagonal detail. Pixels two apart, since demosaicing ties neighbours."""
    if min(frames[0].shape[:2]) < 3:
        return 0.0
    step = max(1, min(frames[0].shape[:2]) // 100) | 1
    a, b, c, d = (
        np.stack([frame[y : y - 2 or None : step, x : x - 2 or None : step] for frame in frames[:2]])
        for y in (0, 2)
        for x in (0, 2)
    )
    detail = (a - b - c + d) / 2
    if len(frames) > 1:
        detail = (detail[0] - detail[1]) / 2**0.5
    return float(np.median(np.abs(detail)) / 0.6745)
