"""Procedural light fields, rendered on the device that trains."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from lfrig.core.arrays import Array
from lfrig.lightfield import textures
from lfrig.lightfield.grid import view_offsets
from lfrig.lightfield.layers import TEXELS_PER_PX
from lfrig.models.definition.pictures import look_up, mirror

ATLAS_PX = 288
MARGIN_PX = 16
GAMMA = 2.2


@dataclass(frozen=True)
class Staging:
    """What a kind of scene looks like, in its own pixels."""

    size: int
    reaches_px: tuple[float, ...]  # each scene's disparities stay within one of these
    pinhole_px: float  # up to this disparity, views may lack the blur of their region's area
    motion_px: float = 0.0
    crowded: bool = False  # with more layers, and further apart, than large deep things leave room for
    flawed: float = 0.0  # the share of scenes with the fringes and grain of real lenses

    @property
    def times(self) -> tuple[int, ...]:
        return (-1, 0, 1) if self.motion_px else (0,)


class Atlas:
    """Surfaces and outlines, painted once. Scenes cut, turn and recolour them."""

    def __init__(self, rng: Generator, count: int, photos: Sequence[Array], device: torch.device) -> None:
        def stored(pictures: list[Array]) -> Tensor:
            stacked = np.stack([cv2.convertScaleAbs(picture, alpha=255) for picture in pictures])
            return (
                torch.from_numpy(stacked)
                .reshape(*stacked.shape[:3], -1)
                .movedim(-1, 1)
                .contiguous()
                .to(device)
            )

        self.device = device
        self.surfaces = stored([textures.surface(rng, ATLAS_PX, photos) for _ in range(count)])
        self.outlines = stored([textures.outline(rng, ATLAS_PX) for _ in range(count // 2 + 1)])
        self.spots = stored([textures.spots(rng, ATLAS_PX) for _ in range(count // 10 + 1)])


def render_scenes(rng: Generator, atlas: Atlas, staging: Staging, grid: int, count: int) -> Tensor:
    """Linear light, (scene, time, rgb, view, y, x). The scenes of one call have equally many layers."""
    return _SceneBatch(rng, atlas, staging, grid, count).render()


class _SceneBatch:
    def __init__(self, rng: Generator, atlas: Atlas, staging: Staging, grid: int, count: int) -> None:
        self.rng, self.atlas, self.staging, self.count = rng, atlas, staging, count
        self.noise = torch.Generator(atlas.device).manual_seed(int(rng.integers(1 << 62)))
        self.side = (staging.size + MARGIN_PX) * TEXELS_PER_PX
        self.flawed = rng.random() < staging.flawed
        # Real views stray from an exact grid.
        offsets = view_offsets(grid)[:, ::-1] + rng.normal(0, 0.05 * rng.random() * self.flawed, (grid**2, 2))
        self.offsets = self._tensor(offsets)  # (view, xy)
        self.reach = rng.choice(staging.reaches_px, count)
        self.lens_blur = np.where(
            rng.random(count) < 0.5, rng.uniform(0.3, 0.9, count), rng.uniform(0.9, 1.7, count)
        )
        self.defocus = rng.uniform(0, 0.6, count) * self._chance(0.35) * (self.reach < 2 * staging.pinhole_px)
        self.pinhole = staging.pinhole_px * self._chance(0.6)
        self.shutter = rng.uniform(-0.6, 0.6, count).clip(0)
        # Many published light fields were resampled and sharpened as sRGB values, not as light.
        self.in_srgb = self.flawed and rng.random() < 0.6

    def render(self) -> Tensor:
        rng, count = self.rng, self.count
        crowded = self.staging.crowded
        layers = int(
            rng.choice([1, 2, 3, 4], p=[0.17, 0.4, 0.28, 0.15] if crowded else [0.33, 0.42, 0.19, 0.06])
        )
        depths = np.sort(rng.uniform(-1, 1, (layers, count)), axis=0) * self.reach
        depths += (depths[rng.integers(layers)] - depths) * rng.choice(
            [0, 0 if crowded else 0.6, 0.4, 0.75], count
        )
        # Users focus on something.
        depths -= (
            depths[rng.integers(layers)] * self._chance(0.3 if crowded else 0.15) * rng.uniform(0.7, 1, count)
        )
        depths[0] -= self.reach * self._chance(0 if crowded else 0.06)  # a far wall
        depths[-1] += self.reach * self._chance(0 if crowded else 0.04)
        depths = depths.clip(-self.reach, self.reach)
        speed = self.staging.motion_px * rng.choice([0, 0.1, 0.25, 0.25, 0.5, 1], (count, 1))
        shared, together = rng.uniform(-1, 1, (count, 2)) * speed, self._chance(0.6)[:, None]
        # Whole odd shifts are the hardest for a mosaic: every sample then lands on another colour.
        whole_pixels = self._chance(0.4)[:, None]
        extra = rng.choice(["none", "gloss", "lamps"], p=[0.67, 0.15, 0.18])
        dimming = np.exp(rng.uniform(-5, 1, count).clip(max=0)) if extra == "lamps" else np.ones(count)

        def dress() -> tuple[Tensor, Array]:
            own = rng.uniform(-1, 1, (count, 2)) * speed * self._chance(0.7)[:, None]
            velocity = np.where(together, shared, own)
            colour = self._cut(self.atlas.surfaces) ** GAMMA * self._per_scene(dimming)
            return colour, np.where(whole_pixels, velocity.round(), velocity)

        depth, (colour, velocity) = depths[0], dress()
        picture = self._see(self._encoded(colour), depth, velocity)
        for depth in depths[1:]:
            colour, velocity = dress()
            picture = self._cover(picture, colour, self._cut(self.atlas.outlines), depth, velocity)
        if extra == "lamps":  # small, bright and often past what the sensor holds
            sharp = self._chance(0.5)  # their edges are what demosaicing gets most wrong
            self.lens_blur, depth = self.lens_blur * ~sharp, depth * np.where(sharp, 0.1, 1)
            power = np.exp(rng.uniform(-0.7, 0, count) + rng.uniform(0, 2.5, count) * self._chance(0.5))
            colour = self._tensor(rng.uniform(0.5, 1, (count, 3, 1, 1))) * self._per_scene(power)
            picture = self._cover(picture, colour, self._cut(self.atlas.spots), depth, velocity)
        elif extra == "gloss":  # a reflection lies at another depth than its surface
            shine = (self._smooth(self.side, rng.uniform(8, 60)) - rng.uniform(0, 1.6)).clamp(0, 1)
            behind = depth + rng.normal(-0.2, 0.6, count) * (1 + self.reach / 4)
            behind = behind.clip(-self.reach - 1, self.reach + 1)
            colour = shine.new_ones(count, 3, 1, 1)
            picture = self._cover(picture, colour, shine * rng.uniform(0.03, 0.35), behind, velocity)
        picture = picture.clamp_(min=0).unflatten(2, (len(self.staging.times), -1)).transpose(1, 2)
        return self._with_flaws(picture) if self.flawed else picture

    def _cover(self, picture: Tensor, colour: Tensor, cover: Tensor, depth: Array, velocity: Array) -> Tensor:
        seen = self._see(torch.cat([self._encoded(colour) * cover, cover], 1), depth, velocity)
        return picture.addcmul_(picture, seen[:, 3:], value=-1).add_(seen[:, :3])

    def _see(self, texture: Tensor, depth: Array, velocity: Array) -> Tensor:
        """(scene, channel, time × view, y, x) of one curved, slanted, moving layer."""
        rng, size, scale = self.rng, self.staging.size, 2 * TEXELS_PER_PX / self.side
        axis = torch.linspace(-1, 1, 24, device=self.atlas.device)
        slant = self._tensor(
            rng.normal(0, 1, (2, self.count, 1, 1, 1)) * (0.1 * self.reach + 0.03)[:, None, None, None]
        )
        relief = self._per_scene(rng.random(self.count) ** 2 * 0.2 * self.reach.clip(max=4))
        bumps = self._smooth(24, rng.uniform(25, 110) * 24 / self.side)
        disparity = self._per_scene(depth) + slant[0] * axis + slant[1] * axis[:, None] + bumps * relief
        pixels = (torch.arange(size, device=axis.device) - (size - 1) / 2) * scale
        centres = torch.stack(torch.meshgrid(pixels, pixels, indexing="xy")).flatten(1)
        travel = self._tensor(velocity[:, None] * np.array(self.staging.times)[:, None] * scale)
        still = (centres - travel[..., None])[:, :, None]
        steps = self.offsets[:, :, None] * scale

        def sample(source: Tensor, disparities: Tensor, edges: str) -> Tensor:
            places = torch.addcmul(still, disparities, steps).flatten(1, 2).transpose(2, 3)
            return functional.grid_sample(source, places, padding_mode=edges, align_corners=False)

        local = sample(disparity, self._per_scene(depth)[..., None], "border")
        local = local.reshape(self.count, len(self.staging.times), -1, 1, size * size)
        seen = sample(self._blurred(texture, depth, velocity), local, "reflection")
        return seen.reshape(*seen.shape[:3], size, size)

    def _blurred(self, texture: Tensor, depth: Array, velocity: Array) -> Tensor:
        """By the lens, by the region's area, which spreads a point over its disparity, and by the shutter."""
        down = torch.fft.fftfreq(self.side, device=texture.device)[:, None]
        across = torch.fft.rfftfreq(self.side, device=texture.device)
        sigma = self._per_scene(np.hypot(self.lens_blur, self.defocus * depth))
        region = self._per_scene(np.sqrt((depth**2 - self.pinhole**2).clip(0)) * TEXELS_PER_PX)
        along_y, along_x = (
            torch.exp(-2 * (math.pi * sigma * f) ** 2) * torch.sinc(region * f) for f in (down, across)
        )
        transfer = along_y * along_x
        if self.staging.motion_px:
            smear_x, smear_y = (self._per_scene(v * self.shutter * TEXELS_PER_PX) for v in velocity.T)
            transfer = transfer * torch.sinc(smear_x * across + smear_y * down)
        return torch.fft.irfft2(torch.fft.rfft2(texture) * transfer, texture.shape[-2:])  # type: ignore[no-any-return]

    def _with_flaws(self, picture: Tensor) -> Tensor:
        """Red and blue focus at other depths than green, and views have grain that they partly share."""
        rng, size = self.rng, self.staging.size
        for colour in (0, 2):
            disparity = self._tensor(rng.normal(0, 0.45, self.count) * rng.random(self.count))
            shifts = (disparity[:, None, None, None] * self.offsets).expand(-1, picture.shape[1], -1, -1)
            planes = picture[:, :, colour].reshape(-1, 1, size, size)
            moved = look_up(planes, shifts.reshape(-1, 1, 2, 1, 1))
            picture[:, :, colour] = moved.view_as(picture[:, :, colour])
        values = picture if self.in_srgb else picture.sqrt_()
        grain = self._grain(rng.uniform(0.3, 3), rng.uniform(0, 0.8), 9) * rng.uniform(0.002, 0.014)
        if rng.random() < 0.6:
            grain += self._grain(textures.log_uniform(rng, 5, 40), 0, 3) * rng.uniform(0.003, 0.024)
        values = values.addcmul_((values + 0.1).sqrt_(), grain[:, None]).clamp_(min=0)
        return values.pow_(GAMMA) if self.in_srgb else values.square_()

    def _grain(self, spread: float, greyness: float, sources: int) -> Tensor:
        """Unit noise that neighbouring pixels partly share, as do views within `spread` squared steps."""
        rng, size = self.rng, self.staging.size
        white = self._smooth(size, rng.uniform(1, 1.7), 3 * sources).reshape(self.count, 3, -1)
        coloured = self._tensor(np.eye(3) * rng.uniform(0.5, 1, 3) + greyness) @ white
        centres = self.offsets[rng.integers(len(self.offsets), size=sources)]
        sharing = torch.exp(-torch.cdist(self.offsets, centres).square() / spread)
        grain: Tensor = (sharing @ coloured.reshape(self.count, 3, sources, -1)).unflatten(3, (size, size))
        return grain / grain[..., 0, :].std()

    def _cut(self, pictures: Tensor) -> Tensor:
        rng, extra, cuts = self.rng, max(0, self.side - ATLAS_PX), []
        for index in rng.integers(len(pictures), size=self.count).tolist():
            picture = mirror(pictures[index], 0, extra, 0, extra) if extra else pictures[index]
            top, left = rng.integers(picture.shape[-1] - self.side + 1, size=2).tolist()
            cut = picture[:, top : top + self.side, left : left + self.side]
            cuts.append(cut.rot90(int(rng.integers(4)), (1, 2)))
        return torch.stack(cuts) / 255

    def _smooth(self, side: int, feature: float, channels: int = 1) -> Tensor:
        cells = int(side / feature) + 2
        white = torch.randn(
            self.count, channels, cells, cells, generator=self.noise, device=self.atlas.device
        )
        return functional.interpolate(white, (side, side), mode="bicubic")

    def _encoded(self, light: Tensor) -> Tensor:
        return light ** (1 / GAMMA) if self.in_srgb else light

    def _chance(self, probability: float) -> Array:
        return self.rng.random(self.count) < probability

    def _per_scene(self, values: Array) -> Tensor:
        return self._tensor(values)[:, None, None, None]

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values), dtype=torch.float32, device=self.atlas.device)
