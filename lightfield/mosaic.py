"""Bayer mosaics, in which each pixel has one colour."""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.instrument import Bayer, colour_sites

_CONVERSIONS = {
    "RGGB": cv2.COLOR_BayerRGGB2RGB,
    "GRBG": cv2.COLOR_BayerGRBG2RGB,
    "GBRG": cv2.COLOR_BayerGBRG2RGB,
    "BGGR": cv2.COLOR_BayerBGGR2RGB,
}


def demosaic(mosaic: Array, bayer: Bayer) -> Floats:
    """(y, x, rgb) by bilinear interpolation. The outermost pixels repeat their inner neighbours."""
    if min(mosaic.shape) < 3:  # OpenCV would give black
        return demosaic(np.pad(mosaic, 2, "reflect"), bayer)[2:-2, 2:-2].copy()
    # OpenCV demosaics only unsigned words, so the values are spread over those meanwhile.
    low, high = cv2.minMaxLoc(mosaic)[:2]
    step = max(high - low, 1e-3 * abs(low), 1e-9) / 65535
    words = cv2.addWeighted(mosaic, 1 / step, mosaic, 0, -low / step, dtype=cv2.CV_16U)
    rgb = demosaic_counts(words, bayer)
    return np.asarray(cv2.addWeighted(rgb, step, rgb, 0, low, dtype=cv2.CV_32F))


def demosaic_counts(mosaic: Array, bayer: Bayer) -> Array:
    """`demosaic` for uint8 or uint16, whose type it keeps. The mosaic has at least 3×3 pixels."""
    return cv2.cvtColor(mosaic, _CONVERSIONS[bayer])


def red_site(bayer: Bayer) -> tuple[int, int]:
    """The (y, x) of red in the first 2×2 pixels."""
    return divmod(bayer.index("R"), 2)


def to_mosaic(pictures: Array, bayer: Bayer) -> Array:
    """What a sensor of that layout sees of (..., y, x, rgb)."""
    mosaic = np.empty(pictures.shape[:-1], pictures.dtype)
    for y, x in np.ndindex(2, 2):
        mosaic[..., y::2, x::2] = pictures[..., y::2, x::2, colour_sites(bayer)[y][x]]
    return mosaic
