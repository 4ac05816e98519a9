"""Sums over the areas of a picture that no edge divides. They carry disparity across what is plain."""

import cv2
import numpy as np

from lfrig.core.arrays import Array, Floats
from lfrig.core.parallel import kernel, lean_kernel

# RGB to brightness and two colour differences.
_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1 / 4, 0, -1 / 4], [-1 / 6, 1 / 3, -1 / 6]], np.float32)
_EDGE = 0.02  # of white: the step of colour over which a sum falls to 1/e


class Areas:
    """Of a (3, y, x) guide in opponent colours, whose white is about 1.

    Attributes:
        detail: The squared slope of the guide at each pixel.
    """

    def __init__(self, guide: Floats, reach: float, texture: float, noise: float = 0.004) -> None:
        """Find the links between neighbours.

        Args:
            guide: The picture.
            reach: The distance over which a sum falls to 1/e in a plain area.
            texture: An edge must stand out from this many times the slopes around it.
            noise: Smaller steps of colour are no edge.
        """
        self.detail = np.zeros(guide.shape[1:], np.float32)
        _add_squared_slopes(guide, self.detail)
        usual = cv2.blur(lowest(cv2.blur(np.sqrt(self.detail), (3, 3)), 7), (5, 5))
        self._links = np.zeros((2, *guide.shape[1:]), np.float32)
        _link(guide, usual, np.float32(texture), np.float32(noise), np.float32(1 - 1 / reach), self._links)

    def add_up(self, values: Array) -> Floats:
        """For each pixel, the sum of float32 (y, x) values, each weighted by its link to that pixel."""
        return _add_up(values, self._links[0], self._links[1])

    def mean(self, values: Array, weights: Array) -> Floats:
        """The weights must be above zero."""
        return self.add_up(weights * values) / self.add_up(weights)

    def slanted_mean(self, values: Array, weights: Array, stiffness_px: float) -> Floats:
        """As `mean`, but on the plane that fits best, so that a slope goes on where nothing is known.

        Weights that are spread over less than `stiffness_px` hardly tilt the plane.
        """
        ys, xs = np.indices(values.shape, np.float32) / np.float32(stiffness_px)
        total = self.add_up(weights)

        def mean_of(term: Array) -> Floats:
            return self.add_up(weights * term) / total

        mean, mean_y, mean_x = mean_of(values), mean_of(ys), mean_of(xs)
        variance_y, variance_x = mean_of(ys * ys) - mean_y**2 + 1, mean_of(xs * xs) - mean_x**2 + 1
        covariance = mean_of(xs * ys) - mean_x * mean_y
        trend_y, trend_x = mean_of(values * ys) - mean * mean_y, mean_of(values * xs) - mean * mean_x
        determinant = variance_x * variance_y - covariance**2
        slope_y = (variance_x * trend_y - covariance * trend_x) / determinant
        slope_x = (variance_y * trend_x - covariance * trend_y) / determinant
        return np.asarray(mean + slope_y * (ys - mean_y) + slope_x * (xs - mean_x))

    def share_of_detail(self, side: int, floor: float) -> Floats:
        """0..1: a pixel's detail against the strongest in the square around it. `floor` is a slope."""
        detail = self.detail + np.float32(floor**2)
        return np.asarray(detail / highest(detail, side))


def in_opponent_colours(colours: int) -> Floats:
    """(3, colours): the matrix for RGB, or for grey."""
    return _OPPONENT if colours == 3 else np.array([[1], [0], [0]], np.float32)


def lowest(values: Array, side: int) -> Array:
    """In the square around each pixel."""
    return cv2.erode(values, np.ones((side, side), np.uint8))


def highest(values: Array, side: int) -> Array:
    return cv2.dilate(values, np.ones((side, side), np.uint8))


def unevenness(disparity: Array) -> Array:
    """The range of disparity among each pixel and its neighbours."""
    return cv2.morphologyEx(disparity, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


@lean_kernel
def _add_squared_slopes(guide: Floats, out: Floats) -> None:
    height, quarter = len(out), np.float32(0.25)
    for y in range(height):
        total = out[y]
        for plane in guide:
            above, row, below, inner = (
                plane[max(y - 1, 0)],
                plane[y],
                plane[min(y + 1, height - 1)],
                total[1:],
            )
            for x in range(len(total)):
                total[x] += quarter * (below[x] - above[x]) * (below[x] - above[x])
            for x in range(len(total) - 2):
                inner[x] += quarter * (row[x + 2] - row[x]) * (row[x + 2] - row[x])


@lean_kernel
def _link(
    guide: Floats, usual: Array, texture: np.float32, noise: np.float32, most: np.float32, links: Floats
) -> None:
    """To the pixel below, and to the one on the right."""
    height, width = usual.shape
    for axis, (down, right) in enumerate(((1, 0), (0, 1))):
        for y in range(height - down):
            link, around = links[axis, y, : width - right], usual[y]
            for plane in guide:
                own, other = plane[y], plane[y + down, right:]
                for x in range(len(link)):
                    link[x] += (other[x] - own[x]) * (other[x] - own[x])
            for x in range(len(link)):
                slack = texture * around[x]
                step = max(np.sqrt(link[x]) - slack - noise, np.float32(0))
                link[x] = most * falling(step / (np.float32(_EDGE) + np.float32(0.5) * slack))


@lean_kernel
def falling(value: np.float32) -> np.float32:
    """Close to exp(-value), which would not vectorise."""
    share = max(np.float32(1) - value * np.float32(1 / 16), np.float32(0))
    share *= share
    share *= share
    share *= share
    return np.float32(share * share)


@kernel
def _add_up(values: Array, down: Floats, right: Floats) -> Floats:
    """The mean of going along columns and then rows, and of the other order. Either alone leaves streaks."""
    columns, out = np.zeros(values.shape, np.float32), np.empty(values.shape, np.float32)
    rows, run = np.empty(values.shape, np.float32), np.empty(values.shape[1], np.float32)
    _add_along_columns(values, down, run, columns)
    for y in range(len(values)):
        _along_row(values[y], columns[y], right[y], rows[y], out[y])
    _add_along_columns(rows, down, run, out)
    return out


@lean_kernel
def _add_along_columns(values: Array, links: Floats, run: Floats, out: Floats) -> None:
    run[:] = 0
    for y in range(len(values)):
        row, link, total = values[y], links[y], out[y]
        for x in range(len(run)):
            total[x] += run[x] + row[x]
            run[x] = (run[x] + row[x]) * link[x]
    run[:] = 0
    for y in range(len(values) - 2, -1, -1):
        row, link, total = values[y + 1], links[y], out[y]
        for x in range(len(run)):
            run[x] = (run[x] + row[x]) * link[x]
            total[x] += run[x]


@lean_kernel
def _along_row(first: Array, second: Floats, links: Floats, first_out: Floats, second_out: Floats) -> None:
    """Halved. Two rows, both ways at once, since each step of a sum waits for the one before."""
    half, last = np.float32(0.5), np.uint64(len(links) - 1)
    for x in range(len(links)):
        first_out[x], second_out[x] = half * first[x], half * second[x]
    a = b = c = d = np.float32(0)
    for step in range(last):
        ahead, back = np.uint64(step), last - np.uint64(step)
        after, before = ahead + np.uint64(1), back - np.uint64(1)
        a, b = (a + half * first[ahead]) * links[ahead], (b + half * second[ahead]) * links[ahead]
        c, d = (c + half * first[back]) * links[before], (d + half * second[back]) * links[before]
        first_out[after] += a
        second_out[after] += b
        first_out[before] += c
        second_out[before] += d
