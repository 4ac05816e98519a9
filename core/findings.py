"""What inspection finds wrong with frames. Findings travel with the light field, wherever it goes."""

from dataclasses import dataclass
from typing import Literal

# corrected: lfrig set it right. doubtful: the result may be affected. spoiled: it is wrong in places.
Severity = Literal["corrected", "doubtful", "spoiled"]


@dataclass(frozen=True)
class Finding:
    kind: str  # a stable word for programs, such as "saturation"
    severity: Severity
    cause: str  # a whole sentence
    remedy: str = ""
    frames: tuple[int, ...] = ()  # of a recording; empty where it concerns the whole

    @property
    def sentence(self) -> str:
        return f"{self.cause} {self.remedy}".strip()
