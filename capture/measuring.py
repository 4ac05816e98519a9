"""Lending the devices to calibration steps."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from lfrig.calibration.outcome import Outcome
from lfrig.calibration.probe import SHORTEST_MS, Probe
from lfrig.calibration.result import Calibration
from lfrig.calibration.steps import Step, choose_steps
from lfrig.capture.devices import Devices
from lfrig.capture.panel_timer import PanelTimer
from lfrig.capture.scheduler import PanelScheduler
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.prompts import Prompt
from lfrig.lightfield.instrument import PanelInfo
from lfrig.models.catalog import load_model

StepReport = Callable[[Step, Outcome], None]
NO_PANEL = PanelInfo(identity="none")


def no_report(step: Step, outcome: Outcome) -> None:
    """The default for callers that do not watch."""


def require_panel(panel: PanelInfo | None) -> None:
    if panel is None:
        raise LfrigError(
            "That needs an LCoS that lfrig drives as a display. This aperture allows only the Dark step."
        )


def possible_steps(panel: PanelInfo | None, names: Sequence[str] | None = None) -> list[Step]:
    """The steps of these names, or else all that the aperture allows."""
    if not names:
        names = None if panel else ["dark"]
    patterns = load_model("static-live").card.distinct_patterns
    steps = choose_steps(patterns, names)
    if any(step.name != "dark" for step in steps):
        require_panel(panel)
    return steps


@contextmanager
def probing(
    devices: Devices, calibration: Calibration, ask: Callable[[Prompt, Calibration], int]
) -> Iterator[Probe]:
    """The devices as a calibration step sees them. The camera gets its settings back afterwards."""
    shutter = devices.shutter

    def expose(image: Array, exposure_ms: float, wait_ms: float) -> tuple[Array, float]:
        shutter.expose_for(exposure_ms)
        frame = devices.scheduler.take_through(image, wait_ms)
        return frame.pixels, frame.time_s

    with shutter.borrowed():
        scheduler = devices.scheduler
        timer = PanelTimer(shutter, scheduler.aperture) if isinstance(scheduler, PanelScheduler) else None
        probe: Probe = Probe(
            expose,
            lambda prompt: ask(prompt, probe.calibration),
            shutter.state,
            devices.panel or NO_PANEL,
            calibration,
            timer,
        )
        yield probe


def sensor_offset(probe: Probe) -> float:
    """The mean count of the shortest exposure through the shut aperture. It stands in for a dark frame."""
    counts, _ = probe.shot(probe.writer.masked(False), SHORTEST_MS)
    sample = counts[::3, ::3]
    without_hot_pixels = sample[sample <= np.percentile(sample, 99.9)]
    return float(without_hot_pixels.mean())
