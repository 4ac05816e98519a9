"""What the engine says about itself. Nothing here changes once it is made, so any thread may keep it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from lfrig.calibration.result import Calibration
from lfrig.capture.aligning import Glimpse, Opening
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.lightfield.field import LightField
from lfrig.lightfield.instrument import CameraSettings, CameraState, PanelInfo
from lfrig.lightfield.portion import Portion
from lfrig.storage.conditions import Context, ModelChoice
from lfrig.storage.frames import Frame


class State(Enum):
    DISCONNECTED = "disconnected"
    IDLE = "idle"
    LIVE = "live"
    ALIGNING = "aligning"  # raw frames through a plain opening
    ARMING = "arming"  # taking the frames that lead into a recording
    RECORDING = "recording"
    MEASURING = "measuring"  # a capture, a calibration or a change of settings has the devices


@dataclass(frozen=True, eq=False)
class RigStatus:
    camera: CameraState
    settings: CameraSettings
    panel: PanelInfo | None
    has_video: bool
    frames_per_s: float  # that video is expected to reach
    stored_calibration: Calibration
    calibration: Calibration  # the part of it that holds for these settings
    calibration_problems: tuple[str, ...]  # what is stale, missing or poor
    transfer_ms: float = 0.0  # measured, from the end of an exposure until its frame is here
    slow_link: str = ""  # the cause and the remedy, if that holds video back

    def expected_frames(self, seconds: float | None, frames: int | None) -> float:
        """Zero for a recording without an end."""
        limits = [frames, seconds * self.frames_per_s if seconds else None]
        return min((limit for limit in limits if limit), default=0)


@dataclass(frozen=True, eq=False)
class VideoStatus:
    context: Context
    black: Array
    frame: Frame | None = None  # the newest
    frames_per_s: float = 0.0
    fields_per_s: float = 0.0  # falls to zero when nothing is decoded
    lost: int = 0
    mismatched: bool = False  # many recent frames do not match their patterns
    stalled: bool = False  # none of them could be decoded


@dataclass(frozen=True, eq=False)
class Decoded:
    """The preview's newest light field, with the raw frames that it was made of."""

    field: LightField
    frames: tuple[Frame, ...]
    provider: str
    portion: Portion | None  # of the frames, that `field` covers. None is all, at full resolution
    took_s: float  # to correct and decode
    # The same frames once more, for another portion or with None whole. Any thread may call it.
    again: "Callable[[Portion | None], Decoded]"


@dataclass(frozen=True)
class Take:
    """A recording, running or ended."""

    path: Path
    captured: int = 0
    written: int = 0
    lost: int = 0
    elapsed_s: float = 0.0
    ended: bool = False  # the file is closed, and what follows is final
    reason: str = ""
    notice: str = ""  # why it is not under the name that was asked for
    failure: LfrigError | None = None  # why it ended early

    @property
    def complete(self) -> bool:
        return self.ended and self.failure is None


@dataclass(frozen=True, eq=False)
class Snapshot:
    state: State = State.DISCONNECTED
    connecting: bool = False
    unreachable: str = ""  # why the devices were lost, until they are back
    simulated: bool | None = None  # None until a rig is chosen
    rig: RigStatus | None = None  # as last connected
    live_model: ModelChoice | None = None  # set while the live view is wanted, whether or not it can run
    video: VideoStatus | None = None
    preview: Decoded | Exception | None = None  # what came of the newest frames that were decoded
    aligning: Opening | None = None  # set while align mode is wanted; it goes before the live view
    glimpse: Glimpse | None = None  # the newest, while aligning or while a calibration waits for an answer
    take: Take | None = None  # the running recording, or else the last one

    @property
    def recording(self) -> bool:
        return self.state in (State.ARMING, State.RECORDING)
