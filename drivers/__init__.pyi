from .clock import Clock, VirtualClock
from .protocols import Aperture, Camera, DeviceLostError, Exposure, FrameError, Mount

__all__ = [
    "Aperture",
    "Camera",
    "Clock",
    "DeviceLostError",
    "Exposure",
    "FrameError",
    "Mount",
    "VirtualClock",
]
