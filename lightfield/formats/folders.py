"""Work out the grid from the names of a folder of views."""

import configparser
import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.formats.images import decoding, list_images
from lfrig.lightfield.formats.sidecar import Sidecar

_NUMBER = re.compile(r"(-?)(\d+)(?:\.\d+)?")


def find_views(folder: Path, sidecar: Sidecar | None) -> Array:
    """A (row, column) array of paths: those that a sidecar lists, or the largest family of like names."""
    pictures = list_images(folder)
    if sidecar and (listed := [path for path in pictures if sidecar.lists(path.name)]):
        pictures = listed
        if missing := [name for name in sidecar.files if not (folder / name).exists()]:
            raise LfrigError(f"{folder} is missing {missing[0]}. Export it again.")
    paths = _largest_family(folder, pictures)
    numbers = _numbers(paths)
    if not numbers.size or len(np.unique(numbers, axis=0)) < len(paths):
        raise LfrigError(f"Several views in {folder} have the same number. Keep one file for each view.")
    if numbers.shape[1] == 1:
        # Row and column may be run together, as in 0203. The reading that leaves the fewest gaps counts.
        splits = [np.hstack(np.divmod(numbers, 10**digits)) for digits in (4, 3, 2, 1)]
        numbers = min([numbers, *splits], key=lambda reading: math.prod(_places(reading)[2]))
    first, steps, shape = _places(numbers)
    places = (numbers - first) // steps
    if math.prod(shape) != len(paths):
        taken = set(map(tuple, places.tolist()))
        gap = next(
            index
            for count in range(len(paths) + 1)
            if (index := tuple(map(int, np.unravel_index(count, shape)))) not in taken
        )
        raise LfrigError(
            f"{folder} is missing view {', '.join(map(str, (first + gap * steps).tolist()))}. "
            "Add it, or remove pictures that are not views."
        )
    grid = np.empty(shape, object)
    grid[tuple(places.T)] = paths
    return grid if grid.ndim == 2 else grid.reshape(_rows_and_columns(folder, len(paths)))


def _largest_family(folder: Path, pictures: list[Path]) -> list[Path]:
    families = defaultdict(list)
    for path in pictures:
        families[_NUMBER.sub("#", path.name).lower()].append(path)
    ranked = sorted(families.values(), key=len, reverse=True)
    if not ranked or len(ranked[0]) < 4:
        raise LfrigError(
            f"{folder} holds no numbered views. "
            "Choose the folder with the views in it, such as view_00_00.png."
        )
    paths = ranked[0]
    if len(ranked) > 1 and len(ranked[1]) == len(paths):
        # The HCI benchmark has a depth map beside each view.
        inputs = [family for family in ranked if family[0].name.lower().startswith("input_cam")]
        if not inputs:
            raise LfrigError(
                f"{folder} holds two sets of views, like {paths[0].name} and {ranked[1][0].name}. "
                "Move one elsewhere."
            )
        paths = inputs[0]
    return paths


def _numbers(paths: list[Path]) -> Array:
    """(path, 1 or 2): the numbers that tell the names apart."""
    found = [_NUMBER.findall(path.stem) for path in paths]
    numbers = np.array([[int(digits[-18:]) for _, digits in name] for name in found], np.int64)
    dashes = np.array([[bool(dash) for dash, _ in name] for name in found], bool)
    numbers[dashes & ~dashes.all(axis=0)] *= -1  # a dash that every name has is no minus
    numbers = numbers[:, np.ptp(numbers, axis=0) > 0]
    # A running number may stand before the row and column.
    if numbers.shape[1] > 1 and len(set(numbers[:, 0])) == len(paths):
        numbers = numbers[:, 1:] if numbers.shape[1] > 2 else numbers[:, :1]
    return numbers[:, :2]


def _places(numbers: Array) -> tuple[Array, Array, tuple[int, ...]]:
    """The first number and the step along each axis, and the shape of the grid that they span."""
    first = numbers.min(axis=0)
    steps = np.maximum(1, np.gcd.reduce(numbers - first, axis=0))
    return first, steps, tuple(((numbers.max(axis=0) - first) // steps + 1).tolist())


def _rows_and_columns(folder: Path, count: int) -> tuple[int, int]:
    rows = columns = math.isqrt(count)
    if (settings := folder / "parameters.cfg").exists():
        parser = configparser.ConfigParser(
            interpolation=None, strict=False, inline_comment_prefixes=(";", "#")
        )
        with decoding(settings, "an HCI parameter file with num_cams_x and num_cams_y"):
            parser.read_string(settings.read_text(encoding="utf-8-sig", errors="replace"))
            rows, columns = (parser.getint("extrinsics", f"num_cams_{axis}") for axis in "yx")
    if rows * columns != count:
        raise LfrigError(
            f"{folder} has {count} views, which do not fill a grid: some are missing. "
            "Add them, or name each by row and column."
        )
    return rows, columns
