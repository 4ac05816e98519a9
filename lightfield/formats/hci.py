"""The `parameters.cfg` of the HCI benchmark's folders.

Its tools take disparity to be `baseline × focal length × longer side / sensor size × (1 / Z − 1 / focus)`.
"""

import configparser
import math
from pathlib import Path

from lfrig.lightfield.depth_picture import disparity_span
from lfrig.lightfield.field import LightField
from lfrig.lightfield.geometry import Geometry

NAME = "parameters.cfg"
_USUAL_SENSOR_MM = 35.0  # where the pixel's size is unknown. Only the focal length's ratio to it counts


def write_parameters(field: LightField, folder: Path) -> None:
    """With a geometry, every entry that the benchmark's own reader asks for."""
    sections: dict[str, dict[str, object]] = {
        "intrinsics": {"image_resolution_x_px": field.width, "image_resolution_y_px": field.height},
        "extrinsics": {"num_cams_x": field.grid, "num_cams_y": field.grid},
    }
    if field.geometry is not None:
        geometry, side_px = field.require_geometry(), max(field.width, field.height)
        pixel_mm = geometry.pixel_um / 1000 if geometry.pixel_um else _USUAL_SENSOR_MM / side_px
        focal_mm, parallax = geometry.focal_px * pixel_mm, geometry.focal_px * geometry.baseline_mm
        far, near = (round(end, 2) for end in disparity_span(field.disparity(), field.confidence()))
        sections["intrinsics"] |= {
            "focal_length_mm": focal_mm,
            "sensor_size_mm": side_px * pixel_mm,
            "fstop": focal_mm / geometry.baseline_mm,  # of one view
        }
        sections["extrinsics"] |= {
            "baseline_mm": geometry.baseline_mm,
            "focus_distance_m": -parallax / geometry.infinity_px / 1000 if geometry.infinity_px else math.inf,
            **{f"center_cam_{axis}_m": 0.0 for axis in "xyz"},
            **{f"center_cam_r{axis}_rad": 0.0 for axis in "xyz"},
        }
        sections["meta"] = {
            **{f"{prefix}disp_min": far for prefix in ("", "frustum_")},
            **{f"{prefix}disp_max": near for prefix in ("", "frustum_")},
            "depth_map_scale": 1,
            **dict.fromkeys(("scene", "category", "date", "version", "authors", "contact"), ""),
        }
    parser = configparser.ConfigParser()
    parser.read_dict(sections)
    with (folder / NAME).open("w", encoding="utf-8") as file:
        parser.write(file)


def read_geometry(folder: Path, field: LightField) -> Geometry | None:
    """Of the folder's views, if it has a `parameters.cfg` that gives one for pictures of their size."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string((folder / NAME).read_text(encoding="utf-8-sig", errors="replace"))
        inner, outer = parser["intrinsics"], parser["extrinsics"]
        if (int(inner["image_resolution_y_px"]), int(inner["image_resolution_x_px"])) != field.shape[2:4]:
            return None
        focal_px = float(inner["focal_length_mm"]) / float(inner["sensor_size_mm"]) * max(field.shape[2:4])
        baseline_mm = float(outer["baseline_mm"])
        infinity_px = -focal_px * baseline_mm / (1000 * float(outer["focus_distance_m"]))
        return Geometry(focal_px=focal_px, baseline_mm=baseline_mm, infinity_px=infinity_px, grid=field.grid)
    except (OSError, configparser.Error, KeyError, ValueError, ZeroDivisionError):
        return None
