"""One level of a decoder, as `definition.solver` defines it, on a picture of any size."""

from functools import cached_property

import numpy as np

from lfrig.core.arrays import Bytes, Floats
from lfrig.models import layout
from lfrig.models.card import ModelFile
from lfrig.models.kernels.evidence import Refinement
from lfrig.models.kernels.features import extract_features
from lfrig.models.kernels.network.session import StageSession
from lfrig.models.kernels.packed import empty_packed
from lfrig.models.kernels.planes import NO_PRIOR, Planes, as_prior, compacted
from lfrig.models.kernels.render import MixTables, Warp, central_image
from lfrig.models.kernels.shots import SolverInputs, shortfalls
from lfrig.models.kernels.tiled_shots import TiledShots
from lfrig.models.kernels.tiles import Size, Tile, Tiling, largest_tile_px
from lfrig.models.layout import LAYOUTS, SolverName, stage_name
from lfrig.models.runtime import Precision

# A margin holds a live network's whole reach, and the outermost views' parallax with a little to spare.
# A refiner sees further, but that changes its result by less than the rounding to eight bits does.
LEAST_MARGIN_PX, SPARE_MARGIN_PX = 32, 8


class KernelSolver:
    """A live network makes the first estimate. A refiner, if there is one, then corrects it in passes."""

    def __init__(self, model: ModelFile, name: SolverName, precision: Precision) -> None:
        self._model, self._name, self._precision = model, name, precision
        self.channels, self.passes = LAYOUTS[name], model.card.passes[name]
        stored = model.card.mixes[self.channels.mixes]
        residuals = (layout.REFINED_PLANES if self.passes else layout.LIVE_PLANES) - layout.FIRST_RESIDUAL
        residual = np.array(stored.residual, np.float32)[..., :residuals] * np.float32(layout.COLOUR_UNIT)
        if not self.passes:
            residual = _without_waste(residual)
        self._live_planes = min(layout.FIRST_RESIDUAL + residual.shape[2], layout.LIVE_PLANES)
        taps = np.array(stored.deblurring, np.float32) if stored.deblurring else None
        self._mixes = MixTables(np.array(stored.flow, np.float32), residual, taps)

    def tiling(self, size: Size) -> Tiling:
        """For frames of that size, once they are padded.

        Only refining needs tiles. A live solver holds little besides its results, and its network has tiles
        of its own, so more of them would only cost time.
        """
        below, beside = shortfalls(size, self._name)
        height, width = size[0] + below, size[1] + beside
        recipe = self._model.card.recipe
        parallax_px = round(recipe.disparity_px * (recipe.grid - 1) / 2)
        margin_px = max(LEAST_MARGIN_PX, parallax_px + SPARE_MARGIN_PX)
        most_px = largest_tile_px((height, width)) if self.passes else height * width
        return Tiling((height, width), self.channels.alignment_px, margin_px, most_px)

    def prior(self, shots: TiledShots, coarser: Floats, refine: bool = True) -> Floats:
        """The planes for the level that is twice as large, from those of the one that is half as large."""
        return shots.tiling.joined(
            lambda tile: as_prior(self._solve(shots.of(tile), _cut(coarser, tile), refine), self._live_planes)
        )

    def warp(self, shots: TiledShots, prior: Floats = NO_PRIOR) -> Warp:
        """All that views are made from. The planes of several tiles are held compacted."""
        if tile := shots.tiling.only_tile:
            whole = shots.of(tile)
            planes = self._solve(whole, prior)
            return Warp(central_image(whole, planes), planes, self._mixes.flow, self._mixes.residual)
        image, joined = empty_packed(shots.tiling.size), None
        for tile in shots.tiling:
            part = shots.of(tile)
            planes = self._solve(part, _cut(prior, tile))
            tile.paste(central_image(part, planes), image)
            planes = compacted(planes)
            joined = joined or _empty_like(planes, shots.tiling.size)
            _paste(planes, tile, joined)
            del part, planes  # so that the next tile reuses their memory
        assert joined
        return Warp(image, joined, self._mixes.flow, self._mixes.residual)

    def _solve(self, shots: SolverInputs, prior: Floats, refine: bool = True) -> Planes:
        planes, features = self._estimate(shots, prior)
        if not (self.passes and refine):
            return planes
        patterns = self._model.card.passed_patterns
        refinement = Refinement(shots, self.channels, features, planes, patterns, self._mixes)
        for _ in range(self.passes):
            change = self._refiner(refinement.evidence(), 4 * layout.REFINED_PLANES)
            refinement.add(Planes(change, planes.contrast, self._refiner.steps, float(self._refiner.zero)))
        return refinement.planes

    def _estimate(self, shots: SolverInputs, prior: Floats) -> tuple[Planes, Bytes]:
        """The live network's planes, and the features that it read."""
        features, contrast = extract_features(shots, prior, self.channels, self._mixes)
        cells = self._live(features, 4 * len(self._live.steps))
        steps, zero = self._live.steps, float(self._live.zero)
        return Planes(cells, contrast, steps, zero, prior, self.channels.retreat), features

    # Loaded at first use, since most programs need only one of a model's two ways.
    @cached_property
    def _live(self) -> StageSession:
        planes = [*range(self._live_planes), *range(layout.LIVE_PLANES, self.channels.live_outputs)]
        return StageSession(self._model, stage_name(self._name, "live"), self._precision, planes)

    @cached_property
    def _refiner(self) -> StageSession:
        return StageSession(
            self._model, stage_name(self._name, "refiner"), self._precision, range(layout.REFINED_PLANES)
        )


def _without_waste(residual: Floats) -> Floats:
    """A lean model's mix, without the planes that no view uses, and with one colour where all are alike."""
    used = max([max(layout.PRIOR_PLANES) - layout.FIRST_RESIDUAL, *np.flatnonzero(residual.any(axis=(0, 1)))])
    colours = 1 if np.all(residual == residual[:, :1]) else 3
    return np.ascontiguousarray(residual[:, :colours, : used + 1])


def _cut(prior: Floats, tile: Tile) -> Floats:
    return tile.cut(prior, 2) if len(prior) else prior


def _empty_like(planes: Planes, size: Size) -> Planes:
    cells = (size[0] // 2, size[1] // 2)
    return planes._replace(
        cells=np.empty((*cells, planes.cells.shape[-1]), np.uint8),
        contrast=np.empty(cells, np.float32),
        changes=np.empty((len(planes.changes), *cells, planes.changes.shape[-1]), np.uint8),
    )


def _paste(planes: Planes, tile: Tile, whole: Planes) -> None:
    tile.paste(planes.cells, whole.cells, y_axis=0)
    tile.paste(planes.contrast, whole.contrast)
    for change, whole_change in zip(planes.changes, whole.changes, strict=True):
        tile.paste(change, whole_change, y_axis=0)
