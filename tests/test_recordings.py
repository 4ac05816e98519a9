import json
import shutil
import time
import zlib
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import RIGHT_DB, layered_views, matched_psnr
from kill_recorder import kill_and_check

import lfrig
from lfrig.capture import recorder as recorder_module
from lfrig.capture.recorder import Recorder
from lfrig.core import output
from lfrig.drivers.simulated import Mishaps
from lfrig.models import catalog
from lfrig.storage import container
from lfrig.storage.container import FrameWriter
from lfrig.storage.frames import Verdict

FIXTURES = Path(__file__).parent / "fixtures"


def test_every_frame_but_the_ends_has_a_light_field(recording_path, scene):
    with lfrig.open_recording(recording_path) as recording:
        assert len(recording) == 8 and recording.decodable.tolist() == [1, 2, 3, 4, 5, 6]
        assert [recording.frame(index).pattern for index in range(4)] == [0, 1, 0, 1]
        for index in (1, 2):
            field = recording.light_field(index)
            assert matched_psnr(field.views(), scene.views()) > RIGHT_DB and field.provenance[
                "decoder"
            ].startswith("dynamic (")
        assert recording.light_field(1, live=True).provenance["decoder"].startswith("dynamic-live (")
        for index in (-1, 0, 7, 8):
            with pytest.raises(lfrig.LfrigError, match="no light field"):
                recording.light_field(index)
        with pytest.raises(lfrig.LfrigError, match="other patterns"):
            recording.light_field(1, "rotated")
        assert (
            recording.info().items()
            >= {
                "frames": 8,
                "lost_frames": 0,
                "complete": True,
                "format_version": 1,
                "frames_per_s": 12,
                "note": "=<b>a note</b>",
            }.items()
        )


def test_plain_h5py_reads_it(recording_path):
    with h5py.File(recording_path) as file:
        assert file["frames"].shape == (8, 96, 128) and file["patterns"].shape == (2, 5, 5)
        assert zlib.crc32(file["frames"][3]) == file["index"]["crc32"][3]
        assert json.loads(file["conditions"][()])["camera"]["bayer"] == "RGGB"


def test_the_embedded_decoder_serves_where_none_is_installed(recording_path, scene, monkeypatch):
    monkeypatch.setattr(catalog, "shipped_names", list)
    with lfrig.open_recording(recording_path) as recording:
        assert matched_psnr(recording.light_field(2).views(), scene.views()) > RIGHT_DB


def test_a_duration_is_kept_to_the_frame(rig, tmp_path):
    assert rig.record(tmp_path / "a.h5", 2, model="dynamic-live").written == 24


def test_losses_are_counted_and_never_spanned(rig, tmp_path):
    rig.bench.mishaps = Mishaps(dropped=0.1)
    rig.record(tmp_path / "a.h5", frames=60, model="dynamic-live")
    with lfrig.open_recording(tmp_path / "a.h5") as recording:
        slots = recording.index["slot"]
        assert recording.info()["lost_frames"] >= slots[-1] + 1 - 60 > 0
        assert recording.decodable.tolist() == [
            index for index in range(1, 59) if slots[index + 1] - slots[index - 1] == 2
        ]
        with pytest.raises(lfrig.LfrigError, match="beside a lost frame"):
            recording.light_field(max(set(range(1, 59)) - set(recording.decodable)))


def test_nothing_is_overwritten_unasked(rig, recording_path):
    before = recording_path.read_bytes()
    for write in (
        lambda: rig.record(recording_path, 1),
        lambda: rig.capture("static-live").save(recording_path),
    ):
        with pytest.raises(lfrig.LfrigError, match="already exists"):
            write()
    with pytest.raises(lfrig.LfrigError, match="GB free"):
        rig.record(recording_path, 1e12, overwrite=True)
    assert recording_path.read_bytes() == before


@pytest.mark.parametrize("after_s", [0, 0.05, 0.13, 0.4])
def test_a_kill_loses_nothing_that_was_reported(tmp_path, after_s):
    assert kill_and_check(tmp_path / "a.h5", after_s) > 0


def sabotage(monkeypatch, action, after=5):
    append = FrameWriter.append

    def spy(writer, frame):
        if writer.written == after:
            action()
        append(writer, frame)

    monkeypatch.setattr(FrameWriter, "append", spy)


@pytest.mark.parametrize("reason", ["disk is full", "No space left", "unplugged", "too slow"])
def test_an_early_end_keeps_the_frames_and_says_why(rig, tmp_path, monkeypatch, reason):
    def fail():
        raise OSError(28, "No space left on device")

    actions = {
        "disk is full": lambda: monkeypatch.setattr(recorder_module, "free_bytes", lambda path: 1000),
        "No space left": fail,
        "unplugged": lambda: setattr(rig.bench, "plugged_in", False),
        "too slow": lambda: (monkeypatch.setattr(recorder_module, "QUEUE_BYTES", 10**5), time.sleep(0.5)),
    }
    sabotage(monkeypatch, actions[reason])
    with pytest.raises(lfrig.LfrigError, match=f"ended early.*{reason}"):
        rig.record(tmp_path / "a.h5", model="dynamic-live")
    with lfrig.open_recording(tmp_path / "a.h5") as recording:
        assert len(recording) >= 5 and not recording.complete and reason in recording.reason
        assert recording.frame(-1).pixels.any()
    rig.bench.plugged_in = True
    rig.reconnect()
    assert len(rig.capture("static-live").frames) == 2


def test_an_interrupt_closes_the_file(rig, tmp_path):
    def interrupt(recorder):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rig.record(tmp_path / "a.h5", 10_000, model="dynamic-live", watch=interrupt)
    with lfrig.open_recording(tmp_path / "a.h5") as recording:
        assert len(recording) > 0 and (recording.complete, recording.reason) == (False, "interrupted")


def test_a_corrupt_frame_is_caught_and_a_torn_last_one_dropped(recording_path):
    with h5py.File(recording_path, "r+") as file:
        file["frames"][2, 0, 0] ^= 1
        file["frames"][7] = 0
        file["ending"][()] = (0, 0, b"power cut")
    with lfrig.open_recording(recording_path) as recording:
        assert len(recording) == 7
        with pytest.raises(lfrig.LfrigError, match="checksum"):
            recording.light_field(3)


def test_overwriting_leaves_a_reader_its_frames_and_a_recorder_its_file(rig, recording_path):
    still = rig.capture("dynamic-live")
    with lfrig.open_recording(recording_path) as old:
        before = old.frame(5).pixels
        take = rig.record(recording_path, frames=4, model="dynamic-live", overwrite=True)
        assert np.array_equal(old.frame(5).pixels, before)
    with lfrig.open_recording(take.path) as new:  # on Windows, under a numbered name
        assert len(new) == 4
    running = Recorder(recording_path, still.context, still.black, overwrite=True)
    with pytest.raises(lfrig.LfrigError, match="being written"):
        rig.record(recording_path, frames=4, model="dynamic-live", overwrite=True)
    running.stop()
    running.wait()


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    ("verdict", "held", "frames", "names"),
    [
        (Verdict.GOOD, False, 5, {"a.h5": 5}),
        (Verdict.GOOD, False, 0, {"a.h5": 2}),
        (Verdict.GOOD, True, 5, {"a.h5": 2, "a-0001.h5": 5}),
        (Verdict.WRONG_PATTERN, False, 5, {"a.h5": 2, "a-0001.h5": 5}),
    ],
)
def test_the_old_file_stays_until_the_new_holds_a_light_field(
    rig, tmp_path, monkeypatch, windows, verdict, held, frames, names
):
    still, folder, rename = rig.capture("dynamic-live"), tmp_path / "takes", output.rename
    path = still.save(folder / "a.h5")

    def refusing(old, new):
        if held and new.name == "a.h5":
            raise PermissionError(13, "Access is denied", str(old))
        rename(old, new)

    monkeypatch.setattr(output, "rename", refusing)
    if windows:
        monkeypatch.setattr(container, "CAN_MOVE_OPEN_FILES", False)
    recorder = Recorder(path, still.context, still.black, overwrite=True)
    for slot in range(frames):
        recorder.offer(replace(still.frames[slot % 2], slot=slot, time_s=slot / 12, verdict=verdict))
    recorder.stop()
    recorder.wait()
    assert recorder.complete and ("was kept" in recorder.notice) == (len(names) == 2)
    assert {file.name for file in folder.iterdir()} == set(names)
    for name, count in names.items():
        with lfrig.open_recording(folder / name) as opened:
            assert len(opened) == count


def edit(change):
    def apply(path):
        with h5py.File(path, "r+") as file:
            change(file)

    return apply


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:200_000]), "cut short before"),
        (lambda path: path.write_bytes(b""), "not HDF5"),
        (lambda path: path.unlink(), "no file"),
        (lambda path: h5py.File(path, "w").close(), "another program"),
        (edit(lambda file: file.attrs.modify("format_version", 2)), "newer lfrig"),
        (edit(lambda file: file["index"].resize(10**12, axis=0)), "past the limits"),
        (edit(lambda file: file.pop("conditions")), "damaged"),
    ],
)
def test_bad_files_get_one_clear_line(recording_path, spoil, message):
    spoil(recording_path)
    with pytest.raises(lfrig.LfrigError, match=message) as raised:
        lfrig.open_recording(recording_path)
    assert recording_path.name in str(raised.value) and "\n" not in str(raised.value)


def test_format_1_opens_and_decodes(tmp_path):
    """The fixture is never made again: it stands for what users have stored."""
    with lfrig.open_recording(shutil.copy(FIXTURES / "format-1.h5", tmp_path)) as recording:
        field = recording.light_field(2)
        assert len(recording) == 5 and recording.complete
        calibration = recording.context.calibration
        assert calibration.problems(calibration.camera, calibration.panel) == []
    assert matched_psnr(field.views(), layered_views(96, 128)) > RIGHT_DB
    assert field.provenance["decoder"].split()[0] == "dynamic"


def test_a_closed_file_and_a_recording_taken_for_a_still_are_named(recording_path):
    with (
        lfrig.Recording(str(recording_path)) as recording,
        pytest.raises(lfrig.LfrigError, match="not a still"),
    ):
        recording.capture()
    with pytest.raises(lfrig.LfrigError, match="has been closed"):
        recording.light_field(1)
