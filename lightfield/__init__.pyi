from .field import ArrayField, LightField
from .formats.reading import read_light_field
from .geometry import Geometry
from .instrument import CameraSettings, CameraState, PanelInfo

__all__ = [
    "ArrayField",
    "CameraSettings",
    "CameraState",
    "Geometry",
    "LightField",
    "PanelInfo",
    "read_light_field",
]
