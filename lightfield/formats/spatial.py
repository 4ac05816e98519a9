"""Exports that show or measure a scene in three dimensions."""

from pathlib import Path

import cv2
import numpy as np

from lfrig.core.errors import LfrigError
from lfrig.lightfield.field import LightField
from lfrig.lightfield.formats.png import write_png
from lfrig.lightfield.viewpoints import central_picture, pictures_from

CLOUD_CONFIDENCE = 0.7  # points between a near thing and its background have less
QUILT_COLUMNS, QUILT_ROWS, QUILT_MOST_PX = 8, 6, 4096


def write_disparity(field: LightField, path: Path) -> None:
    """A PFM file, in pixels per view."""
    path.write_bytes(cv2.imencode(".pfm", field.disparity())[1].data)


def write_depth(field: LightField, path: Path) -> None:
    """A float TIFF of two named channels, as ImageJ stores them."""
    import tifffile  # slow to import

    channels = np.stack([field.depth_mm(), field.confidence()])
    described = {"axes": "CYX", "mode": "grayscale", "Labels": ["depth_mm", "confidence"]}
    tifffile.imwrite(path, channels, imagej=True, metadata=described)


def write_point_cloud(field: LightField, path: Path, brightness: float) -> None:
    """Binary PLY in millimetres: x to the right, y down, and z away from the lens."""
    import trimesh  # slow to import

    depth = field.depth_mm(CLOUD_CONFIDENCE)
    sure = np.isfinite(depth)
    if not sure.any():
        raise LfrigError(
            "No point of this light field has a sure distance. Check the geometry, and that the scene has "
            "light and texture."
        )
    points, colours = field.require_geometry().points_mm(depth), central_picture(field, brightness)
    path.write_bytes(trimesh.PointCloud(points[sure], colours[sure]).export(file_type="ply"))


def write_stereo_pair(field: LightField, path: Path, brightness: float) -> None:
    """The left eye's picture, then the right eye's, from the ends of the middle row of views."""
    eyes = [(field.centre, 0), (field.centre, field.grid - 1)]
    write_png(path, np.hstack(list(pictures_from(field, eyes, brightness))))


def write_quilt(field: LightField, folder: Path, brightness: float) -> None:
    """The leftmost viewpoint is at the bottom left. Looking Glass reads the layout from the file's name."""
    scale = min(1, QUILT_MOST_PX // QUILT_COLUMNS / field.width, QUILT_MOST_PX // QUILT_ROWS / field.height)
    columns = np.linspace(0, field.grid - 1, QUILT_COLUMNS * QUILT_ROWS)
    tiles = list(pictures_from(field, [(field.centre, column) for column in columns], brightness, scale))
    rows = [np.hstack(tiles[first : first + QUILT_COLUMNS]) for first in range(0, len(tiles), QUILT_COLUMNS)]
    name = f"quilt_qs{QUILT_COLUMNS}x{QUILT_ROWS}a{field.width / field.height:.4f}.png"
    write_png(folder / name, np.vstack(rows[::-1]))
