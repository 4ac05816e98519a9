"""The guided run: its steps in order, and what must be in front of the lens for each."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from lfrig.calibration import flicker, lens, levels, orientation, pupil, response, sensor, settling
from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import Probe
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Progress, Prompt

TARGETS = {
    "cap": Prompt("cap", "Put the lens cap on."),
    "white": Prompt("white", "Take the cap off. Fill the picture with an evenly lit white card."),
    "depth": Prompt(
        "depth",
        "Show something textured, such as a printed page, leaning so that part of it is well out of focus.",
    ),
    "scene": Prompt("scene", "Point the camera at your scene, under its own light."),
}


@dataclass(frozen=True)
class Step:
    """One step of a calibration.

    Attributes:
        name: Its name in commands and scripts.
        title: Its name in the window.
        target: The prompt that says what to put in front of the lens.
        exposures: About how many it takes, for the progress bar.
        procedure: Measures it.
    """

    name: str
    title: str
    target: Prompt
    exposures: int
    procedure: Callable[[Probe], Outcome]


# Not in the whole run: only distances need it, and it holds only until the lens is refocused.
GEOMETRY = Step("geometry", "Geometry", lens.FIRST_PROMPT, 40, lens.geometry)


def all_steps(patterns: Array) -> list[Step]:
    """The steps of the whole run. The exposure is chosen for the brightest of `patterns`."""
    cap, white, depth, scene = TARGETS.values()
    return [
        Step("dark", "Dark and hot pixels", cap, 24, sensor.dark),
        Step("polarity", "Panel polarity", white, 26, levels.polarity),
        Step("flicker", "Flicker", white, 23, flicker.flicker),
        Step("settle", "Settle time", white, 70, settling.settle),
        Step("pupil", "Pupil and grid", white, 105, pupil.pupil),
        Step("grey", "Grey response", white, 48, levels.grey),
        Step("regions", "Region gains", white, 35, response.regions),
        Step("leakage", "Leakage", white, 6, response.leakage),
        Step("noise", "Noise", white, 4, sensor.noise),
        Step("white", "White balance", white, 7, sensor.white_balance),
        Step("orientation", "Orientation", depth, 12, orientation.orientation),
        Step("exposure", "Exposure", scene, 3, partial(sensor.exposure, patterns=patterns)),
    ]


def choose_steps(patterns: Array, names: Sequence[str] | None) -> list[Step]:
    """The steps of these names, in the order of the whole run. With None, the whole run."""
    if names is None:
        return all_steps(patterns)
    steps = [*all_steps(patterns), GEOMETRY]
    if unknown := set(names) - {step.name for step in steps}:
        raise LfrigError(
            f"There is no step {min(unknown)}. Choose from: {', '.join(step.name for step in steps)}."
        )
    return [step for step in steps if step.name in names]


def run_steps(probe: Probe, steps: Sequence[Step], progress: Progress) -> Iterator[tuple[Step, Outcome]]:
    """Run the steps, and yield each with its outcome. `probe.calibration` gathers the results."""
    for target, group in itertools.groupby(steps, lambda step: step.target):
        probe.ask(target)
        for step in group:
            probe.on_exposure = _exposure_counter(step, progress)
            outcome = step.procedure(probe)
            probe.calibration = probe.calibration.with_outcome(step.name, outcome)
            yield step, replace(probe.calibration.outcomes[step.name], changes=outcome.changes)


def _exposure_counter(step: Step, progress: Progress) -> Callable[[], None]:
    taken = itertools.count()
    return lambda: progress(step.title, min(next(taken), step.exposures), step.exposures)
