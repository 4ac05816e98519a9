"""Import a light field from whichever form it is in."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np

from lfrig.core.arrays import Array
from lfrig.core.errors import AmbiguousError, LfrigError
from lfrig.lightfield.field import ArrayField, LightField
from lfrig.lightfield.formats import images
from lfrig.lightfield.formats.axes import compare_axes
from lfrig.lightfield.formats.folders import find_views
from lfrig.lightfield.formats.sidecar import read_sidecar
from lfrig.lightfield.grid import central_span

FLIPS = {"none": (), "rows": (0,), "columns": (1,), "both": (0, 1)}
MAX_GRID = 33


def read_light_field(
    path: str | os.PathLike[str],
    *,
    flip: str | None = None,
    grid: int | None = None,
    gamma: str | None = None,
    white: float | None = None,
    central: int | None = None,
) -> LightField:
    """A folder of views, an HCI scene, .npy, .mat, or an ESLF picture.

    `flip` reverses "rows", "columns", "both" or "none". `grid` is an ESLF's views per side. `gamma` is
    "linear" or "srgb". `white` is the value that stands for 1. `central` keeps only that many views a side.
    """
    path = Path(path)
    if (
        flip not in (None, *FLIPS)
        or gamma not in (None, "linear", "srgb")
        or not (white is None or 0 < white < math.inf)
    ):
        raise LfrigError(
            f"--flip takes {', '.join(FLIPS)}; --gamma takes linear or srgb; "
            "--white takes a number above zero."
        )
    if not path.exists():
        raise LfrigError(f"There is no file or folder {path}. Check the name.")
    sidecar = read_sidecar(path)
    views, suffix = _load(path, grid, central)
    encoding = gamma or (sidecar.encoding if sidecar else None)
    stored_type = views.dtype
    linear = encoding == "linear" if encoding else views.dtype != np.uint8 and suffix != ".png"
    views = _scaled(path, views, white or (1.0 if sidecar and views.dtype.kind == "f" else None))
    if central and not all(view.any() for row in views for view in row) and views.any():
        raise LfrigError(
            f"Some of the central {central}×{central} views of {path} are black. Use a smaller grid."
        )
    finding = compare_axes(views)
    views = np.flip(views.swapaxes(0, 1) if finding.startswith("swapped") else views, FLIPS[flip or "none"])
    if finding.endswith("disagree") and not flip:
        raise AmbiguousError(
            f"In {path}, either the rows or the columns of views are reversed. "
            "Say which with --flip rows or --flip columns (flip= in Python): "
            "near things must move left as the column rises, and up as the row rises.",
            "flip",
            "One axis of views is reversed. Which? If depth then looks inside out, it was the other.",
            {"Rows": "rows", "Columns": "columns"},
        )
    field = ArrayField(views, "linear" if linear else "srgb")
    if not encoding and suffix == ".png" and stored_type == np.uint16:
        field.warnings = (
            f"{path.name} does not say whether it is linear. It is taken as sRGB; "
            "--gamma linear changes that.",
        )
    if sidecar:
        field.provenance, field.white_balance = sidecar.provenance, sidecar.white_balance
    return field


def expand_scenes(paths: list[Path]) -> list[Path]:
    """A folder without pictures stands for the light fields inside it. Notes beside them are passed over."""
    scenes = []
    for path in paths:
        inside = sorted(path.iterdir()) if path.is_dir() and len(images.list_images(path)) < 4 else []
        scenes += [
            item
            for item in inside
            if not item.name.startswith(".") and (item.is_dir() or item.suffix in (".npy", ".mat"))
        ] or [path]
    return [scene for scene in scenes if scene.suffix not in (".md", ".txt")] or scenes


def _load(path: Path, grid: int | None, central: int | None) -> tuple[Array, str]:
    suffix = path.suffix.lower()
    if path.is_dir():
        paths = _middle(path, find_views(path), central)
        return _read_views(path, paths), paths[0, 0].suffix.lower()
    if suffix == ".npy":
        with images.decoding(path, "a NumPy array of numbers"):
            stored = np.load(path, mmap_mode="r")
    elif suffix == ".mat":
        with images.decoding(path, "a MATLAB file"):
            stored = _read_matlab(path)
    elif suffix in images.SUFFIXES:
        stored = _split_lenslets(path, images.read_image(path), grid)
    else:
        raise LfrigError(
            f"{path} is not a light field that lfrig imports. "
            "Give a folder of views, or an .npy, .mat or ESLF file."
        )
    views = _middle(path, _as_grid(path, stored), central)
    images.require_size(path, views.shape, views.itemsize)
    return np.array(views), suffix


def _middle(path: Path, views: Array, central: int | None) -> Array:
    rows, columns = views.shape[:2]
    side = central or min(rows, columns)
    if not max(2, side) <= min(rows, columns):
        raise LfrigError(f"{path} has {rows}×{columns} views, and {max(2, side)}×{max(2, side)} are needed.")
    return views[central_span(rows, side), central_span(columns, side)]


def _read_views(folder: Path, paths: Array) -> Array:
    first = images.read_image(paths[0, 0])
    images.require_size(folder, paths.shape + first.shape, first.itemsize)
    views = np.empty(paths.shape + first.shape, first.dtype)

    def read(index: tuple[int, ...]) -> None:
        view = images.read_image(paths[index])
        if (view.shape, view.dtype) != (first.shape, first.dtype):
            sizes = [
                f"{path.name} is {'×'.join(map(str, v.shape))} {v.dtype}"
                for path, v in ((paths[index], view), (paths[0, 0], first))
            ]
            raise LfrigError(
                f"The views in {folder} are unequal: {' and '.join(sizes)}. Save them all alike."
            )
        views[index] = view

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(read, np.ndindex(paths.shape)))
    return views


def _read_matlab(path: Path) -> Array:
    import scipy.io

    def choose(shapes: dict[str, tuple[int, ...]]) -> str:
        names = [name for name, shape in shapes.items() if len(shape) in (4, 5)]
        if "LF" not in names and len(names) != 1:
            raise LfrigError(
                f"{path} has {len(names)} arrays that could be a light field. "
                "Save it as LF(row, column, y, x, colour)."
            )
        name = "LF" if "LF" in names else names[0]
        images.require_size(path, shapes[name], 4)
        return name

    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            return np.asarray(
                file[choose({name: getattr(item, "shape", ()) for name, item in file.items()})][()].T
            )
    name = choose({name: shape for name, shape, _ in scipy.io.whosmat(path)})
    return np.asarray(scipy.io.loadmat(path, variable_names=[name])[name])


def _as_grid(path: Path, stored: Array) -> Array:
    shape, side = stored.shape, math.isqrt(len(stored)) if stored.ndim else 0
    if (stored.ndim == 3 or (stored.ndim == 4 and shape[3] <= 4)) and side**2 == len(stored):
        stored = stored.reshape(side, side, *shape[1:])
    views = images.drop_alpha(stored, 5)
    if (
        views.ndim < 4
        or views.shape[4:] not in ((), (3,))
        or max(views.shape[:2]) > MAX_GRID
        or not views.size
        or views.dtype.kind not in "uif"
    ):
        raise LfrigError(
            f"{path} holds {stored.dtype} of shape {shape}. "
            "Save one light field of numbers as (row, column, y, x[, rgb])."
        )
    return views


def _split_lenslets(path: Path, picture: Array, grid: int | None) -> Array:
    grid = grid or _lenslet_period(picture)
    if not grid or grid < 2 or picture.shape[0] % grid or picture.shape[1] % grid:
        raise AmbiguousError(
            f"{path} is one picture, and no grid of lenslets fits it. "
            "If it is an ESLF, give its views per side with --grid (often 14).",
            "grid",
            "If this picture is an ESLF, how many views has it on a side?",
            {str(side): side for side in (14, *range(2, 18))},
        )
    blocks = picture.reshape(
        picture.shape[0] // grid, grid, picture.shape[1] // grid, grid, *picture.shape[2:]
    )
    return np.moveaxis(blocks, (1, 3), (0, 1))


def _lenslet_period(picture: Array) -> int | None:
    """The shortest period that explains how edges fall along the rows. An ESLF does not record it."""
    edges = np.abs(
        np.diff(
            picture[:: max(1, len(picture) // 500) | 1].astype(np.float32),
            axis=1,
            append=picture[:: max(1, len(picture) // 500) | 1, -1:],
        )
    )
    profile = edges.mean(axis=(0, 2) if edges.ndim == 3 else 0)
    fitting = [
        side
        for side in range(3, 20)
        if not picture.shape[0] % side and not picture.shape[1] % side and len(profile) >= 6 * side
    ]
    explained = {
        side: profile.reshape(-1, side).mean(axis=0).var() / (profile.var() + 1e-12) for side in fitting
    }
    best = max(explained.values(), default=0)
    return next((side for side in fitting if explained[side] > max(0.3, 0.85 * best)), None)


def _scaled(path: Path, views: Array, white: float | None) -> Array:
    views = views.astype(views.dtype.newbyteorder("="), copy=False)
    if views.dtype == np.uint8 and white is None:
        return views
    peak = float(views.max())
    if not math.isfinite(peak + float(views.min())):
        raise LfrigError(f"{path} holds NaN or infinite values. Replace them.")
    if white is not None:
        return np.divide(views, white, dtype=np.float32)
    if (views.dtype == np.uint16 and not 0 < peak < 4096) or (views.dtype.kind == "f" and peak <= 4):
        return views
    raise AmbiguousError(
        f"The values in {path} reach {peak:g}, so their scale is unclear. "
        "Give the value of white with --white (white= in Python), such as 255 or 4095.",
        "white",
        "Which value stands for white?",
        {str(white): white for white in (255, 1023, 4095, 65535)},
    )
