"""What the window and the command line say about a recording that has ended."""

from dataclasses import dataclass

from lfrig.app.describe import recording_counts
from lfrig.capture import Take
from lfrig.core.findings import Finding
from lfrig.storage.recording import open_recording


@dataclass(frozen=True)
class TakeReport:
    take: Take
    light_fields: int
    findings: tuple[Finding, ...]

    @property
    def possible(self) -> int:
        """The first and the last frame never have a light field."""
        return max(self.take.written - 2, 0)

    @property
    def unusable(self) -> bool:
        """Most of it cannot be decoded."""
        return 2 * self.light_fields < self.possible

    @property
    def summary(self) -> str:
        return (
            f"Saved {self.take.path}: {recording_counts(self.take)}; "
            f"{self.light_fields} of {self.possible} light fields can be decoded"
        )


def report_on(take: Take) -> TakeReport:
    """From the file, so that it is the verdict that any reader will get."""
    if not take.written:  # the path may still hold the file that was to be overwritten
        return TakeReport(take, 0, ())
    with open_recording(take.path) as recording:
        renamed = (Finding("name", "corrected", take.notice),) if take.notice else ()
        return TakeReport(take, len(recording.decodable), recording.survey() + renamed)
