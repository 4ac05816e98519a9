"""Calibrations on disk: one dated file each, never overwritten."""

from pathlib import Path

import h5py

from lfrig.calibration.result import Calibration
from lfrig.core.errors import DamagedError
from lfrig.core.files import numbered, writing
from lfrig.core.home import home
from lfrig.lightfield.hdf5 import KINDS, is_cut, open_stamped, reading, stamp
from lfrig.lightfield.sealing import seal, unsealed


def calibrations_folder() -> Path:
    return home() / "calibrations"


def save_calibration(calibration: Calibration, folder: Path) -> Path:
    """Under the next free number. Returns its path."""
    path = numbered(folder, "calibration", ".h5", f"-{calibration.created:%Y-%m-%d}")
    with writing(path) as draft, h5py.File(draft, "w") as file:
        stamp(file, "calibration")
        calibration.write(file.create_group("calibration"))
        seal(file)
    return path


def read_calibration(path: Path) -> Calibration:
    """From a calibration file, or from any capture or recording, since each embeds its own."""
    with open_stamped(path, KINDS) as file, reading(path, is_cut(file)):
        if is_cut(file) and file.attrs["kind"] == "calibration":
            raise ValueError("cut short")
        with unsealed(file, path) as (checked, findings):
            if any(found.severity == "spoiled" and "`calibration" in found.cause for found in findings):
                raise DamagedError(f"The calibration in {path} is damaged. Delete it, and calibrate again.")
            return Calibration.read(checked["calibration"])


def latest_calibration(folder: Path) -> Calibration:
    paths = sorted(folder.glob("calibration-*.h5"))
    return read_calibration(paths[-1]) if paths else Calibration()
