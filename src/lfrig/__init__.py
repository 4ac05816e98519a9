"""lfrig: capture, decode and calibrate with a coded-aperture light-field camera."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lfrig.calibration.result import Calibration
    from lfrig.storage.export import export
    from lfrig.storage.recording import Recording, open_recording
    from lfrig.capture.rig import Rig
    from lfrig.storage.still import Capture
    from lfrig.core.errors import LfrigError
    from lfrig.lightfield.field import ArrayField, LightField
    from lfrig.lightfield.formats import read_light_field
    from lfrig.models.catalog import load_decoder
    from lfrig.models.decoder import Decoder

__all__ = ["ArrayField", "Calibration", "Capture", "Decoder", "LfrigError", "LightField", "Recording", "Rig", "export", "load_decoder", "open_recording", "read_light_field"]

# Imported on first use, so that `lfrig --help` starts at once.
_HOMES = {
    "ArrayField": "lightfield.field",
    "Calibration": "calibration.result",
    "Capture": "storage.still",
    "Decoder": "models.decoder",
    "LfrigError": "core.errors",
    "LightField": "lightfield.field",
    "Recording": "storage.recording",
    "Rig": "capture.rig",
    "export": "storage.export",
    "load_decoder": "models.catalog",
    "open_recording": "storage.recording",
    "read_light_field": "lightfield.formats",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfrig' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lfrig.{_HOMES[name]}"), name)
