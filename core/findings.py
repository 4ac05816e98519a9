"""What inspection finds wrong with frames. Findings travel with the light field, wherever it goes."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

# corrected: lfrig set it right. doubtful: the result may be affected. spoiled: it is wrong in places.
Severity = Literal["corrected", "doubtful", "spoiled"]
_MOST_RUNS_NAMED = 4


@dataclass(frozen=True)
class Finding:
    kind: str  # a stable word for programs, such as "saturation"
    severity: Severity
    cause: str  # a whole sentence
    remedy: str = ""
    frames: tuple[int, ...] = ()  # of a recording, rising; empty where it concerns the whole

    @property
    def sentence(self) -> str:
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
        groups.setdefault((finding.kind, finding.severity) if finding.frames else finding, []).append(finding)
    united = [
        replace(group[0], frames=tuple(sorted({frame for finding in group for frame in finding.frames})))
        for group in groups.values()
    ]
    return tuple(sorted(united, key=lambda finding: -get_args(Severity).index(finding.severity)))


def _name_frames(frames: tuple[int, ...]) -> str:
    """Such as "frames 3–8, 12"."""
    if len(frames) == 1:
        return f"frame {frames[0]}"
    runs = [
        [frame for _, frame in run]
        for _, run in itertools.groupby(enumerate(frames), lambda pair: pair[1] - pair[0])
    ]
    if len(runs) > _MOST_RUNS_NAMED:
        return f"{len(frames)} frames between {frames[0]} and {frames[-1]}"
    return "frames " + ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
