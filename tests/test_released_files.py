"""What lfrig 0.1 (commit cca3bfc) stored opens whole. The fixture is never made again.

It holds a user's own small models, files taken with the live one, a home folder, exports, and in decoded.npz
three views of what each decoded to then. One archive keeps the embedded model from being stored four times.
"""

import shutil
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from helpers import layered_views, psnr

import lfrig
from lfrig.app.window.preferences import Preferences
from lfrig.calibration.store import calibrations_folder, latest_calibration
from lfrig.capture.profile import Profile

SAME_DB = 45  # processors round 8-bit networks a little differently
EXPORTED = layered_views(32, 48)[1:4, 1:4, :8, :10]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).parent / "fixtures" / "lfrig-0.1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def likeness(field, released, name):
    then = np.load(released / "decoded.npz")[name].astype(np.float32)
    return psnr(field.views()[[0, 2, 4], [4, 2, 0]], then.clip(0, 1))


@pytest.mark.parametrize(("name", "other"), [("live", "refined"), ("refined", "live")])
def test_a_users_model_decodes_as_it_did(released, name, other):
    field = lfrig.load_decoder(released / f"my-{name}.onnx").decode(
        np.load(released / "decoded.npz")["frames"]
    )
    assert likeness(field, released, name) > max(SAME_DB, likeness(field, released, other))


@pytest.mark.parametrize(
    ("name", "frames", "index"), [("capture", 4, 0), ("pinholes", 25, 0), ("recording", 8, 2)]
)
def test_raw_files_open_whole(released, name, frames, index):
    with lfrig.open_recording(released / f"{name}.h5") as file, h5py.File(file.path) as plain:
        assert (file.kind, len(file), file.complete, file.raw.findings) == (name, frames, True, ())
        assert np.array_equal([file.frame(number).pixels for number in range(frames)], plain["frames"])
        assert np.array_equal(file.black, plain["black"])
        assert file.info()["note"] == {"capture": "Müller, 記録", "pinholes": "", "recording": "a take"}[name]
        field = file.light_field(index)  # by the user's own model, though shipped ones fit too
    assert likeness(field, released, name) > SAME_DB


def test_the_home_folder_is_understood(released, home):
    shutil.copytree(released / "home", home)
    profile, (preferences, complaint) = Profile.load(), Preferences.load()
    assert (profile.serial, profile.aperture, profile.port) == ("19283746", "ell14", "COM3")
    assert (profile.settings.exposure_ms, profile.settings.roi) == (25, (8, 16, 640, 480))
    assert (complaint, preferences.theme, preferences.average) == ("", "light", 4)
    assert (preferences.record_amount, preferences.recent) == (30, [Path("takes/Müller.h5")])
    calibration = latest_calibration(calibrations_folder())
    assert (calibration.orientation, calibration.grid.side_px, calibration.flicker_hz) == (5, 865, 120)
    assert calibration.dark.offset.shape == (96, 128) and len(calibration.grey_curve) == 256
    assert calibration.problems(calibration.camera, calibration.panel) == []


@pytest.mark.parametrize(
    ("name", "frame", "gain"), [("views", None, 1), ("views.npy", None, 1), ("series.npy", 2, 0.5)]
)
def test_exports_are_read_with_their_sidecars(released, name, frame, gain):
    field = lfrig.read_light_field(released / name, frame=frame)
    assert np.allclose(field.views(), EXPORTED * gain, atol=1e-5) and not field.warnings
    assert (field.encoding, field.white_balance) == ("linear", (1.5, 1, 1.25))
    assert field.provenance["decoder"].startswith("my-live")


@pytest.mark.parametrize(("name", "place"), [("series", "frame_000002"), ("views", ".")])
def test_an_export_is_replaced_without_leftovers_or_losses(released, tmp_path, name, place):
    out = shutil.copytree(released / name, tmp_path / "out")
    assert lfrig.read_light_field(out / place).grid == 3
    (out / place / "view_01_01.psd").write_text("mine")
    lfrig.export(lfrig.ArrayField(EXPORTED[:2, :2]), out, "hci", overwrite=True)
    names = {path.name for path in out.rglob("*") if path.is_file()}
    assert names == {"view_01_01.psd", "lfrig.json", "parameters.cfg"} | {
        f"input_Cam00{n}.png" for n in range(4)
    }


@pytest.mark.parametrize("name", ["capture", "recording"])
@pytest.mark.parametrize("change", [1, 64])
def test_a_bad_label_is_noticed_without_a_checksum(released, tmp_path, name, change):
    path = shutil.copy(released / f"{name}.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        row = file["index"][3]
        row["pattern"] ^= change
        file["index"][3] = row
    with lfrig.open_recording(path) as file:
        assert [(found.kind, found.frames) for found in file.raw.findings] == [("damage", (3,))]
        if name == "recording":
            assert file.decodable.tolist() == [1, 5, 6]
        else:
            with pytest.raises(lfrig.LfrigError, match="damaged"):
                file.light_field()


def test_a_stray_time_is_damage_but_a_counter_that_starts_again_is_not(released, tmp_path):
    path = shutil.copy(released / "recording.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        rows = file["index"][()]
        rows["slot"][5:] -= 65536
        rows["time_s"][2] = 1e200
        file["index"][:] = rows
    with lfrig.open_recording(path) as file:
        assert np.flatnonzero(file.raw.damaged).tolist() == [2] and file.index["time_s"].max() < 1


@pytest.mark.parametrize(("numbers", "verdicts"), [([3, 6], (1, 64)), (slice(2, None), 2)])
def test_bad_verdicts_cost_no_light_field(released, tmp_path, numbers, verdicts):
    path = shutil.copy(released / "recording.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        rows = file["index"][()]
        rows["verdict"][numbers] = verdicts
        file["index"][:] = rows
    with lfrig.open_recording(path) as file:
        assert file.decodable.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_bad_byte_in_black_is_noticed_without_a_checksum(released, tmp_path):
    path = shutil.copy(released / "capture.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        before = int(file["black"][0, 9, 9])
        file["black"][0, 9, 9] = before ^ 0xF000
    with lfrig.open_recording(path) as file:
        assert "black frame" in file.raw.findings[0].cause and abs(int(file.black[0, 9, 9]) - before) < 1000
