"""Coded frames that other camera software saved as pictures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import cast, get_args

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.findings import at_frame
from lfrig.lightfield.colour import Encoding
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.images import SUFFIXES, Picture, in_intended_order, list_images, open_pictures
from lfrig.lightfield.formats.reading import ASSUMED_FRAMES_PER_S
from lfrig.lightfield.instrument import Bayer, colour_sites
from lfrig.models.decoder import Decoder
from lfrig.models.limits import MAX_PIXELS, MAX_SIDE_PX
from lfrig.storage.developing import develop
from lfrig.storage.inspection import inspect
from lfrig.storage.scales import work_out_scale
from lfrig.storage.shots import Shot
from lfrig.storage.sources import Source, fingerprint_of

_MOST_BLACKS = 64  # averaging more gains nothing


def open_coded_pictures(
    inputs: Sequence[Path],
    decoder: Decoder,
    black: Path | None = None,
    bayer: str | None = None,
    bits: int | None = None,
    gamma: str | None = None,
) -> Source:
    """Open a still's frames, or with a dynamic decoder any number from three on as video.

    Args:
        inputs: Files, folders and stacks, in the decoder's order; for video, A and B in turn.
        decoder: Whose patterns they were taken through.
        black: A picture, or a stack of them, taken through the shut aperture.
        bayer: The layout of raw pictures, or "none" for grey ones that look like mosaics.
        bits: How many low bits the counts use, where the files do not say.
        gamma: "linear" or "srgb", in place of what the files and the frames say.
    """
    known_layout = bayer is None or bayer.upper() in (*get_args(Bayer), "NONE", "")
    if not known_layout or gamma not in (None, *get_args(Encoding)):
        raise LfrigError(f"--bayer takes {', '.join(get_args(Bayer))} or none; --gamma takes linear or srgb.")
    blacks = open_pictures(black)[:_MOST_BLACKS] if black else []
    files = _list_files(inputs, black)
    pictures = [picture for file in files for picture in open_pictures(file)]
    needed = _check_count(len(pictures), decoder)
    _check_sizes([*pictures, *blacks])
    first = _read(pictures[0])
    layout = _check_layout(first, bayer, files[0])
    opening = [first, *(_read(picture, first) for picture in pictures[1:needed])]
    shut = [_read(picture, first) for picture in blacks]
    scale = work_out_scale(
        pictures[0], opening, shut, decoder.card, layout, bits, cast(Encoding | None, gamma)
    )
    dynamic = decoder.recipe.timing == "v-shape"

    @lru_cache(4)
    def shot(index: int, pattern: int) -> Shot:
        picture = pictures[index]
        pixels = opening[index] if index < needed else _read(picture, first)
        name = picture.path.name if len(files) == len(pictures) else f"frame {index}"
        return Shot((scale.linear(pixels),), pattern, scale.corrector, name)

    def shots(middle: int, first_pattern: int = 0) -> list[Shot]:
        if not dynamic:
            return [shot(index, index) for index in range(needed)]
        return [shot(index, (index + first_pattern) % 2) for index in range(middle - 1, middle + 2)]

    # Where three frames do not show which pattern came first, that follows from the first three.
    phase = inspect(shots(1), decoder.card, foreign=True).patterns[0] if len(pictures) > needed else 0

    def light_field(index: int) -> LightField:
        field = develop(shots(index, phase), decoder, foreign=True)
        if len(pictures) > needed:
            field.findings = at_frame(field.findings, index)
        field.findings = (*scale.findings, *field.findings)
        field.provenance["calibration"] = "none"
        return field

    if len(pictures) == needed:
        source = Source.of_field(light_field(1), files[0].name)
    else:
        times_s = np.arange(len(pictures)) / ASSUMED_FRAMES_PER_S
        source = Source(files[0].name, light_field, range(1, len(pictures) - 1), times_s)
    read = (*files, black) if black else tuple(files)
    return replace(
        source, inputs=read, fingerprint=lambda: fingerprint_of(read, black is None, bayer, bits, gamma)
    )


def _list_files(inputs: Sequence[Path], black: Path | None) -> list[Path]:
    """Without `black`, which a folder or a wildcard may take in."""

    def coded(paths: Sequence[Path]) -> list[Path]:
        return [path for path in paths if not black or path.resolve() != black.resolve()]

    return [
        file
        for path in in_intended_order(coded(inputs))
        for file in (coded(list_images(path, (*SUFFIXES, ".npy"))) if path.is_dir() else [path])
    ]


def _check_count(given: int, decoder: Decoder) -> int:
    needed = len(decoder.patterns)
    if given < needed or (given > needed and decoder.recipe.timing != "v-shape"):
        raise LfrigError(
            f"{decoder.name} decodes {needed} frames, and {given} were given. Choose the decoder whose "
            "patterns they were taken through with --model, and name a black frame with --black."
        )
    return needed


def _check_sizes(pictures: Sequence[Picture]) -> None:
    """From their headers, before any memory is taken."""
    for picture in pictures:
        height, width = picture.size
        if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE_PX:
            raise LfrigError(
                f"{picture.path} is {width}×{height}, past the limit of {MAX_PIXELS // 10**6} megapixels and "
                f"{MAX_SIDE_PX} px a side. Crop the frames."
            )
        if picture.size != pictures[0].size:
            raise LfrigError(
                f"{picture.path} is {width}×{height}, and the first frame is "
                f"{pictures[0].size[1]}×{pictures[0].size[0]}. Save them all alike."
            )


def _read(picture: Picture, like: Array | None = None) -> Array:
    pixels = picture.read()
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise LfrigError(f"{picture.path} holds values that are not finite numbers. Fill them in.")
    if pixels.ndim == 3 and (like is None or like.ndim == 2) and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0]  # grey, saved as colour
    if like is not None and like.ndim == 3 and pixels.ndim == 2:
        pixels = np.dstack([pixels] * 3)
    if like is not None and (pixels.shape, pixels.dtype) != (like.shape, like.dtype):
        raise LfrigError(
            f"{picture.path} is {pixels.shape} {pixels.dtype}, and the first frame is {like.shape} "
            f"{like.dtype}. Save them all alike."
        )
    return np.ascontiguousarray(pixels)


def _check_layout(pixels: Array, bayer: str | None, path: Path) -> Bayer | None:
    if bayer is None and _looks_like_mosaic(pixels):
        raise LfrigError(
            f"{path} looks like raw Bayer data. "
            "Name its layout with --bayer (such as RGGB), or give --bayer none."
        )
    if not bayer or bayer.lower() == "none":
        return None
    if pixels.ndim == 3:
        raise LfrigError(f"{path} is already in colour. Leave out --bayer.")
    layout = cast(Bayer, bayer.upper())
    green_first = colour_sites(layout)[0][0] == 1
    if _greens_lie_otherwise(pixels, green_first):
        raise LfrigError(
            f"The green pixels of {path} do not lie as in {layout}. "
            f"Give --bayer {'RGGB or BGGR' if green_first else 'GRBG or GBRG'}."
        )
    return layout


def _looks_like_mosaic(pixels: Array) -> bool:
    """In a mosaic, pixels two apart are more alike than neighbours."""
    if pixels.ndim == 3 or min(pixels.shape) < 16:
        return False
    rows = pixels[::7].astype(np.float32)
    return bool(np.abs(rows[:, 1:] - rows[:, :-1]).mean() > 1.25 * np.abs(rows[:, 2:] - rows[:, :-2]).mean())


def _greens_lie_otherwise(pixels: Array, green_first: bool) -> bool:
    """A cell's two greens are alike, wherever its red and its blue are not."""
    if min(pixels.shape) < 32:
        return False
    sites = [
        cv2.resize(pixels[y::2, x::2].astype(np.float32), (4, 4), interpolation=cv2.INTER_AREA)
        for y, x in np.ndindex(2, 2)
    ]
    falling, rising = np.abs(sites[0] - sites[3]).mean(), np.abs(sites[1] - sites[2]).mean()
    named, other = (falling, rising) if green_first else (rising, falling)
    return bool(named > 4 * other + 0.05 * np.mean(sites))
