from .outcome import Outcome
from .result import Calibration
from .steps import Step
from .store import read_calibration

__all__ = ["Calibration", "Outcome", "Step", "read_calibration"]
