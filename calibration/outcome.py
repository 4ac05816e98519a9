"""What one calibration step found, and how that is kept with the calibration."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from pydantic import BaseModel, TypeAdapter

from lfrig.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Outcome:
    """The result of one calibration step, or of a check.

    Attributes:
        changes: The new values of the calibration, by name. Empty once they have been applied.
        summary: The result in a few words.
        remedy: What to do if the result is usable but poor. Empty if it is good.
        curves: The x and y values of each curve of its plot, by name.
        axes: The labels of the plot's x and y axes.
        picture: A picture or a small map, in place of a plot.
        measured: When the step ran.
    """

    changes: dict[str, object]
    summary: str
    remedy: str = ""
    curves: dict[str, tuple[Array, Array]] = field(default_factory=dict)
    axes: tuple[str, str] = ("", "")
    picture: Array | None = None
    measured: datetime | None = None

    @property
    def verdict(self) -> str:
        """Either "good" or "poor"."""
        return "poor" if self.remedy else "good"

    def headline(self, title: str) -> str:
        """The title, the verdict and the summary, as one line."""
        return f"{title} ({self.verdict}): {self.summary}."


class _StoredOutcome(BaseModel, ser_json_inf_nan="constants"):
    summary: str
    remedy: str
    curves: dict[str, tuple[list[float], list[float]]]
    axes: tuple[str, str]
    picture: list[list[float]] | None  # a step's is a small map of shares
    measured: datetime | None


_BY_STEP = TypeAdapter(dict[str, _StoredOutcome])


def outcomes_to_json(outcomes: Mapping[str, Outcome]) -> bytes:
    stored = {
        step: _StoredOutcome(
            summary=outcome.summary,
            remedy=outcome.remedy,
            curves={name: (_rounded(x), _rounded(y)) for name, (x, y) in outcome.curves.items()},
            axes=outcome.axes,
            picture=None if outcome.picture is None else [_rounded(row) for row in outcome.picture],
            measured=outcome.measured,
        )
        for step, outcome in outcomes.items()
    }
    return _BY_STEP.dump_json(stored)


def outcomes_from_json(text: bytes) -> dict[str, Outcome]:
    return {
        step: Outcome(
            {},
            stored.summary,
            stored.remedy,
            {name: (np.array(x), np.array(y)) for name, (x, y) in stored.curves.items()},
            stored.axes,
            None if stored.picture is None else np.array(stored.picture),
            stored.measured,
        )
        for step, stored in _BY_STEP.validate_json(text).items()
    }


def _rounded(values: Array) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
