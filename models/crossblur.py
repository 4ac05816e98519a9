"""The physical check on coded frames.

At a plane's true disparity, A blurred as B would be equals B blurred as A would be. A region's own area
blurs both alike, so it cancels. The check is made in tiles of several sizes, since a tile must be small
enough to hold one depth, and large beside that depth's blur.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.lightfield.grid import view_offsets

TILE = 32  # samples a side, at every size
BAND = 10  # cycles per tile: finer detail is aliased
CLIPPED = 0.005  # the share of saturated pixels at which a tile is left out
# In samples per view. Closer together near focus, where the misfit changes fastest.
SWEEP = np.sinh(np.linspace(-4.1, 4.1, 101)) / 6
PARALLAX = 0.7  # a tile shows parallax if some disparity leaves at most this share of the misfit in focus
COHERENT = 0.15  # and at most this share of its detail. Of mere noise, a third is left
_LEAST_TILES = 4
_WIDEST_BLUR = 0.66  # of a whole picture's side
_ONE_THREAD_MULTIPLICATIONS = 2**18  # the largest product of matrices that OpenBLAS does not share out
# (cycles, sample) and (sample, cycles): the Fourier transform of a tile's columns and rows, under a window.
_DOWN = (
    np.exp(-2j * np.pi * np.outer(np.arange(-BAND, BAND + 1), np.arange(TILE)) / TILE)
    * np.hanning(TILE + 2)[1:-1]
).astype(np.complex64)
_ACROSS = np.ascontiguousarray(_DOWN[BAND:].T)
_FREQUENCIES = np.array(
    [pair for pair in itertools.product(range(-BAND, BAND + 1), range(BAND + 1)) if np.hypot(*pair) <= BAND]
)


@dataclass(frozen=True)
class Fit:
    """How well frames fit one set of patterns."""

    misfit: Floats  # (tile, disparity)
    disparities_px: Array  # the same shape
    detail: Floats  # (tile,): the power in its frames, counted as in the misfit

    @functools.cached_property
    def least(self) -> Floats:
        return np.asarray(self.misfit.min(axis=1))

    @property
    def best_px(self) -> Array:
        return np.asarray(self.disparities_px[np.arange(len(self.misfit)), self.misfit.argmin(axis=1)])

    @property
    def explained(self) -> Array:
        """Bool for each tile: it shows parallax that these patterns explain."""
        return np.asarray(self.coherent & (self.least < PARALLAX * self.misfit[:, self.misfit.shape[1] // 2]))

    @property
    def coherent(self) -> Array:
        """Bool for each tile: its frames share a texture."""
        return np.asarray(self.least < COHERENT * self.detail)

    def lead_over(self, other: "Fit", standard_errors: float = 4) -> float:
        """The mean log ratio of misfits by which this is the better; zero unless that is beyond chance."""
        telling = self.explained | other.explained
        if telling.sum() < _LEAST_TILES:
            return 0.0
        leads = np.log(other.least[telling] / self.least[telling])
        votes = leads.clip(-0.5, 0.5)  # or one tile that fits very well would count as scatter
        beyond_chance = votes.mean() > standard_errors * votes.std(ddof=1) / len(votes) ** 0.5
        return float(leads.mean()) if beyond_chance else 0.0


class Tiles:
    """The spectra of a bounded number of tiles, to which any patterns can then be fitted cheaply."""

    def __init__(self, pictures: Sequence[Floats], clipped: Floats, sample_px: int, most: int) -> None:
        """Cut the tiles.

        Args:
            pictures: A grey picture for each pattern, all equally bright.
            clipped: The share of saturated pixels at each of their samples.
            sample_px: The side of a sample, in the frames' pixels.
            most: Tiles along a side, at each size.
        """
        by_size: list[Array] = [np.empty((len(pictures), 0, len(_FREQUENCIES)), np.complex64)]
        sizes_px: list[int] = []
        is_clipped = bool(clipped.max() > 0)
        while min(pictures[0].shape) >= TILE:
            details = np.stack([_cut(_detail(picture), most) for picture in pictures])
            if is_clipped:
                details = details[:, _cut(clipped, most).mean(axis=(1, 2)) < CLIPPED]
                clipped = np.asarray(cv2.pyrDown(clipped))
            by_size.append(_spectra(details))
            sizes_px += [sample_px] * details.shape[1]
            pictures, sample_px = [np.asarray(cv2.pyrDown(each)) for each in pictures], 2 * sample_px
        spectra = np.concatenate(by_size, axis=1)
        self._disparities_px = np.multiply.outer(sizes_px, SWEEP)
        self._products = [_products(first, second) for first, second in itertools.pairwise(spectra)]
        powers = _power(spectra).sum(axis=2)
        self._detail = (powers[1:] + powers[:-1]).sum(axis=0)

    def fit(self, patterns: Array) -> Fit:
        """`patterns` is (picture, V, V)."""
        # Below this floor, the misfits of frames without noise differ only by rounding.
        misfit = np.repeat(1e-4 * self._detail[:, None] + np.float32(1e-9), len(SWEEP), axis=1)
        for first, products in enumerate(self._products):
            pair = patterns[first : first + 2].astype(np.float32)
            misfit += _in_small_products(products, _weights(pair.tobytes(), len(pair[0])))
        return Fit(misfit, self._disparities_px, self._detail)


def fit_whole(first: Array, second: Array, patterns: Array, sample_px: int) -> Fit:
    """The fit of each quarter of two small pictures, for blur too large for any tile that they hold.

    Here the pictures are really blurred, and compared where that needs nothing from beyond their edges.
    """
    while min(first.shape) > 1.5 * TILE:
        first, second = (np.asarray(cv2.pyrDown(each)) for each in (first, second))
        sample_px *= 2
    height, width = first.shape
    steps = view_offsets(len(patterns[0]))[: len(patterns[0]), 1]
    sweep = np.linspace(-1, 1, 61) * _WIDEST_BLUR * min(height, width) / np.ptp(steps)
    down, across = (
        np.exp(2j * np.pi * np.multiply.outer(np.multiply.outer(sweep, cycles), steps)).astype(np.complex64)
        for cycles in (np.fft.fftfreq(height), np.fft.rfftfreq(width))
    )
    blurred = [
        np.fft.irfft2(
            np.fft.rfft2(_detail(picture)) * (down @ (other / other.sum()) @ across.swapaxes(1, 2)),
            first.shape,
        )
        for picture, other in ((first, patterns[1]), (second, patterns[0]))
    ]
    margins = np.abs(sweep) * steps.max() + 1
    rows, columns = (_halves(side, margins) for side in first.shape)
    misfit, power = (
        (rows @ values @ columns.swapaxes(1, 2)).reshape(-1, 4).T
        for values in ((blurred[0] - blurred[1]) ** 2, blurred[0] ** 2 + blurred[1] ** 2)
    )
    shares = ((misfit + 1e-9) / (power + 1e-9) / 2 + 1e-4).astype(np.float32)
    return Fit(shares, np.broadcast_to(sweep * sample_px, shares.shape), np.ones(4, np.float32))


def _halves(side: int, margins: Array) -> Floats:
    """(margin, half, sample): one within that half of an axis and inside that margin, and otherwise zero."""
    offsets = np.arange(side) - (side - 1) / 2
    inside = np.abs(offsets) <= side / 2 - margins[:, None]
    return np.stack([inside & (offsets < 0), inside & (offsets >= 0)], axis=1).astype(np.float32)


def _detail(picture: Floats) -> Floats:
    """Without coarse shading, which would leak through a tile's window into every frequency."""
    return np.asarray(picture - cv2.GaussianBlur(picture, (11, 11), 2))


def _cut(picture: Array, most: int) -> Array:
    """(tile, y, x): tiles spread evenly, and at least a quarter of their side apart."""
    ys, xs = (_tile_starts(side, most) for side in picture.shape)
    every_tile = np.lib.stride_tricks.sliding_window_view(picture, (TILE, TILE))
    return np.asarray(every_tile[ys[:, None], xs].reshape(-1, TILE, TILE))


@functools.lru_cache(64)
def _tile_starts(side: int, most: int) -> Array:
    return np.linspace(0, side - TILE, min(most, 2 * side // TILE, 4 * side // TILE - 3), dtype=int)


def _spectra(tiles: Floats) -> Array:
    """(..., frequency) of (..., y, x), under a Hann window. For so few frequencies this beats an FFT."""
    along_rows = (tiles @ _ACROSS.view(np.float32)).view(np.complex64)
    return np.asarray((_DOWN @ along_rows)[..., _FREQUENCIES[:, 0] + BAND, _FREQUENCIES[:, 1]])


def _power(spectra: Array) -> Floats:
    return np.asarray(spectra.real**2 + spectra.imag**2)


def _products(first: Array, second: Array) -> Floats:
    """The four terms that |first × b − second × a|² expands into, side by side."""
    cross = first * second.conj()
    return np.hstack([_power(first), _power(second), cross.real, cross.imag])


def _in_small_products(products: Floats, weights: Floats) -> Floats:
    """`products @ weights`. Larger pieces would wake OpenBLAS's threads, which spin against the decoder's."""
    terms = len(_FREQUENCIES)
    by_term = weights.reshape(-1, terms, len(SWEEP))
    tiles = _ONE_THREAD_MULTIPLICATIONS // by_term[0].size
    out = np.empty((len(products), len(SWEEP)), np.float32)
    for first in range(0, len(products), tiles):
        piece = products[first : first + tiles].reshape(-1, len(by_term), terms).swapaxes(0, 1)
        out[first : first + tiles] = (piece @ by_term).sum(axis=0)
    return out


@functools.lru_cache(64)
def _weights(pair: bytes, grid: int) -> Floats:
    """(term, disparity): the factors of `_products`, scaled so that noise weighs alike at any disparity."""
    patterns = np.frombuffer(pair, np.float32).reshape(2, -1)
    a, b = np.einsum("dfv,pv->pdf", _shifts(grid), patterns / patterns.sum(axis=1, keepdims=True))
    cross, power = b * a.conj(), np.abs(a) ** 2 + np.abs(b) ** 2 + 1e-9
    terms = (np.abs(b) ** 2, np.abs(a) ** 2, -2 * cross.real, 2 * cross.imag)
    return np.ascontiguousarray(np.hstack([term / power for term in terms]).T, np.float32)


@functools.lru_cache(2)
def _shifts(grid: int) -> Array:
    """(disparity, frequency, view): what moving each view does to a spectrum."""
    angles = np.multiply.outer(SWEEP, _FREQUENCIES @ view_offsets(grid).T) * (2 * np.pi / TILE)
    return np.asarray(np.exp(1j * angles.astype(np.float32)))
