"""The one way to disk: one writer at a time, and nothing lost or mixed, whenever it is interrupted."""

import itertools
import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import lfrig
from lfrig.calibration.store import save_calibration
from lfrig.capture import pattern_files
from lfrig.core import output as output_module
from lfrig.core.errors import BusyError, ExistsError
from lfrig.core.files import write_json, writing
from lfrig.core.output import Output, is_half_replaced
from lfrig.lightfield.formats.sidecar import Sidecar
from lfrig.storage import export_forms
from lfrig.storage.sources import Source


def test_one_writer_at_a_time_even_through_a_link_or_another_process(tmp_path):
    path = tmp_path / "a.h5"
    claim = "import sys, pathlib, lfrig.core.output as o; o.Output(pathlib.Path(sys.argv[1]), True)"
    with writing(path) as draft:
        draft.write_text("first")
        other = subprocess.run([sys.executable, "-c", claim, path], capture_output=True, text=True)
        assert "being written" in other.stderr
        names = [path, tmp_path / "x" / ".." / "a.h5"]
        if os.name == "posix":
            (tmp_path / "link.h5").symlink_to(path)
            names.append(tmp_path / "link.h5")
        for name in names:
            with pytest.raises(BusyError):
                Output(name, overwrite=True)
    assert path.read_text() == "first" and not list(tmp_path.glob(".*"))


def test_a_folder_stays_claimed_once_it_exists(tmp_path):
    for _ in ("new", "there"):
        with Output(tmp_path / "a", True, folder=True) as output:
            output.draft.mkdir()
            output.publish()
            with pytest.raises(BusyError):
                Output(tmp_path / "a", True, folder=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["a"]


def test_a_name_that_another_program_takes_meanwhile_is_left_to_it(tmp_path):
    with pytest.raises(ExistsError), writing(tmp_path / "a") as draft:
        draft.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    assert (tmp_path / "a").read_text() == "theirs"


def test_errors_name_the_users_path(tmp_path):
    (tmp_path / "file").write_text("")
    for path in (tmp_path / "file" / "a.h5", tmp_path / ("long" * 80)):
        with pytest.raises(lfrig.LfrigError, match="cannot be used") as raised:
            Output(path)
        assert str(path) in str(raised.value)
    with pytest.raises(lfrig.LfrigError, match=r"b\.h5 cannot be used: No space") as raised:  # noqa: SIM117
        with writing(tmp_path / "b.h5") as draft:
            raise OSError(28, "No space left on device", str(draft))
    assert "partial" not in str(raised.value)


def test_a_rename_waits_for_a_virus_scanner(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def scanned(old, new):
        if refusals:
            raise refusals.pop()
        replace(old, new)

    monkeypatch.setattr(Path, "replace", scanned)
    monkeypatch.setattr(output_module, "_RENAME_PAUSES_S", (0, 0, 0))
    with writing(tmp_path / "a") as draft:
        draft.write_text("whole")
    assert (tmp_path / "a").read_text() == "whole"


def tiny_source(number, video):
    """Sources of one name, whose frames and grids overlap in part."""

    def field(index):
        views = np.random.default_rng([number, index]).random(
            (2 + number % 2, 2 + number % 2, 6, 8), np.float32
        )
        made = lfrig.ArrayField(views[:2, :2] if video else views)
        made.provenance = {"decoder": "the same"}
        return made

    if not video:
        return Source.of_field(field(0))
    return Source("take", field, [1 + number, 2 + number], np.arange(6) / 12, fingerprint=lambda: str(number))


def exporter(name, form, video):
    return name, lambda out, number, overwrite: lfrig.export(
        tiny_source(number, video), out, form, overwrite=overwrite
    )


def write_patterns(out, number, overwrite):
    card = lfrig.load_decoder("static-live").card.model_copy(update={"name": str(number)})
    pattern_files.write_patterns(card, lfrig.Calibration(), 1, out, overwrite)


def write_settings(out, number, overwrite):
    write_json(out, Sidecar(format="png", source=str(number), encoding="srgb"))


OUTPUTS = {
    "views": exporter("out", "tiff", False),
    "picture": exporter("out.png", None, False),
    "series of folders": exporter("out", "png", True),
    "series of files": exporter("out", "mosaic", True),
    "array": exporter("out.npy", None, True),
    "movie": exporter("out.gif", None, True),
    "patterns": ("out", write_patterns),
    "settings": ("out.cfg", write_settings),
}


def visible(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_bytes() for name in names if ".lfrig-" not in str(name)}


class Steps:
    """Calls `action` before each change to the disk that could be the last."""

    def __init__(self, monkeypatch):
        self.action = None
        monkeypatch.setattr(os, "fsync", lambda descriptor: None)
        for owner, name in ((Path, "replace"), (Path, "write_bytes"), (Path, "unlink"), (shutil, "rmtree")):
            monkeypatch.setattr(owner, name, self._watched(getattr(owner, name)))

    def _watched(self, function):
        def call(*arguments, **options):
            if action := self.action:
                self.action = None
                action()
                self.action = action
            return function(*arguments, **options)

        return call

    def run(self, work, action):
        self.action = action
        try:
            work()
        finally:
            self.action = None


@pytest.mark.parametrize("replacing", [False, True])
@pytest.mark.parametrize("kind", OUTPUTS)
def test_an_output_that_is_interrupted_at_any_step_is_never_mixed(tmp_path, monkeypatch, kind, replacing):
    def two_files(card, calibration, mask_mm, folder):
        for name in ("mask.png", f"panel_{card.name}.png"):
            (folder / name).write_bytes(card.name.encode())

    monkeypatch.setattr(pattern_files, "_write_files", two_files)
    (name, write), steps, rng = OUTPUTS[kind], Steps(monkeypatch), random.Random(0)
    wholes = []
    for number in range(3):
        write(tmp_path / f"whole{number}" / name, number, False)
        wholes.append(visible(tmp_path / f"whole{number}"))
    start = shutil.copytree(tmp_path / "whole0", tmp_path / "start") if replacing else tmp_path / "start"
    start.mkdir(exist_ok=True)
    for folder in [start, *sorted(path for path in start.rglob("*") if path.is_dir())[:2]]:
        (folder / "view_00_00.psd").write_text("the user's own")
    foreign = {path: data for path, data in visible(start).items() if path.suffix == ".psd"}

    def own(folder):
        files = visible(folder)
        assert foreign.items() <= files.items()
        return {path: data for path, data in files.items() if path not in foreign}

    def check(folder):
        files = own(folder)
        notes = [json.loads(files.pop(path)) for path in list(files) if path.suffix == ".json"]
        if any(note["complete"] for note in notes) or (replacing and not is_half_replaced(folder / name)):
            assert own(folder) in wholes[:2]
        assert any(files.items() <= whole.items() for whole in wholes[:2])
        number, overwrite = rng.choice([(1, replacing), (1, True), (1, False), (2, False), (2, True)])
        try:
            write(folder / name, number, overwrite)
        except ExistsError:
            assert not overwrite and own(folder)
            write(folder / name, number, True)
        assert own(folder) == wholes[number] and not list(folder.rglob(".lfrig-*"))
        shutil.rmtree(folder)

    # A kill leaves the disk as it is at that step.
    work, killed = shutil.copytree(start, tmp_path / "work"), []
    steps.run(
        lambda: write(work / name, 1, replacing),
        lambda: killed.append(shutil.copytree(work, tmp_path / f"killed{len(killed)}")),
    )
    assert own(work) == wholes[1] and len(killed) > 4
    for folder in killed:
        check(folder)
    for step in range(len(killed)):
        folder, count = shutil.copytree(start, tmp_path / "failed"), itertools.count()

        def fail(step=step, count=count):
            if next(count) == step:
                raise rng.choice([KeyboardInterrupt(), OSError(28, "No space left on device")])

        with suppress(KeyboardInterrupt, lfrig.LfrigError):
            steps.run(lambda folder=folder: write(folder / name, 1, replacing), fail)
        assert not is_half_replaced(folder / name)
        check(folder)


def test_a_killed_array_goes_on_from_what_was_synced(tmp_path, monkeypatch):
    monkeypatch.setattr(export_forms, "CHECKPOINT_S", -1)
    source, steps = tiny_source(0, True), []

    def kill(what, done, total):
        if done == 1:
            shutil.copytree(tmp_path / "whole", tmp_path / "killed")

    lfrig.export(source, tmp_path / "whole" / "a.npy", progress=kill)
    (draft,) = (tmp_path / "killed").rglob("a.npy")
    draft.write_bytes(draft.read_bytes() + bytes(10_000))  # a power cut may leave length without data
    lfrig.export(source, tmp_path / "killed" / "a.npy", progress=lambda what, done, total: steps.append(done))
    assert steps == [1, 2] and visible(tmp_path / "killed") == visible(tmp_path / "whole")


@pytest.mark.parametrize("kind", ["capture", "recording", "trimmed"])
def test_raw_frames_are_the_old_or_the_new_at_any_step(rig, tmp_path, monkeypatch, kind):
    still, steps, seen = rig.capture("dynamic-live", note="new"), Steps(monkeypatch), []
    path = rig.capture("dynamic-live", note="old").save(tmp_path / "work" / "a.h5")

    take = rig.record(tmp_path / "take.h5", frames=5, model="dynamic-live", note="new")

    def write():
        if kind == "capture":
            still.save(path, overwrite=True)
        elif kind == "trimmed":
            with lfrig.open_recording(take.path) as recording:
                lfrig.export(recording, path, frames=slice(2, 3), overwrite=True)
        else:
            rig.record(path, frames=4, model="dynamic-live", note="new", overwrite=True)

    steps.run(write, lambda: seen.append(shutil.copytree(path.parent, tmp_path / str(len(seen)))))
    notes = []
    for folder in seen:
        with lfrig.open_recording(folder / "a.h5") as file:
            notes.append(file.context.conditions.note)
            assert len(file.decodable)
        still.save(folder / "a.h5", overwrite=True)
        assert [path.name for path in folder.iterdir()] == ["a.h5"]
    assert [note for note, _ in itertools.groupby(notes)] == ["old", "new"]


def test_calibrations_never_replace_each_other(tmp_path):
    paths = [save_calibration(lfrig.Calibration(created="2020-01-01T00:00"), tmp_path) for _ in range(2)]
    assert sorted(tmp_path.iterdir()) == paths
