"""Run a model's solvers in the order that `definition.decoder` defines."""

from collections.abc import Sequence

import cv2
import numpy as np

from lfrig.core.arrays import Floats
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import demosaic, red_site
from lfrig.models import layout
from lfrig.models.card import ModelFile
from lfrig.models.exposure import exposure_gain, peak_level, without_leak
from lfrig.models.kernels import tiled_shots
from lfrig.models.kernels.fields import BlendedField, TwinnedField, WarpedField
from lfrig.models.kernels.network.session import StageSession
from lfrig.models.kernels.planes import NO_PRIOR
from lfrig.models.kernels.shots import (
    ColourFrames,
    SolverInputs,
    coarse_levels,
    colour_frames,
    colour_roots,
    unit_mixing,
)
from lfrig.models.kernels.shrinking import in_colour
from lfrig.models.kernels.solver import KernelSolver
from lfrig.models.kernels.tiled_shots import SensorFrames, TiledShots
from lfrig.models.runtime import Precision

Shape = tuple[int, ...]  # of a light field


class Pipeline:
    """A model on the processor. Its methods take the arguments of `Decoder`'s, once they are checked."""

    def __init__(self, model: ModelFile, precision: Precision) -> None:
        self._recipe, self._means = model.card.recipe, model.card.passed_patterns.mean(axis=1)
        self._solvers = {name: KernelSolver(model, name, precision) for name in model.card.passes}
        self._paper = StageSession(model, "paper", precision) if self._recipe.network == "paper" else None

    def decode(
        self, frames: Sequence[Floats], phase: int, bayer: Bayer | None, leak: float, shape: Shape
    ) -> LightField:
        if frames[0].ndim == 2 and "mosaic" in self._solvers:
            return self._from_sensor(frames, phase, bayer, leak, shape)
        peak = peak_level(frames, self._means.mean())
        if bayer:
            frames = [demosaic(frame, bayer) for frame in frames]
        if self._paper:
            return self._by_the_paper(self._paper, frames, leak, shape)
        frames = [in_colour(frame) for frame in frames]
        gain = exposure_gain(frames, peak)
        given = colour_frames(frames, unit_mixing(self._means, gain, leak), self._recipe.timing, phase, gain)
        return self._from_colour(given, shape, gain)

    def decode_shrunk(self, frames: Sequence[Floats], step: int, leak: float, shape: Shape) -> LightField:
        """By the levels of the pyramid up to the one that is `step` times smaller than the sensor."""
        solver, gain = self._solvers["coarse"], self._sensor_gain(frames)
        frames = [in_colour(frame) for frame in frames]
        roots = colour_roots(colour_frames(frames, unit_mixing(self._means, gain, leak), "still", 0, gain))
        *coarser, finest = _levels_from(roots, step)
        warp = solver.warp(tiled_shots.of_level(finest, solver.tiling), self._prior(coarser))
        return WarpedField(shape, warp, gain, rooted=True)

    def _sensor_gain(self, frames: Sequence[Floats]) -> float:
        """The root serves dim frames well, so only those over the range are scaled."""
        return exposure_gain(frames, max(peak_level(frames, self._means.mean()), 1))

    def _from_sensor(
        self, frames: Sequence[Floats], phase: int, bayer: Bayer | None, leak: float, shape: Shape
    ) -> LightField:
        solver, gain = self._solvers["mosaic"], self._sensor_gain(frames)
        given = SensorFrames(
            frames,
            corner=red_site(bayer or "RGGB"),
            mixing=unit_mixing(self._means, gain, leak),
            timing=self._recipe.timing,
            phase=phase,
            gain=gain,
            mono=bayer is None,
        )
        shots = tiled_shots.of_sensor(given, solver.tiling, refined=solver.passes > 0)
        return self._by_the_pyramid(shots, shape, gain, given.corner)

    def _from_colour(self, given: ColourFrames, shape: Shape, gain: float) -> LightField:
        if "mosaic" not in self._solvers:
            return self._by_the_colour_solver(given, shape, gain)
        sampled, quarter = tiled_shots.sampled_from_colour(given, self._solvers["mosaic"].tiling)
        if "colour" not in self._solvers:
            return self._by_the_pyramid(sampled, shape, gain)
        share = self._deep_share(quarter)
        deep = self._by_the_pyramid(sampled, shape, gain) if share.any() else None
        del sampled, quarter  # the colour solver can use their memory
        near = self._by_the_colour_solver(given, shape, gain)
        return BlendedField(near, deep, np.asarray(cv2.resize(share, None, fx=4, fy=4))) if deep else near

    def _by_the_pyramid(
        self, shots: TiledShots, shape: Shape, gain: float, corner: tuple[int, int] = (0, 0)
    ) -> WarpedField:
        warp = self._solvers["mosaic"].warp(shots, self._prior(_levels_from(shots.halved(), 2)))
        return WarpedField(shape, warp, gain, rooted=True, corner=corner)

    def _by_the_colour_solver(self, given: ColourFrames, shape: Shape, gain: float) -> LightField:
        solver = self._solvers["colour"]
        field = WarpedField(
            shape, solver.warp(tiled_shots.of_colour(given, solver.tiling)), gain, rooted=False
        )
        if not (self._recipe.twin and self._recipe.network == "refined"):
            return field
        negative = solver.warp(tiled_shots.of_negative(given, solver.tiling))
        corner = (layout.TWIN_SHIFT_PX, layout.TWIN_SHIFT_PX)
        return TwinnedField(field, WarpedField(shape, negative, gain, rooted=False, corner=corner))

    def _prior(self, levels: list[SolverInputs], refine: bool = True) -> Floats:
        """For the level after these."""
        solver, prior = self._solvers["coarse"], NO_PRIOR
        for level in levels:
            prior = solver.prior(tiled_shots.of_level(level, solver.tiling), prior, refine)
        return prior

    def _deep_share(self, quarter: Floats) -> Floats:
        """How much of each pixel lies beyond the colour solver, by a quick look at quarter-size roots."""
        disparity = 2 * self._prior(_levels_from(quarter, 4), refine=False)[layout.FIRST_FLOW]
        depth_px = np.abs(cv2.blur(disparity, (layout.DEPTH_LOOK_PX,) * 2, borderType=cv2.BORDER_REPLICATE))
        low, high = layout.COLOUR_HANDOVER_PX
        return np.asarray(np.clip((depth_px - low) / (high - low), 0, 1), np.float32)

    def _by_the_paper(
        self, network: StageSession, frames: Sequence[Floats], leak: float, shape: Shape
    ) -> LightField:
        clean = without_leak(frames, leak, self._recipe.frames)
        colours = clean.reshape(*clean.shape[:3], -1).transpose(3, 1, 2, 0)
        views = np.stack([network(colour, self._recipe.grid**2) for colour in colours])
        return ArrayField(views.transpose(3, 1, 2, 0).reshape(shape))


def _levels_from(roots: Floats, step: int) -> list[SolverInputs]:
    """The pyramid's coarse levels, up to the one whose frames these are: `step` times smaller than full."""
    halvings = step.bit_length() - 1
    return coarse_levels(roots, layout.COARSE_LEVELS + 1 - halvings)
