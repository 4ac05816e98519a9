"""Calibrations on disk: one dated file each, never overwritten."""

import logging
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import h5py
from pydantic import BaseModel

from lfrig.calibration.result import Calibration
from lfrig.core.errors import DamagedError, LfrigError
from lfrig.core.files import numbered, read_json, write_json, writing
from lfrig.core.home import home
from lfrig.lightfield.hdf5 import KINDS, is_cut, open_stamped, reading, stamp
from lfrig.lightfield.sealing import seal, unsealed

_CHOICE_FILE = "chosen.json"


class _ChosenCalibration(BaseModel):
    """The file names of the chosen calibration, and of the newest at that time. A newer ends the choice."""

    chosen: str
    newest: str


def calibrations_folder() -> Path:
    return home() / "calibrations"


def save_calibration(calibration: Calibration, folder: Path) -> Path:
    """Save it under the next free number, and return its path."""
    path = numbered(folder, "calibration", ".h5", f"-{calibration.created:%Y-%m-%d}")
    with writing(path) as draft, h5py.File(draft, "w") as file:
        stamp(file, "calibration")
        calibration.write(file.create_group("calibration"))
        seal(file)
    return path


def read_calibration(path: Path) -> Calibration:
    """Read a calibration file, or the calibration that a capture or a recording holds."""
    with open_stamped(path, KINDS) as file, reading(path, is_cut(file)):
        if is_cut(file) and file.attrs["kind"] == "calibration":
            raise ValueError("cut short")
        with unsealed(file, path) as (checked, findings):
            if any(found.severity == "spoiled" and "`calibration" in found.cause for found in findings):
                raise DamagedError(f"The calibration in {path} is damaged. Delete it, and calibrate again.")
            return Calibration.read(checked["calibration"])


def latest_calibration(folder: Path) -> Calibration:
    """The calibration in use: the newest, unless an earlier one has been chosen since."""
    paths = _oldest_first(folder)
    if not paths:
        return Calibration()
    if (folder / _CHOICE_FILE).exists():
        choice = read_json(folder / _CHOICE_FILE, _ChosenCalibration)
        if choice.newest == paths[-1].name and folder / choice.chosen in paths:
            return read_calibration(folder / choice.chosen)
    return read_calibration(paths[-1])


def calibration_history(folder: Path) -> list[Calibration]:
    """Every calibration that can be read, newest first. Their dark frames are left out, being large."""
    return [calibration for _, calibration in _readable(folder)]


def choose_calibration(created: datetime | None, folder: Path) -> Calibration:
    """Use the calibration of that date until another is chosen or saved. Returns it with its dark frame."""
    for path, calibration in _readable(folder):
        if calibration.created == created:
            whole = read_calibration(path)
            write_json(
                folder / _CHOICE_FILE,
                _ChosenCalibration(chosen=path.name, newest=_oldest_first(folder)[-1].name),
            )
            return whole
    raise LfrigError(f"That calibration is no longer in {folder}. Choose another.")


def _oldest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("calibration-*.h5"), key=lambda path: (_number(path), path.name))


def _number(path: Path) -> int:
    """A file that a user named, such as calibration-backup.h5, counts as older than all that lfrig saved."""
    match = re.match(r"calibration-(\d+)", path.name)
    return int(match[1]) if match else 0


def _readable(folder: Path) -> Iterator[tuple[Path, Calibration]]:
    for path in reversed(_oldest_first(folder)):
        try:
            with open_stamped(path, ("calibration",)) as file, reading(path):
                calibration = Calibration.read(file["calibration"], with_dark=False)
        except (LfrigError, OSError) as error:
            logging.getLogger(__name__).warning("Left out of the history: %s", error)
        else:
            yield path, calibration
