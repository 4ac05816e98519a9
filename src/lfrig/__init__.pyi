from .calibration.result import Calibration
from .capture.rig import Rig
from .core.errors import LfrigError
from .core.findings import Finding
from .lightfield.field import ArrayField, LightField
from .lightfield.formats.reading import read_light_field
from .lightfield.geometry import Geometry
from .models.catalog import load_decoder
from .models.decoder import Decoder
from .storage.comparing import compare
from .storage.export import export
from .storage.recording import Recording, open_recording
from .storage.still import Capture

__all__ = [
    "ArrayField",
    "Calibration",
    "Capture",
    "Decoder",
    "Finding",
    "Geometry",
    "LfrigError",
    "LightField",
    "Recording",
    "Rig",
    "compare",
    "export",
    "load_decoder",
    "open_recording",
    "read_light_field",
]
