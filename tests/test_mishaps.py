"""Frames are tied to their triggers, whatever the camera delivers."""

import pytest
from helpers import RIGHT_DB, matched_psnr
from mishaps import KINDS, cost_of, run_video

import lfrig
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.protocols import DeviceLostError
from lfrig.drivers.simulated import Faults, Mishaps

AWKWARD = {"readout_ms": 25, "loses_first_trigger": True, "leftover_frame": True}
CAMERAS = [{}, {"timestamps": False}, AWKWARD, AWKWARD | {"timestamps": False}]


@pytest.mark.parametrize("faults", CAMERAS)
def test_no_frame_is_mislabelled_when_mishaps_crowd(faults):
    slots, _, mislabelled, _ = run_video(600, lambda slot: Mishaps(**dict.fromkeys(KINDS, 0.03)), **faults)
    assert mislabelled == 0 and 400 < len(slots) < 580


@pytest.mark.parametrize("faults", CAMERAS)
def test_each_mishap_costs_at_most_five_light_fields(faults):
    costs = {kind: cost_of(kind, **faults) for kind in KINDS}
    assert max(map(sum, costs.values())) <= 5.001 and costs["dropped"][0] == 3, costs


def test_a_leftover_frame_does_not_shadow_ids_that_begin_anew(scene, tmp_path):
    with lfrig.Rig.simulated(scene, faults=Faults(leftover_frame=True), clock=VirtualClock()) as rig:
        camera, start = rig.bench.camera, rig.bench.camera.start

        def start_anew():
            camera._exposed = 8
            start()
            camera._exposed = 0

        camera.start = start_anew
        assert rig.record(tmp_path / "a.h5", frames=20, model="dynamic-live").lost == 0


def test_one_extra_frame_spoils_no_later_one(rig, tmp_path):
    trigger, count = rig.bench.camera.trigger, iter(range(1000))
    rig.bench.camera.trigger = lambda: [trigger() for _ in range(2 if next(count) == 20 else 1)]
    rig.record(tmp_path / "a.h5", frames=30, model="dynamic-live")
    with lfrig.open_recording(tmp_path / "a.h5") as recording:
        assert len(recording.decodable) == 28


@pytest.mark.parametrize("timestamps", [True, False])
def test_a_still_survives_a_leftover_frame_and_a_link_that_turns_slow(scene, timestamps):
    faults = Faults(leftover_frame=True, timestamps=timestamps)
    with lfrig.Rig.simulated(scene, faults=faults, clock=VirtualClock()) as rig:
        rig.bench.lamp, camera, trigger = 1, rig.bench.camera, rig.bench.camera.trigger

        def slow():
            trigger()
            camera._pending[-1].ready += 0.6

        camera.trigger = slow
        assert matched_psnr(rig.capture("static-live").light_field().views(), scene.views()) > RIGHT_DB
        assert "600 ms" in rig.status.slow_link
        camera.trigger = trigger
        rig.capture("static-live")
        assert rig.status.slow_link == ""
        rig.bench.mishaps = Mishaps(dropped=1)
        with pytest.raises(DeviceLostError, match="8 frames in a row"):
            rig.capture("static-live")
