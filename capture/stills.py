"""Take a still capture, and keep it."""

from contextlib import suppress

import numpy as np

from lfrig.capture.scheduler import Scheduler
from lfrig.core.arrays import Array
from lfrig.core.errors import LfrigError
from lfrig.core.files import numbered
from lfrig.core.home import home
from lfrig.core.output import Output
from lfrig.core.prompts import Progress
from lfrig.storage.conditions import Context
from lfrig.storage.frames import BLACK, Frame
from lfrig.storage.still import MAX_AVERAGE, Capture

MAX_STILL_BYTES = 4e9


def take_still(
    scheduler: Scheduler, context: Context, patterns: Array, average: int, progress: Progress
) -> Capture:
    """Take black and each pattern `average` times, and then the first pattern once more."""
    camera = context.conditions.camera
    most = min(MAX_AVERAGE, int(MAX_STILL_BYTES / camera.frame_bytes / (len(patterns) + 1)))
    if most < 1:
        raise LfrigError(
            f"{len(patterns)} frames of this size take over {MAX_STILL_BYTES / 1e9:.0f} GB. "
            "Capture the patterns in parts, or with a smaller ROI."
        )
    if not 1 <= average <= most:
        raise LfrigError(f"Between 1 and {most} frames of this size can be averaged, not {average}.")
    order = [pattern for pattern in (BLACK, *range(len(patterns))) for _ in range(average)]
    order.append(0)
    frames: list[Frame] = []
    for frame in scheduler.stills(patterns, order, context.calibration):
        frames.append(frame)
        progress("Capturing", len(frames), len(order))
    black = np.array([frame.pixels for frame in frames if frame.pattern == BLACK], frames[0].pixels.dtype)
    coded = [frame for frame in frames[:-1] if frame.pattern != BLACK]
    return Capture(context, coded, black.reshape(-1, *camera.shape), frames[-1].pixels)


def keep_still(capture: Capture, output: Output) -> None:
    """Save it under the claimed name. If that fails, the error says where it was put instead."""
    try:
        with output.naming_errors():
            capture.write(output.draft)
        output.publish()
    except LfrigError as error:
        for folder, stem in ((output.target.parent, output.path.stem), (home() / "rescued", "capture")):
            with suppress(LfrigError, OSError):
                kept = capture.save(numbered(folder, stem, ".h5"))
                break
        else:
            raise
        raise LfrigError(f"{error} The capture is safe in {kept}.") from error
