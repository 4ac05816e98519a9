import csv
import json

import av
import numpy as np
import pytest
from helpers import layered_views
from PIL import Image

import lfrig
from lfrig.core import files
from lfrig.core.errors import CancelledError


@pytest.fixture
def recording(recording_path):
    with lfrig.open_recording(recording_path) as opened:
        yield opened


@pytest.mark.parametrize(
    ("form", "name", "tolerance"),
    [("png", "a", 0.002), ("hci", "a", 0.002), ("tiff", "a", 1e-5), (None, "a.npy", 0), (None, "a ü.mat", 0)],
)
@pytest.mark.parametrize("colour", [True, False])
def test_exports_round_trip(tmp_path, form, name, tolerance, colour):
    field = lfrig.ArrayField(layered_views(24, 32) if colour else layered_views(24, 32)[..., 0], "srgb")
    field.provenance = {"decoder": "mine", "calibration": "today"}
    lfrig.export(field, tmp_path / name, form)
    again = lfrig.read_light_field(tmp_path / name)
    assert np.abs(again.views() - field.views()).max() <= tolerance
    assert (again.encoding, again.provenance) == ("srgb", field.provenance)


def test_only_eight_bit_pictures_get_white_balance_and_the_srgb_curve(tmp_path):
    field = lfrig.ArrayField(np.full((2, 2, 4, 4, 3), 0.214, np.float32))
    field.white_balance = (1, 1, 0.5)
    lfrig.export(field, tmp_path / "png")
    lfrig.export(field, tmp_path / "tiff", "tiff")
    assert Image.open(tmp_path / "png" / "view_00_01.png").getpixel((0, 0)) == (127, 127, 92)
    again = lfrig.read_light_field(tmp_path / "tiff")
    assert again.views() == pytest.approx(0.214, abs=1e-4) and (again.encoding, again.white_balance) == (
        "linear",
        (1, 1, 0.5),
    )


def test_pictures_and_disparity(tmp_path):
    field = lfrig.ArrayField(
        np.concatenate([layered_views(48, 64), layered_views(48, 64, near=-1)], axis=2), "srgb"
    )
    for form, name in (("mosaic", "m.png"), ("figure", "f.png"), ("refocus", "stack"), (None, "d.pfm")):
        lfrig.export(field, tmp_path / name, form)
    assert np.array_equal(
        np.array(Image.open(tmp_path / "m.png"))[96:192, 192:256], field.views(np.uint8)[1, 3]
    )
    assert np.array_equal(np.array(Image.open(tmp_path / "f.png"))[-1, :64], field.views(np.uint8)[2, 4, 48])
    assert (
        np.abs(
            np.array(Image.open(tmp_path / "stack" / "focus_16_+1.00.png"), int) - field.views(np.uint8)[2, 2]
        )[18:30, 22:42].max()
        <= 1
    )
    kind, size, scale, data = (tmp_path / "d.pfm").read_bytes().split(b"\n", 3)
    assert (kind, size) == (b"Pf", b"64 96") and float(scale) < 0
    assert np.array_equal(np.frombuffer(data, "<f4").reshape(96, 64)[::-1], field.disparity())


def test_movies_over_time_and_viewpoint(recording, tmp_path):
    lfrig.export(recording, tmp_path / "a:b.mp4")
    with av.open((tmp_path / "a:b.mp4").open("rb")) as movie:
        frames = list(movie.decode(video=0))
        assert "dynamic" in movie.metadata["comment"]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) / 12, abs=0.002)
    field = recording.light_field(1)
    assert (
        np.abs(frames[0].to_ndarray(format="rgb24") - field.picture(field.view(2, 2)).astype(int)).mean() < 5
    )
    lfrig.export(lfrig.ArrayField(layered_views(25, 33)), tmp_path / "odd.mp4")
    lfrig.export(field, tmp_path / "orbit.gif")
    assert Image.open(tmp_path / "orbit.gif").n_frames == 48


def test_frame_times(recording, tmp_path):
    lfrig.export(recording, tmp_path / "t.csv")
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [float(row["time_s"]) for row in rows] == pytest.approx(np.arange(8) / 12, abs=1e-5)
    assert (
        "".join(row["has_light_field"] for row in rows) == "01111110" and rows[0]["decoder"] == "dynamic-live"
    )


@pytest.mark.parametrize("name", ["a.npy", "views"])
def test_a_long_export_resumes(recording, tmp_path, name):
    def cancel(what, done, total):
        if done == 3:
            raise CancelledError

    with pytest.raises(CancelledError):
        lfrig.export(recording, tmp_path / name, progress=cancel)
    assert not (tmp_path / "a.npy").exists()
    steps = []
    lfrig.export(recording, tmp_path / name, progress=lambda what, done, total: steps.append(done))
    assert steps == [3, 4, 5, 6]
    if name == "a.npy":
        assert np.array_equal(
            np.load(tmp_path / name), [field.views() for _, field in recording.light_fields()]
        )
        assert json.loads((tmp_path / "a.npy.json").read_text())["frames"] == [1, 2, 3, 4, 5, 6]
    else:
        assert [len(list(folder.iterdir())) for folder in sorted((tmp_path / name).glob("frame_*"))] == [
            25
        ] * 6
        assert (
            lfrig.read_light_field(tmp_path / name / "frame_000004")
            .provenance["decoder"]
            .startswith("dynamic")
        )


def test_parts_share_a_folder_but_other_files_are_safe(recording, scene, tmp_path, monkeypatch):
    for part in (slice(0, 3), slice(5, None)):
        lfrig.export(recording, tmp_path / "a", "disparity", frames=part)
    assert sorted(path.stem[-1] for path in (tmp_path / "a").glob("*.pfm")) == ["1", "2", "5", "6"]
    with pytest.raises(lfrig.LfrigError, match="already exists"):
        lfrig.export(scene, tmp_path / "a")
    monkeypatch.setattr(files, "free_bytes", lambda path: 10**6)
    with pytest.raises(lfrig.LfrigError, match="GB free"):
        lfrig.export(recording, tmp_path / "b.npy")
