"""The light fields that training draws from. They stay on its device, and are renewed as it goes."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import skimage.data
import torch
from numpy.random import Generator
from torch import Tensor

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.models.training.scenes import GAMMA, Staging

PHOTO_PX = 900  # the shorter side to which photographs are shrunk, so that every pixel holds detail
# scikit-image documents each of these as CC0 or public domain, and carries them in its wheel.
PHOTOS = (
    "astronaut",
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coffee",
    "grass",
    "gravel",
    "rocket",
    "text",
)

Maker = Callable[[Generator, int], Tensor]  # that many scenes, as `scenes.render_scenes` gives them


class Pool:
    """Groups of scenes in a ring. A group depends on its number alone, so a run resumes exactly."""

    def __init__(self, make: Maker, seed: Sequence[int], size: int, batch: int, uses: int) -> None:
        """Each scene is drawn `uses` times on average."""
        self._make, self._seed, self._batch, self._uses = make, list(seed), batch, uses
        self._per_group = max(1, batch // 2)
        self._groups = max(1, size // self._per_group)
        self._held: dict[int, tuple[int, Tensor]] = {}  # by place in the ring: a group's number and scenes

    def draw(self, rng: Generator, step: int) -> Tensor:
        """Float32 (scene, time, rgb, view, y, x)."""
        oldest = step * self._batch // (self._uses * self._per_group)
        numbers = oldest + rng.integers(self._groups, size=self._batch)
        return torch.stack([self._group(int(n))[rng.integers(self._per_group)] for n in numbers]).float()

    def _group(self, number: int) -> Tensor:
        place = number % self._groups
        if place not in self._held or self._held[place][0] != number:
            scenes = self._make(np.random.default_rng([*self._seed, number]), self._per_group)
            self._held[place] = number, scenes.to(torch.float16, memory_format=torch.contiguous_format)
        return self._held[place][1]


def read_photos(folder: Path | None) -> list[Array]:
    """Pictures to cut textures from: scikit-image's samples, and those in `folder`."""
    photos = [getattr(skimage.data, name)() for name in PHOTOS]
    if folder is None:
        return photos
    files = [
        cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR) for path in sorted(folder.glob("*.*"))
    ]
    own = [photo for photo in files if photo is not None]
    if not own:
        raise LfrigError(f"{folder} holds no pictures to take textures from. Give JPEG or PNG files.")
    for photo in own:
        scale = min(1.0, PHOTO_PX / min(photo.shape[:2]))
        photos.append(
            cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)[..., ::-1].copy()
        )
    return photos


def cutter(fields: Sequence[Tensor], staging: Staging, shrink: int) -> Maker:
    """Patches of uint8 sRGB (rgb, view, y, x), sliding at whole pixel speeds as in the 2020 paper."""
    size, margin = staging.size * shrink, int(staging.motion_px)
    for views in fields:
        if min(views.shape[2:]) < size + 2 * margin:
            raise LfrigError(
                f"A training scene of {views.shape[3]}×{views.shape[2]} px is too small: "
                f"each side needs {size + 2 * margin} px. Lower --patch-px."
            )

    def cut(rng: Generator) -> Tensor:
        views = fields[int(rng.integers(len(fields)))]
        corner = np.array([rng.integers(margin, extent - size - margin + 1) for extent in views.shape[2:]])
        velocity = rng.integers(-margin, margin + 1, 2)
        corners = (corner - velocity * time for time in staging.times)
        light = (torch.stack([views[..., y : y + size, x : x + size] for y, x in corners]) / 255) ** GAMMA
        return torch.nn.functional.avg_pool3d(light, (1, shrink, shrink))

    return lambda rng, count: torch.stack([cut(rng) for _ in range(count)])
