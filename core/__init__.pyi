from .errors import CancelledError, ExistsError, LfrigError
from .findings import Finding
from .output import Output
from .prompts import Ask, Progress, Prompt

__all__ = ["Ask", "CancelledError", "ExistsError", "Finding", "LfrigError", "Output", "Progress", "Prompt"]
