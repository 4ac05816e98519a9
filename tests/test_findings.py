"""What the rig's own stills and recordings say about themselves."""

import json
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from commands import lfrig_command
from helpers import RIGHT_DB, layered_views, matched_psnr, texture

import lfrig
from lfrig.capture.scheduler import PanelScheduler
from lfrig.capture.shutter import Shutter
from lfrig.core.findings import Finding, merged
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.simulated import Bench, Faults, Mishaps, Scene
from lfrig.lightfield.instrument import CameraSettings
from lfrig.storage.frames import Frame, Verdict
from lfrig.storage.live import LiveDeveloper
from lfrig.storage.verdicts import WindowCheck

LIMITS = lfrig.load_decoder("dynamic-live").recipe
LEAD_IN = 4  # black, A, B, A


def simulated(scene, **options):
    return lfrig.Rig.simulated(scene, clock=VirtualClock(), **options)


def kinds(findings):
    return [finding.kind for finding in findings if finding.kind != "calibration"]


def vary_lamp(rig, light):
    """`light` gives the lamp's factor for each exposure of the usual length, counted from 0."""
    bench, photograph, numbers = rig.bench, rig.bench.photograph, count()

    def varied(start, state):
        lamp = bench.lamp
        bench.lamp *= light(next(numbers)) if state.exposure_ms > 1 else 1
        try:
            return photograph(start, state)
        finally:
            bench.lamp = lamp

    bench.photograph = varied


def recorded(rig, path, frames):
    rig.record(path, frames=frames, model="dynamic-live")
    return lfrig.open_recording(path)


def wobble(depth):
    return lambda number: 1 + depth * np.random.default_rng(number).uniform(-1, 1)


def test_findings_of_many_frames_merge_by_kind():
    fast = [Finding("motion", "spoiled", f"Fast ({n}).", "Slow down.", (n,)) for n in (3, 4, 5, 9)]
    whole = Finding("calibration", "doubtful", "Stale.")
    assert [finding.sentence for finding in merged([whole, *fast, whole])] == [
        "Fast (3). Slow down. (frames 3–5, 9)",
        "Stale.",
    ]


@pytest.mark.parametrize("tint", [(1, 1, 1), (1, 0.01, 0.01), (0.01, 0.01, 1), (0.1, 0.1, 0.1)])
def test_a_good_still_of_any_colour_has_no_findings_and_its_drift_is_still_seen(scene, tint):
    with simulated(scene.views() * np.float32(tint)) as rig:
        assert rig.capture("static-live").warnings == ()
        vary_lamp(rig, lambda number: 1 - 0.01 * number)
        assert kinds(rig.capture("static-live").findings) == ["drift"]


def test_a_still_flags_movement_saturation_and_the_lens_cap(scene):
    with simulated(replace(Scene.from_field(scene), pan_px_s=(2, 0))) as rig:
        rig.bench.play(True)
        assert "moved" in rig.capture("static-live").warnings[-1]
        rig.bench.play(False)
        rig.configure(exposure_ms=120)
        assert "saturated" in rig.capture("static-live").warnings[0]
        assert kinds(rig.capture_pinholes().findings) == []
        rig.bench.place(None)
        assert "lens cap" in " ".join(rig.capture("static-live").warnings)


@pytest.mark.parametrize("speed_px_s", [0, 1, 20, 100])
def test_movement_is_told_from_noise_in_a_mostly_dark_scene(speed_px_s):
    picture = np.full((160, 160, 3), 0.002, np.float32)
    picture[:, 110:] = 0.8
    picture[40:90, 30:80] = texture(50, 50)
    with simulated(replace(Scene.flat((160, 160), 5, picture), pan_px_s=(speed_px_s, 0))) as rig:
        rig.bench.play(True)
        assert ("motion" in kinds(rig.capture("static-live").findings)) == bool(speed_px_s)


@pytest.mark.parametrize(
    "light", [0.5, 0.8, 0.837, 0.915, 0.96, 1.1]
)  # 0.837 looks like B, A; 0.915 like A, A
def test_light_that_changes_during_b_is_evened_out(scene, light):
    with simulated(scene) as rig:
        vary_lamp(rig, lambda number: light if number == 2 else 1)
        capture = rig.capture("static-live")
    field = capture.light_field("static-live")
    assert [(found.kind, found.severity) for found in field.findings] == [("gain", "corrected")]
    assert capture.warnings == field.warnings and matched_psnr(field.views(), scene.views()) > RIGHT_DB


def test_a_still_whose_b_is_black_is_spoiled_also_once_saved(scene, tmp_path):
    with simulated(scene) as rig:
        vary_lamp(rig, lambda number: number != 2)
        path = rig.capture("static-live").save(tmp_path / "a.h5")
    with lfrig.open_recording(path) as file:
        (finding,) = file.light_field(model="static-live").findings
        assert (finding.kind, finding.severity) == ("black", "spoiled")
        assert file.info()["warnings"] == [finding.sentence]


@pytest.mark.parametrize(("faults", "kind"), [({"orientation": 1}, "pattern"), ({"leakage": 1}, "black")])
def test_a_turned_relay_or_a_dead_panel_is_noticed(scene, faults, kind):
    with simulated(scene, faults=Faults(**faults)) as rig:
        rig.bench.lamp = 0.5
        assert kind in kinds(rig.capture("static-live").findings)


def test_a_verdict_that_the_first_release_stored_with_a_still_is_worked_out_again(rig):
    capture = rig.capture("static-live")
    stored = (
        "The calibration is stale: it is. Calibrate again.",
        "The frames are black. Take the lens cap off.",
    )
    conditions = capture.context.conditions.model_copy(update={"warnings": stored})
    assert replace(capture, context=replace(capture.context, conditions=conditions)).warnings == stored[:1]


def far_too(what):
    picture = texture(192, 192, grain=2.5)
    if what == "disparity":
        return Scene.slope(picture, 5, *[LIMITS.disparity_px * 4 / 3] * 2)
    speed = 12 * 1.5 * LIMITS.motion_px if what == "motion" else 0
    return replace(Scene.slope(picture, 5, 1, -1), pan_px_s=(speed, 0))


@pytest.mark.parametrize(
    ("kind", "word"),
    [("saturation", "saturated"), ("motion", "Motion"), ("disparity", "Disparity"), ("noise", "Noise")],
)
def test_a_recording_past_a_limit_says_so_everywhere(tmp_path, kind, word):
    with simulated(
        far_too(kind), faults=Faults(read_noise=0.07, offset=0.2) if kind == "noise" else None
    ) as rig:
        rig.configure(exposure_ms={"saturation": 120, "noise": 20}.get(kind, 40))
        with recorded(rig, tmp_path / "a.h5", 4) as recording:
            field = recording.light_field(2, "dynamic-live")
            live = LiveDeveloper(recording.context, lfrig.load_decoder("dynamic-live"))
            shown = live.develop([recording.frame(index) for index in (1, 2, 3)]).field
            assert kinds(field.findings) == kinds(shown.findings) == kinds(recording.survey()) == [kind]
            assert np.array_equal(shown.view(0, 4), field.view(0, 4))
            assert word in " ".join(recording.info()["warnings"])
    told = lfrig_command("decode", tmp_path / "a.h5", "--out", tmp_path / "a.npy", "--model", "dynamic-live")
    assert word in told.output and "(frames 1–2)" in told.output
    assert word in (tmp_path / "a.npy.json").read_text(encoding="utf-8")


def test_a_good_recording_at_the_limits_has_no_findings(tmp_path):
    scene = Scene.slope(texture(192, 192, grain=2.5), 5, 0.9 * LIMITS.disparity_px, 0)
    with (
        simulated(replace(scene, pan_px_s=(12 * 0.9 * LIMITS.motion_px, 0))) as rig,
        recorded(rig, tmp_path / "a.h5", 6) as recording,
    ):
        assert recording.survey() == ()


def test_an_export_reports_findings_of_later_light_fields(scene, tmp_path):
    with simulated(scene) as rig:
        vary_lamp(rig, lambda number: 3 if number >= LEAD_IN + 5 else 1)
        with recorded(rig, tmp_path / "a.h5", 8) as recording:
            assert recording.light_field(1, "dynamic-live").findings == ()
    told = lfrig_command("decode", tmp_path / "a.h5", "--out", tmp_path / "a.npy", "--model", "dynamic-live")
    assert "saturated" in told.output
    noted = json.loads((tmp_path / "a.npy.json").read_text(encoding="utf-8"))["findings"]
    assert [finding["frames"][-1] for finding in noted if finding["kind"] == "saturation"] == [6]


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("light", [0.5, 0.9, 1.08])
def test_one_odd_frame_in_the_lead_in_spoils_nothing(scene, tmp_path, dim, light):
    with simulated(scene) as rig:
        vary_lamp(rig, lambda number: light if number == dim else 1)
        with recorded(rig, tmp_path / "a.h5", 8) as recording:
            assert len(recording.decodable) == 6 and recording.survey() == ()


@pytest.mark.parametrize(("depth", "in_focus"), [(0.015, False), (0.015, True), (0.06, False)])
def test_a_wobbling_lamp_loses_nothing_and_is_evened_out(scene, tmp_path, depth, in_focus):
    views = np.broadcast_to(scene.view(2, 2), scene.shape) if in_focus else scene.views()
    with simulated(views) as rig:
        vary_lamp(rig, wobble(depth))
        with recorded(rig, tmp_path / "a.h5", 40) as recording:
            assert len(recording.decodable) == 38 and kinds(recording.survey()) == ["gain"]
            for index in range(1, 39, 6):
                assert matched_psnr(recording.light_field(index, "dynamic-live").views(), views) > RIGHT_DB


@pytest.mark.parametrize("light", [wobble(0), wobble(0.015)])
def test_good_frames_that_a_file_calls_wrong_are_rescued_and_wrong_ones_are_not(
    scene, tmp_path, monkeypatch, light
):
    judge = WindowCheck.judge

    def condemn(check, frame):
        return Verdict.GAP if judge(check, frame) == Verdict.GAP else Verdict.WRONG_PATTERN

    monkeypatch.setattr(WindowCheck, "judge", condemn)
    with simulated(scene) as rig:
        vary_lamp(rig, light)
        photograph, taken = rig.bench.photograph, []

        def stale_once(start, state):
            if state.exposure_ms < 1:
                return photograph(start, state)
            taken.append(photograph(start, state))
            return taken[-4 if len(taken) == LEAD_IN + 11 else -1]

        rig.bench.photograph = stale_once
        with recorded(rig, tmp_path / "a.h5", 20) as recording:
            assert set(recording.index["verdict"][2:]) == {Verdict.WRONG_PATTERN}
            assert set(range(1, 19)) - set(recording.decodable) == {9, 10, 11}
            assert [(found.kind, found.frames) for found in recording.findings] == [("pattern", (9, 10, 11))]
            assert matched_psnr(recording.light_field(5, "dynamic-live").views(), scene.views()) > RIGHT_DB


@pytest.mark.parametrize("model", ["dynamic-live", "rotated"])
def test_record_does_not_call_a_frozen_take_good(tmp_path, monkeypatch, model):
    np.save(tmp_path / "scene.npy", layered_views(64, 64))
    photograph, taken = Bench.photograph, []

    def frozen(bench, *arguments):
        taken.append(photograph(bench, *arguments))
        return taken[min(len(taken) - 1, 7)].copy()

    monkeypatch.setattr(Bench, "photograph", frozen)
    options = ["--frames", 10, "--model", model, "--simulate", "--scene", tmp_path / "scene.npy"]
    told = lfrig_command("record", tmp_path / "a.h5", *options)
    assert told.exit_code == 1 and "1 of 8 light fields" in told.output and "pattern" in told.output


def test_no_frame_of_ten_thousand_is_decoded_under_the_wrong_pattern():
    with simulated(Scene.flat((24, 32), 5, texture(24, 32))) as rig:
        bench, context = rig.bench, rig.capture("dynamic-live").context
        scheduler = PanelScheduler(Shutter(bench.camera, bench.clock, CameraSettings()), bench.panel)
        running = scheduler.video(context.model.card.distinct_patterns, rig.calibration)
        a, b = (bench.transmitted(frame.time_s, 40) for frame in running.lead_in[1:3])
        photograph, share_of_b = bench.photograph, {}

        def spy(start, state):
            pixels = photograph(start, state)
            shown = bench.transmitted(start, 40)
            share_of_b[id(pixels)] = np.sum((shown - a) * (b - a)) / np.sum((b - a) ** 2)
            return pixels

        bench.photograph, bench.mishaps = spy, Mishaps(*[0.004] * 6)
        frames = list(islice(running.frames, 10_000))
    check = WindowCheck(context, running.lead_in[1:])
    verdicts = {frame.slot: check.judge(frame) for frame in frames if frame}
    wrong = {
        frame.slot for frame in frames if frame and abs(share_of_b[id(frame.pixels)] - frame.pattern) > 0.01
    }
    used = {slot - back for slot, verdict in verdicts.items() if verdict.decodable for back in range(3)}
    assert [frame.slot for frame in frames if frame] == [slot for slot, frame in enumerate(frames) if frame]
    assert len(wrong) > 20 and frames.count(None) > 100
    assert not used & wrong and used <= set(verdicts)
    assert len(used) > 0.95 * (len(verdicts) - len(wrong))


def test_uneven_windows_are_flagged(rig):
    frames = [
        Frame(np.full((24, 24), 30_000 + 3000 * (slot % 2), np.uint16), slot % 2, slot, time)
        for slot, time in enumerate([0, 1, 2, 3.4, 4.4, 5.4])
    ]
    check = WindowCheck(rig.capture("dynamic-live").context, frames[:3])
    assert [check.judge(frame) for frame in frames[2:0:-1]] == [Verdict.GAP] * 2
    verdicts = [check.judge(frame) for frame in frames][2:]
    assert verdicts == [Verdict.GOOD, Verdict.UNEVEN, Verdict.UNEVEN, Verdict.GOOD]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.uint32, ">i2"])
def test_integers_without_a_known_white_are_plain_values(dtype):
    field = lfrig.ArrayField(np.full((3, 3, 8, 8), 100, dtype))
    assert np.all(field.views() == 100) and np.allclose(field.refocus(0), 100)
    assert kinds(field.findings) == ["scale"]
    assert np.all(lfrig.ArrayField(np.full((3, 3, 8, 8), 65535, ">u2")).views() == 1)
