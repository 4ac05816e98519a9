"""Picture files, believing what each says about itself. Sizes are known before any pixel is read.

Paths go through Python, since OpenCV cannot open non-Latin names on Windows. Pillow and tifffile are slow to
import, so that waits until they are needed.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import DamagedError, LfrigError
from lfrig.lightfield.colour import Encoding
from lfrig.lightfield.formats.png import write_png

TIFF = (".tif", ".tiff")
SUFFIXES = (".png", ".bmp", ".jpg", ".jpeg", ".webp", ".pgm", ".ppm", ".pnm", *TIFF)
MAX_BYTES = 8_000_000_000
MAX_PICTURE_PIXELS = 2**30  # OpenCV's own limit
_HEADER_BYTES = 4096
# Pillow and OpenCV both hide a PGM's or PPM's white level.
_NETPBM_HEADER = re.compile(rb"P([2356])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3 + rb"\s")


@dataclass(frozen=True)
class Picture:
    """One picture of a file, as its header describes it."""

    path: Path
    size: tuple[int, int]  # (height, width), the right way up
    pixel_bytes: int
    read: Callable[[], Array]  # (y, x) or (y, x, rgb) in the file's own type, without alpha
    white: float | None = None  # the value of white, where the file states one beyond its type
    encoding: Encoding | None = None  # where the file states it; JPEG is always sRGB


def open_pictures(path: Path) -> list[Picture]:
    """Every picture of a file, in order: the planes of a TIFF or .npy stack, without thumbnails."""
    if not path.is_file():
        raise LfrigError(f"There is no file {path}. Check the name.")
    with decoding(path, "a picture"), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if header.startswith((b"II", b"MM")):
            return _tiff_pictures(path)
        if header.startswith(b"\x93NUMPY"):
            return _array_pictures(path)
        if netpbm := _NETPBM_HEADER.match(header):
            return [_netpbm_picture(path, netpbm)]
        file.seek(0)
        return [_common_picture(path, file, header[:2])]


def open_picture(path: Path) -> Picture:
    """The one picture of a file."""
    pictures = open_pictures(path)
    if len(pictures) != 1:
        raise LfrigError(f"{path} holds {len(pictures)} pictures, where one is expected. Save one to a file.")
    return pictures[0]


def list_images(folder: Path, suffixes: Sequence[str] = SUFFIXES) -> list[Path]:
    """In the order of their numbers, without the hidden twins that macOS leaves on shared disks."""
    return sorted(
        (
            path
            for path in folder.iterdir()
            if path.suffix.lower() in suffixes and not path.name.startswith(".") and not path.is_dir()
        ),
        key=_by_numbers,
    )


def in_intended_order(paths: Sequence[Path]) -> list[Path]:
    """As they were typed; but numbered names in a shell's order, with 10 before 2, go by their numbers."""
    names = [str(path) for path in paths]
    if len({re.sub(r"\d+", "#", name).lower() for name in names}) > 1:
        return list(paths)
    # Most languages' shells overlook case and punctuation.
    shell_orders = (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name).lower()))
    return sorted(paths, key=_by_numbers) if names in shell_orders else list(paths)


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
    except (LfrigError, FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise DamagedError(f"{path} is damaged, too large, or not {what}. Save or copy it again.") from error


def drop_alpha(values: Array, colour_ndim: int) -> Array:
    """A fourth colour, or a second, is alpha or a weight."""
    if values.ndim != colour_ndim or values.shape[-1] > 4:
        return values
    return values[..., :3] if values.shape[-1] >= 3 else values[..., 0]


def write_image(path: Path, pixels: Array) -> None:
    if path.suffix.lower() in TIFF:
        import tifffile

        tifffile.imwrite(path, pixels, photometric="rgb" if pixels.ndim == 3 else "minisblack")
    elif path.suffix.lower() == ".png" and pixels.dtype == np.uint8:
        write_png(path, pixels)
    else:
        path.write_bytes(cv2.imencode(path.suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].data)


def _by_numbers(path: Path) -> list[int | str]:
    parts = re.split(r"(\d+)", str(path))
    return [int(part) if place % 2 else part.lower() for place, part in enumerate(parts)]


def _picture(
    path: Path,
    size: tuple[int, int],
    pixel_bytes: int,
    stored: Callable[[], Array],
    orientation: int = 1,
    white: float | None = None,
    encoding: Encoding | None = None,
) -> Picture:
    """`orientation` is the tag that TIFF and Exif share; from 5 on, rows are stored as columns."""
    transposed = orientation in (5, 6, 7, 8)
    reversed_axes = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(orientation, ())

    def read() -> Array:
        if math.prod(size) > MAX_PICTURE_PIXELS:
            raise LfrigError(
                f"{path} has {math.prod(size) / 1e6:.0f} megapixels, past the limit of "
                f"{MAX_PICTURE_PIXELS / 1e6:.0f} megapixels for one picture. Crop it."
            )
        require_size(path, size, pixel_bytes)
        with decoding(path, "a picture"):
            pixels = drop_alpha(stored(), 3)
        pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
        return np.flip(pixels.swapaxes(0, 1) if transposed else pixels, reversed_axes)

    return Picture(path, (size[1], size[0]) if transposed else size, pixel_bytes, read, white, encoding)


def _decode(path: Path) -> Array:
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    decoded = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if decoded is None:
        raise ValueError(path)
    return cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB) if decoded.ndim == 3 else decoded


def _common_picture(path: Path, file: BinaryIO, first_bytes: bytes) -> Picture:
    from PIL import BmpImagePlugin, ExifTags, ImageFile, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

    # Pillow's own `open` would refuse a large picture without giving its size.
    readers: dict[bytes, Callable[[BinaryIO], ImageFile.ImageFile]] = {
        b"\x89P": PngImagePlugin.PngImageFile,
        b"\xff\xd8": JpegImagePlugin.JpegImageFile,
        b"BM": BmpImagePlugin.BmpImageFile,
        b"RI": WebPImagePlugin.WebPImageFile,
    }
    header = readers[first_bytes](file)
    encoding: Encoding | None = None
    if header.format == "JPEG" or "srgb" in header.info:
        encoding = "srgb"
    elif "gamma" in header.info:
        encoding = "linear" if header.info["gamma"] > 0.9 else "srgb"
    # Asked for Exif that it has not met yet, Pillow would read a whole PNG.
    orientation = header.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in header.info else 1
    # Pillow's modes do not tell 16-bit colour from 8-bit.
    deep = header.format == "PNG" and ";16" in str(header.tile[0][3])
    pixel_bytes = (2 if deep else 1) * (1 if header.mode in ("1", "L", "LA", "I", "I;16") else 3)
    return _picture(
        path, (header.height, header.width), pixel_bytes, partial(_decode, path), orientation, None, encoding
    )


def _netpbm_picture(path: Path, header: re.Match[bytes]) -> Picture:
    kind, width, height, white = map(int, header.groups())
    if not 0 < white < 65536:
        raise ValueError(path)
    shape = (height, width, 3 if kind in (3, 6) else 1)
    dtype = np.dtype(">u2" if white > 255 else "u1")

    def stored() -> Array:
        if kind in (2, 3):
            numbers = re.sub(rb"#.*", b"", path.read_bytes()[header.end() :]).split()
            return np.array(numbers, np.int64).astype(dtype).reshape(shape)
        return np.fromfile(path, dtype, math.prod(shape), offset=header.end()).reshape(shape)

    stated = None if white in (255, 65535) else white
    return _picture(path, (height, width), shape[2] * dtype.itemsize, stored, white=stated)


def _array_pictures(path: Path) -> list[Picture]:
    """([frame,] y, x[, colour]). A last axis of 2 can only be frames, as MATLAB stacks them."""

    def stack() -> Array:
        array: Array = np.load(path, mmap_mode="r")
        if array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3, 4)):
            return array[None]
        if array.ndim == 3 and array.shape[2] == 2:
            return np.moveaxis(array, 2, 0)
        if array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[3] > 4:
            return np.moveaxis(array, 1, 3)
        return array

    frames = stack()
    if frames.ndim not in (3, 4) or frames.shape[3:] > (4,) or frames.dtype.kind not in "uif":
        raise LfrigError(
            f"{path} holds {frames.dtype} of shape {np.load(path, mmap_mode='r').shape}. "
            "Save frames as numbers of shape (y, x[, rgb]) or (frame, y, x[, rgb])."
        )

    def read(number: int) -> Array:
        return np.array(stack()[number])

    size, pixel_bytes = frames.shape[1:3], math.prod(frames.shape[3:]) * frames.itemsize
    return [_picture(path, size, pixel_bytes, partial(read, number)) for number in range(len(frames))]


def _tiff_pictures(path: Path) -> list[Picture]:
    from lfrig.lightfield.formats.tiff import tiff_planes

    return [
        _picture(path, plane.size, plane.pixel_bytes, plane.read, plane.orientation, plane.white)
        for plane in tiff_planes(path)
    ]
