"""Coded frames that other camera software saved as pictures."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import cast, get_args

import numpy as np

from lfrig.calibration.correction import Corrector
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError, NoLightFieldError
from lfrig.lightfield.colour import to_linear
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.images import count_pages, list_images, read_image
from lfrig.lightfield.instrument import Bayer
from lfrig.models.decoder import Decoder
from lfrig.storage.frames import CONTRAST_TOLERANCE, LEAST_CONTRAST
from lfrig.storage.sources import Source

ASSUMED_FRAMES_PER_S = 12


def _in_natural_order(paths: Sequence[Path]) -> list[Path]:
    return sorted(
        paths,
        key=lambda path: [
            int(part) if index % 2 else part.lower()
            for index, part in enumerate(re.split(r"(\d+)", path.name))
        ],
    )


def open_coded_pictures(
    inputs: Sequence[Path],
    decoder: Decoder,
    black: Path | None = None,
    bayer: str | None = None,
    bits: int | None = None,
    gamma: str | None = None,
) -> Source:
    """Files, folders and TIFF stacks, in the decoder's order; for video, A and B in turn."""
    if (bayer or "none").upper() not in (*get_args(Bayer), "NONE") or gamma not in (None, "linear", "srgb"):
        raise LfrigError(f"--bayer takes {', '.join(get_args(Bayer))} or none; --gamma takes linear or srgb.")
    files = [
        file
        for path in inputs
        for file in (_in_natural_order(list_images(path)) if path.is_dir() else [path])
    ]
    if len(files) > 4 and len({file.parent for file in files}) == 1:
        files = _in_natural_order(files)  # shells sort 10 before 2
    pages = [
        (file, page)
        for file in files
        if not (black and file.resolve() == black.resolve())
        for page in range(count_pages(file))
    ]
    needed, dynamic = len(decoder.patterns), decoder.recipe.timing == "v-shape"
    if len(pages) < needed or (len(pages) > needed and not dynamic):
        raise LfrigError(
            f"{decoder.name} decodes {needed} frames, and {len(pages)} were given. "
            "Choose the decoder whose patterns they were taken through, with --model."
        )
    first = _read(*pages[0])
    full = _full_scale(np.stack([_read(*page, like=first) for page in pages[:needed]]), bits)
    if bayer is None and _looks_like_mosaic(first):
        raise LfrigError(
            f"{files[0]} looks like raw Bayer data. "
            "Name its layout with --bayer (such as RGGB), or give --bayer none."
        )
    layout = cast(Bayer, bayer.upper()) if bayer and bayer.lower() != "none" else None
    if layout and first.ndim == 3:
        raise LfrigError(f"{files[0]} is already in colour. Leave out --bayer.")

    def counts(pixels: Array) -> Array:
        return np.asarray(to_linear(pixels / full) * full if gamma == "srgb" else pixels, np.float32)

    level = counts(_read(black, 0, like=first)) if black else np.zeros(1, np.float32)
    means = decoder.card.distinct_patterns.mean(axis=(1, 2))
    # Floats are taken to be in the decoders' units already.
    brightest, offset = (
        (1.0, 0.0) if first.dtype.kind == "f" else (float(means.max()), float(np.percentile(level, 1)))
    )
    correct = Corrector(level, full - offset, brightest, layout)
    frame = lru_cache(4)(lambda index: correct(counts(_read(*pages[index], like=first))))

    def light_field(index: int) -> LightField:
        frames = [frame(at) for at in (range(index - 1, index + 2) if dynamic else range(needed))]
        swapped, warning = _phase(frames, means)
        if dynamic and warning:
            raise NoLightFieldError(
                f"The frames around number {index} do not alternate between A and B: "
                "one is missing, or the model is wrong. Check --model, or leave them out with --frames."
            )
        field = (
            decoder.decode(frames, int(swapped), layout)
            if dynamic
            else decoder.decode(frames[::-1] if swapped else frames, 0, layout)
        )
        if warning:
            field.warnings += (warning,)
        if swapped and not dynamic:
            field.warnings += ("By their brightness the frames were B, A. They were swapped.",)
        field.provenance["calibration"] = "none"
        return field

    if len(pages) == needed:
        return Source.of_field(light_field(1), files[0].name)
    return Source(
        files[0].name, light_field, range(1, len(pages) - 1), np.arange(len(pages)) / ASSUMED_FRAMES_PER_S
    )


def _read(path: Path, page: int, like: Array | None = None) -> Array:
    pixels = read_image(path, page)
    if pixels.ndim == 3 and (like is None or like.ndim == 2) and not np.ptp(pixels, axis=2).any():
        pixels = pixels[..., 0]  # grey, saved as colour
    if like is not None and like.ndim == 3 and pixels.ndim == 2:
        pixels = np.dstack([pixels] * 3)
    if like is not None and (pixels.shape, pixels.dtype) != (like.shape, like.dtype):
        raise LfrigError(
            f"{path} is {pixels.shape} {pixels.dtype}, and the first frame is {like.shape} {like.dtype}. "
            "Save them all alike."
        )
    return pixels


def _full_scale(frames: Array, bits: int | None) -> float:
    peak = float(frames.max())
    if bits is not None:
        if not 8 <= bits <= 16 or peak >= 2**bits:
            raise LfrigError(
                f"The frames reach {peak:g}, which --bits {bits} cannot hold. Give 8 to 16, or leave it out."
            )
        return 2.0**bits - 1
    if frames.dtype == np.uint8 or (frames.dtype.kind == "f" and peak <= 4):
        return 255.0 if frames.dtype == np.uint8 else 1.0
    if frames.dtype == np.uint16 and not np.any(frames & 15):
        return 65520.0
    if frames.dtype == np.uint16 and peak >= 4096:
        return 65535.0
    raise LfrigError(
        f"The frames reach only {peak:g}: they may be 10- or 12-bit counts, or dim 16-bit ones. "
        "Say which with --bits."
    )


def _looks_like_mosaic(pixels: Array) -> bool:
    """In a mosaic, pixels two apart are more alike than neighbours."""
    if pixels.ndim == 3 or min(pixels.shape) < 16:
        return False
    rows = pixels[::7].astype(np.float32)
    return bool(np.abs(rows[:, 1:] - rows[:, :-1]).mean() > 1.25 * np.abs(rows[:, 2:] - rows[:, :-2]).mean())


def _phase(frames: list[Array], means: Array) -> tuple[bool, str]:
    """Whether B came first, and a warning if brightness fits neither order."""
    levels = np.array([frame.mean() for frame in frames])
    if len(means) != 2 or levels.min() <= 0 or abs(expected := np.log(means[1] / means[0])) < LEAST_CONTRAST:
        return False, ""
    seen = (np.log(levels[1]) - np.log(levels[::2]).mean()) / expected
    if abs(seen) < 0.5 + CONTRAST_TOLERANCE / 2:
        return (
            False,
            "The frames' brightness does not fit this decoder's patterns. "
            "Check --model, and --gamma if they are not linear.",
        )
    return bool(seen < 0), ""
