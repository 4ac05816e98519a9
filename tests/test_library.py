"""Listing files without decoding them."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from commands import lfrig_command

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.storage import summarise, summarise_folder, thumbnail
from lfrig.storage.summarising import store_summary, summary_from_header

NOTE = "Müller's leaf,\nsecond try \x1b[31m"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, scene):
    folder = tmp_path_factory.mktemp("library")
    with lfrig.Rig.simulated(scene.views() * np.float32([1, 0.5, 0.1]), clock=VirtualClock()) as rig:
        rig.capture("static-live", note=NOTE).save(folder / "b leaf.h5")
        rig.configure(exposure_ms=120)
        rig.capture("static-live").save(folder / "a.H5")
        rig.record(folder / "take.h5", frames=6, model="dynamic-live", note="pendulum")
    store_summary(folder / "take.h5")
    (folder / "broken.h5").write_bytes(b"not HDF5")
    for other in ("._a.h5", "notes.txt"):
        (folder / other).write_text("")
    return folder


def kinds(summary):
    return [finding.kind for finding in summary.findings]


def test_a_folder_is_listed_without_opening_its_files(folder, monkeypatch):
    opened, real = [], h5py.File
    monkeypatch.setattr(h5py, "File", lambda path, mode, **_: opened.append(path.name) or real(path, mode))
    take, bright, leaf, broken = summarise_folder(folder)
    assert set(opened) <= {"broken.h5"}
    assert (leaf.path.name, leaf.kind, leaf.note, leaf.findings) == ("b leaf.h5", "capture", NOTE, ())
    assert (leaf.exposure_ms, leaf.size, leaf.frames, leaf.patterns) == (40, (128, 96), 2, "static-live")
    assert (take.kind, take.frames, take.simulated) == ("recording", 6, True) and take.duration_s > 0.6
    assert kinds(bright) == kinds(take) == ["saturation"] and bright.exposure_ms == 120
    assert broken.kind == "" and "not HDF5" in broken.findings[0].cause
    assert summarise_folder(folder / "nowhere") == []
    assert leaf.matches(f"MÜLLER {leaf.created:%Y-%m} leaf") and not leaf.matches("müller pendulum")


def test_a_summary_that_is_missing_or_out_of_date_is_not_believed(folder, tmp_path):
    data, path = (folder / "take.h5").read_bytes(), tmp_path / "a.h5"
    whole = summarise(folder / "take.h5")
    assert summary_from_header(whole.path) == replace(whole, patterns="", findings=())
    path.write_bytes(data.replace(b"pendulum", b"pendulux", 1))
    assert summarise(path).note == "pendulum"
    path.write_bytes(data[:-30_000])
    assert kinds(summarise(path)) == ["incomplete"]
    old = summarise(Path(__file__).parent / "fixtures" / "format-1.h5")
    assert old.kind and old.frames and old.created


def test_a_note_of_any_length_is_listed(rig, tmp_path):
    assert (
        summarise(rig.capture("static-live", note="long " * 9999).save(tmp_path / "a.h5")).note
        == "long " * 9999
    )


def test_a_thumbnail_shows_the_scene_in_colour(folder, scene):
    picture = thumbnail(folder / "b leaf.h5", 32)
    red, green, blue = picture.mean(axis=(0, 1))
    assert picture.shape == (24, 32, 3) and red > green + 20 > blue + 40
    truth = scene.view(2, 2)[..., 0].reshape(24, 4, 32, 4).mean(axis=(1, 3))
    assert np.corrcoef(picture[..., 0].ravel(), truth.ravel())[0, 1] > 0.9
    with pytest.raises(lfrig.LfrigError, match="not HDF5"):
        thumbnail(folder / "broken.h5")


def test_info_lists_folders_and_files(folder, tmp_path, scene):
    told = lfrig_command("info", folder)
    rows = told.stdout.splitlines()
    assert told.exit_code == 0 and len(rows) == 5 and "not HDF5" in told.stderr and "\x1b" not in told.stdout
    assert "120 ms" in rows[1] and "spoiled: saturation" in rows[1] and "leaf, second try" in rows[2]
    found = json.loads(lfrig_command("info", folder, "--find", "saturated pendulum", "--json").stdout)
    assert [(Path(each["path"]).name, each["frames"], len(each["warnings"])) for each in found] == [
        ("take.h5", 6, 1)
    ]

    assert "holds no captures" in lfrig_command("info", tmp_path).output
    lfrig.export(scene.central(3), tmp_path / "views")
    shutil.copy(folder / "a.H5", tmp_path / "views")
    assert json.loads(lfrig_command("info", tmp_path / "views", "--json").stdout)["kind"] == "light field"
    told = lfrig_command("info", tmp_path / "views", tmp_path / "gone.h5", folder / "a.H5", "--json")
    assert [each["kind"] for each in json.loads(told.stdout)] == ["light field", "", "capture"]
    assert told.exit_code == 1
