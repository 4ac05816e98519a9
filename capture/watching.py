"""The engine's video, as a script follows it."""

from collections.abc import Callable, Iterator

from lfrig.capture.engine import Engine
from lfrig.capture.relay import POLL_S, Relay
from lfrig.capture.snapshot import Decoded, Snapshot, State, Take
from lfrig.core.errors import LfrigError
from lfrig.drivers.protocols import DeviceLostError
from lfrig.lightfield.field import LightField


def newest_fields(engine: Engine, relay: Relay) -> Iterator[LightField]:
    """Of a live view that has been asked for. It raises, and never just waits, once none can come."""
    seen: Decoded | None = None

    def has_news(snapshot: Snapshot) -> bool:
        return snapshot.preview is not None and snapshot.preview is not seen

    while True:
        snapshot = engine.wait_for(has_news, POLL_S) or engine.snapshot
        if snapshot.state is State.DISCONNECTED:
            if snapshot.unreachable:
                raise DeviceLostError(snapshot.unreachable)
            raise LfrigError("This rig is closed. Open it again.")
        if snapshot.live_model is None:
            raise relay.video_failure or LfrigError("The live view was stopped.")
        if isinstance(snapshot.preview, Exception):
            raise snapshot.preview
        if has_news(snapshot) and (seen := snapshot.preview):
            yield seen.field
        elif snapshot.video and snapshot.video.stalled:
            raise LfrigError(
                "The frames do not match their patterns, so none can be decoded. "
                "Check that the panel is on, and calibrate again."
            )


def ended_take(engine: Engine, watch: Callable[[Take], object]) -> Take:
    """Waits until the recording's file is closed. `watch` gets the counts meanwhile."""
    while True:
        engine.wait_for(lambda snapshot: not snapshot.recording, POLL_S)
        snapshot = engine.snapshot
        assert snapshot.take
        if not snapshot.recording:
            return snapshot.take
        if snapshot.take.captured:
            watch(snapshot.take)
