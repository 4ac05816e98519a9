"""The whole decoder: frames in, views out."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lfrig.lightfield.instrument import Bayer
from lfrig.lightfield.mosaic import red_site
from lfrig.models import exposure, layout
from lfrig.models.definition.motion import align, block_means, estimate_flow
from lfrig.models.definition.networks import PaperNetwork
from lfrig.models.definition.pictures import (
    Crop,
    enlarge,
    from_root,
    halve,
    mirror,
    mix,
    ramp,
    repeat_edges,
    shortfall,
    shrinking,
    spread,
    to_root,
)
from lfrig.models.definition.sensor import ColourFilters, MovedFilters
from lfrig.models.definition.solver import Estimate, Mixes, Samples, Shots, Solver
from lfrig.models.layout import LAYOUTS, TWIN_SHIFT_PX
from lfrig.models.recipe import Recipe

# All that views are drawn from. It has names, so that it can pass from one graph to another.
Solution = dict[str, Tensor]


class Definition(nn.Module):
    """Patterns, with the networks that decode them.

    A sensor's frames go through a pyramid: `coarse` from an eighth to half size, then `mosaic`. Frames in
    full colour go to `colour`, which hands deep places over to the pyramid. A model may lack either way,
    or hold the papers' network instead.
    """

    def __init__(self, recipe: Recipe, patterns: Tensor) -> None:
        super().__init__()
        self.recipe = recipe
        self.patterns = nn.Parameter(patterns)  # (pattern, view) transmittances
        self.solvers = nn.ModuleDict()
        self.mixes = nn.ModuleDict()  # "colour" and "pyramid"
        self.paper: PaperNetwork | None = None

    def passed(self) -> Tensor:
        """What really gets through, on a rig with regions too dark to make up for."""
        return self.patterns * self.patterns.new_tensor(self.recipe.transmittance or 1.0)

    def solver(self, name: layout.SolverName) -> Solver:
        solver = self.solvers[name]
        assert isinstance(solver, Solver)
        return solver

    def mixes_of(self, name: layout.SolverName) -> Mixes:
        mixes = self.mixes[LAYOUTS[name].mixes]
        assert isinstance(mixes, Mixes)
        return mixes

    def forward(self, frames: Tensor, phase: Tensor, leak: Tensor, bayer: Bayer | None = None) -> Tensor:
        """(V, V, H, W, 3) from (N, H, W, 3), or from (N, H, W): a mosaic with `bayer`, or else grey.

        `phase` is 1 for B, A, B. `leak` is the share of the mean frame that came through black.
        """
        window = Crop(*(torch.arange(extent, device=frames.device) for extent in frames.shape[1:3]))
        every_view = torch.eye(self.recipe.grid**2, device=frames.device)
        views = self.draw(self.decode(frames, phase, leak, bayer), every_view, window, bayer).permute(
            0, 2, 3, 1
        )
        return views.reshape(self.recipe.grid, self.recipe.grid, frames.shape[1], frames.shape[2], 3)

    def decode(self, frames: Tensor, phase: Tensor, leak: Tensor, bayer: Bayer | None) -> Solution:
        height, width = frames.shape[1:3]
        phase = phase.reshape(1).float()
        if frames.ndim == 4:
            return self._from_colour(frames.permute(0, 3, 1, 2)[None], phase, leak)
        # Any layout is RGGB once the picture starts a pixel earlier.
        top, left = red_site(bayer) if bayer else (0, 0)
        below, beside = (
            shortfall(extent, LAYOUTS["mosaic"].alignment_px) for extent in (height + top, width + left)
        )
        frames = mirror(frames[None, :, None], top, below, left, beside)
        if "mosaic" not in self.solvers:
            # Such a model was trained on bilinear interpolation.
            frames = ColourFilters.interpolate(frames) if bayer else frames.expand(-1, -1, 3, -1, -1)
            frames = frames[..., top : top + height, left : left + width]
            if bayer and min(height, width) > 2:  # as OpenCV ends a picture
                frames = repeat_edges(frames[..., 1:-1, 1:-1], 1, 1, 1, 1)
            return self._from_colour(frames, phase, leak)
        gain = self._gain(frames).clamp(max=1)
        shots = self.sensor_shots(
            frames * gain, phase, leak, ColourFilters(torch.full_like(phase, float(bayer is None)))
        )
        return {"gain": gain} | self._pyramid(shots)

    def draw(self, solution: Solution, blend: Tensor, window: Crop, bayer: Bayer | None) -> Tensor:
        """(viewpoint, rgb, y, x). Each row of `blend` places a viewpoint among the views."""

        def render(part: str, solver: layout.SolverName, down: int = 0, across: int = 0) -> Tensor:
            image, planes = solution[f"{part}.image"], solution[f"{part}.planes"]
            return (
                self.mixes_of(solver)
                .render(image, planes, blend, window.moved(down, across))[0]
                .transpose(0, 1)
            )

        if "views" in solution:
            return mix(blend, window.of(solution["views"])).transpose(0, 1)
        if "colour.image" not in solution:
            return from_root(render("pyramid", "mosaic", *red_site(bayer or "RGGB"))) / solution["gain"]
        views = render("colour", "colour")
        if "twin.image" in solution:
            views = (views + 1 - render("twin", "colour", TWIN_SHIFT_PX, TWIN_SHIFT_PX).flip(1)) / 2
        if "share" in solution:
            views = views + (from_root(render("pyramid", "mosaic")) - views) * window.of(solution["share"])
        return views / solution["gain"]

    def sensor_shots(
        self, frames: Tensor, phase: Tensor, leak: Tensor | float, sensor: ColourFilters
    ) -> Shots:
        """From mosaics or grey frames of whole cells."""
        notes = torch.zeros_like(frames[:, 0, :, ::2, ::2])
        off_site, mismatch, samples = notes.repeat(1, 2, 1, 1), notes, None
        if self.recipe.timing == "v-shape":
            before, after = frames[:, :1], frames[:, 2:]
            early, late = (to_root(block_means(frame[:, 0])) for frame in (before, after))
            flow = estimate_flow(early, late, layout.SENSOR_ROUNDS)
            outer, difference = align(sensor.fill(before)[:, 0], sensor.fill(after)[:, 0], flow)
            if self.solver("mosaic").refiner:
                both = torch.cat([outer[:, None], sensor.fill(frames[:, 1:2])], 1)
                moved = _moved_sensor(sensor, flow, phase)
                samples = Samples(to_root(moved.sample(self._unit_frames(both, phase, leak))), moved)
            frames = torch.cat([sensor.sample(outer[:, None]), frames[:, 1:2]], 1)
            # Odd shifts land on other colours, so the moved frame is then only an interpolation.
            off_site = spread((flow * (math.pi / 2)).sin().square())
            level = functional.avg_pool2d(frames[:, 0], 2).abs() + layout.ROOT_TOE**2
            mismatch = functional.avg_pool2d(difference.abs(), 2) / level.sqrt() * layout.DIFFERENCE_GAIN
        # One note serves twice: it is 1 for a grey sensor, and else tells odd rows from odd columns.
        mono, (off_column, off_row) = sensor.mono[:, None, None, None], off_site.split(1, 1)
        sites = mono - (1 - mono) * off_row
        notes = torch.cat([notes + self._order(phase), sites, off_column + off_row, mismatch], 1)
        return Shots(sensor.fill(to_root(self._unit_frames(frames, phase, leak))), notes, sensor, samples)

    def colour_shots(self, frames: Tensor, phase: Tensor, leak: Tensor | float) -> Shots:
        mismatch = torch.zeros_like(frames[:, 0, :1])
        if self.recipe.timing == "v-shape":
            flow = estimate_flow(block_means(frames[:, 0]), block_means(frames[:, 2]), layout.COLOUR_ROUNDS)
            outer, mismatch = align(frames[:, 0], frames[:, 2], flow)
            frames = torch.stack([outer, frames[:, 1]], 1)
            means = self.passed().mean(1).detach()
            mismatch = mismatch / (means[0] + (means[1] - means[0]) * phase[:, None, None, None])
        # The notes stay pixels until the frames are padded to cells.
        notes = torch.cat([self._order(phase).expand_as(mismatch), mismatch * layout.DIFFERENCE_GAIN], 1)
        return Shots(self._unit_frames(frames, phase, leak), notes)

    def solve(self, name: layout.SolverName, shots: Shots, prior: Tensor | None = None) -> Estimate:
        return self.solver(name)(shots, prior, self.passed(), self.mixes_of(name))  # type: ignore[no-any-return]

    def estimate(self, name: layout.SolverName, shots: Shots, prior: Tensor | None = None) -> Estimate:
        """By the live network alone."""
        return self.solver(name).estimate(shots, prior, self.mixes_of(name))

    def prior(self, frames: Tensor) -> Tensor:
        """Planes at half the frames' size."""
        coarsest, *finer = coarse_levels(halve(frames))
        planes = self.solve("coarse", coarsest).planes
        for shots in finer:
            planes = self.solve("coarse", shots, planes).planes
        return planes

    def _pyramid(self, shots: Shots) -> Solution:
        return _named("pyramid", self.solve("mosaic", shots, self.prior(shots.frames)))

    def _from_colour(self, frames: Tensor, phase: Tensor, leak: Tensor) -> Solution:
        if self.paper:
            frames = frames[0] - leak * frames[0, : self.recipe.frames].mean(0)
            return {"views": self.paper(frames.transpose(0, 1))}
        solution = {"gain": self._gain(frames)}
        shots = self.colour_shots(frames * solution["gain"], phase, leak)
        if "colour" in self.solvers:
            solution |= _named("colour", self.solve("colour", in_cells(shots)))
            if self.recipe.twin and self.solver("colour").refiner:
                solution |= _named("twin", self.solve("colour", in_cells(_negative(shots))))
        if "mosaic" in self.solvers:
            below, beside = (
                shortfall(extent, LAYOUTS["mosaic"].alignment_px) for extent in frames.shape[-2:]
            )
            roots, sensor = (
                to_root(mirror(shots.frames, 0, below, 0, beside)),
                ColourFilters(torch.zeros_like(phase)),
            )
            notes = torch.zeros_like(roots[:, 0, :1, ::2, ::2]).repeat(1, layout.NOTES, 1, 1)
            solution |= self._pyramid(Shots(sensor.fill(sensor.sample(roots)), notes, sensor))
            if "colour" in self.solvers:
                solution["share"] = self._deep_share(roots)
        return solution

    def _deep_share(self, roots: Tensor) -> Tensor:
        """How much of each pixel lies beyond the colour solver, by a quick look at quarter size."""
        eighth, quarter, _ = coarse_levels(halve(roots))
        planes = self.estimate("coarse", quarter, self.estimate("coarse", eighth).planes).planes
        disparity = repeat_edges(planes[:, layout.FIRST_FLOW, None] * 4, *[layout.DEPTH_LOOK_PX // 2] * 4)
        return enlarge(
            ramp(functional.avg_pool2d(disparity, layout.DEPTH_LOOK_PX, 1), layout.COLOUR_HANDOVER_PX), 4
        )

    def _unit_frames(self, frames: Tensor, phase: Tensor, leak: Tensor | float) -> Tensor:
        """In the patterns' order, less the leak, and as bright as the scene."""
        if self.recipe.timing != "still":
            frames = frames + (frames.flip(1) - frames) * phase[:, None, None, None, None]
        return (frames - leak * frames.mean(1, keepdim=True)) / self.passed().mean(1)[:, None, None, None]

    def _order(self, phase: Tensor) -> Tensor:
        """1 where B is at the decoded instant, −1 where A is, and 0 where all frames are."""
        return (1 - 2 * phase[:, None, None, None]) * float(self.recipe.timing != "still")

    def _gain(self, frames: Tensor) -> Tensor:
        """The power of two that brings very dim or over-range frames to where 8 bits serve them well."""
        peak = (frames[:, 0].max() / self.passed().mean()).clamp(min=exposure.DIMMEST)
        # The finest diagonal detail is mostly noise. Its pixels are two apart, so they share a colour.
        pair = mirror(frames[0, :2], 0, 2, 0, 2)
        detail = (pair[..., 2:, 2:] - pair[..., 2:, :-2] - pair[..., :-2, 2:] + pair[..., :-2, :-2]) / 2
        detail = (detail[0] - detail[1]) / 2**0.5 if len(self.patterns) > 1 else detail[0]
        noise = detail[:, :: exposure.NOISE_ROW_STEP].abs().mean() * (math.pi / 2) ** 0.5
        most = (exposure.MOST_NOISE / noise.clamp(min=1e-5)).clamp(min=1)
        gain = 2 ** torch.minimum(1 / peak, most).log2().floor()
        return torch.where(
            (peak >= exposure.USUAL[0]) & (peak <= exposure.USUAL[1]), torch.ones_like(gain), gain
        )


def coarse_levels(half: Tensor) -> list[Shots]:
    """From frames at half size, the coarsest first. A note tells that one from the others."""
    levels = []
    for index, frames in enumerate(shrinking(half, layout.COARSE_LEVELS)):
        blank = torch.zeros_like(frames[:, 0, :1, ::2, ::2])
        levels.append(Shots(frames, torch.cat([blank + float(index == 0), blank, blank, blank], 1)))
    return levels


def in_cells(shots: Shots) -> Shots:
    """Colour shots padded for their solver. Of each cell's four mismatches, three are noted."""
    below, beside = (shortfall(extent, LAYOUTS["colour"].alignment_px) for extent in shots.frames.shape[-2:])
    order = repeat_edges(shots.notes[:, :1], 0, below, 0, beside)[..., ::2, ::2]
    mismatch = functional.pixel_unshuffle(functional.pad(shots.notes[:, 1:], [0, beside, 0, below]), 2)
    return Shots(repeat_edges(shots.frames, 0, below, 0, beside), torch.cat([order, mismatch[:, :3]], 1))


def _moved_sensor(sensor: ColourFilters, flow: Tensor, phase: Tensor) -> MovedFilters:
    """The two outer frames move equally far, so they land on the same filters. The middle one stays."""
    odd = spread((flow * (math.pi / 2)).sin().square().round(), layout.BLOCK_PX)
    is_outer = torch.stack([1 - phase, phase], 1)[:, :, None, None, None]
    return MovedFilters(sensor.mono, odd[:, None] * is_outer)


def _negative(shots: Shots) -> Shots:
    """With red and blue swapped and off the networks' grid, the same problem is solved with other errors."""
    shift = TWIN_SHIFT_PX
    order = repeat_edges(shots.notes[:, :1], shift, 0, shift, 0)
    notes = torch.cat([order, -functional.pad(shots.notes[:, 1:], [shift, 0, shift, 0])], 1)
    return Shots(1 - repeat_edges(shots.frames.flip(2), shift, 0, shift, 0), notes)


def _named(part: str, estimate: Estimate) -> Solution:
    return {f"{part}.image": estimate.image, f"{part}.planes": estimate.planes}
