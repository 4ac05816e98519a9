"""Trainable cameras: patterns together with the networks that decode them."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lfrig.core.arrays import Array
from lfrig.lightfield.grid import view_offsets
from lfrig.models import layout
from lfrig.models.evidence import Refinement, evidence_channels
from lfrig.models.features import STEP, ZERO
from lfrig.models.graphs import Range
from lfrig.models.motion import one_frame_per_pattern
from lfrig.models.recipe import Recipe
from lfrig.models.render import Planes
from lfrig.models.training.batches import Batch
from lfrig.models.training.networks import PaperNetwork, Trunk
from lfrig.models.training.pattern_search import turned_pair
from lfrig.models.training.quantising import rounding

# A and B must differ in brightness by 5% so that a frame's pixels tell which one it is.
BRIGHTNESS_GAP = 0.065


class Codec(nn.Module):
    scored_views = 6

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.patterns = nn.Parameter(
            torch.zeros(recipe.frames, recipe.grid**2), requires_grad=recipe.patterns != "fixed"
        )
        self.half_precision = False

    def shown(self) -> Tensor:
        """(pattern, view) transmittances."""
        rotated = self.recipe.patterns == "rotated"
        return turned_pair(self.patterns, self.recipe.grid) if rotated else self.patterns

    def passed(self) -> Tensor:
        """What really gets through, on a rig with regions too dark to make up for."""
        return self.shown() * self.patterns.new_tensor(self.recipe.transmittance or 1.0)

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        """One loss for each optimiser step that this batch serves."""
        raise NotImplementedError

    def run(self, network: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.half_precision):
            outputs: Tensor = network(inputs.contiguous(memory_format=torch.channels_last))
        return outputs.to(torch.float32, memory_format=torch.contiguous_format)

    def loss(self, views: Tensor, batch: Batch) -> Tensor:
        """The fourth root of each quarter patch's squared error: easy places count, as in mean PSNR."""
        error = functional.mse_loss(views, batch.truth, reduction="none").flatten(1, 2).mean(1, keepdim=True)
        loss = 0.3 * (functional.adaptive_avg_pool2d(error, 2) + 2e-5).pow(0.25).mean()
        if self.recipe.patterns == "free" and self.recipe.frames == 2:
            means = self.patterns.mean(1)
            loss = loss + 0.05 * torch.relu(BRIGHTNESS_GAP - (means[0] - means[1]).abs() / means.max())
        return loss


class PaperCodec(Codec):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.scored_views = recipe.grid**2
        self.paper = PaperNetwork(len(recipe.sequence), recipe.grid**2)

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        views = self.run(self.paper, batch.frames.transpose(1, 2).flatten(0, 1))
        yield self.loss(views.unflatten(0, (-1, 3)).transpose(1, 2)[:, batch.views], batch)


class WarpCodec(Codec):
    """The differentiable twin of `models.features`, `models.levelling` and `models.render`."""

    opponent: Tensor
    to_rgb: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.register_buffer("opponent", torch.from_numpy(layout.OPPONENT), persistent=False)
        self.register_buffer("to_rgb", torch.from_numpy(layout.TO_RGB), persistent=False)
        features, refined = layout.feature_channels(recipe.frames), recipe.network == "refined"
        planes = layout.REFINED_PLANES if refined else layout.LIVE_PLANES
        self.live = Trunk(features, 4 * layout.LIVE_PLANES, recipe.width, 64, roomy=False)
        if refined:
            self.refiner = Trunk(evidence_channels(recipe.frames), 4 * planes, 96, 96, roomy=True)
            self.live.requires_grad_(False)
            self.patterns.requires_grad_(False)
        self.trained_ranges: dict[str, Range] = {}
        flow_mix, residual_mix = _first_mixes(recipe.grid, planes - 3 - layout.FLOWS)
        self.flow_mix, self.residual_mix = nn.Parameter(flow_mix), nn.Parameter(residual_mix)

    def losses(self, batch: Batch) -> Iterator[Tensor]:
        frames, header = self.merge(batch)
        features, contrast = self.features(frames, header)
        cells, mean = self.run(self._first_stage, features), frames.mean(1)
        if self.recipe.network == "live":
            yield self.loss(self.render(mean, cells, contrast, batch.views), batch)
            return
        # Each pass is a step of its own: gradients do not flow between them.
        camera = [
            _array(value) for value in (self.passed(), self.flow_mix, self.residual_mix * layout.COLOUR_UNIT)
        ]
        quantised = (features / STEP + ZERO).round().clamp(0, 255).byte()
        unmixed = np.eye(self.recipe.frames, dtype=np.float32)
        patches = [
            Refinement(tuple(shots), unmixed, inputs, average, Planes(first, scale[0]), *camera)
            for shots, inputs, average, first, scale in zip(
                *map(_array, (frames.movedim(2, -1), quantised, mean, cells, contrast)), strict=True
            )
        ]
        for _ in range(self.recipe.passes):
            evidence = torch.from_numpy(np.stack([patch.evidence() for patch in patches])).to(mean.device)
            evidence = evidence.contiguous(memory_format=torch.channels_last).float().sub_(ZERO).mul_(STEP)
            change = self.run(self.refiner, evidence)
            cells = torch.from_numpy(np.stack([patch.planes.cells for patch in patches])).to(mean.device)
            yield self.loss(self.render(mean, cells + change, contrast, batch.views), batch)
            for patch, part in zip(patches, _array(change), strict=True):
                patch.add(Planes(part, patch.planes.contrast))

    @cached_property
    def _first_stage(self) -> Callable[[Tensor], Tensor]:
        return rounding(self.live, "live", self.trained_ranges) if self.trained_ranges else self.live

    def merge(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """One frame per pattern at unit brightness, and the header channels that describe the motion."""
        frames = batch.frames
        count, _, _, height, width = frames.shape
        header = frames.new_zeros(count, 5, height // 2, width // 2)
        means = self.passed().mean(1)
        if self.recipe.timing != "still":
            merged = []
            for index, (window, phase) in enumerate(zip(frames, batch.phases.tolist(), strict=True)):
                shots, mismatch = one_frame_per_pattern(
                    _array(window.movedim(1, -1)), self.recipe.timing, phase
                )
                # Alignment has no gradient, so the patterns learn from the frames as they were taken.
                taken = window[:2].flip(0) if phase else window[:2]
                merged.append(
                    taken - taken.detach() + torch.from_numpy(np.stack(shots)).to(frames).movedim(-1, 1)
                )
                header[index, 0] = 1 - 2 * phase
                if mismatch is not None:
                    cells = functional.pixel_unshuffle(torch.from_numpy(mismatch)[None].to(frames), 2)
                    header[index, 1:] = cells * layout.DIFFERENCE_GAIN / means[phase].item()
            frames = torch.stack(merged)
        return frames / means[:, None, None, None], header

    def features(self, frames: Tensor, header: Tensor) -> tuple[Tensor, Tensor]:
        """Levelled, with the contrast that they were divided by."""
        colours = (self.opponent @ frames.flatten(3)).view_as(frames)
        mean, reach = colours.mean(1), layout.LOCAL_MEAN_CELLS
        local = functional.avg_pool2d(
            functional.avg_pool2d(mean, 2), reach, 1, reach // 2, count_include_pad=False
        )
        detail = functional.pixel_unshuffle(mean, 2) - local.repeat_interleave(4, 1)
        differences = (
            functional.pixel_unshuffle((colours[:, :-1] - colours[:, 1:]).flatten(1, 2), 2)
            if frames.shape[1] > 1
            else detail[:, :0]
        )
        parts = [local[:, :1] * 2 - 1, local[:, 1:] * 2, header, detail * layout.DETAIL_GAIN]
        parts.append(differences * layout.DIFFERENCE_GAIN)
        return _level(torch.cat(parts, 1).clamp(-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT))

    def render(self, mean: Tensor, cells: Tensor, contrast: Tensor, views: Tensor) -> Tensor:
        scales = contrast.repeat(1, cells.shape[1], 1, 1)
        scales[:, 4 * 3 : 4 * (3 + layout.FLOWS)] = 1
        planes = functional.pixel_shuffle(cells * scales, 2)
        count, _, height, width = planes.shape
        sharpening, flows, residuals = planes.flatten(2).split(
            [3, layout.FLOWS, planes.shape[1] - 3 - layout.FLOWS], 1
        )
        image = mean + ((self.to_rgb * layout.COLOUR_UNIT) @ sharpening).view_as(mean)
        # grid_sample wants (x, y) last, scaled to ±1.
        scale = planes.new_tensor([2 / (width - 1), 2 / (height - 1)])
        steps = self.flow_mix[views].flip(1) * scale[:, None]
        still = functional.affine_grid(
            torch.eye(2, 3).to(planes)[None], [1, 1, height, width], align_corners=True
        )
        grid = torch.baddbmm(
            still.view(1, -1, 2).mT.repeat(1, len(views), 1), steps.flatten(0, 1).expand(count, -1, -1), flows
        )
        warped = functional.grid_sample(
            image, grid.unflatten(1, (-1, 2)).mT, padding_mode="border", align_corners=True
        )
        mix = (
            self.residual_mix[views, :, : residuals.shape[1]].transpose(0, 1).flatten(0, 1)
            * layout.COLOUR_UNIT
        )
        rendered = torch.baddbmm(warped.flatten(1, 2), mix.expand(count, -1, -1), residuals)
        return rendered.view(count, 3, -1, height, width).transpose(1, 2)


def _level(features: Tensor) -> tuple[Tensor, Tensor]:
    power = features[:, layout.HEADER_CHANNELS :].detach().square().mean(1, keepdim=True)
    for _ in range(2):
        padded = functional.pad(power, [layout.CONTRAST_CELLS // 2] * 4, "replicate")
        power = functional.avg_pool2d(padded, layout.CONTRAST_CELLS, 1)
    contrast = (power * layout.CONTRAST_GAIN**2 + layout.LEAST_CONTRAST**2).sqrt()
    levelled = features / contrast
    levelled[:, : layout.MISMATCH_CHANNEL] = features[:, : layout.MISMATCH_CHANNEL]
    levelled[:, layout.CONTRAST_CHANNEL] = 1 - 0.5 / contrast[:, 0]
    return levelled.clamp(-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT), contrast


def _array(value: Tensor) -> Array:
    return np.ascontiguousarray(value.detach().cpu().numpy())


def _first_mixes(grid: int, residuals: int) -> tuple[Tensor, Tensor]:
    """Parallax in proportion to each view's offset, and residuals that are polynomials in it."""
    offsets = torch.from_numpy(view_offsets(grid))
    v, u = offsets.T / ((grid - 1) / 2)
    flow_mix = offsets[:, :, None] * torch.stack([torch.ones_like(u), u * 0.3, v * 0.3], 1)[:, None]
    shapes = [
        u,
        v,
        u * u - 0.5,
        v * v - 0.5,
        u * v,
        u**3 - 0.8 * u,
        v**3 - 0.8 * v,
        u * u * v - v / 2,
        u * v * v - u / 2,
    ]
    terms = [(shape, 0) for shape in range(5)] + [(0, 1), (1, 1), (0, 2), (1, 2), (5, 0)]
    terms += [(6, 0), (7, 0), (8, 0), (4, 1), (4, 2)]
    colours = torch.from_numpy(layout.TO_RGB)
    mix = torch.stack([shapes[shape][:, None] * colours[:, colour] for shape, colour in terms[:residuals]], 2)
    return flow_mix, mix * 0.5 + torch.randn_like(mix) * 0.03
