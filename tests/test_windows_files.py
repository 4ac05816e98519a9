"""What Windows does to files. Where that can be imitated, it is tested everywhere."""

import os
import shutil
import string
import subprocess
import sys
from pathlib import Path

import h5py
import pytest

import lfrig
from lfrig.app.describe import recording_plan
from lfrig.capture.recorder import Recorder
from lfrig.core import output
from lfrig.core.output import Output
from lfrig.storage import summarise
from lfrig.storage.container import FrameWriter

OPENING = (
    "import sys, pathlib, lfrig.lightfield.hdf5 as h; h.open_stamped(pathlib.Path(sys.argv[1]), h.KINDS)"
)
only_on_windows = pytest.mark.skipif(os.name != "nt", reason="needs Windows")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("NUL", "name NUL"),
        ("aux.h5", "name aux"),
        ("com1 .tar.gz", "name com1"),
        ("con/a.h5", "name con"),
        ("take 12:30.h5", "no ':'"),
        ("why?.h5", "no '?'"),
        ("x" * 256, "255 characters"),
        ("views.", "a dot or a space"),
        ("takes /a.h5", "a dot or a space"),
    ],
)
def test_a_name_that_windows_would_misread_is_refused(tmp_path, monkeypatch, name, cause):
    monkeypatch.setattr(output, "_ON_WINDOWS", True)
    with pytest.raises(lfrig.LfrigError) as raised:
        Output(tmp_path / name)
    assert cause in str(raised.value) and not list(tmp_path.iterdir())
    for good in ("console.h5", "com10.h5", "a.nul", "x/../ü 記録.h5"):
        Output(tmp_path / good).release()


@only_on_windows
def test_a_missing_drive_is_named(rig, scene):
    drive = next(letter for letter in string.ascii_uppercase[5:] if not Path(f"{letter}:/").exists())
    path = Path(f"{drive}:/takes/a.h5")
    for write in (lambda: rig.record(path, frames=3), lambda: lfrig.export(scene, path.with_suffix(".npy"))):
        with pytest.raises(lfrig.LfrigError, match="drive that is not there"):
            write()
    assert "drive that is not there" in recording_plan(rig.status, path, None, 3)


def test_a_drive_that_goes_ends_the_recording_in_order(rig, tmp_path, monkeypatch):
    append = FrameWriter.append

    def gone(path):
        raise OSError(19, "The device is not ready")

    def pull_the_drive(writer, frame):
        append(writer, frame)
        if writer.written == 4:
            monkeypatch.setattr(shutil, "disk_usage", gone)

    monkeypatch.setattr(FrameWriter, "append", pull_the_drive)
    with pytest.raises(lfrig.LfrigError, match=r"4 frames kept.*drive that is not there"):
        rig.record(tmp_path / "a.h5", model="dynamic-live")
    assert "drive that is not there" in recording_plan(rig.status, tmp_path, None, 3)


def test_a_file_that_is_being_recorded_is_not_called_damaged(rig, tmp_path):
    still, path = rig.capture("dynamic-live"), tmp_path / "a.h5"
    running = Recorder(path, still.context, still.black)
    try:
        other = subprocess.run([sys.executable, "-c", OPENING, path], capture_output=True, text=True)
        assert "still being written" in other.stderr
        with pytest.raises(lfrig.LfrigError, match="still being written"):
            lfrig.open_recording(path)
        assert summarise(path).findings[0].kind == "unfinished"
        running.offer(still.frames[0])
    finally:
        running.stop()
        running.wait()
    assert running.complete and summarise(path).frames == 1


@only_on_windows
def test_an_open_file_is_not_replaced_and_the_error_names_it(rig, tmp_path):
    path = rig.capture("static-live", note="old").save(tmp_path / "a.h5")
    with h5py.File(path), pytest.raises(lfrig.LfrigError, match="no other program has it open") as raised:
        rig.capture("static-live").save(path, overwrite=True)
    assert str(path) in str(raised.value) and "partial" not in str(raised.value)
    assert summarise(path).note == "old" and not list(tmp_path.glob(".*"))
