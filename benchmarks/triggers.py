"""10,000 frames from each of four cameras, with each mishap at 1% and wrapping ids; and what one costs."""

from common import row

# isort: split
import numpy as np
from mishaps import KINDS, cost_of, run_video

from lfrig.drivers.simulated import Mishaps

AWKWARD = {"readout_ms": 25, "loses_first_trigger": True, "leftover_frame": True}
CAMERAS = {
    "prompt": {},
    "prompt, no timestamps": {"timestamps": False},
    "awkward": AWKWARD,
    "awkward, no timestamps": AWKWARD | {"timestamps": False},
}

if __name__ == "__main__":
    row("camera", "mislabelled", "frames lost", "light fields", *(f"{kind}: lost + paused" for kind in KINDS))
    for name, faults in CAMERAS.items():
        slots, _, wrong, _ = run_video(10_000, lambda slot: Mishaps(**dict.fromkeys(KINDS, 0.01)), **faults)
        costs = ("{} + {:.0f}".format(*np.abs(cost_of(kind, **faults)).round().astype(int)) for kind in KINDS)
        row(name, wrong, 10_000 - len(slots), np.count_nonzero(slots[2:] - slots[:-2] == 2), *costs)
