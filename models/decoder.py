"""Coded frames in, a light field out."""

from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from lfrig.lightfield.arrays import Array
from lfrig.lightfield.errors import LfrigError
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.models import layout, motion
from lfrig.models.card import ModelFile
from lfrig.models.evidence import Refinement
from lfrig.models.features import describe_motion, extract_features
from lfrig.models.render import Planes, central_image, render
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
        self._distinct = np.array(self.card.patterns, np.float32)

    @property
    def patterns(self) -> Array:
        """Float (N, V, V): the pattern of each input frame, in order."""
        return self.card.sequence_patterns

    @property
    def provider(self) -> str:
        """What really runs the network."""
        network = self._networks[0]
        return f"{'CUDA' if network.provider == CUDA else 'CPU'} {network.precision}"

    def decode(self, frames: ArrayLike, phase: int = 0) -> LightField:
        """Decode float (N, H, W[, 3]). With `phase=1` a dynamic decoder takes B, A, B."""
        checked = self._check(np.asarray(frames), phase)
        shape = (self.recipe.grid, self.recipe.grid, *checked.shape[1:])
        field = self._direct(checked, shape) if self.recipe.network == "paper" else self._warp(checked, phase, shape)
        field.provenance["decoder"] = f"{self.name} ({self.model.digest})"
        return field

    def _check(self, frames: Array, phase: int) -> Array:
        count = len(self.recipe.sequence)
        if frames.ndim not in (3, 4) or len(frames) != count or frames.shape[3:] not in ((), (3,)) or not frames.size:
            raise LfrigError(f"{self.name} decodes frames of shape ({count}, H, W) or ({count}, H, W, 3), not {frames.shape}.")
        if frames.dtype.kind != "f":
            raise LfrigError(f"Frames must be floats scaled to 0..1, not {frames.dtype} counts. Subtract black and scale them.")
        if frames.shape[1] * frames.shape[2] > MAX_PIXELS or max(frames.shape) > MAX_SIDE_PX:
            raise LfrigError(f"Frames may have {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE_PX} px a side. Crop them.")
        if phase not in self.recipe.phases:
            raise LfrigError(f"{self.name} has no phase {phase}: it takes its frames in the order of `patterns`.")
        frames = np.ascontiguousarray(frames, np.float32)
        if not np.isfinite(cv2.sumElems(frames.reshape(-1, frames.shape[-1] * frames.shape[-2]))[0]):
            raise LfrigError("The frames hold NaN or infinite values. Replace them before decoding.")
        return frames

    def _direct(self, frames: Array, shape: tuple[int, ...]) -> LightField:
        colours = np.moveaxis(frames.reshape(*frames.shape[:3], -1), -1, 0)
        views = np.stack([self._networks[0](colour, self.recipe.grid**2) for colour in colours])
        return ArrayField(np.moveaxis(views, 0, -1).reshape(shape))

    def _warp(self, frames: Array, phase: int, shape: tuple[int, ...]) -> LightField:
        if frames.ndim == 3:
            frames = np.repeat(frames[..., None], 3, axis=3)
        exposure = _exposure_gain(frames, self._distinct.mean())
        gains = np.float32(exposure) / self._distinct.mean(axis=1)
        shots, mismatch = motion.one_frame_per_pattern(frames, self.recipe.timing, phase, exposure)
        features, mean = extract_features(shots, gains)
        if self.recipe.timing != "still":
            describe_motion(features, phase, mismatch, gains[phase])
        planes = _run(self._networks[0], features, layout.LIVE_PLANES)
        flow_mix, residual_mix = self._mixes
        if self.recipe.network == "refined":
            level = np.stack(shots) * gains[:, None, None, None]
            refinement = Refinement(level, features, mean, planes, self._distinct, flow_mix, residual_mix)
            for _ in range(self.recipe.passes):
                refinement.add(_run(self._networks[1], refinement.evidence(), layout.REFINED_PLANES))
            planes = refinement.planes
        return WarpedField(shape, central_image(mean, planes), planes, flow_mix, residual_mix, 1 / exposure)

    @cached_property
    def _mixes(self) -> tuple[Array, Array]:
        return np.array(self.card.flow_mix, np.float32), np.array(self.card.residual_mix, np.float32)


def _run(network: Network, inputs: Array, planes: int) -> Planes:
    return Planes(network(inputs, 4 * planes), network.step, float(network.zero))


def _exposure_gain(frames: Array, transmittance: float) -> float:
    """The power of two that brings very dim or over-range frames to where 8 bits serve them well."""
    sample = frames[0, ::7, ::7] / transmittance
    peak = max(float(sample.max()), 1e-3)
    if 0.25 <= peak <= 1.3:
        return 1.0
    gain = 2.0 ** np.floor(np.log2(1 / peak))
    if gain > 1:
        gain = max(1.0, min(gain, 2.0 ** np.floor(np.log2(0.015 / max(estimate_noise(frames), 1e-5)))))
    return float(gain)


def estimate_noise(frames: Array) -> float:
    """A robust σ from the finest diagonal detail. Pixels two apart, since demosaicing ties neighbours."""
    if min(frames.shape[1:3]) < 3:
        return 0.0
    corners = [frames[:2, y : y - 2 or None : 5, x : x - 2 or None : 5] for y in (0, 2) for x in (0, 2)]
    detail = (corners[0] - corners[1] - corners[2] + corners[3]) / 2
    if len(frames) > 1:
        detail = (detail[0] - detail[1]) / 2**0.5
    return float(np.median(np.abs(detail)) / 0.6745)


class WarpedField(LightField):
    """A central image with flows and residuals, expanded only where it is looked at."""

    def __init__(self, shape: tuple[int, ...], image: Array, planes: Planes, flow_mix: Array, residual_mix: Array, gain: float) -> None:
        super().__init__(shape, "linear")
        self._image, self._compact, self._gain = image, planes, gain
        self._flow_mix, self._residual_mix = flow_mix, residual_mix * np.float32(layout.COLOUR_UNIT)

    def _planes(self, blend: Array, ys: range, xs: range, dtype: DTypeLike) -> Array:
        out = np.empty((len(blend), 3 if len(self.shape) == 5 else 1, len(ys), len(xs)), dtype)
        flow_mix, residual_mix = (np.einsum("pv,vab->pab", blend, mix) for mix in (self._flow_mix, self._residual_mix))
        render(self._image, self._compact, flow_mix, residual_mix, out, ys.start, xs.start, self._gain)
        return out
