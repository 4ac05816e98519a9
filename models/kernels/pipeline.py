"""Run a model's solvers in the order that `definition.decoder` defines."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic, red_site
from lfrig.models import layout
from lfrig.models.card import ModelFile
from lfrig.models.exposure import exposure_gain, peak_level, without_leak
from lfrig.models.kernels import shots as shooting
from lfrig.models.kernels.evidence import Refinement
from lfrig.models.kernels.features import extract_features
from lfrig.models.kernels.fields import BlendedField, TwinnedField, WarpedField
from lfrig.models.kernels.motion import block_means
from lfrig.models.kernels.planes import NO_PRIOR, Planes, as_prior
from lfrig.models.kernels.render import Mixes, Warp, central_image
from lfrig.models.kernels.shots import Shots
from lfrig.models.layout import LAYOUTS, SolverName, stage_name
from lfrig.models.runtime import Network, Precision

Shape = tuple[int, ...]  # of a light field


class Solver:
    def __init__(self, model: ModelFile, name: SolverName, precision: Precision) -> None:
        self._model, self._name, self._precision = model, name, precision
        self.channels, self.passes = LAYOUTS[name], model.card.passes[name]
        stored = model.card.mixes[self.channels.mixes]
        residuals = (layout.REFINED_PLANES if self.passes else layout.LIVE_PLANES) - layout.FIRST_RESIDUAL
        residual = np.array(stored.residual, np.float32)[..., :residuals] * np.float32(layout.COLOUR_UNIT)
        taps = np.array(stored.deblurring, np.float32) if stored.deblurring else None
        self.mixes = Mixes(np.array(stored.flow, np.float32), residual, taps)

    def estimate(self, shots: Shots, prior: Floats = NO_PRIOR) -> tuple[Planes, Bytes]:
        """The live network's planes, and the features that it read."""
        features, contrast = extract_features(shots, prior, self.channels, self.mixes)
        cells = self._live(features, 4 * self.channels.live_outputs)
        steps, zero = self._live.steps, float(self._live.zero)
        return Planes(cells, contrast, steps, zero, prior, self.channels.retreat), features

    def solve(self, shots: Shots, prior: Floats = NO_PRIOR) -> Planes:
        planes, features = self.estimate(shots, prior)
        if not self.passes:
            return planes
        refinement = Refinement(
            shots, self.channels, features, planes, self._model.card.passed_patterns, self.mixes
        )
        for _ in range(self.passes):
            change = self._refiner(refinement.evidence(), 4 * layout.REFINED_PLANES)
            refinement.add(Planes(change, planes.contrast, self._refiner.steps, float(self._refiner.zero)))
        return refinement.planes

    def field(
        self,
        shots: Shots,
        prior: Floats,
        shape: Shape,
        gain: float,
        corner: tuple[int, int] = (0, 0),
    ) -> WarpedField:
        planes = self.solve(shots, prior)
        warp = Warp(central_image(shots, planes), planes, self.mixes.flow, self.mixes.residual)
        return WarpedField(shape, warp, 1 / gain, self.channels.in_pyramid, corner)

    # Loaded at first use, since most programs need only one of a model's two ways.
    @cached_property
    def _live(self) -> Network:
        return Network(self._model, stage_name(self._name, "live"), self._precision)

    @cached_property
    def _refiner(self) -> Network:
        return Network(self._model, stage_name(self._name, "refiner"), self._precision)


class Pipeline:
    def __init__(self, model: ModelFile, precision: Precision) -> None:
        self._recipe, self._means = model.card.recipe, model.card.passed_patterns.mean(axis=1)
        self._solvers = {name: Solver(model, name, precision) for name in model.card.passes}
        self._paper = Network(model, "paper", precision) if self._recipe.network == "paper" else None

    def decode(
        self, frames: Sequence[Floats], phase: int, bayer: Bayer | None, leak: float, shape: Shape
    ) -> LightField:
        peak = peak_level(frames, self._means.mean())
        if frames[0].ndim == 2 and "mosaic" in self._solvers:
            return self._from_sensor(frames, phase, bayer, leak, exposure_gain(frames, max(peak, 1)), shape)
        if bayer:
            frames = [demosaic(frame, bayer) for frame in frames]
        if self._paper:
            return self._by_the_paper(self._paper, frames, leak, shape)
        if frames[0].ndim == 2:
            frames = [np.dstack([frame] * 3) for frame in frames]
        return self._from_colour(frames, phase, leak, exposure_gain(frames, peak), shape)

    def decode_shrunk(self, frames: Sequence[Floats], step: int, leak: float, shape: Shape) -> LightField:
        """By the levels of the pyramid up to the one that is `step` times smaller than the sensor."""
        gain = exposure_gain(frames, max(peak_level(frames, self._means.mean()), 1))
        if frames[0].ndim == 2:
            frames = [cv2.merge([frame] * 3) for frame in frames]
        mixing = shooting.unit_mixing(self._means, gain, leak)
        roots = shooting.colour_roots(shooting.colour_frames(frames, mixing, "still", 0, gain))
        *coarser, finest = shooting.coarse_levels(roots, layout.COARSE_LEVELS - step.bit_length() + 2)
        prior = NO_PRIOR
        for level in coarser:
            prior = as_prior(self._solvers["coarse"].solve(level, prior))
        return self._solvers["coarse"].field(finest, prior, shape, gain)

    def _from_sensor(
        self,
        frames: Sequence[Floats],
        phase: int,
        bayer: Bayer | None,
        leak: float,
        gain: float,
        shape: Shape,
    ) -> LightField:
        top, left = red_site(bayer) if bayer else (0, 0)
        below, beside = shooting.shortfalls((shape[2] + top, shape[3] + left), "mosaic")
        padded: list[Array] = [
            cv2.copyMakeBorder(frame, top, below, left, beside, cv2.BORDER_REFLECT_101) for frame in frames
        ]
        mixing = shooting.unit_mixing(self._means, gain, leak)
        mono, refined = bayer is None, bool(self._solvers["mosaic"].passes)
        flow = None
        if self._recipe.timing == "v-shape":
            flow = shooting.sensor_flow(block_means(padded[0]), block_means(padded[2]), gain)
        shots = shooting.sensor_shots(padded, mixing, self._recipe.timing, phase, gain, mono, refined, flow)
        return self._pyramid(shots, shape, gain, (top, left))

    def _pyramid(
        self,
        shots: Shots,
        shape: Shape,
        gain: float,
        corner: tuple[int, int] = (0, 0),
    ) -> LightField:
        prior = NO_PRIOR
        for level in shooting.coarse_levels(shots.halved):
            prior = as_prior(self._solvers["coarse"].solve(level, prior))
        return self._solvers["mosaic"].field(shots, prior, shape, gain, corner)

    def _from_colour(
        self, frames: Sequence[Floats], phase: int, leak: float, gain: float, shape: Shape
    ) -> LightField:
        mixing = shooting.unit_mixing(self._means, gain, leak)
        given = shooting.colour_frames(frames, mixing, self._recipe.timing, phase, gain)
        if "mosaic" not in self._solvers:
            return self._colour_field(given, shape, gain)
        roots = shooting.colour_roots(given)
        if "colour" not in self._solvers:
            return self._pyramid(shooting.sampled_shots(roots), shape, gain)
        near, share = self._colour_field(given, shape, gain), self._deep_share(roots)
        return (
            BlendedField(near, self._pyramid(shooting.sampled_shots(roots), shape, gain), share)
            if share.any()
            else near
        )

    def _colour_field(self, given: shooting.ColourFrames, shape: Shape, gain: float) -> LightField:
        solver = self._solvers["colour"]
        field = solver.field(shooting.colour_shots(given), NO_PRIOR, shape, gain)
        if not (self._recipe.twin and self._recipe.network == "refined"):
            return field
        corner = (layout.TWIN_SHIFT_PX, layout.TWIN_SHIFT_PX)
        return TwinnedField(
            field, solver.field(shooting.colour_shots(given.negative()), NO_PRIOR, shape, gain, corner)
        )

    def _deep_share(self, roots: Floats) -> Array:
        prior = NO_PRIOR
        for level in shooting.coarse_levels(shooting.halve(shooting.halve(roots)), layout.COARSE_LEVELS - 1):
            prior = as_prior(self._solvers["coarse"].estimate(level, prior)[0])
        disparity = 2 * prior[layout.FIRST_FLOW]
        size = np.abs(cv2.blur(disparity, (layout.DEPTH_LOOK_PX,) * 2, borderType=cv2.BORDER_REPLICATE))
        low, high = layout.COLOUR_HANDOVER_PX
        share: Array = np.clip((size - low) / (high - low), 0, 1)
        return cv2.resize(share, None, fx=4, fy=4)

    def _by_the_paper(
        self, network: Network, frames: Sequence[Floats], leak: float, shape: Shape
    ) -> LightField:
        clean = without_leak(frames, leak, self._recipe.frames)
        colours = clean.reshape(*clean.shape[:3], -1).transpose(3, 1, 2, 0)
        views = np.stack([network(colour, self._recipe.grid**2) for colour in colours])
        return ArrayField(views.transpose(3, 1, 2, 0).reshape(shape))
