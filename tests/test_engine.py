import gc
import shutil
import tempfile
import threading
import time
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import texture
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import lfrig
from lfrig.capture.apparatus import Apparatus
from lfrig.capture.engine import Engine
from lfrig.capture.events import Changed, Prompted, RecordingEnded, VideoFailed
from lfrig.capture.machine import RecordingRunsError
from lfrig.capture.requests import NextIn, RecordingRequest, StillRequest
from lfrig.capture.simulation import BenchSite
from lfrig.capture.snapshot import Decoded, State
from lfrig.core.errors import CancelledError
from lfrig.drivers.clock import VirtualClock
from lfrig.drivers.protocols import DeviceLostError
from lfrig.drivers.simulated import Scene
from lfrig.storage.live import LiveDeveloper

LIVE = "dynamic-live"
PATIENCE_S = 120
STILL = StillRequest("static-live")
MOVES = {
    State.DISCONNECTED: {State.IDLE},
    State.IDLE: {State.DISCONNECTED, State.LIVE, State.MEASURING, State.ARMING},
    State.LIVE: {State.DISCONNECTED, State.IDLE, State.MEASURING, State.ARMING},
    State.MEASURING: {State.DISCONNECTED, State.IDLE},
    State.ARMING: {State.DISCONNECTED, State.IDLE, State.RECORDING},
    State.RECORDING: {State.DISCONNECTED, State.IDLE, State.LIVE},
}


class YieldingClock(VirtualClock):
    """Video without any pause would keep the interpreter from the test's own thread."""

    def sleep_until(self, moment):
        time.sleep(0.0002)
        super().sleep_until(moment)


class Driven:
    """An engine on a small bench, with what it has announced and a preview that can be made to fail."""

    def __init__(self, folder):
        self.folder, self.events, self.states = folder, [], [State.DISCONNECTED]
        self.site = BenchSite(Scene.flat((32, 48), 5, texture(32, 48)), clock=YieldingClock())
        self.bench, self.preview_fails = self.site.bench, False
        develop = LiveDeveloper.develop

        def failing(*arguments):
            if self.preview_fails:
                raise RuntimeError("no good")
            return develop(*arguments)

        self._patch = mock.patch.object(LiveDeveloper, "develop", failing)
        self._patch.start()
        self.engine = Engine(self._note, retry_s=0.005)
        self.engine.open(lambda: self.site).result()

    def _note(self, event):
        if not isinstance(event, Changed):
            self.events.append(event)
        elif event.snapshot.state is not self.states[-1]:
            self.states.append(event.snapshot.state)

    @property
    def takes(self):
        return [event.take for event in self.events if isinstance(event, RecordingEnded)]

    def until(self, condition):
        snapshot = self.engine.wait_for(condition, PATIENCE_S)
        assert snapshot, self.engine.snapshot
        return snapshot

    def record(self, frames=None, live=False):
        return self.engine.record(RecordingRequest(NextIn(self.folder), frames=frames, model=LIVE), live)

    def close(self):
        self.engine.close()
        self._patch.stop()


@pytest.fixture
def driven(tmp_path):
    made = Driven(tmp_path)
    yield made
    made.close()


def own_threads():
    names = (thread.name for thread in threading.enumerate())
    return [name for name in names if name.startswith("lfrig-") and not name.startswith("lfrig-rows")]


class Operator(RuleBasedStateMachine):
    """Sends commands without waiting for them, pulls the cable, and breaks the preview."""

    def __init__(self):
        super().__init__()
        self.driven = Driven(Path(tempfile.mkdtemp()))
        self.engine = self.driven.engine
        self.commands, self.records, self.captures = [], [], []
        self.pulled = self.stopped = self.cancelled = False

    @rule(frames=st.sampled_from([None, None, 5]), live=st.booleans())
    def record(self, frames, live):
        self.records.append((self.driven.record(frames, live), frames))

    @rule()
    def stop_recording(self):
        self.stopped = True
        self.commands.append(self.engine.stop_recording())

    @rule(model=st.sampled_from([None, LIVE, "static-live"]))
    def set_live(self, model):
        self.commands.append(self.engine.set_live(model))

    @rule(exposure_ms=st.sampled_from([20, 40]))
    def configure(self, exposure_ms):
        self.commands.append(self.engine.configure({"exposure_ms": exposure_ms}))

    @rule()
    def capture(self):
        self.captures.append(self.engine.capture(STILL, NextIn(self.driven.folder)))

    @rule(afresh=st.booleans())
    def reopen(self, afresh):
        self.commands.append(
            self.engine.open(lambda: self.driven.site) if afresh else self.engine.reconnect()
        )

    @rule()
    def cancel(self):
        self.cancelled = True
        self.engine.cancel()

    @rule(plugged_in=st.booleans())
    def move_cable(self, plugged_in):
        self.pulled |= not plugged_in
        self.driven.bench.plugged_in = plugged_in

    @rule(fails=st.booleans())
    def break_preview(self, fails):
        self.driven.preview_fails = fails

    @rule()
    def let_it_run(self):
        """Until the commands are done, and any video has moved on."""
        for command in self._all_commands():
            command.exception(PATIENCE_S)
        seen = self.engine.snapshot.video
        self.driven.until(lambda snapshot: snapshot.video is None or snapshot.video is not seen)

    @invariant()
    def only_the_drawn_moves_are_made(self):
        states = list(self.driven.states)
        assert all(after in MOVES[before] for before, after in pairwise(states)), states

    def teardown(self):
        try:
            self.driven.bench.plugged_in, self.driven.preview_fails = True, False
            self.let_it_run()
            self.engine.set_live(LIVE)
            self.driven.until(lambda snapshot: snapshot.live_model and isinstance(snapshot.preview, Decoded))
        finally:
            self.driven.close()
        assert own_threads() == []
        self._check_outcomes()
        self._check_files()
        shutil.rmtree(self.driven.folder)

    def _all_commands(self):
        return [*self.commands, *self.captures, *(command for command, _ in self.records)]

    def _check_outcomes(self):
        excuses = {type(None): True, RecordingRunsError: True}
        excuses |= {DeviceLostError: self.pulled, CancelledError: self.cancelled}
        for command in self._all_commands():
            assert excuses.get(type(command.exception(0))), command.exception()
        assert not any(isinstance(event, VideoFailed) for event in self.driven.events)

    def _check_files(self):
        limits = [frames for command, frames in self.records if command.exception() is None]
        takes = self.driven.takes
        for take, frames in zip(takes, limits, strict=True):
            assert (
                (take.reason == "finished" and take.written == frames)
                or (take.reason == "stopped by the operator" and self.stopped)
                or (take.reason == "lfrig was closed" and take is takes[-1])
                or ("unplugged" in take.reason and self.pulled)
            ), take
            with lfrig.open_recording(take.path) as recording:
                assert len(recording) == take.captured == take.written and take.lost == 0
                assert recording.index["slot"].tolist() == list(range(take.written))
        saved = [command.result() for command in self.captures if command.exception() is None]
        assert sorted(self.driven.folder.iterdir()) == sorted([*saved, *(take.path for take in takes)])


def test_no_recording_ends_early_without_a_fault_and_no_thread_is_left():
    # Without shrinking, since threads never repeat a run exactly.
    quick = settings(max_examples=25, stateful_step_count=16, phases=[Phase.generate])
    run_state_machine_as_test(Operator, settings=quick)


def test_whatever_follows_record_at_once_is_refused_or_harmless(driven):
    engine = driven.engine
    driven.record(live=True)
    refused = [
        engine.configure({"exposure_ms": 5}),
        engine.capture(STILL, NextIn(driven.folder)),
        engine.use(Apparatus.quick_check),
        engine.reconnect(),
        engine.open(BenchSite),
        driven.record(),
    ]
    for model in ("static-live", None):
        engine.set_live(model).result()
    assert all(isinstance(command.exception(), RecordingRunsError) for command in refused)
    goal = engine.snapshot.take.written + 5
    assert driven.until(lambda snapshot: snapshot.take.written > goal).rig.camera.exposure_ms == 40
    engine.stop_recording()
    assert engine.configure({"exposure_ms": 5}).result().exposure_ms == 5
    assert [take.complete for take in driven.takes] == [True]


def test_a_failing_preview_shows_no_rate_spares_the_recording_and_comes_back(driven):
    driven.record(live=True)
    driven.until(lambda snapshot: snapshot.video and snapshot.video.fields_per_s)
    driven.preview_fails = True
    driven.until(lambda snapshot: isinstance(snapshot.preview, RuntimeError))
    driven.until(lambda snapshot: snapshot.video.fields_per_s == 0)
    driven.preview_fails = False
    assert driven.until(lambda snapshot: isinstance(snapshot.preview, Decoded)).state is State.RECORDING


def test_recording_does_not_wait_for_a_slow_preview(driven, monkeypatch):
    entered, released = threading.Event(), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(LiveDeveloper, "develop", lambda *_: entered.set() or released.wait(PATIENCE_S))
        driven.engine.set_live(LIVE)
        assert entered.wait(PATIENCE_S)
        driven.engine.set_live(None)
        driven.record(frames=4)
        assert driven.until(lambda snapshot: snapshot.take and snapshot.take.complete).preview is None
        released.set()
    driven.engine.close()
    assert driven.engine.snapshot.preview is None


def test_a_cable_pulled_in_a_measurement_brings_back_the_users_settings(driven):
    driven.engine.configure({"exposure_ms": 30})
    photograph = driven.bench.photograph

    def pull(start, state):
        driven.bench.plugged_in = state.exposure_ms != 120
        return photograph(start, state)

    driven.bench.photograph = pull
    command = driven.engine.capture(StillRequest(pinholes=True), NextIn(driven.folder))
    assert (
        isinstance(command.exception(), DeviceLostError) and "unplugged" in driven.engine.snapshot.unreachable
    )
    driven.bench.plugged_in = True
    assert driven.until(lambda snapshot: snapshot.state is State.IDLE).rig.camera.exposure_ms == 30


def test_video_that_cannot_start_says_why_once(driven):
    driven.engine.set_live("static-4").result()
    driven.until(lambda snapshot: snapshot.live_model is None and snapshot.state is State.IDLE)
    assert ["two patterns" in str(event.error) for event in driven.events] == [True]


def test_closing_ends_a_wait_for_the_operator():
    prompted = threading.Event()
    engine = Engine(lambda event: isinstance(event, Prompted) and prompted.set())
    engine.open(lambda: BenchSite(Scene.flat((32, 32), 5, 0.5)))
    command = engine.measure(lfrig.Calibration(), ["dark"])
    assert prompted.wait(PATIENCE_S)
    engine.close()
    assert isinstance(command.exception(0), CancelledError)
    assert "closed" in str(engine.reconnect().exception(0))


def test_a_name_that_cannot_be_used_is_refused_before_any_exposure(driven):
    (driven.folder / "file").touch()
    driven.bench.photograph = None
    for out in (driven.folder / "file", NextIn(driven.folder / "file"), driven.folder / ("x" * 300)):
        assert isinstance(driven.engine.capture(STILL, out).exception(), lfrig.LfrigError)


@pytest.mark.parametrize("folder_is_gone", [False, True])
def test_a_capture_whose_name_goes_meanwhile_is_kept(driven, home, folder_is_gone):
    out, photograph = driven.folder / "day" / "mine.h5", driven.bench.photograph

    def interfere(*arguments):
        if not folder_is_gone:
            out.write_text("another program's")
        elif out.parent.is_dir():
            out.parent.rename(driven.folder / "moved")
            out.parent.touch()
        return photograph(*arguments)

    driven.bench.photograph = interfere
    kept = home / "rescued" / "capture-0001.h5" if folder_is_gone else out.with_name("mine-0001.h5")
    assert str(driven.engine.capture(STILL, out).exception()).endswith(f"The capture is safe in {kept}.")
    with lfrig.open_recording(kept) as capture:
        assert len(capture) == 2
    assert folder_is_gone or out.read_text() == "another program's"


def test_a_script_gets_its_callbacks_in_its_own_thread_and_may_fail_in_them(rig):
    threads = set()

    def progress(*_):
        threads.add(threading.current_thread())
        with pytest.raises(lfrig.LfrigError, match="busy"):
            rig.configure(exposure_ms=5)

    rig.capture("static-live", progress=progress)
    assert threads == {threading.current_thread()}
    with pytest.raises(ZeroDivisionError):
        rig.calibrate(ask=lambda prompt: 1 / 0)
    assert np.ptp(rig.capture("static-live").frames[0].pixels) > 10_000  # the cap is off again
    rig.close()
    with pytest.raises(lfrig.LfrigError, match="closed"):
        rig.capture()


def test_ctrl_c_is_the_proper_end_of_a_recording_without_one(rig, tmp_path):
    def interrupt(take):
        if not take.ended:
            raise KeyboardInterrupt

    take = rig.record(tmp_path / "a.h5", model=LIVE, watch=interrupt)
    assert take.complete and take.written == take.captured > 0


def test_a_rig_that_is_forgotten_lets_go():
    lfrig.Rig.simulated(Scene.flat((32, 32), 5, 0.5)).capture("static-live")
    gc.collect()
    for thread in threading.enumerate():
        if thread.name == "lfrig-engine":
            thread.join(PATIENCE_S)
    assert own_threads() == []
