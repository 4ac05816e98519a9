"""Raw files made from raw files."""

import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from commands import lfrig_command
from helpers import layered_views

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.storage import summarise
from lfrig.storage.container import FrameWriter
from lfrig.storage.export import forms_for
from lfrig.storage.frames import Verdict
from lfrig.storage.sources import Source

LIVE = "dynamic-live"


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    path = tmp_path_factory.mktemp("trimming") / "take.h5"
    with lfrig.Rig.simulated(layered_views(32, 48), clock=VirtualClock()) as rig:
        rig.record(path, frames=20, model=LIVE, note="a take")
    with lfrig.open_recording(path) as recording:
        yield recording


@pytest.mark.parametrize(
    ("frames", "chosen"),
    [
        ("5:9", [5, 6, 7, 8]),
        ("4:18:5", [4, 9, 14]),
        ("3:9:2", [3, 5, 7]),
        (":7:3", [3, 6]),
        ("-3:", [17, 18]),
        ("7", [7]),
    ],
)
def test_a_part_has_exactly_the_chosen_light_fields(take, tmp_path, frames, chosen):
    told = lfrig_command("export", take.path, "--out", tmp_path / "part.h5", "--frames", frames)
    assert (told.exit_code, told.stderr) == (0, "")
    with lfrig.open_recording(tmp_path / "part.h5") as part:
        assert part.index["time_s"][part.decodable].tolist() == take.index["time_s"][chosen].tolist()
        assert len(part) <= 3 * len(chosen) + 2
        new, old = part.light_field(part.decodable[-1], LIVE), take.light_field(chosen[-1], LIVE)
        assert np.array_equal(new.views(), old.views()) and new.provenance == old.provenance
        facts = {
            "note": "a take",
            "trimmed_from": "take.h5",
            "lost_frames": 0,
            "complete": True,
            "warnings": [],
        }
        assert part.info().items() >= facts.items() and summarise(part.path).frames == len(part)
    lfrig_command("export", take.path, "--out", tmp_path / "a.npy", "--frames", frames, "--model", LIVE)
    assert json.loads((tmp_path / "a.npy.json").read_text("utf-8"))["frames"] == chosen


def test_losses_and_damage_stay_known(take, tmp_path):
    writer = FrameWriter(tmp_path / "a.h5", "recording", take.context, take.black)
    for number in (*range(5), *range(6, 16)):
        frame = take.frame(number)
        writer.append(replace(frame, verdict=Verdict.GAP) if number in (6, 7) else frame)
    writer.close("finished", True)
    with h5py.File(tmp_path / "a.h5", "r+") as file:
        file["frames"][10, :2] = file["black"][0, :4] = 0
    with lfrig.open_recording(tmp_path / "a.h5") as damaged:
        warnings = lfrig.export(damaged, tmp_path / "part.h5", frames=slice(2, None))
    assert any("Frame 10" in warning for warning in warnings)
    with lfrig.open_recording(tmp_path / "part.h5") as part:
        assert part.index["slot"][part.decodable].tolist() == [2, 3, 7, 8, 9, 13, 14] and part.raw.lost == 2
        assert any("`black` in a.h5 is damaged" in text for text in part.light_field(1, LIVE).warnings)


def test_a_geometry_is_added_to_an_old_capture_and_travels_with_its_exports(rig, tmp_path):
    rig.capture("static-live").save(tmp_path / "old.h5")
    lens = lfrig.Geometry.from_lens(25, 1.4, 6.45, 500)
    for source, out, *options in (
        ("old.h5", "new.h5", "--lens", "25, 1.4, 6.45, 500"),
        ("new.h5", "a.npy", "--model", "static-live"),
        ("a.npy", "b.npy", "--lens", "25,1.4,6.45,inf"),
    ):
        assert lfrig_command("export", tmp_path / source, "--out", tmp_path / out, *options).exit_code == 0
    assert lfrig.read_light_field(tmp_path / "a.npy").geometry == lens
    assert lfrig.read_light_field(tmp_path / "b.npy").geometry.infinity_px == 0
    with lfrig.open_recording(tmp_path / "old.h5") as old:
        lfrig.export(old, tmp_path / "c.npy", model="static-live", geometry=lens)
    assert lfrig.read_light_field(tmp_path / "c.npy").geometry == lens
    assert np.array_equal(np.load(tmp_path / "a.npy"), np.load(tmp_path / "c.npy"))


def test_a_calibrated_geometry_follows_the_roi(rig, tmp_path):
    lens = lfrig.Geometry(focal_px=4000, baseline_mm=2.5, infinity_px=-20, principal_px=(60, 50))
    rig.apply(rig.calibration.updated(geometry=lens))
    rig.configure(roi=(16, 8, 64, 64))
    with lfrig.open_recording(rig.capture("static-live").save(tmp_path / "a.h5")) as file:
        assert file.light_field(model="static-live").geometry.principal_px == (44, 42)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--frames 30:40", "0 to 19"),
        ("--frames 1:9:0", "at least 1"),
        ("--frames 1:2:3:4", "A:B:STEP"),
        ("--format npy", "raw frames"),
        ("--flip rows", "lfrig's own"),
        ("--lens 25,1,4,6,45,500", "--lens takes"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(take, tmp_path, options, cause):
    told = lfrig_command("export", take.path, "--out", tmp_path / "out" / "part.h5", *options.split())
    assert told.exit_code == 1 and cause in told.output and not list(tmp_path.glob("out/*"))


def test_the_input_is_never_trimmed_in_place_and_views_are_no_raw_frames(take, scene, tmp_path):
    with pytest.raises(lfrig.LfrigError, match="input itself"):
        lfrig.export(take, take.path, frames=slice(2, 5), overwrite=True)
    with pytest.raises(lfrig.LfrigError, match="no raw frames"):
        lfrig.export(scene, tmp_path / "a.h5")
    with pytest.raises(lfrig.LfrigError, match="one light field"):
        lfrig.export(scene, tmp_path / "a.npy", frames=slice(3, 5))
    of_take, of_views = (
        {form.name for form in forms_for(each)}
        for each in (Source.of_recording(take), Source.of_field(scene))
    )
    assert of_take - of_views == {"raw", "times", "movie"}
