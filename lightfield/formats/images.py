"""Picture files. Paths go through Python, since OpenCV cannot open non-Latin names on Windows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import tifffile

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError

TIFF = (".tif", ".tiff")
SUFFIXES = (".png", ".bmp", ".jpg", ".jpeg", ".webp", ".pgm", ".ppm", *TIFF)
MAX_BYTES = 8_000_000_000


def require_size(path: Path, shape: tuple[int, ...], itemsize: int) -> None:
    if (size := math.prod(shape) * itemsize) > MAX_BYTES:
        raise LfrigError(
            f"{path} needs {size / 1e9:.0f} GB of memory, past the limit of {MAX_BYTES / 1e9:.0f} GB. "
            "Crop it, or use fewer views."
        )


@contextmanager
def decoding(path: Path, what: str) -> Iterator[None]:
    """Libraries report a bad file with errors of many kinds."""
    try:
        yield
    except (LfrigError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise LfrigError(f"{path} is damaged, too large, or not {what}. Save or copy it again.") from error


def list_images(folder: Path) -> list[Path]:
    """Without the hidden twins that macOS leaves on shared disks."""
    return [
        path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    ]


def count_pages(path: Path) -> int:
    if path.suffix.lower() not in TIFF:
        return 1
    with decoding(path, "a TIFF file"), tifffile.TiffFile(path) as file:
        return len(file.pages)


def read_image(path: Path, page: int = 0) -> Array:
    """(y, x) or (y, x, rgb) in the file's own type. Alpha is dropped."""
    with decoding(path, "a picture"):
        if path.suffix.lower() in TIFF:
            with tifffile.TiffFile(path) as file:
                stored = file.pages[page].aspage()
                require_size(path, stored.shape, 4)
                pixels = stored.asarray()
                if stored.photometric == tifffile.PHOTOMETRIC.PALETTE and stored.colormap is not None:
                    return np.asarray(stored.colormap.T[pixels] >> 8, np.uint8)
                if stored.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
                    pixels = ~pixels
                return drop_alpha(np.moveaxis(pixels, 0, -1) if stored.axes[0] == "S" else pixels, 3)
        decoded = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
        if decoded is None:
            raise ValueError(path)
        return decoded[..., ::-1] if decoded.ndim == 3 else decoded


def drop_alpha(values: Array, colour_ndim: int) -> Array:
    """A fourth colour, or a second, is alpha or a weight."""
    if values.ndim != colour_ndim or values.shape[-1] > 4:
        return values
    return values[..., :3] if values.shape[-1] >= 3 else values[..., 0]


def write_image(path: Path, pixels: Array) -> None:
    if path.suffix.lower() in TIFF:
        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack")
    else:
        path.write_bytes(cv2.imencode(path.suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].data)
