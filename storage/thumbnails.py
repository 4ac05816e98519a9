"""A small picture of a capture or a recording, from one raw frame."""

import os

import cv2
import numpy as np

from lfrig.calibration.result import Calibration
from lfrig.core.arguments import as_path, as_whole, wrong_argument
from lfrig.core.arrays import Array, Bytes, Floats
from lfrig.core.errors import LfrigError
from lfrig.lightfield.colour import to_picture
from lfrig.lightfield.hdf5 import is_cut, open_stamped, read_array, reading
from lfrig.lightfield.instrument import Bayer, colour_sites
from lfrig.storage.conditions import Conditions
from lfrig.storage.raw_file import RAW_KINDS

_WIDEST_PX = 4096
_DIMMEST_WHITE = 1 / 16  # of the range. Brightening more than this would only show noise


def thumbnail(path: str | os.PathLike[str], width_px: int = 160) -> Bytes:
    """8-bit sRGB (y, x[, rgb]), brightened to fill the range. Nothing is decoded.

    Args:
        path: A capture or a recording.
        width_px: The picture's width.
    """
    path = as_path("path", path)
    if not 1 <= as_whole("width_px", width_px) <= _WIDEST_PX:
        raise wrong_argument("width_px", f"between 1 and {_WIDEST_PX}", width_px)
    with open_stamped(path, RAW_KINDS) as file, reading(path, is_cut(file)):
        conditions = Conditions.model_validate_json(file["conditions"][()])
        white_balance = Calibration.model_validate_json(file["calibration"].attrs["json"]).white_balance
        if not (count := len(file["index"])):
            raise LfrigError(f"{path} holds no frames.")
        counts = read_array(file["frames"], 0 if is_cut(file) else count // 2)
    height, width = counts.shape
    small = _shrunk(counts, conditions.camera.bayer, (width_px, max(1, round(width_px * height / width))))
    light = (small - np.float32(conditions.offset)) / max(conditions.camera.saturation - conditions.offset, 1)
    white = max(float(np.percentile(light, 99.5)), _DIMMEST_WHITE)
    return to_picture(light, "linear", white_balance, 1 / white)


def _shrunk(counts: Array, bayer: Bayer | None, size: tuple[int, int]) -> Floats:
    """Each colour of a mosaic by itself, or its pattern would show as moiré."""

    def resized(plane: Array) -> Floats:
        return np.asarray(cv2.resize(plane.astype(np.float32), size, interpolation=cv2.INTER_AREA))

    if bayer is None or min(counts.shape) < 2:
        return resized(counts)
    sites = {colour_sites(bayer)[y][x]: counts[y::2, x::2] for y, x in np.ndindex(2, 2)}
    return np.dstack([resized(sites[colour]) for colour in range(3)])
