from .aligning import Glimpse, Opening
from .apparatus import Apparatus
from .engine import Engine
from .profile import Profile
from .requests import CameraChanges, NextIn, RecordingRequest, StillRequest
from .rig import Rig
from .simulation import BenchSite
from .site import Site
from .snapshot import Decoded, RigStatus, Snapshot, State, Take

__all__ = [
    "Apparatus",
    "BenchSite",
    "CameraChanges",
    "Decoded",
    "Engine",
    "Glimpse",
    "NextIn",
    "Opening",
    "Profile",
    "RecordingRequest",
    "Rig",
    "RigStatus",
    "Site",
    "Snapshot",
    "State",
    "StillRequest",
    "Take",
]
