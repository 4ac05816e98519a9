"""What each solver is shown, and how its answer is judged."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from numpy.random import Generator, default_rng
from torch import Tensor
from torch.nn import functional

from lfrig.lightfield.textures import log_uniform
from lfrig.models.definition.decoder import Definition, coarse_levels, in_cells
from lfrig.models.definition.networks import Trunk
from lfrig.models.definition.pictures import shrinking, to_root
from lfrig.models.definition.solver import Estimate, Shots
from lfrig.models.layout import COARSE_LEVELS, LAYOUTS, SolverName
from lfrig.models.recipe import Recipe
from lfrig.models.training.batches import Batch, add_even_noise, count_electrons, photograph
from lfrig.models.training.pool import Maker, Pool
from lfrig.models.training.scenes import GAMMA, Staging

SCORED_VIEWS = 5
TYPICAL_BATCHES = 8
JUDGED_PX = 32  # the side of the squares whose errors are judged apart
SHALLOW_PX = 3.25
# Evidence costs more to work out than to learn from, so a refiner sees this many earlier batches per new one.
REPLAYS: dict[SolverName, int] = {"colour": 0, "coarse": 0, "mosaic": 1}
# A and B must differ in brightness by 5% so that a frame's pixels tell which one it is.
BRIGHTNESS_GAP = 0.065


class Problem(NamedTuple):
    shots: Shots
    prior: Tensor | None
    truth: Tensor
    views: Tensor


class Attempt(NamedTuple):
    """All that one pass of a refiner starts from."""

    problems: list[Problem]
    estimates: list[Estimate]
    evidence: list[Tensor]


class Lesson:
    """`makers` gives a source of scenes for a staging, and a factor by which to shrink real ones."""

    def __init__(
        self, name: SolverName, definition: Definition, makers: Callable[[Staging, int], Maker]
    ) -> None:
        self.name, self.definition, self.recipe = name, definition, definition.recipe
        kept = max(1, self.recipe.patches // self.recipe.batch) if REPLAYS[name] else 1
        self._attempts: deque[Attempt] = deque(maxlen=kept)
        self._pools = [
            Pool(
                makers(staging, 2 if name == "coarse" else 1),
                [self.recipe.seed, len(name), index],
                max(batch, self.recipe.patches * batch // self.recipe.batch),
                batch,
                scene_uses(self.recipe),
            )
            for index, (staging, batch) in enumerate(_stagings(name, self.recipe))
        ]

    def losses(self, rng: Generator, step: int) -> Iterator[Tensor]:
        """One loss for each optimiser step. A refiner takes one per pass, and one per replay."""
        definition = self.definition
        if definition.paper:
            yield self._paper_loss(rng, self._pools[0].draw(rng, step))
            return
        solver, mixes = definition.solver(self.name), definition.mixes_of(self.name)
        problems = [self._problem(rng, pool.draw(rng, step)) for pool in self._pools]
        if self.name == "coarse":
            problems, estimates = self._all_coarse_levels(problems[0])
        else:
            estimates = [solver.estimate(problem.shots, problem.prior, mixes) for problem in problems]
        if not solver.refiner:
            yield self._loss(problems, estimates)
        for _ in range(solver.passes):
            evidence = [
                solver.evidence(problem.shots, estimate, definition.passed(), mixes)
                for problem, estimate in zip(problems, estimates, strict=True)
            ]
            self._attempts.append(Attempt(problems, estimates, evidence))
            estimates = self._refined(self._attempts[-1])
            yield self._loss(problems, estimates)
            estimates = [estimate._replace(planes=estimate.planes.detach()) for estimate in estimates]
            for index in rng.integers(len(self._attempts), size=REPLAYS[self.name]):
                earlier = self._attempts[index]
                yield self._loss(earlier.problems, self._refined(earlier))

    @torch.no_grad()
    def typical_inputs(self, network: Trunk) -> Tensor:
        """What one of the solver's networks reads, cut into equal squares, since scenes differ in size."""
        seen: list[Tensor] = []
        hook = network.stem.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].float()))
        rng = default_rng(0)
        for _ in range(min(TYPICAL_BATCHES, self.recipe.patches)):
            list(self.losses(rng, 0))
        hook.remove()
        side = min(inputs.shape[-1] for inputs in seen)
        squares = [inputs.unfold(2, side, side).unfold(3, side, side) for inputs in seen]
        return torch.cat([cut.permute(0, 2, 3, 1, 4, 5).flatten(0, 2) for cut in squares])

    def _refined(self, attempt: Attempt) -> list[Estimate]:
        return list(map(self.definition.solver(self.name).refine, attempt.estimates, attempt.evidence))

    def _problem(self, rng: Generator, scenes: Tensor) -> Problem:
        definition = self.definition
        if self.name == "colour":
            batch = self._on_papers_protocol(rng, scenes, SCORED_VIEWS)
            shots = in_cells(definition.colour_shots(batch.frames, batch.phase, 0))
            return Problem(shots, None, batch.truth, batch.views)
        patterns = definition.passed()
        full = patterns.detach().mean(1).max()
        if self.name == "coarse":
            # Motion is undone before the frames are shrunk.
            batch = photograph(
                rng, scenes, self.recipe.model_copy(update={"timing": "still"}), patterns, SCORED_VIEWS
            )
            frames = (
                count_electrons(rng, batch.frames, full, pixels=1.7) / patterns.mean(1)[:, None, None, None]
            )
            return Problem(coarse_levels(to_root(frames))[-1], None, _rooted_truth(batch), batch.views)
        batch = photograph(rng, scenes, self.recipe, patterns, SCORED_VIEWS)
        counted = count_electrons(rng, batch.sensor.sample(batch.frames), full)
        shots = definition.sensor_shots(counted, batch.phase, 0, batch.sensor)
        with torch.no_grad():
            prior = definition.prior(shots.frames)
        return Problem(shots, prior, _rooted_truth(batch), batch.views)

    def _all_coarse_levels(self, half: Problem) -> tuple[list[Problem], list[Estimate]]:
        solver, levels = self.definition.solver("coarse"), coarse_levels(half.shots.frames)
        problems, estimates, prior = [], [], None
        for shots, truth in zip(levels, shrinking(half.truth, COARSE_LEVELS), strict=True):
            problems.append(Problem(shots, None, truth, half.views))
            estimates.append(self.definition.estimate("coarse", shots, prior))
            if solver.refiner and shots is not levels[-1]:
                with torch.no_grad():
                    prior = self.definition.solve("coarse", shots, prior).planes
            else:
                prior = estimates[-1].planes
        return problems, estimates

    def _on_papers_protocol(self, rng: Generator, scenes: Tensor, views: int) -> Batch:
        """Mostly with sRGB values in place of light."""
        scenes = scenes.clamp(1e-6, 1) ** (log_uniform(rng, 0.75, 2.0) / GAMMA)
        batch = photograph(rng, scenes, self.recipe, self.definition.passed(), views)
        return replace(batch, frames=add_even_noise(rng, batch.frames, self.recipe.noise))

    def _paper_loss(self, rng: Generator, scenes: Tensor) -> Tensor:
        assert self.definition.paper
        batch = self._on_papers_protocol(rng, scenes, self.recipe.grid**2)
        views = self.definition.paper(batch.frames.transpose(1, 2).flatten(0, 1)).unflatten(0, (-1, 3))
        return self._total([_block_errors(views[:, :, batch.views], batch.truth)])

    def _loss(self, problems: list[Problem], estimates: list[Estimate]) -> Tensor:
        errors = []
        for problem, estimate in zip(problems, estimates, strict=True):
            blend = functional.one_hot(problem.views, self.recipe.grid**2).float()
            views = self.definition.mixes_of(self.name).render(estimate.image, estimate.planes, blend)
            if self.name != "colour":  # past the sensor's top, any brighter answer is right
                white = to_root(views.new_ones(()))
                views = torch.where(problem.truth < white, views, views.clamp(max=white))
            errors.append(_block_errors(views, problem.truth))
        return self._total(errors)

    def _total(self, errors: list[Tensor]) -> Tensor:
        """The fourth root of each square's error: easy places count too, as they do in mean PSNR."""
        loss = 0.3 * (torch.cat(errors) + 2e-5).pow(0.25).mean()
        if self.recipe.patterns == "free" and self.recipe.frames == 2:
            means = self.definition.patterns.mean(1)
            loss = loss + 0.05 * torch.relu(BRIGHTNESS_GAP - (means[0] - means[1]).abs() / means.max())
        return loss


def scene_uses(recipe: Recipe) -> int:
    """How often a scene is shown. At ten times, networks learn their scenes by heart and stop improving."""
    return 1 if recipe.network == "refined" else 2


def _rooted_truth(batch: Batch) -> Tensor:
    return to_root(batch.truth.clamp(max=1))


def _block_errors(views: Tensor, truth: Tensor) -> Tensor:
    errors = functional.mse_loss(views, truth, reduction="none").flatten(1, 2).mean(1, keepdim=True)
    return functional.adaptive_avg_pool2d(errors, -(-errors.shape[-1] // JUDGED_PX)).flatten()


def _aligned(size: int) -> int:
    return size + -size % LAYOUTS["mosaic"].alignment_px


def _stagings(name: SolverName, recipe: Recipe) -> list[tuple[Staging, int]]:
    """The kinds of scene in a batch, and how many of each."""
    size, batch, reach, motion = recipe.patch_px, recipe.batch, recipe.disparity_px * 1.05, recipe.motion_px
    # Most of a real picture lies near focus.
    near = tuple(min(reach, SHALLOW_PX) * share for share in (0.2, 0.2, 0.35, 0.35, 0.35, 0.6, 0.6, 1, 1, 1))
    deep = tuple(reach * share for share in (0.4, 0.55, 0.7, 0.85, 1))
    if name == "colour":
        return [(Staging(size, near, SHALLOW_PX, motion, crowded=True, flawed=0.55), batch)]
    if name == "coarse":
        reaches = tuple(value / 2 for value in (*near[5::2], *deep, *deep[:3]))
        return [
            (
                Staging(_aligned(size * 5 // 2) // 2, reaches, SHALLOW_PX / 2, flawed=0.1),
                max(1, batch * 5 // 8),
            )
        ]
    # A live network leaves deep places to the coarse solver. A refiner can add their fine detail.
    near_count, deep_count = batch * 3 // 4, batch // 8
    if recipe.network == "refined":
        near_count, deep_count, deep = batch * 5 // 8, batch // 4, (*deep, *deep[:2], reach * 0.3)
    return [
        (Staging(_aligned(size), near, SHALLOW_PX, motion, crowded=True, flawed=0.55), max(1, near_count)),
        (Staging(_aligned(size * 3 // 2), deep, SHALLOW_PX, motion), max(1, deep_count)),
    ]
