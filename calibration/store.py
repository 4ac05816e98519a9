"""Calibrations on disk: one dated file each, never overwritten."""

from pathlib import Path

import h5py

from lfrig.calibration.result import Calibration
from lfrig.core.files import numbered, replacing
from lfrig.core.home import home
from lfrig.lightfield.hdf5 import open_stamped, reading, stamp


def calibrations_folder() -> Path:
    return home() / "calibrations"


def save_calibration(calibration: Calibration, folder: Path) -> Path:
    path = numbered(folder, "calibration", ".h5", f"-{calibration.created:%Y-%m-%d}")
    with replacing(path) as draft, h5py.File(draft, "w") as file:
        stamp(file, "calibration")
        calibration.write(file.create_group("calibration"))
    return path


def read_calibration(path: Path) -> Calibration:
    """From a calibration file, or from any capture or recording, since each embeds its own."""
    with open_stamped(path, ("calibration", "capture", "recording", "pinholes")) as file, reading(path):
        return Calibration.read(file["calibration"])


def latest_calibration(folder: Path) -> Calibration:
    paths = sorted(folder.glob("calibration-*.h5"))
    return read_calibration(paths[-1]) if paths else Calibration()
