"""Shared by the benchmarks. Import it first: it sets the environment."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
SCRATCH = tempfile.TemporaryDirectory(prefix="lfrig-benchmark-")
os.environ["LFRIG_HOME"] = SCRATCH.name
sys.path.append(str(Path(__file__).parent.parent / "tests"))


def scratch(name):
    return Path(SCRATCH.name) / name


def seconds(work, repeats=5, warm=True):
    """The median, after one run that loads what it needs."""
    times = []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])


def memory_mb(field="VmRSS"):
    """Linux only. VmHWM is the peak."""
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) / 1000


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def table(columns):
    """From {heading: {feature: seconds}}."""
    row("", *columns)
    for feature in next(iter(columns.values())):
        row(feature, *(f"{column[feature]:.3g}" for column in columns.values()))
