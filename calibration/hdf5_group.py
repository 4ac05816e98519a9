"""A calibration as a group of an HDF5 file: its plain values as JSON, and its arrays beside them."""

from contextlib import suppress

import h5py
import numpy as np

from lfrig.calibration.dark import Dark
from lfrig.calibration.measurements import Measurements
from lfrig.calibration.outcome import outcomes_from_json, outcomes_to_json
from lfrig.calibration.shading import Shading
from lfrig.lightfield.hdf5 import read_array

_DARK_ARRAYS = ("offset", "per_ms", "hot_pixels")


def write_group(values: Measurements, group: h5py.Group) -> None:
    group.attrs["json"] = values.model_dump_json()
    if values.outcomes:
        group["outcomes"] = np.frombuffer(outcomes_to_json(values.outcomes), np.uint8)
    if values.shading:
        group["shading"] = values.shading.terms
        group["shading_roi"] = np.array(values.shading.roi)
    if values.dark:
        for name in _DARK_ARRAYS:
            group.create_dataset(f"dark_{name}", data=getattr(values.dark, name))


def read_group(group: h5py.Group, with_dark: bool) -> dict[str, object]:
    """The fields of `Measurements`, by name."""
    fields: dict[str, object] = dict(Measurements.model_validate_json(group.attrs["json"]))
    if "outcomes" in group:
        with suppress(ValueError):  # the checksums report damage, and decoding needs no plots
            fields["outcomes"] = outcomes_from_json(read_array(group["outcomes"]).tobytes())
    if "shading" in group:
        roi = tuple(read_array(group["shading_roi"]).tolist())
        fields["shading"] = Shading(read_array(group["shading"]), roi)
    if with_dark and "dark_offset" in group:
        offset, per_ms, hot_pixels = (read_array(group[f"dark_{name}"]) for name in _DARK_ARRAYS)
        fields["dark"] = Dark(offset, per_ms, hot_pixels)
    return fields
