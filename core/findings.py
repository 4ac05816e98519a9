"""What inspection finds wrong with frames. Findings travel with the light field, wherever it goes."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

Severity = Literal["corrected", "doubtful", "spoiled"]
_MOST_RUNS_NAMED = 4


@dataclass(frozen=True)
class Finding:
    """Something that inspection found wrong with frames or with a file.

    Attributes:
        kind: A stable word for programs, such as "saturation".
        severity: "corrected" if lfrig put it right, "doubtful" if the result may be affected, or "spoiled"
            if the result is wrong in places.
        cause: What is wrong, as a sentence.
        remedy: What to do about it. It may be empty.
        frames: The frames of a recording that it concerns, in rising order. Empty if it concerns all.
    """

    kind: str
    severity: Severity
    cause: str
    remedy: str = ""
    frames: tuple[int, ...] = ()

    @property
    def sentence(self) -> str:
        """The cause, the remedy and the frames, as one line of text."""
        where = f"({_name_frames(self.frames)})" if self.frames else ""
        return " ".join(part for part in (self.cause, self.remedy, where) if part)


def sentences(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(finding.sentence for finding in findings)


def as_plain(findings: Sequence[Finding]) -> dict[str, list[Any]]:
    """For JSON: their sentences as `warnings`, and themselves as `findings`."""
    return {
        "warnings": list(sentences(findings)),
        "findings": [asdict(finding) | {"frames": list(finding.frames)} for finding in findings],
    }


def any_spoiled(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "spoiled" for finding in findings)


def at_frame(findings: Iterable[Finding], frame: int) -> tuple[Finding, ...]:
    """The same findings, as those of one frame of a recording."""
    return tuple(replace(finding, frames=(frame,)) for finding in findings)


def merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings of many light fields, without repeats, the gravest first.

    Those of one kind and severity at several frames become one, worded as the first, with all the frames.
    """
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        shared = (finding.kind, finding.severity) if finding.frames else finding
        groups.setdefault(shared, []).append(finding)
    united = [
        replace(group[0], frames=tuple(sorted({frame for finding in group for frame in finding.frames})))
        for group in groups.values()
    ]
    return tuple(sorted(united, key=lambda finding: -get_args(Severity).index(finding.severity)))


def _name_frames(frames: tuple[int, ...]) -> str:
    """Such as "frames 3–8, 12"."""
    if len(frames) == 1:
        return f"frame {frames[0]}"
    runs: list[list[int]] = []
    for frame in frames:
        if runs and frame == runs[-1][-1] + 1:
            runs[-1].append(frame)
        else:
            runs.append([frame])
    if len(runs) > _MOST_RUNS_NAMED:
        return f"{len(frames)} frames between {frames[0]} and {frames[-1]}"
    return "frames " + ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
