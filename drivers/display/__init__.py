"""The LCoS as a second display. Its window runs in a process of its own, so nothing can delay it."""

from lfrig.drivers.display.client import DisplayAperture, identify_screens, list_screens
from lfrig.drivers.display.screens import Screen

__all__ = ["DisplayAperture", "Screen", "identify_screens", "list_screens"]
