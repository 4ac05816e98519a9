"""The findings of one inspection, as its checks add them."""

from collections.abc import Sequence

from lfrig.core.findings import Finding, Severity
from lfrig.storage.shots import Shot

# For each kind of fault: the remedy for frames from the rig, and for pictures from other software.
_REMEDIES = {
    "black": (
        "Take the lens cap off, add light or lengthen the exposure, and check the panel.",
        "Give coded frames of one exposure, and the black frame with --black.",
    ),
    "exposure": ("Add light, or lengthen the exposure.", "Expose for longer, or check --bits."),
    "gain": (
        "Steady the lamp; if it is steady, calibrate again.",
        "Turn off automatic exposure. If it is off, check --black and --gamma.",
    ),
    "order": ("Check the panel or the mask.", ""),
    "pattern": (
        "Check the panel, and calibrate again.",
        "Check that no frame is missing or given twice, and check --model and --black.",
    ),
    "change": ("Keep the light steady and the scene still.", "Check that the frames belong together."),
}


def remedy_on_the_rig(kind: str) -> str:
    return _REMEDIES[kind][0]


class ImpossibleError(Exception):
    """The frames cannot have come from one scene through these patterns, so the inspection ends."""

    def __init__(self, kind: str, cause: str, remedy: str = "") -> None:
        self.kind, self.cause, self.remedy = kind, cause, remedy


class Report:
    """What is inspected, and what has been found.

    Attributes:
        shots: One for each pattern of a still, or three frames of video in a row.
        foreign: Whether they come from other software.
        is_video: Whether a pattern occurs twice among them.
        findings: So far.
    """

    def __init__(self, shots: Sequence[Shot], foreign: bool) -> None:
        self.shots, self.foreign = shots, foreign
        self.is_video = len({shot.pattern for shot in shots}) < len(shots)
        self.findings: list[Finding] = []

    def note(self, kind: str, severity: Severity, cause: str, remedy: str = "") -> Finding:
        """Add a finding. Without a `remedy`, it gets the usual one for its kind."""
        if not remedy:
            on_the_rig, for_pictures = _REMEDIES[kind]
            remedy = for_pictures if self.foreign else on_the_rig
        self.findings.append(Finding(kind, severity, cause, remedy))
        return self.findings[-1]

    def same_pattern(self, first: int, second: int) -> ImpossibleError:
        """The error for two of the shots that show one pattern."""
        lead = (
            "The frames do not alternate between A and B" if self.is_video else "The aperture did not change"
        )
        names = f"{self.shots[first].name} and {self.shots[second].name}"
        return ImpossibleError("pattern", f"{lead}: {names} show the same pattern.")
