import csv
import json
import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import encode, layered_views
from PIL import Image

import lfrig
from lfrig.calibration.dark import Dark
from lfrig.calibration.shading import DEGREE, Shading
from lfrig.core import files
from lfrig.core.errors import CancelledError
from lfrig.core.findings import Finding
from lfrig.lightfield.colour import to_srgb
from lfrig.lightfield.formats.writers import PictureStyle
from lfrig.storage.container import FrameWriter
from lfrig.storage.sources import Source, open_source


@pytest.fixture
def recording(recording_path):
    with lfrig.open_recording(recording_path) as opened:
        yield opened


@pytest.mark.parametrize(
    ("form", "name", "tolerance"),
    [
        ("png", "a", 0.002),
        (None, "a.png", 0.002),
        ("hci", "a", 0.002),
        ("tiff", "a", 1e-5),
        (None, "a.npy", 0),
        (None, "a ü.mat", 0),
    ],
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
    for form, name in (("mosaic", "m.png"), (None, "d.pfm")):
        lfrig.export(field, tmp_path / name, form)
    assert np.array_equal(
        np.array(Image.open(tmp_path / "m.png"))[96:192, 192:256], field.views(np.uint8)[1, 3]
    )
    kind, size, scale, data = (tmp_path / "d.pfm").read_bytes().split(b"\n", 3)
    assert (kind, size) == (b"Pf", b"64 96") and float(scale) < 0
    assert np.array_equal(np.frombuffer(data, "<f4").reshape(96, 64)[::-1], field.disparity())


def test_movies_over_time_and_viewpoint(recording, tmp_path):
    path = tmp_path / ("a.mp4" if os.name == "nt" else "a:b.mp4")  # to FFmpeg, a colon ends a protocol
    lfrig.export(recording, path)
    with path.open("rb") as file, av.open(file) as movie:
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
    lfrig.export(recording, tmp_path / "t.csv", frames=slice(2, 4), overwrite=True)
    assert list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines())) == rows[2:4]


@pytest.mark.parametrize("name", ["a.npy", "views"])
def test_a_long_export_resumes(recording, tmp_path, name):
    with pytest.raises(CancelledError):
        lfrig.export(recording, tmp_path / name, progress=stop_at(3))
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


def test_a_calibrated_recording_is_exported_and_known_by_its_calibration(recording, tmp_path):
    context, shape = recording.context, recording.frame(0).pixels.shape

    def calibrated(name, dark_counts, shading_term):
        dark = Dark(
            np.full(shape, dark_counts, np.float32), np.zeros(shape, np.float32), np.empty((0, 2), int)
        )
        terms = np.zeros((5, 5, DEGREE + 1, DEGREE + 1), np.float32)
        terms[..., 0, 0] = shading_term
        calibration = context.calibration.updated(dark=dark, shading=Shading(terms, (0, 0, *shape[::-1])))
        writer = FrameWriter(
            tmp_path / name, "recording", replace(context, calibration=calibration), recording.black
        )
        for number in range(3):
            writer.append(recording.frame(number))
        writer.close("finished", complete=True)
        return closing(open_source(tmp_path / name, "dynamic-live"))

    with calibrated("a.h5", 900, 1) as source:
        for name in ("views", "views", "a.npy"):
            lfrig.export(source, tmp_path / name)
        source.with_model("dynamic-live").close()
    assert len(list(tmp_path.glob("views/frame_000001/*.png"))) == 25
    for other in (("b.h5", 901, 1), ("c.h5", 900, 0.9)):
        with calibrated(*other) as source, pytest.raises(lfrig.LfrigError, match="another source"):
            lfrig.export(source, tmp_path / "views")


def test_parts_share_a_folder_but_other_files_are_safe(recording, scene, tmp_path, monkeypatch):
    for part in (slice(0, 3), slice(5, None)):
        lfrig.export(recording, tmp_path / "a", "disparity", frames=part)
    assert sorted(path.stem[-1] for path in (tmp_path / "a").glob("*.pfm")) == ["1", "2", "5", "6"]
    with pytest.raises(lfrig.LfrigError, match="already exists"):
        lfrig.export(scene, tmp_path / "a")
    monkeypatch.setattr(files, "free_bytes", lambda path: 10**6)
    with pytest.raises(lfrig.LfrigError, match="GB free"):
        lfrig.export(recording, tmp_path / "b.npy")


def stop_at(count):
    def progress(what, done, total):
        if done == count:
            raise CancelledError

    return progress


def fake_take(content="a", frames=range(1, 6), findings=None):
    """A recording of tiny light fields. `findings` maps frames to the kind that each has."""

    def field(index):
        made = lfrig.ArrayField(np.random.default_rng([ord(content), index]).random((2, 2, 6, 8), np.float32))
        if kind := (findings or {}).get(index):
            made.findings = (Finding(kind, "spoiled", f"It has {kind}.", frames=(index,)),)
        return made

    return Source("take", field, frames, np.arange(9) / 10, fingerprint=lambda: content)


def sidecar_of(out):
    return json.loads((out / "lfrig.json" if out.is_dir() else Path(f"{out}.json")).read_text("utf-8"))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["views", "a.npy", "a.gif"])
def test_findings_of_every_light_field_outlive_an_interruption(tmp_path, name):
    source, out = fake_take(findings={2: "motion", 4: "noise", 5: "motion"}), tmp_path / name
    with pytest.raises(CancelledError):
        lfrig.export(source, out, progress=stop_at(3))
    assert lfrig.export(source, out) == ("It has motion. (frames 2, 5)", "It has noise. (frame 4)")
    assert [(found["kind"], found["frames"]) for found in sidecar_of(out)["findings"]] == [
        ("motion", [2, 5]),
        ("noise", [4]),
    ]
    if name != "a.gif":
        assert lfrig.read_light_field(out, frame=5).warnings == ("It has motion. (frame 5)",)


def test_only_the_same_content_and_options_carry_on(tmp_path):
    with pytest.raises(CancelledError):
        lfrig.export(fake_take(), tmp_path, progress=stop_at(2))
    before = snapshot(tmp_path)
    for source, options in (
        (fake_take("b"), {}),
        (fake_take(), {"style": PictureStyle(2)}),
        (fake_take(), {"form": "hci"}),
        (replace(fake_take(), fingerprint=None), {}),
    ):
        with pytest.raises(lfrig.LfrigError, match="another source or with other options"):
            lfrig.export(source, tmp_path, **options)
    assert snapshot(tmp_path) == before and not sidecar_of(tmp_path)["complete"]
    (tmp_path / "frame_000001" / "view_00_00.png").unlink()
    steps = []
    lfrig.export(replace(fake_take(), name="renamed"), tmp_path, progress=lambda *step: steps.append(step[1]))
    assert steps == [1, 2, 3, 4, 5] and sidecar_of(tmp_path)["complete"]


def test_an_interrupted_overwrite_keeps_the_old_and_carries_on(tmp_path):
    out, steps = tmp_path / "views", []
    lfrig.export(fake_take(), out)
    (out / "frame_000005" / "view_01_01.psd").write_text("mine")
    old, new = snapshot(out), fake_take("b", range(1, 4))
    with pytest.raises(CancelledError):
        lfrig.export(new, out, "tiff", overwrite=True, progress=stop_at(2))
    assert old.items() <= snapshot(out).items()
    lfrig.export(new, out, "tiff", overwrite=True, progress=lambda *step: steps.append(step[1]))
    assert steps == [2, 3]
    assert sorted(path.suffix for path in snapshot(out)) == [".json", ".psd"] + [".tif"] * 12
    assert not (out / "frame_000004").exists()


def test_the_input_is_never_replaced(tmp_path, scene):
    lfrig.export(scene.central(3), tmp_path / "views")
    lfrig.export(scene.central(3), tmp_path / "a.npy")
    lfrig.export(fake_take(), tmp_path / "take")
    before = snapshot(tmp_path)
    for source, out, form in (
        ("views", "views", "tiff"),
        ("a.npy", "a.npy", None),
        ("take/frame_000002", "take", None),
    ):
        with pytest.raises(lfrig.LfrigError, match="input"):
            lfrig.export(open_source(tmp_path / source), tmp_path / out, form, overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_users_json_is_neither_replaced_nor_believed(tmp_path):
    field = lfrig.ArrayField(layered_views(24, 32), "srgb")
    (tmp_path / "a.npy.json").write_text('{"my": "notes"}')
    for overwrite in (False, True):
        lfrig.export(field, tmp_path / "a.npy", overwrite=overwrite)
    assert (tmp_path / "a.npy.json").read_text() == '{"my": "notes"}'
    assert lfrig.read_light_field(tmp_path / "a.npy").encoding == "srgb"
    (tmp_path / "a.npy.lfrig.json").unlink()
    assert lfrig.read_light_field(tmp_path / "a.npy").encoding == "linear"
    (tmp_path / "a.npy.json").write_text("")
    with pytest.raises(lfrig.LfrigError, match="Correct or delete"):
        lfrig.read_light_field(tmp_path / "a.npy")


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    lfrig.export(fake_take().light_field(1), tmp_path / "views")
    (tmp_path / "mine.txt").write_text("mine")
    manifest = sidecar_of(tmp_path / "views") | {"files": ["../mine.txt"]}
    (tmp_path / "views" / "lfrig.json").write_text(json.dumps(manifest))
    lfrig.export(fake_take().light_field(2), tmp_path / "views", overwrite=True)
    assert (tmp_path / "mine.txt").exists()


def test_a_name_that_is_not_a_folders_is_refused(tmp_path):
    field = fake_take().light_field(1)
    for name, form in (
        ("x.mov", None),
        ("x.BMP", None),
        ("x.lfp", None),
        ("x.7z", None),
        ("take1.3gp", None),
        ("x.tif", "tiff"),
        ("x.png", "png"),
    ):
        with pytest.raises(lfrig.LfrigError, match="does not export"):
            lfrig.export(field, tmp_path / name, form)
    assert not list(tmp_path.iterdir())
    for name, form in (("1.5ms", None), ("take.old/", None), ("run.v2", "png")):
        lfrig.export(field, f"{tmp_path}/{name}", form)
        assert (tmp_path / name / "view_00_00.png").exists()


@pytest.mark.parametrize(
    ("form", "name"),
    [("png", "a"), ("hci", "a"), ("tiff", "a"), ("mat", "a"), ("mosaic", "a"), ("npy", "a.npy")],
)
def test_an_exported_recording_is_read_again(tmp_path, form, name):
    take = fake_take(frames=[2, 3, 5])
    lfrig.export(take, tmp_path / name, form)
    again = open_source(tmp_path / name)
    assert list(again.frames) == [2, 3, 5] and again.times_s[5] == 0.5
    truth = take.light_field(5).views()
    values = again.light_field(5).views()
    assert np.abs(values - (truth if form in ("tiff", "mat", "npy") else to_srgb(truth))).max() < 0.003
    assert "holds 3 light fields" in lfrig.read_light_field(tmp_path / name).warnings[0]
    lfrig.export(again, tmp_path / "part.npy", frames=slice(4, None))
    assert np.array_equal(np.load(tmp_path / "part.npy"), [values])


@pytest.mark.parametrize(
    ("form", "name", "gain"), [("tiff", "a", 0.01), ("npy", "a.npy", 50), ("mat", "a.mat", 50)]
)
def test_dim_and_bright_exports_are_read_again(tmp_path, form, name, gain):
    views = layered_views(24, 32) * gain
    lfrig.export(lfrig.ArrayField(views), tmp_path / name, form)
    assert np.allclose(lfrig.read_light_field(tmp_path / name).views(), views, atol=1e-5)


@pytest.mark.parametrize(("form", "name"), [("refocus", "a"), ("figure", "a.png")])
def test_pictures_of_a_light_field_are_not_taken_for_one(tmp_path, form, name):
    lfrig.export(lfrig.ArrayField(layered_views(24, 32)), tmp_path / name, form)
    with pytest.raises(lfrig.LfrigError, match="not a whole light field"):
        lfrig.read_light_field(tmp_path / name)


@pytest.mark.parametrize("gain", [1e-6, 1, 1000])
def test_refocusing_and_depth_hold_at_any_brightness(gain):
    views = layered_views(48, 64)
    decoder = lfrig.load_decoder("static-live")
    for field in (lfrig.ArrayField(views * gain), decoder.decode(encode(views, decoder.patterns) * gain)):
        mean = field.views().mean(axis=(0, 1))
        assert np.abs(field.refocus(0) - mean).max() < 1e-3 * mean.max()
    assert np.median(lfrig.ArrayField(views * gain).disparity()[18:30, 22:42]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    "options",
    [{"source": "a.h5"}, {"out": 5}, {"frames": "1:3"}, {"frames": slice(1.5, 3)}, {"overwrite": "no"}],
)
def test_wrong_types_are_named(tmp_path, options):
    with pytest.raises(lfrig.LfrigError, match=f"`{next(iter(options))}` must be"):
        lfrig.export(**{"source": fake_take(), "out": tmp_path / "a"} | options)
