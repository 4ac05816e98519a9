"""`lfrig doctor --report`: a text that describes a rig, for the user to pass on. It holds no pictures."""

import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from importlib import metadata
from pathlib import Path

from lfrig.calibration.store import calibrations_folder, latest_calibration
from lfrig.capture.devices import open_camera, rig_lock
from lfrig.capture.doctor import Diagnosis, time_camera
from lfrig.capture.profile import Profile
from lfrig.drivers.display import list_screens

LOG_LINES = 200


def doctor_report(diagnoses: Sequence[Diagnosis], log_path: Path) -> str:
    """The report's text. A section that cannot be gathered says why, and the others are still given."""
    sections: dict[str, Callable[[], Iterable[str]]] = {
        "Checks": lambda: (
            f"{each.status}: {each.topic}: {each.summary} {each.remedy}" for each in diagnoses
        ),
        "Versions": _versions,
        "Rig": lambda: [Profile.load().model_dump_json(indent=2)],
        "Screens": lambda: (screen.model_dump_json() for screen in list_screens()),
        "Camera": _camera,
        "Calibration": _calibration,
        "End of the log": lambda: _last_lines(log_path),
    }
    lines = [f"lfrig doctor, {datetime.now().astimezone().isoformat(timespec='seconds')}"]
    for title, gather in sections.items():
        lines += ["", f"== {title} =="]
        try:
            for line in gather():
                lines.append(line.rstrip())
        except Exception as error:  # a report is wanted most when things are broken
            lines.append(f"Not gathered: {error}")
    return "\n".join(lines) + "\n"


def _versions() -> Iterator[str]:
    yield f"Python {' '.join(sys.version.split())}"
    yield f"{platform.platform()}, {platform.machine()}"
    yield from sorted(
        {f"{each.metadata['Name']} {each.version}" for each in metadata.distributions()}, key=str.lower
    )


def _camera() -> Iterator[str]:
    profile = Profile.load()
    with rig_lock(), closing(open_camera(profile)) as camera:
        found = camera.nodes()
        try:
            yield time_camera(camera, profile).summary
            ours = camera.nodes()
        except ValueError as error:
            yield f"It gave no frames: {error}"
            ours = found
    yield "Its nodes, as found and, where different, as lfrig sets them:"
    for name in sorted(found | ours):
        before, after = found.get(name, "unavailable"), ours.get(name, "unavailable")
        yield f"{name} = {before}" + (f" -> {after}" if after != before else "")


def _calibration() -> Iterator[str]:
    calibration = latest_calibration(calibrations_folder())
    yield f"In use: {calibration.label}"
    for step, outcome in calibration.outcomes.items():
        yield f"{outcome.headline(step)} {outcome.remedy}"
    for step, remedy in calibration.remedies().items():
        if step not in calibration.outcomes:
            yield f"{step} (poor): {remedy}"
    for name, value in calibration.model_dump(mode="json", exclude={"grey_curve"}, exclude_none=True).items():
        yield f"{name} = {value}"


def _last_lines(path: Path) -> list[str]:
    if not path.exists():
        return ["There is none."]
    return path.read_text(encoding="utf-8", errors="replace").splitlines()[-LOG_LINES:]
