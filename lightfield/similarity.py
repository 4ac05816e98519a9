"""The sums over pixels from which PSNR and SSIM follow."""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel

# SSIM as Wang et al. (2004) define it, for values from 0 to 1.
REACH_PX = 5  # of its Gaussian window, to each side
_SIDE = 2 * REACH_PX + 1
_TAPS = np.asarray(cv2.getGaussianKernel(_SIDE, 1.5), np.float32).ravel()
_LEVEL_FLOOR, _STRUCTURE_FLOOR = np.float32(0.01**2), np.float32(0.03**2)


def similarity_sums(first: Array, second: Array, rows: range) -> Array:
    """The sums of (second − first)², first × (second − first), first², and the SSIM of the clipped values.

    Args:
        first, second: Float (y, x). Beyond their edges they are mirrored.
        rows: Those that are summed. Up to `REACH_PX` more on each side are read.
    """
    first, second = (np.require(plane, np.float32, ["C", "W"]) for plane in (first, second))
    ys, xs = (np.pad(np.arange(extent), REACH_PX, "reflect") for extent in first.shape)
    sums = np.zeros(4)
    _add_up(first, second, ys[rows.start : rows.stop + 2 * REACH_PX], xs, sums)
    return sums


@kernel
def _add_up(first: Floats, second: Floats, ys: Array, xs: Array, sums: Array) -> None:
    """`ys` and `xs` name the rows and columns, with the window's reach at both ends."""
    width = first.shape[1]
    terms = np.empty((4, len(xs)), np.float32)
    # The terms of the last rows, each smoothed along itself. They are held twice, so as to follow in order.
    recent, means = np.empty((2 * _SIDE, 4, width), np.float32), np.empty((4, width), np.float32)
    for number in range(len(ys)):
        _fill_terms(first[ys[number]], second[ys[number]], xs, terms)
        slot = number % _SIDE
        for term in range(4):
            _smooth(terms[term], 1, recent[slot, term])
            _copy(recent[slot, term], recent[slot + _SIDE, term])
        if number >= _SIDE - 1:
            _smooth(recent[slot + 1 :].reshape(-1), 4 * width, means.reshape(-1))
            _add_row(first[ys[number - REACH_PX]], second[ys[number - REACH_PX]], means, sums)


@lean_kernel
def _copy(source: Floats, out: Floats) -> None:
    for x in range(len(out)):
        out[x] = source[x]


@lean_kernel
def _fill_terms(first: Floats, second: Floats, xs: Array, terms: Floats) -> None:
    """a, b, ab and a² + b², of the clipped values."""
    a, b, products, squares = terms[0], terms[1], terms[2], terms[3]
    for source, row in ((first, a), (second, b)):
        inside = row[REACH_PX:]
        for x in range(len(source)):
            inside[x] = min(max(source[x], np.float32(0)), np.float32(1))
        for x in range(REACH_PX):
            row[x], row[-1 - x] = inside[xs[x]], inside[xs[-1 - x]]
    for x in range(len(a)):
        products[x], squares[x] = a[x] * b[x], a[x] * a[x] + b[x] * b[x]


@lean_kernel
def _smooth(values: Floats, stride: int, out: Floats) -> None:
    """The window's mean of values that lie `stride` apart. Unsigned indices let the loop vectorise."""
    for x in range(np.uint64(len(out))):
        total = np.float32(0)
        for tap in range(_SIDE):
            total += _TAPS[tap] * values[x + np.uint64(tap * stride)]
        out[x] = total


@lean_kernel
def _add_row(first: Floats, second: Floats, means: Floats, sums: Array) -> None:
    a, b, products, squares = means[0], means[1], means[2], means[3]
    errors = shortfalls = powers = similarities = np.float32(0)
    two = np.float32(2)
    for x in range(len(first)):
        error, product, square = second[x] - first[x], a[x] * b[x], a[x] * a[x] + b[x] * b[x]
        errors += error * error
        shortfalls += first[x] * error
        powers += first[x] * first[x]
        alike = (two * product + _LEVEL_FLOOR) * (two * (products[x] - product) + _STRUCTURE_FLOOR)
        similarities += alike / ((square + _LEVEL_FLOOR) * (squares[x] - square + _STRUCTURE_FLOOR))
    sums[0] += errors
    sums[1] += shortfalls
    sums[2] += powers
    sums[3] += similarities
