"""One level of a decoder: frames to planes, and planes to views. `models.layout` names the channels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from lfrig.models import layout
from lfrig.models.definition.networks import Trunk
from lfrig.models.definition.pictures import (
    Crop,
    enlarge,
    from_root,
    lattice_filter,
    look_up,
    mix,
    ramp,
    repeat_edges,
    spread,
    to_root,
)
from lfrig.models.definition.sensor import ColourFilters
from lfrig.models.layout import FIRST_FLOW, FIRST_RESIDUAL, Layout

_OPPONENT, _TO_RGB = torch.from_numpy(layout.OPPONENT), torch.from_numpy(layout.TO_RGB)


class Samples(NamedTuple):
    """What a sensor really counted, once motion is undone."""

    values: Tensor  # (batch, pattern, 1, y, x)
    sensor: ColourFilters


@dataclass(frozen=True)
class Shots:
    """One frame for each pattern, at one instant and at unit brightness."""

    frames: Tensor  # in full colour, interpolated where there is a sensor
    notes: Tensor  # per cell
    sensor: ColourFilters | None = None
    samples: Samples | None = None  # for a refiner, where they are not those of `frames`

    def lacking(self, again: Tensor) -> Tensor:
        """What frames in full colour lack of these, as far as the samples show it."""
        if self.samples:
            values, sensor = self.samples
            return sensor.fill(values - sensor.sample(again))
        errors = self.frames - again
        return self.sensor.fill(self.sensor.sample(errors)) if self.sensor else errors


class Estimate(NamedTuple):
    mean: Tensor  # the mean frame
    planes: Tensor
    features: Tensor
    contrast: Tensor  # per cell: what the features were divided by

    @property
    def image(self) -> Tensor:
        """The sharp central image that views are warped from."""
        sharpening = mix(_TO_RGB.to(self.mean) * layout.COLOUR_UNIT, self.planes[:, :FIRST_FLOW])
        return (self.mean + sharpening).clamp(layout.DARKEST, layout.BRIGHTEST)


class Mixes(nn.Module):
    """How each view weighs the flow planes and the residual planes.

    Each row of a `blend` places a viewpoint among the views. Without one, all views are meant.
    """

    deblurring: Tensor | None  # (pattern, row, column) taps

    def __init__(self, flow: Tensor, residual: Tensor, deblurring: Tensor | None = None) -> None:
        super().__init__()
        self.flow = nn.Parameter(flow)  # (view, yx, flow)
        self.residual = nn.Parameter(residual)  # (view, rgb, residual)
        self.register_buffer("deblurring", deblurring, persistent=False)

    @torch.no_grad()
    def deblurred(self, frames: Tensor, planes: Tensor) -> Tensor:
        """The one image whose copies, shifted by the first flow plane, add up to the frames."""
        assert self.deblurring is not None
        grid = math.isqrt(int(self.flow.shape[0]))
        between_views = (self.flow[-1, 0, 0] - self.flow[0, 0, 0]) / (grid - 1)
        return lattice_filter(frames, planes[:, FIRST_FLOW, None] * between_views, self.deblurring)

    def shifts(self, planes: Tensor, blend: Tensor | None = None) -> Tensor:
        """(batch, viewpoint, xy, y, x): where each pixel looks in the central image."""
        weights = _blended(self.flow, blend).flip(1)
        shifts = mix(weights.reshape(-1, layout.FLOWS), planes[:, FIRST_FLOW:FIRST_RESIDUAL])
        return shifts.reshape(planes.shape[0], -1, 2, planes.shape[2], planes.shape[3])

    def residuals(self, planes: Tensor, blend: Tensor | None = None) -> Tensor:
        """(batch, rgb, viewpoint, y, x)."""
        count = int(planes.shape[1]) - FIRST_RESIDUAL
        weights = _blended(self.residual[:, :, :count], blend) * layout.COLOUR_UNIT
        residuals = mix(weights.transpose(0, 1).reshape(-1, count), planes[:, FIRST_RESIDUAL:])
        return residuals.reshape(planes.shape[0], 3, -1, planes.shape[2], planes.shape[3])

    def render(self, image: Tensor, planes: Tensor, blend: Tensor, window: Crop | None = None) -> Tensor:
        """(batch, rgb, viewpoint, y, x)."""
        planes = window.of(planes) if window else planes
        return look_up(image, self.shifts(planes, blend), window) + self.residuals(planes, blend)


def _blended(weights: Tensor, blend: Tensor | None) -> Tensor:
    return weights if blend is None else (blend @ weights.flatten(1)).reshape(-1, *weights.shape[1:])


class Solver(nn.Module):
    """A live network makes the first estimate. A refiner, if there is one, then corrects it in passes."""

    def __init__(self, channels: Layout, live: Trunk, refiner: Trunk | None, passes: int) -> None:
        super().__init__()
        self.channels, self.live, self.refiner = channels, live, refiner
        self.passes = passes if refiner else 0
        # Training puts lower precision or rounding here.
        self.run: Callable[[Trunk, Tensor], Tensor] = lambda network, inputs: network(inputs)

    def forward(self, shots: Shots, prior: Tensor | None, patterns: Tensor, mixes: Mixes) -> Estimate:
        estimate = self.estimate(shots, prior, mixes)
        for _ in range(self.passes):
            estimate = self.refine(estimate, self.evidence(shots, estimate, patterns, mixes))
        return estimate

    def estimate(self, shots: Shots, prior: Tensor | None, mixes: Mixes) -> Estimate:
        """`prior` is the planes of the level that is half as large."""
        if prior is not None:
            prior = prior[:, : layout.LIVE_PLANES] * _per_plane(prior, layout.LIVE_PLANES, 1, 2)
        features, contrast = self._features(shots, prior)
        prior, inputs = None if prior is None else enlarge(prior), features
        if self.channels.deblurred_features and mixes.deblurring is not None:
            inputs = torch.cat([features, _deblurred_features(shots, prior, contrast, mixes)], 1)
        outputs = pixel_shuffle(self.run(self.live, inputs), 2)
        if prior is None:
            planes = _scale_colours(outputs[:, : layout.LIVE_PLANES], spread(contrast))
        else:
            handed_over = ramp(prior[:, FIRST_FLOW, None], layout.HANDOVER_PX)
            voice = 1 - self.channels.retreat * handed_over
            own, shares = outputs.split([layout.LIVE_PLANES, layout.SHARE_PLANES], 1)
            colour_share, flow_share = (shares * voice + handed_over).split(1, 1)
            planes = _scale_colours(own, spread(contrast) * voice, voice)
            planes = planes + _scale_colours(prior, colour_share, flow_share)
        return Estimate(shots.frames.mean(1), planes, features, contrast)

    def refine(self, estimate: Estimate, evidence: Tensor) -> Estimate:
        """One pass of the refiner."""
        assert self.refiner is not None
        change = pixel_shuffle(self.run(self.refiner, evidence), 2)
        planes = _all_planes(estimate.planes) + _scale_colours(change, spread(estimate.contrast))
        return estimate._replace(planes=planes)

    def _features(self, shots: Shots, prior: Tensor | None) -> tuple[Tensor, Tensor]:
        """Divided by their local contrast, since a disparity calls for the same filter at any contrast."""
        colours = mix(_OPPONENT.to(shots.frames), shots.frames)
        reach = layout.LOCAL_MEAN_CELLS
        cell_means = functional.avg_pool2d(colours.mean(1), 2)
        local = functional.avg_pool2d(cell_means, reach, 1, reach // 2, count_include_pad=False)
        if shots.sensor:
            flat = spread(mix(_TO_RGB.to(local), local))
            values = shots.sensor.sample(shots.frames - flat[:, None])
        else:
            values = colours - spread(local)[:, None]
        detail = values.mean(1) * layout.DETAIL_GAIN
        differences = (values[:, :-1] - values[:, 1:]).flatten(1, 2) * layout.DIFFERENCE_GAIN
        signal, notes = pixel_unshuffle(torch.cat([detail, differences], 1), 2), shots.notes
        if not self.channels.in_pyramid:
            signal, notes = _limited(signal), _limited(notes)
        contrast = _contrast(signal)
        plain = self.channels.first_levelled - layout.FIRST_NOTE
        parts = [local[:, :1] * 2 - 1, local[:, 1:] * 2, notes[:, :plain], notes[:, plain:] / contrast]
        parts.append(1 - 0.5 / contrast)
        if prior is not None:
            flow, *others = (prior[:, plane, None] for plane in layout.PRIOR_PLANES)
            parts += [_squashed(flow), *(plane / contrast for plane in others)]
        elif self.channels.in_pyramid:
            parts += [torch.zeros_like(contrast)] * len(layout.PRIOR_PLANES)
        return _limited(torch.cat([*parts, signal / contrast], 1)), contrast

    @torch.no_grad()
    def evidence(self, shots: Shots, estimate: Estimate, patterns: Tensor, mixes: Mixes) -> Tensor:
        """The gradient that an iterative solver would follow.

        The estimate is photographed again. What that lacks of the real frames is carried back to the central
        image, and to the disparity.
        """
        estimate = estimate._replace(planes=_all_planes(estimate.planes))
        weights = patterns / patterns.sum(1, keepdim=True)
        image, shifts = estimate.image, mixes.shifts(estimate.planes)

        def photograph(views: Tensor) -> Tensor:
            return mix(weights, views).transpose(1, 2)

        def lacking(views: Tensor) -> Tensor:
            rooted = self.channels.in_pyramid
            return shots.lacking(to_root(photograph(from_root(views))) if rooted else photograph(views))

        warped = look_up(image, shifts)
        nudge = mixes.flow[:, :, 0].flip(1)[:, :, None, None] * layout.NUDGE_PX
        slopes = photograph(look_up(image, shifts + nudge) - warped)
        errors = lacking(warped + mixes.residuals(estimate.planes))
        low, high = ((end - 0.5) / layout.CARRIED_GAIN for end in (layout.DARKEST, layout.BRIGHTEST))
        carried = [
            mix(row[None], look_up(error.clamp(low, high), -shifts))[:, :, 0]
            for error, row in zip(errors.unbind(1), weights.unbind(0), strict=True)
        ]
        gain = 1 / spread(estimate.contrast)
        errors, slopes, back = (
            _basis(part) * gain[:, None] for part in (errors, slopes, torch.stack(carried, 1))
        )
        # The mean frame's slope says little: sharpening the image would explain it as well.
        telling = slice(1 if len(patterns) > 1 else 0, None)
        strength = slopes[:, telling].square().sum((1, 2)).sqrt()
        pull = (errors * slopes)[:, telling].sum((1, 2)) / (strength + 0.001)
        planes = _scale_colours(estimate.planes, gain)
        if self.channels.in_pyramid:
            flows = _squashed(planes[:, FIRST_FLOW:FIRST_RESIDUAL])
            planes = torch.cat([planes[:, :FIRST_FLOW], flows, planes[:, FIRST_RESIDUAL:]], 1)
        gradient = torch.stack([pull * 2, strength * 4], 1) * layout.ERROR_GAIN
        header, per_frame = self.channels.header, 4 * self.channels.colours
        parts = [pixel_unshuffle(planes, 2), pixel_unshuffle(gradient, 2), estimate.features[:, :header]]
        for index in range(len(patterns)):
            parts.append(estimate.features[:, header + index * per_frame : header + (index + 1) * per_frame])
            parts.append(pixel_unshuffle(errors[:, index] * layout.ERROR_GAIN, 2))
            parts.append(pixel_unshuffle(back[:, index] * (2 * layout.ERROR_GAIN), 2))
        if mixes.deblurring is not None:
            # The residual planes are left out, since they can explain away detail that the image lacks.
            detail = mix(_OPPONENT.to(image), mixes.deblurred(lacking(warped), estimate.planes))
            parts.append(pixel_unshuffle(detail * gain * layout.DEBLURRED_ERROR_GAIN, 2))
        return _limited(torch.cat(parts, 1))


def _deblurred_features(shots: Shots, prior: Tensor | None, contrast: Tensor, mixes: Mixes) -> Tensor:
    if prior is None:
        return torch.zeros_like(contrast).repeat(1, 4, 1, 1)
    grey = shots.frames.mean(2, keepdim=True)
    detail = mixes.deblurred(grey, prior) - grey.mean(1)
    return _limited(pixel_unshuffle(detail, 2) * layout.DEBLURRED_GAIN / contrast)


def _all_planes(planes: Tensor) -> Tensor:
    """With zeros for those that only a refiner gives."""
    return functional.pad(planes, [0, 0, 0, 0, 0, layout.REFINED_PLANES - int(planes.shape[1])])


def _basis(frames: Tensor) -> Tensor:
    """The frames' mean, then half the differences between neighbours, in opponent colours."""
    combined = torch.cat([frames.mean(1, keepdim=True), (frames[:, :-1] - frames[:, 1:]) / 2], 1)
    return mix(_OPPONENT.to(frames), combined)


def _contrast(signal: Tensor) -> Tensor:
    power, reach = signal.detach().square().mean(1, keepdim=True), layout.CONTRAST_CELLS // 2
    for _ in range(2):
        power = functional.avg_pool2d(
            repeat_edges(power, reach, reach, reach, reach), layout.CONTRAST_CELLS, 1
        )
    return (power * layout.CONTRAST_GAIN**2 + layout.LEAST_CONTRAST**2).sqrt()


def _per_plane(like: Tensor, count: int, colours: float, flows: float) -> Tensor:
    values = [flows if FIRST_FLOW <= plane < FIRST_RESIDUAL else colours for plane in range(count)]
    return like.new_tensor(values)[:, None, None]


def _scale_colours(planes: Tensor, colours: Tensor, flows: Tensor | None = None) -> Tensor:
    sharpening, flow, residuals = planes.split(
        [FIRST_FLOW, layout.FLOWS, int(planes.shape[1]) - FIRST_RESIDUAL], 1
    )
    return torch.cat([sharpening * colours, flow if flows is None else flow * flows, residuals * colours], 1)


def _squashed(flows: Tensor) -> Tensor:
    return flows / (1 + flows.abs() / layout.FLOW_SQUASH_PX)


def _limited(values: Tensor) -> Tensor:
    return values.clamp(-layout.FEATURE_LIMIT, layout.FEATURE_LIMIT)
